"""The sections of the report. Each module turns the same panels of scores into one or more `Section`s.

`scores.py` is the simplest to read first. `common.py` has the helpers that they share.
"""
