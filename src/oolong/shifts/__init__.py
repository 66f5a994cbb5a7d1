"""Shifts, each of which changes one thing about a language, and their registry."""
