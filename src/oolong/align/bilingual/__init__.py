"""Adapting a model to a real language from translated text, by changing its tokenizer and word embeddings only.

Start with `adapt`, which runs the steps in order: `corpus` (reading and checking the `resources`), `vocabulary` (the
new tokenizer), `links` (word alignment), `rows` (the aligned embeddings) and `distillation` (training them).
`retrieval` scores each step, and `folder` saves the result.
"""
