"""Reading a language's files into a bounded sample of usable pairs, with notes on what was wrong with them."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.common.iteration import batched
from oolong.data.corpus import count_words
from oolong.data.formats.pairs.base import NumberedPair, Pair
from oolong.data.text.selection import take_budget
from oolong.parallel.files import LanguageFiles

MAX_PAIRS = 100_000  # of the sample
MAX_WORDS = 1_200_000  # of the sample, in the model's language
MAX_CHARACTERS = 1000  # of one text
MIN_PAIRS = 100
BLOCK_ROWS = 50
MIN_CORRELATION = 0.4  # in translations, the two lengths correlate at about 0.9
_OUT_OF_STEP = "that seem out of step (the lengths of the two sides are unrelated)"


@dataclass
class BilingualCorpus:
    pairs: list[Pair] = field(default_factory=list)  # in random order
    entries: list[Pair] = field(default_factory=list)  # of the dictionaries, in their own case
    texts: list[str] = field(default_factory=list)  # in the new language alone
    source_texts: list[str] = field(default_factory=list)  # in the model's language alone
    notes: list[str] = field(default_factory=list)

    @property
    def has_translations(self) -> bool:
        return bool(self.pairs or self.entries)

    @property
    def new_texts(self) -> list[str]:
        """All that is in the new language."""
        return [*(target for _, target in (*self.pairs, *self.entries)), *self.texts]

    def add_translations(self, files: LanguageFiles, seed: int) -> None:
        """Read the pairs and dictionaries, with the model's language first. `files.swapped` must be decided."""
        assert files.swapped is not None
        usable = []
        for file, is_swapped in zip(files.open(), files.swapped, strict=True):
            path = file.pairs.path
            rows = (row for row in file.pairs.rows() if files.left_out.isdisjoint(row[1:]))
            if is_swapped:
                rows = ((number, second, first) for number, first, second in rows)
            if is_swapped and file.swapped is None:
                self.notes.append(f"{path.name}: the model's language comes second, so the two sides are swapped.")
            if file.is_dictionary:
                self.entries += _complete(rows, path, self.notes)
            else:
                usable.append(_usable(rows, path, self.notes))
        self.entries = list(dict.fromkeys(self.entries))
        self.pairs += _sample(itertools.chain(*usable), seed, self.notes)

    def check_size(self) -> None:
        total = len(self.pairs) + len(self.entries)
        if total < MIN_PAIRS:
            problem = f"there are {total} usable pairs and dictionary entries; give {MIN_PAIRS} or more."
            raise InputError(" ".join([problem, *self.notes]))


def _sample(pairs: Iterable[Pair], seed: int, notes: list[str]) -> list[Pair]:
    """Return distinct pairs in random order, up to MAX_PAIRS and MAX_WORDS."""
    total = 0

    def rank(pair: Pair) -> int:
        nonlocal total
        total += 1
        return derive_seed(seed, pair[0].casefold())

    # Ordering by a hash draws a sample in bounded memory, and keeps the translations of one sentence together.
    distinct = list(dict.fromkeys(heapq.nsmallest(MAX_PAIRS, pairs, key=rank)))
    sample = list(take_budget(distinct, MAX_WORDS, lambda pair: count_words(pair[0])))
    if total > MAX_PAIRS or len(sample) < len(distinct):
        notes.append(f"A random {len(sample):,} of the {total:,} pairs are used, to bound memory.")
    return sample


def _complete(rows: Iterable[NumberedPair], path: Path, notes: list[str]) -> Iterator[Pair]:
    """Yield a dictionary's entries that have both sides, and add a note on the others."""
    blank = []
    for number, word, translation in rows:
        if word and translation:
            yield word, translation
        else:
            blank.append(number)
    if blank:
        count = f"{len(blank):,}, the first at row {blank[0]:,}"
        notes.append(f"{path.name}: entries with a blank side are left out: {count}.")


def _usable(rows: Iterable[NumberedPair], path: Path, notes: list[str]) -> Iterator[Pair]:
    """Yield the pairs that can be learnt from, and add a note for each reason why others were left out."""
    counts = Counter[str]()
    first = dict[str, int]()
    for block in batched(rows, BLOCK_ROWS):
        faults = [_fault(source, target) for _, source, target in block]
        slipped = is_out_of_step([row for row, fault in zip(block, faults, strict=True) if not fault])
        for (number, source, target), fault in zip(block, faults, strict=True):
            reason = fault or (_OUT_OF_STEP if slipped else None)
            if reason:
                counts[reason] += 1
                first.setdefault(reason, number)
            else:
                yield source, target
    for reason, count in counts.items():
        notes.append(f"{path.name}: pairs {reason} are left out: {count:,}, the first at row {first[reason]:,}.")


def _fault(source: str, target: str) -> str | None:
    """Return which kind of unusable pair this is, in the words of a note."""
    if not source or not target:
        return "with a blank side"
    if max(len(source), len(target)) > MAX_CHARACTERS:
        return f"of over {MAX_CHARACTERS:,} characters"
    return "that are the same in both languages" if source.casefold() == target.casefold() else None


def is_out_of_step(block: Sequence[NumberedPair]) -> bool:
    """Whether the lengths of the two sides are unrelated. A list of words, or of texts of one length, can't tell."""
    lengths = np.log([(len(source), len(target)) for _, source, target in block]).T
    if len(block) < BLOCK_ROWS / 2 or lengths[0].mean() < math.log(25) or lengths.std(1).min() < 0.25:
        return False
    return bool(np.corrcoef(lengths)[0, 1] < MIN_CORRELATION)
