"""Models that read whole words: word vectors, CoVe and ELMo, and the small task network that they feed."""
