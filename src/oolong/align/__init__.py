"""Methods that map a new vocabulary onto a model's embeddings."""
