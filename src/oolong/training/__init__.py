"""The training loop that all fine-tuning and pretraining share.

Start with `trainer`. It optimises an `Objective` (see `objective`, and `objectives` for the implementations) through a
`MicroBatchRunner` (see `runner`), which splits each batch to fit the device. `config` has the settings. It can be
imported without loading torch, as can `hardware`, `speed` and `interruption`.
"""
