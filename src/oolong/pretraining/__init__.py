"""Pretrain a model from scratch: word vectors, ELMo, CoVe, or a small BERT or GPT.

Read `models.py` first: it takes the settings in `recipe.py`, and calls `word2vec.py`, `lstm.py` or `transformer.py`.
"""
