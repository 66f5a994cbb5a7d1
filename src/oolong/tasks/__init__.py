"""Downstream tasks: reading and validating their files, carrying labels through a shift, fine-tuning and scoring.

Start with `task`, which defines `Task`, and then `kinds.base`, whose `TaskKind` holds all that differs between
classification, tagging, question answering and the other kinds. `metrics` has the scores, and `builtin` has GLUE,
XNLI and SIB-200.
"""
