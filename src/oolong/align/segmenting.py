"""The former home of `word_spans`, until its last users have switched."""

from oolong.data.text.words import word_spans

__all__ = ["word_spans"]
