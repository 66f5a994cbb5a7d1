"""Everything that depends on a model's architecture: loading, tokenising, editing embeddings and forward passes.

Read `pretrained.py` first: it holds a checkpoint as plain data. A head (`heads`) and a method (`transfer`) turn that
into a trainable network, `execution` runs the network, and `surgery.py` edits its vocabulary. `tokenization` prepares
its input. Word vectors, CoVe and ELMo are in `wordlevel`.
"""
