"""Finding the header of a table of pairs, and the two columns that hold its texts."""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from oolong.common.errors import InputError
from oolong.data.formats.header import SNIFFED_LINES, has_names, normalize_name
from oolong.data.formats.pairs.base import ENGLISH, NumberedPair, PairLayout, Pairs, pair_text
from oolong.data.formats.sheets import check_cells
from oolong.data.formats.tables import Column, Row, Table, cell_text

MAX_TITLES = 10
MOST = 0.9  # the share of a column's cells that decides what it holds
_SOURCE = re.compile(r"(source|src|original|word|headword|term|text|sentence)([ _](text|word|term|sentence))?")
_TARGET = re.compile(r"(target|tgt|trg|translation|meaning|gloss|definition)s?([ _](text|word|term|sentence))?")
_METADATA = re.compile(
    r"(.*[ _])?(id|index|ref|reference|verse|score|count|frequency|attribution|licen[cs]e|url|author|date|domain"
    r"|note|comment|pos|part of speech)s?"
)
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?%?")
_REFERENCE = re.compile(r"(\S+ ){0,3}[^\s\d]*\d\S*(?<![.!?])")  # such as `MAT 1:1`, `40001001` or `doc7-s12`
_CREDIT = re.compile(r"CC[- ]?(BY|0)\b.*|https?://\S+")

Cells = Sequence[str]


def table_pairs(table: Table, layout: PairLayout, is_dictionary: bool) -> Pairs:
    """Read two columns of a table. Unless its format names the columns, its rows include any titles and header."""
    sample = [[*map(cell_text, row.cells)] for row in itertools.islice(table.rows(), SNIFFED_LINES)]
    has_keys = table.format in ("json", "jsonl", "parquet")
    header = None if has_keys else _find_header(sample, layout, is_dictionary)
    start = 0 if header is None else header + 1
    data = [cells for cells in sample[start:] if sum(map(bool, cells)) > 1] or sample[start:]
    if not data:
        raise InputError(f"{table.path}: the file has no rows below its header; if it has none, set `header: false`")
    width = max(2, statistics.mode(map(len, data)))
    names = table.columns if has_keys else [] if header is None else sample[header]
    if len(names) == width - 1 and _share(_NUMBER, [cells[0] for cells in data]) == 1:  # R's row names have no heading
        names = ["", *names]
    width = max(width, len(names))
    values = [[cells[i] for cells in data if i < len(cells) and cells[i]] for i in range(width)]

    stated = layout.columns or (layout.languages if has_names(names, layout.languages or ()) else None)
    has_references = not is_dictionary and [*map(_holds_references, filter(None, values))] == [True, False]
    if has_references:
        chosen = [max(i for i in range(width) if values[i])]
    elif stated:
        chosen = _stated_columns(replace(table, columns=names or [*map(str, range(width))]), stated)
    else:
        chosen = _text_columns(table, names, values)
        # A dictionary's first column is the one to look words up in, but the order of keys means nothing.
        if len(names) == width and (has_keys or not is_dictionary):
            chosen.sort(key=lambda i: (not ENGLISH.fullmatch(names[i]), not _names_source(names[i])))
    # With a delimiter that is also punctuation, a further cell is more likely a piece of a text than a note.
    ignores_more = bool(stated) and table.format != "csv"

    def rows() -> Iterator[NumberedPair]:
        for row in itertools.islice(table.rows(), start, None):
            cells = row.cells if len(row.cells) == width else _fitted(table, row, width, ignores_more)
            if table.format == "xlsx":
                check_cells(cells, chosen, table.place(row))
            if has_keys and any(isinstance(cells[i], dict) for i in chosen):
                raise InputError(f"{table.place(row)}: a text is an object; give each text a key of its own")
            if header is not None and [*map(cell_text, row.cells)] == sample[header]:  # files were concatenated
                continue
            if len(chosen) == 2:
                yield row.number, pair_text(cells[chosen[0]]), pair_text(cells[chosen[1]])
            else:
                yield row.number, " ".join(map(cell_text, cells[: chosen[0]])), pair_text(cells[chosen[0]])

    if len(chosen) == 2:
        return Pairs(table.path, rows, is_ordered=bool(stated))
    return Pairs(table.path, rows, "references" if any(values[: chosen[0]]) else "lines")


def is_header(cells: Cells, is_dictionary: bool) -> bool:
    """Return whether a first row names its columns. In a dictionary, `word` or `en` alone may well be an entry's."""
    names = [*map(normalize_name, cells)]
    if names in (["0", "1"], ["", "0", "1"]) or _has_both_headings(names):  # pandas numbers unnamed columns
        return True
    if is_dictionary:
        return bool(ENGLISH.fullmatch(names[0])) or any(name != "en" and ENGLISH.fullmatch(name) for name in names)
    return any(map(_names_source, names))


def _names_source(name: str) -> bool:
    return bool(ENGLISH.fullmatch(name) or _SOURCE.fullmatch(normalize_name(name)))


def _has_both_headings(names: Cells) -> bool:
    return any(map(_names_source, names)) and any(_TARGET.fullmatch(normalize_name(name)) for name in names)


def _find_header(sample: Sequence[Cells], layout: PairLayout, is_dictionary: bool) -> int | None:
    """Return the index of the header's row, or None."""
    if layout.header is False:
        return None
    wanted = [name for name in layout.columns or layout.languages or () if isinstance(name, str)]
    top = [i for i, cells in enumerate(sample[:MAX_TITLES]) if sum(map(bool, cells)) > 1]
    named = next((i for i in top if has_names(sample[i], wanted)), None)
    if named is not None or not top:
        return named
    # A title that has the delimiter in it fills several cells, so a plain header on the next row comes first.
    first, *others = top
    if others and _has_both_headings(sample[others[0]]) and not _has_both_headings(sample[first]):
        return others[0]
    below = sample[first + 1 :]
    heads_numbers = any(
        not _NUMBER.fullmatch(name) and _share(_NUMBER, [cells[i] for cells in below if i < len(cells)]) == 1
        for i, name in enumerate(sample[first])
        if len(sample[first]) > 2 and len(below) > 1
    )
    # A cell that the next row repeats, such as a language's code, is no heading.
    repeated = below[0] if below and below[0] != sample[first] else []
    names = ["" if repeated[i : i + 1] == [name] else name for i, name in enumerate(sample[first])]
    return first if layout.header or heads_numbers or is_header(names, is_dictionary) else None


def _stated_columns(table: Table, columns: Sequence[Column]) -> list[int]:
    try:
        chosen = [table.find(column) for column in columns]
    except InputError as error:
        remedy = "To set the columns of one file alone, give it as {file: FILE, columns: [A, B]}"
        raise InputError(f"{str(error).removesuffix('.')}. {remedy}") from None
    if chosen[0] == chosen[1]:
        raise InputError(f"{table.path}: `columns` names one column twice; give the translation's second")
    return chosen


def _text_columns(table: Table, names: Cells, values: Sequence[Cells]) -> list[int]:
    """Return the one or two columns that are left without those of numbers, references, credits and notes."""
    filled = [i for i, cells in enumerate(values) if cells]
    texts = [i for i in filled if _share(_NUMBER, values[i]) < 1]
    if len(values) == 2 and len(filled) < 2:
        return [0, 1]
    if len(texts) > 2:
        texts = [i for i in texts if not _is_metadata(names[i] if i < len(names) else "", values[i])]
    if len(texts) > 2 and len(names) >= len(values):
        sources = [i for i in texts if _names_source(names[i])]
        targets = [i for i in texts if _TARGET.fullmatch(normalize_name(names[i]))]
        if len(sources) == len(targets) == 1:
            texts = sources + targets
    if len(texts) not in (1, 2):
        shown = ", ".join(f"{i} ({names[i] if i < len(names) else values[i][0]:.20})" for i in filled)
        raise InputError(f"{table.path}: it has the columns {shown:.300}; choose two with `columns` or --column")
    return texts


def _is_metadata(name: str, cells: Cells) -> bool:
    is_constant = len(cells) > 2 and len(set(cells)) == 1
    is_credit = _share(_CREDIT, cells) >= MOST
    return bool(_METADATA.fullmatch(normalize_name(name))) or is_constant or is_credit or _holds_references(cells)


def _holds_references(cells: Cells) -> bool:
    return _share(_REFERENCE, cells) >= MOST or (len(cells) > 2 and _share(_REFERENCE, cells[1:]) == 1)


def _share(pattern: re.Pattern[str], cells: Cells) -> float:
    """Return the share of the cells that match."""
    return sum(len(cell) < 1000 and bool(pattern.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def _fitted(table: Table, row: Row, width: int, ignores_more: bool) -> list[object]:
    """Return a row's cells, padded or cut to the table's width."""
    if not ignores_more and any(map(cell_text, row.cells[width:])):
        remedy = "quote a text that has the delimiter, delete a title, or choose two with `columns` or --column"
        raise InputError(f"{table.place(row)}: {len(row.cells)} columns where {width} are expected; {remedy}")
    return [*row.cells, *[""] * width][:width]
