"""Cutting off the end of a text between two words."""

import itertools

import regex

from oolong.data.text.offsets import attach_offsets
from oolong.data.text.words import GLUED_CHARACTER, Word, with_plain_spaces


def cut_before(text: str, position: int) -> str:
    """Return the whole words before a position. In a script without spaces, or in the first word, whole characters."""
    spaced = with_plain_spaces(text[: position + 16])  # with any marks of the character at that position
    starts = [match.start() for match in regex.finditer(r"\X", spaced) if match.start() <= position]

    def is_between_words(i: int) -> bool:
        return any(each.isspace() or GLUED_CHARACTER.match(each) for each in spaced[i - 1 : i + 1])

    end = next(filter(is_between_words, reversed(starts[1:])), max(starts, default=0))
    return text[:end].rstrip()


def words_within(words: list[Word], text: str, length: int) -> list[Word]:
    """Return those of a text's parsed words that lie in its first `length` characters."""
    if length == len(text):
        return words
    kept: list[Word] = []
    for word, located in zip(words, attach_offsets(words, text), strict=True):
        size = sum(1 for _ in itertools.takewhile(lambda origin: origin[0] < length, located.origins or ()))
        if size < len(word):
            return [*kept, word.part(0, size)] if size else kept
        kept.append(word)
    return kept
