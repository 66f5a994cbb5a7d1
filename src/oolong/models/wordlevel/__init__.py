"""Models whose tokens are whole words: word vectors, CoVe and ELMo.

Read `model.py` first: it holds any of them as plain data. `embeddings.py`, `cove.py` and `elmo.py` have the networks,
which feed the task network in `oolong.models.transfer.task_network`.
"""
