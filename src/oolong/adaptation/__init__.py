"""Adapting a model to a real language."""
