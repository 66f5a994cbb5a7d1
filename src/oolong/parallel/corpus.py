"""Reading a language's files into a bounded sample of usable pairs, with notes on what was wrong with them."""

import functools
import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import regex

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.common.iteration import batched
from oolong.data.corpus import count_words, read_raw_text
from oolong.data.formats.lexicons import read_dictionary
from oolong.data.text.selection import take_budget
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.parallel.resources import LanguageFiles
from oolong.parallel.translations import NumberedPair, Pair, group_files, read_pairs

MAX_PAIRS, MAX_WORDS = 100_000, 1_200_000  # of the sample; words are counted in the model's language
MAX_CHARACTERS = 1000  # of one text
MIN_PAIRS = 100
HELD_OUT_SHARE, HELD_OUT_RANGE = 0.05, (30, 500)
SAMPLE_ROWS = 500  # from which the order of the columns is judged
SWAP_MARGIN, SWAP_RATIO, MIN_KNOWN = 0.2, 4, 0.02  # for the shares of each side's words that are known
BLOCK_ROWS, MIN_CORRELATION = 50, 0.4  # in translations, the two lengths correlate at about 0.9
_LONG_WORD = regex.compile(r"\p{L}{4,}")
_REASONS = {
    "blank": "with a blank side",
    "untranslated": "that are the same in both languages",
    "long": f"of over {MAX_CHARACTERS:,} characters",
    "out of step": "that seem out of step (the lengths of the two sides are unrelated)",
}


@dataclass
class BilingualCorpus:
    """`held_out` shares no text, in either language, with `train` or `texts`."""

    train: list[Pair] = field(default_factory=list)
    held_out: list[Pair] = field(default_factory=list)
    entries: list[Pair] = field(default_factory=list)  # of the dictionaries
    texts: list[str] = field(default_factory=list)  # in the new language alone
    notes: list[str] = field(default_factory=list)


def read_corpus(files: LanguageFiles, tokenizer: Tokenizer, seed: int) -> BilingualCorpus:
    """Read the files. `tokenizer` is the model's, which tells its language from the other."""

    @functools.cache
    def is_whole_token(word: str) -> bool:
        ids = tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
        return len(ids) == 1 and ids[0] != tokenizer.unk_token_id

    return read_in_order(files, find_swapped(files, is_whole_token), seed)


def read_in_order(files: LanguageFiles, swapped: Sequence[bool], seed: int) -> BilingualCorpus:
    """Read the files, and put right the sides of those that `find_swapped` has marked."""
    corpus, counts = BilingualCorpus(), Counter[str]()
    sources = [(*source, is_swapped) for source, is_swapped in zip(_sources(files), swapped, strict=True)]
    parallel = len(sources) - len(files.dictionaries)

    def usable_pairs() -> Iterator[Pair]:
        for path, rows, is_swapped in sources[:parallel]:
            for pair in _usable(_in_order(rows, path, is_swapped, corpus.notes), path, corpus.notes):
                counts["read"] += 1
                yield pair

    # Ordering by a hash draws a sample in bounded memory, and keeps the translations of one sentence together.
    sample = heapq.nsmallest(MAX_PAIRS, usable_pairs(), key=lambda pair: derive_seed(seed, pair[0].casefold()))
    distinct = list(dict.fromkeys(sample))
    pairs = list(take_budget(distinct, MAX_WORDS, lambda pair: count_words(pair[0])))
    if len(sample) < counts["read"] or len(pairs) < len(distinct):
        corpus.notes.append(f"A random {len(pairs):,} of the {counts['read']:,} pairs are used, to bound memory.")
    corpus.held_out, corpus.train = _hold_out(pairs)
    for path, entries, is_swapped in sources[parallel:]:
        corpus.entries += (row[1:] for row in _in_order(entries, path, is_swapped, corpus.notes))
    corpus.entries = list(dict.fromkeys(corpus.entries))
    if (total := len(pairs) + len(corpus.entries)) < MIN_PAIRS:
        causes = "".join(f" {note}" for note in corpus.notes)
        raise InputError(f"there are {total} usable pairs and dictionary entries; give {MIN_PAIRS} or more.{causes}")
    held_out = {target for _, target in corpus.held_out}
    texts = (text for path in files.texts for text in read_raw_text(path, files.encoding) if text not in held_out)
    corpus.texts = list(take_budget(filter(None, texts), MAX_WORDS, count_words))
    return corpus


def _hold_out(pairs: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    """Return the held-out pairs, in which no text occurs twice, and the pairs that share no text with them."""
    size = int(np.clip(HELD_OUT_SHARE * len(pairs), *HELD_OUT_RANGE)) if len(pairs) >= MIN_PAIRS else 0
    held_out, train, seen = list[Pair](), [], set[str]()
    for pair in pairs:
        if seen.isdisjoint(texts := [text.casefold() for text in pair]):
            if len(held_out) < size:
                held_out.append(pair)
                seen.update(texts)
            else:
                train.append(pair)
    return held_out, train


def find_swapped(files: LanguageFiles, is_known: Callable[[str], bool]) -> tuple[bool, ...]:
    """Return, for each parallel text and then each dictionary, whether its second side has more known words."""

    def known_share(texts: Iterable[str]) -> float:
        words = [word for text in texts for word in _LONG_WORD.findall(text[:MAX_CHARACTERS])]
        return sum(map(is_known, words)) / max(len(words), 1)

    samples = sample_rows(files)
    shares = ((known_share(row[1] for row in sample), known_share(row[2] for row in sample)) for sample in samples)
    # Few of a dictionary's words are common, so a large ratio counts too.
    return tuple(second >= min(first + SWAP_MARGIN, max(SWAP_RATIO * first, MIN_KNOWN)) for first, second in shares)


def sample_rows(files: LanguageFiles) -> Iterator[list[NumberedPair]]:
    """Yield the first rows of each parallel text, and then rows from all over each dictionary, which may be sorted."""
    for path, rows in _sources(files):
        listed = list(rows if path in files.dictionaries else itertools.islice(rows, SAMPLE_ROWS))
        yield listed[:: max(len(listed) // (4 * SAMPLE_ROWS), 1)]


def _sources(files: LanguageFiles) -> Iterator[tuple[Path, Iterator[NumberedPair]]]:
    for group in group_files(files.parallel, files.encoding):
        yield group[0], read_pairs(group, files.encoding)
    for path in files.dictionaries:
        yield path, ((row, *entry) for row, entry in enumerate(read_dictionary(path, files.encoding), 1))


def _in_order(rows: Iterator[NumberedPair], path: Path, is_swapped: bool, notes: list[str]) -> Iterator[NumberedPair]:
    if not is_swapped:
        return rows
    notes.append(f"{path.name}: the model's language comes second, so the two sides are swapped.")
    return ((number, second, text) for number, text, second in rows)


def _usable(rows: Iterable[NumberedPair], path: Path, notes: list[str]) -> Iterator[Pair]:
    """Yield the pairs that can be learnt from, and add a note for each reason why others were left out."""
    counts, first = Counter[str](), dict[str, int]()
    for block in batched(rows, BLOCK_ROWS):
        faults = [_fault(source, target) for _, source, target in block]
        slipped = is_out_of_step([row for row, fault in zip(block, faults, strict=True) if not fault])
        for (number, source, target), fault in zip(block, faults, strict=True):
            if reason := fault or (slipped and "out of step"):
                counts[reason] += 1
                first.setdefault(reason, number)
            else:
                yield source, target
    for reason, count in counts.items():
        notes.append(
            f"{path.name}: pairs {_REASONS[reason]} are left out: {count:,}, the first at row {first[reason]:,}."
        )


def _fault(source: str, target: str) -> str | None:
    if not source or not target:
        return "blank"
    if max(len(source), len(target)) > MAX_CHARACTERS:
        return "long"
    return "untranslated" if source.casefold() == target.casefold() else None


def is_out_of_step(block: Sequence[NumberedPair]) -> bool:
    """Whether the lengths of the two sides are unrelated. A list of words, or of texts of one length, can't tell."""
    lengths = np.log([(len(source), len(target)) for _, source, target in block]).T
    if len(block) < BLOCK_ROWS / 2 or lengths[0].mean() < math.log(25) or lengths.std(1).min() < 0.25:
        return False
    return bool(np.corrcoef(lengths)[0, 1] < MIN_CORRELATION)
