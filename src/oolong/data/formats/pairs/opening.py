"""Opening a file of pairs, whatever its format."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from oolong.common.errors import InputError
from oolong.data.formats.header import SNIFFED_LINES, Layout
from oolong.data.formats.pairs import memories
from oolong.data.formats.pairs.base import PairFile, Pairs
from oolong.data.formats.pairs.columns import table_pairs
from oolong.data.formats.pairs.delimiters import find_delimiter, open_rows
from oolong.data.formats.pairs.languages import Unit, choose_languages
from oolong.data.formats.tables import Row, Table, format_of, open_table
from oolong.data.formats.text_files import format_suffix, require_file

_GETTEXT = (".po", ".pot", ".mo")


def open_pairs(file: PairFile, *, is_dictionary: bool = False) -> Pairs:
    """Open parallel text, one side of it, or a dictionary."""
    path = require_file(file.path)
    layout = file.layout
    kind = format_of(path)
    if layout.sheet is not None and kind != "xlsx":
        raise InputError(f"{path}: only an .xlsx file has sheets; leave out `sheet`")
    if format_suffix(path) in _GETTEXT:
        raise InputError(f"{path}: gettext (PO) files are not read; convert it to TMX, as `po2tmx` does")
    if format_suffix(path) in memories.SUFFIXES:
        return Pairs(
            path,
            lambda: choose_languages(path, memories.read_units(path), layout.languages),
            is_ordered=bool(layout.languages),
        )
    if kind in ("conll", "conllu"):
        raise InputError(f"{path}: a CoNLL file has no translations; give a table, TMX, or a text on each line")
    if kind not in ("csv", "tsv", "text"):
        table = open_table(path, Layout(header=False, sheet=layout.sheet, encoding=layout.encoding), any_width=True)
        return _nested_pairs(table, file) or table_pairs(table, layout, is_dictionary)

    delimiter = find_delimiter(file, is_dictionary)
    if delimiter is None and not is_dictionary:
        return Pairs(path, lambda: iter(()), "lines")
    table = open_rows(file, delimiter or "\t")
    if is_dictionary and table.format == "tsv":
        table = _split_at_spaces(table, has_tabs=delimiter is not None)
    return table_pairs(table, layout, is_dictionary)


def _nested_pairs(table: Table, file: PairFile) -> Pairs | None:
    """Read a `translation` column of {language: text}, as on the hub. Return None if there is no such column."""
    if "translation" not in table.columns:
        return None
    column = table.find("translation")
    if not any(isinstance(row.cells[column], dict) for row in itertools.islice(table.rows(), SNIFFED_LINES)):
        return None

    def units() -> Iterator[Unit]:
        for row in table.rows():
            if not isinstance(texts := row.cells[column] or {}, dict):
                raise InputError(f"{table.place(row)}: `translation` is not an object; write it as in the other rows")
            yield Unit(row.number, texts)

    stated = file.layout.languages
    return Pairs(table.path, lambda: choose_languages(table.path, units(), stated), is_ordered=bool(stated))


def _split_at_spaces(table: Table, has_tabs: bool) -> Table:
    """Split a dictionary's lines that have no tab. If most have one, the others are titles or lack a translation."""

    def rows() -> Iterator[Row]:
        has_begun = False
        for row in table.rows():
            if len(row.cells) > 1:
                has_begun = True
                yield row
                continue
            words = row.cells[0].split()
            if not has_tabs and len(words) == 2:
                yield Row(row.number, words)
            elif has_tabs and (len(words) != 2 or not has_begun or words[0].startswith("#")):
                yield row
            else:  # `ice cream` may be an entry, or a phrase with no translation
                remedy = "separate them with a tab, or delete the line if it is a title"
                raise InputError(f"{table.place(row)}: expected a word and its translation; {remedy}")

    return replace(table, rows=rows)
