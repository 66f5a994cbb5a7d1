"""Scores, drops and effects, with their intervals. Start with `summary`."""
