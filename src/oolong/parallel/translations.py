"""Parallel text, from a file with both languages or from one file for each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from oolong.common.errors import InputError
from oolong.data.formats.aligned_lines import parallel_lines
from oolong.data.formats.pairs.base import NumberedPair, PairFile, Pairs, unescaped
from oolong.data.formats.pairs.columns import is_header
from oolong.data.formats.pairs.opening import open_pairs
from oolong.data.formats.tables import format_of

RANGE = "<range>"  # in a Bible, in place of a verse that is translated as part of the one above


def open_parallel(files: Sequence[PairFile]) -> Iterator[tuple[PairFile, Pairs]]:
    """Yield each parallel text with its first file. A file in one language is joined with the next file."""
    remaining = iter(files)
    for file in remaining:
        pairs = open_pairs(file)
        if pairs.shape != "pairs":
            pairs = _join(file, pairs, next(remaining, None))
        yield file, _tidied(pairs)


def _join(file: PairFile, first: Pairs, partner: PairFile | None) -> Pairs:
    second = partner and open_pairs(partner)
    if not partner or not second or second.shape != first.shape:
        cause = "one column" if first.shape == "lines" else "one column of text, after a reference"
        remedy = "add a tab and a translation to each line, set `delimiter`, or name a second such file after it"
        raise InputError(f"{file.path}: it has {cause}; {remedy}")
    if first.shape == "references":
        return Pairs(file.path, lambda: _by_reference(first, second))
    for each in (file, partner):
        if format_of(each.path) not in ("text", "tsv"):
            raise InputError(f"{each.path}: it has one column; add the translations, or save it as plain text")
    return Pairs(file.path, lambda: _by_line(file, partner))


def _by_line(file: PairFile, partner: PairFile) -> Iterator[NumberedPair]:
    lines = parallel_lines((file.path, partner.path), [file.layout.encoding, partner.layout.encoding])
    header = file.layout.header
    for index, (number, texts) in enumerate(lines):
        if index > 0 or not (is_header(texts, is_dictionary=False) if header is None else header):
            yield number, unescaped(texts[0]), unescaped(texts[1])


def _by_reference(first: Pairs, second: Pairs) -> Iterator[NumberedPair]:
    """Pair the texts that have the same reference. One that is in a single file gets a blank side."""
    originals = _verses(first)
    translations = _verses(second)
    shared = len(originals.keys() & translations.keys())
    if shared < min(len(originals), len(translations)) / 2:
        examples = f"'{next(iter(originals)):.30}' and '{next(iter(translations)):.30}'"
        cause = f"only {shared:,} references are in both, which begin with {examples}"
        raise InputError(f"{first.path} and {second.path}: {cause}; write the references alike")
    for reference, (number, text) in originals.items():
        yield number, text, translations.pop(reference, (0, ""))[1]
    yield from ((number, "", text) for number, text in translations.values() if text != RANGE)


def _verses(pairs: Pairs) -> dict[str, tuple[int, str]]:
    """Return the row number and the text of each reference."""
    verses: dict[str, tuple[int, str]] = {}
    for number, written, text in pairs.rows():
        reference = " ".join(written.upper().split())
        if not text:
            continue
        if reference in verses:
            cause = f"the reference '{written:.30}' is also in row {verses[reference][0]:,}"
            raise InputError(f"{pairs.path}, row {number}: {cause}; give each text its own")
        verses[reference] = number, text
    return verses


def _tidied(pairs: Pairs) -> Pairs:
    def rows() -> Iterator[NumberedPair]:
        for number, source, target in _join_ranges(pairs.rows()):
            yield number, " ".join(source.split()), " ".join(target.split())

    return replace(pairs, rows=rows)


def _join_ranges(rows: Iterable[NumberedPair]) -> Iterator[NumberedPair]:
    """Add each row that has `<range>` on either side to the row above."""
    above = None
    for number, *texts in rows:
        source, target = ("" if text == RANGE else text for text in texts)
        if above and RANGE in texts:
            above = (above[0], f"{above[1]} {source}", f"{above[2]} {target}")
            continue
        if above:
            yield above
        above = (number, source, target)
    if above:
        yield above
