"""Small utilities that every other package may import: errors, hashing, files, caching, options and progress.

Start with `errors`, whose `InputError` reports all bad input, and `hashing`, from which job keys and
random seeds come.
"""
