"""Deciding which side of a language's files is in the model's language, where no option says."""

import functools
import itertools
from collections.abc import Callable, Iterable, Set

import regex

from oolong.common.errors import InputError
from oolong.data.formats.pairs.base import NumberedPair
from oolong.data.text.words import plain_words
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.parallel.corpus import MAX_CHARACTERS
from oolong.parallel.files import LanguageFiles, OpenFile

SAMPLE_ROWS = 500  # of parallel text
SAMPLE_ENTRIES = 4000  # of a dictionary
SWAP_MARGIN = 0.2  # between the shares of each side's words that a tokenizer knows
SWAP_RATIO = 4  # between those shares, if the larger is at least MIN_KNOWN
MIN_KNOWN = 0.02
CLEAR_RATIO = 1.5  # between the numbers of a task's words that each side has
_LONG_WORD = regex.compile(r"\p{L}{4,}")


def whole_token_test(tokenizer: Tokenizer) -> Callable[[str], bool]:
    """Return a function that tells whether the tokenizer has one token for a word."""

    @functools.cache
    def is_whole_token(word: str) -> bool:
        ids = tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
        return len(ids) == 1 and ids[0] != tokenizer.unk_token_id

    return is_whole_token


def swapped_by_vocabulary(files: LanguageFiles, is_known: Callable[[str], bool]) -> tuple[bool, ...]:
    """Return whether each file's second side has far more of a model's words. A multilingual model knows both."""

    def known_share(texts: Iterable[str]) -> float:
        words = [word for text in texts for word in _LONG_WORD.findall(text[:MAX_CHARACTERS])]
        return sum(map(is_known, words)) / max(len(words), 1)

    def is_swapped(file: OpenFile) -> bool:
        first, second = map(known_share, _sample_sides(file, SAMPLE_ENTRIES))
        # Few of a dictionary's words are common, so a large ratio counts too.
        return second >= min(first + SWAP_MARGIN, max(SWAP_RATIO * first, MIN_KNOWN))

    return tuple(is_swapped(file) if file.swapped is None else file.swapped for file in files.open())


def swapped_by_text(files: LanguageFiles, source_texts: Iterable[str]) -> tuple[bool, ...]:
    """Return whether each file's second side is the one that has the words of these texts. Refuse if it is unclear."""
    known = _words(source_texts)

    def is_swapped(file: OpenFile) -> bool:
        first, second = (len(known & _words(side)) for side in _sample_sides(file, 10 * SAMPLE_ENTRIES))
        # A reordered copy of a language has the same words on both sides, and keeps the documented order.
        if first == second == 0 or first < second <= CLEAR_RATIO * first:
            cause = f"its first side has {first:,} of the tasks' words and its second {second:,}"
            remedy = "set `swapped: false` if the tasks' language is first, or `swapped: true` if it is second"
            raise InputError(f"{file.pairs.path}: {cause}, so their order is unclear; {remedy}")
        return second > first

    return tuple(is_swapped(file) if file.swapped is None else file.swapped for file in files.open())


def _words(texts: Iterable[str]) -> Set[str]:
    return {word for text in texts for word in plain_words(text[:MAX_CHARACTERS]) if not word.isdecimal()}


def _sample_sides(file: OpenFile, entries: int) -> tuple[list[str], list[str]]:
    """Return both sides of the first pairs, or of entries from all over a dictionary, which may be sorted."""
    complete = (row for row in file.pairs.rows() if all(row[1:]))
    rows: list[NumberedPair] = list(complete if file.is_dictionary else itertools.islice(complete, SAMPLE_ROWS))
    rows = rows[:: len(rows) // entries + 1]
    return [row[1] for row in rows], [row[2] for row in rows]
