"""Translated text: reading it, aligning its words, and putting them into the order of the translation."""
