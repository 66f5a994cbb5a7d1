"""Shifts: transformations that each change one property of a language, such as its word order or its vocabulary.

Start with `base`, which defines `TextShift` (it rewrites the text) and `ModelShift` (it edits the embeddings or the
tokenizer). `condition` combines and applies shifts, and `registry` finds them by name. `plugins` loads the functions
that users write, and `user_shift` makes shifts of them. Of the built-in shifts, those in `order` are the simplest.
"""
