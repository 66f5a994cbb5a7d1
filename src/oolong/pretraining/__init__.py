"""Pretraining from scratch: word vectors, ELMo, CoVe, and a small BERT or GPT."""
