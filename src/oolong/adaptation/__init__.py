"""Adapting a model to a real language. Start with `pipeline`; `base.Source` says how to add a way to adapt."""
