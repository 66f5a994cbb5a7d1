"""Blind decipherment: which of the model's tokens each opaque id stands for."""
