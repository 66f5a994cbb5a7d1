"""Dependency parsing of raw text, for the shifts of syntax and morphology.

Start with `parsers`, which wraps Stanza and spaCy. `trees` attaches trees to examples and validates them, `cache`
stores parses on disk, and `clearnlp` converts spaCy's English trees to Universal Dependencies.
"""
