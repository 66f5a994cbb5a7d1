"""Shifts: transformations that each change one property of a language, such as its word order or its vocabulary.

Start with `base`, which defines `TextShift` (it rewrites the text) and `ModelShift` (it edits the embeddings or the
tokenizer). `condition` combines and applies shifts, `registry` finds them by name, and `plugins` loads those that users
write. The other modules hold the built-in shifts; `order` has the simplest.
"""
