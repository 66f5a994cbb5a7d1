"""Converts what earlier releases stored into today's formats, in memory, as it is opened. No file is rewritten.

No code outside this package knows an old format.
"""
