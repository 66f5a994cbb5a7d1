"""Galactic Dependencies (Wang and Eisner, 2016): one language in the word order of another."""
