"""Everything that depends on a model's architecture: loading, tokenising, editing embeddings and forward passes.

Read `pretrained.py` first: it holds a checkpoint as plain data. `task_model.py` turns that into a trainable network,
`forward.py` runs the network, and `surgery.py` edits its vocabulary. `tokenizer.py` and `tokens.py` prepare its input.
Word vectors, CoVe and ELMo are in `wordlevel`.
"""
