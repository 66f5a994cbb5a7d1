"""The implementations of `Objective`: one module for each kind of output layer, and one for pretraining.

Start with `sequence_classification`, which is the simplest.
"""
