"""Mapping a new vocabulary onto a model's pretrained embeddings.

The *target* is text in the new vocabulary, and the *source* is text in the model's own language and (old) vocabulary.
A *type* is a distinct id of a text. A *blind* method sees the target only as opaque ids, never as strings.

Read `base` first: an `AlignmentMethod` turns an `AlignmentProblem` (`problem`) into a `VocabularyMap` (`mapping`).

- `methods` lists the methods. `token_overlap`, `similar_tokens`, `vecmap` and `decipher` implement them.
- `vectors` builds and compares static vectors, `repeats` drops repeated passages, and `fit_score` judges a map.
- `stages` and `retraining` train the model after a map is applied.
- `id_files` implements `oolong align`, and `words` aligns whole words to repair a word swap.
"""
