"""Bilingual dictionaries."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from oolong.common.errors import InputError
from oolong.data.formats.pairs.base import NumberedPair, Pair, PairFile, Pairs
from oolong.data.formats.pairs.opening import open_pairs

MAX_TERM_WORDS = 2  # as in `to run`; a longer text is a phrase, in which a comma is punctuation
MAX_SENSES = 1000  # pairs of senses in one row
_SEMICOLONS = ";；؛፤|\n"
_COMMAS = ",，、،፣"
_ANY_MARK = re.compile(f"[{_SEMICOLONS}{_COMMAS}/]")


def headword(word: str) -> str:
    """Return the form under which a word is looked up."""
    return unicodedata.normalize("NFC", word.lower())


def open_dictionary(file: PairFile) -> Pairs:
    """Open a dictionary, with a row for each sense. Entries keep their case, and a side may be blank."""
    table = open_pairs(file, is_dictionary=True)
    if table.shape != "pairs":
        raise InputError(f"{file.path}: it has one column of words; add their translations, or set `columns`")

    def rows() -> Iterator[NumberedPair]:
        for number, word, translation in table.rows():
            words, translations = _senses(word, translation)
            if len(words) * len(translations) > MAX_SENSES:
                raise InputError(f"{file.path}, row {number}: over {MAX_SENSES:,} senses; give each word its own row")
            for first, second in itertools.product(words, translations):
                yield number, _tidy(first), _tidy(second)

    return replace(table, rows=rows)


def read_dictionary(file: PairFile) -> list[Pair]:
    """Return each word and its translation as headwords, for looking words up."""
    entries = [(headword(a), headword(b)) for _, a, b in open_dictionary(file).rows() if a and b]
    if not entries:
        raise InputError(f"{file.path}: no row has both a word and its translation; check `delimiter` and `columns`")
    return [(b, a) for a, b in entries] if file.layout.swapped else entries


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _senses(word: str, translation: str) -> tuple[list[str], list[str]]:
    """Split both cells into senses. Commas and slashes count only if one cell is a term or a list of single words."""
    if not _ANY_MARK.search(word + translation):
        return [word], [translation]
    has_two_slashes = "/" in word and "/" in translation  # as in `and/or` and `et/ou`
    marks = _SEMICOLONS + _COMMAS + ("" if has_two_slashes else "/")
    sides = _split(word, marks), _split(translation, marks)
    for senses in sides:
        limit = MAX_TERM_WORDS if len(senses) == 1 else 1
        if all(len(sense.split()) <= limit for sense in senses):
            return sides
    return _split(word, _SEMICOLONS), _split(translation, _SEMICOLONS)


def _split(text: str, marks: str) -> list[str]:
    """Split at these marks, except inside brackets, a tag or a number."""
    senses = re.findall(rf"(?:\([^()]*+\)|\[[^\[\]]*+\]|<[^<>]*+>|(?<=\d)[,/](?=\d)|[^{marks}])++", text)
    return [sense for sense in senses if sense.strip()] or [text]
