"""`Words` and `Selection`: the results of `oolong.lexicon` and `oolong.select`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.adaptation.lexicon.table import CORRECTION, GUESS, WORD
from oolong.common.errors import InputError
from oolong.common.files import atomic_write, write_text
from oolong.common.table import text_table
from oolong.report.render.table_formats import csv_text

_HEADER = [WORD, CORRECTION, GUESS, "count", "example"]
_WIDTHS = {"A": 24, "B": 30, "C": 36, "D": 8, "E": 100}  # of those columns in a workbook, in characters


@dataclass(frozen=True)
class Words:
    """What a model takes some words to mean, as `oolong.lexicon` returns it. It prints as a table.

    Attributes:
        rows: A dict for each word. `meanings` has the nearest words of the base model, or a correction's senses.
            `evidence` has the share of the word's embedding that each kind of evidence gave. `known` says how much
            evidence there is, from 0 to 1, or is None if the folder doesn't record it. `tokens` has each `token` of the
            word, with its own `meanings`. For a text, `count` and `example` come from it.
        coverage: For a text, the share of its running words that are well known. Otherwise None.
        words: For a text, the number of its running words. Otherwise None.

    Examples:
        >>> found = oolong.lexicon("minilm-swahili", ["kitabu"])
        >>> meaning = found.rows[0]["meanings"][0]
    """

    rows: list[dict[str, Any]]
    coverage: float | None = None
    words: int | None = None

    def __str__(self) -> str:
        if self.coverage is None:
            return text_table([WORD, "meanings", "known", "evidence", "tokens"], map(_described, self.rows))
        rows = ([row["word"], row["count"], *_described(row)[1:4]] for row in self.rows)
        return f"{_coverage(self)}\n\n{text_table([WORD, 'count', GUESS, 'known', 'evidence'], rows)}"


@dataclass(frozen=True)
class Selection:
    """The sentences that `oolong.select` chose. It prints them, one on each line.

    Attributes:
        sentences: The sentences, with the most useful first.
        words: How many words they have in all.
        base_language: Whether they were taken to be in the base model's language, to be translated out of it.

    Examples:
        >>> print(oolong.select("minilm-swahili", "news.txt", 100))
    """

    sentences: list[str]
    words: int
    base_language: bool

    def __str__(self) -> str:
        return "\n".join(self.sentences)


def check_table_path(path: Path) -> None:
    if path.suffix.lower() not in (".xlsx", ".csv", ".tsv"):
        raise InputError(f"{path}: the table is written as .xlsx, .csv or .tsv; give --out one of those endings")
    if path.exists():  # a speaker may have filled it in
        raise InputError(f"{path} exists already; move it, or choose another --out")


def table_text(words: Words) -> str:
    """Return the table to fill in, with tabs, under a title that has the coverage."""
    return _coverage(words) + "\n" + csv_text(_HEADER, _cells(words), "\t")


def write_table(words: Words, path: Path) -> None:
    """Write the table that a speaker fills in."""
    if path.suffix.lower() != ".xlsx":
        delimiter = "," if path.suffix.lower() == ".csv" else "\t"
        write_text(path, "\ufeff" + csv_text(_HEADER, _cells(words), delimiter))  # the mark tells Excel it is UTF-8
        return

    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = Workbook()
    sheet = workbook.active
    for row, values in enumerate([_HEADER, *_cells(words)], 1):
        for column, value in enumerate(values, 1):
            cell = sheet.cell(row, column, ILLEGAL_CHARACTERS_RE.sub(" ", value) if isinstance(value, str) else value)
            if isinstance(value, str):  # never a formula, and what is typed there never becomes a date
                cell.data_type = "s"
                cell.number_format = "@"
    for letter, width in _WIDTHS.items():
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    with atomic_write(path) as temporary:
        workbook.save(temporary)


def _coverage(words: Words) -> str:
    return f"Coverage: {words.coverage:.1%} of the text's {words.words} words are well known."


def _cells(words: Words) -> list[list[Any]]:
    return [
        [row["word"], "", " / ".join(row["meanings"]), row.get("count", ""), row.get("example", "")]
        for row in words.rows
    ]


def _described(row: dict[str, Any]) -> list[str]:
    known = "" if row["known"] is None else f"{row['known']:.2f}"
    evidence = ", ".join(f"{kind} {share:.0%}" for kind, share in row["evidence"].items())
    tokens = " + ".join(f"{each['token']} ({each['meanings'][0]})" for each in row["tokens"])
    meanings = ", ".join(row["meanings"]) or "(unreadable)"
    return [row["word"], meanings, known, evidence or "none", tokens if len(row["tokens"]) > 1 else ""]
