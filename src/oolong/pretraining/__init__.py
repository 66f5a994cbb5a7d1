"""Pretrain a model from scratch: word vectors, ELMo, CoVe, or a small BERT or GPT.

Read `pretrain` first: it takes the settings in `recipe`, and calls `word2vec`, `lstm` or `transformer`.
"""
