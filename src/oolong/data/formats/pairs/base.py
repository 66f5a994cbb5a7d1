"""A file of pairs: the options for reading it, and what reading it gives."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from oolong.data.formats.header import Layout
from oolong.data.formats.tables import Column, cell_text, file_keys

Pair = tuple[str, str]  # a text in the model's language, and its translation
NumberedPair = tuple[int, str, str]

ENGLISH = re.compile(r"(en|eng|english)([-_]\w{2,4}|[_ ](text|word|term|sentence)s?| \(.*\))?", re.IGNORECASE)
_ESCAPE = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")
_SPREADSHEET_ERRORS = {"#N/A", "#NAME?", "#VALUE!", "#REF!", "#ERROR!"}


def _two_different(names: tuple[Column, ...]) -> tuple[Column, ...]:
    if len(names) != 2 or names[0] == names[1]:
        raise ValueError("give two: that of the model's language, and then that of the translation")
    return names


class PairLayout(Layout):
    """How a file of translations or a dictionary is written."""

    header: bool | None = None
    """Whether the first row names the columns. By default it does if it has usual names, such as `English`."""
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The sheet of a workbook that has several."""
    columns: Annotated[tuple[Column, ...], AfterValidator(_two_different)] | None = None
    """A table's two columns, by name or by number from 0, with the model's language first. By default the two that
    hold text."""
    languages: Annotated[tuple[str, ...], AfterValidator(_two_different)] | None = None
    """The two languages to read from a file that names them, such as TMX, with the model's first: `[en, sw]`."""
    swapped: bool | None = None
    """Whether the model's language comes second. With `columns` or `languages` it doesn't; otherwise the default for
    adapting is judged from the words."""

    @property
    def stated(self) -> dict[str, Any]:
        """The options that are set. Of a subclass's options, only those of this class."""
        return self.model_dump(mode="json", include=set(PairLayout.model_fields), exclude_none=True)


@dataclass(frozen=True)
class PairFile:
    path: Path
    layout: PairLayout = PairLayout()  # noqa: RUF009 (it is immutable)

    @property
    def options(self) -> dict[str, Any]:
        """The options that are set, apart from the encoding."""
        return {name: value for name, value in self.layout.stated.items() if name != "encoding"}

    def key(self) -> tuple[Any, ...]:
        """Identify the file in a job key, by its content and by how it is read."""
        (key,) = file_keys([self.path], self.layout.encoding)
        return (*key, self.options) if self.options else key


@dataclass(frozen=True)
class Pairs:
    """An open file. Each call of `rows()` iterates from the start, and a text may be blank.

    A file in one language has the shape "lines", or "references" if each row is a verse's reference and its text.
    """

    path: Path
    rows: Callable[[], Iterator[NumberedPair]]
    shape: Literal["pairs", "lines", "references"] = "pairs"
    is_ordered: bool = False  # whether an option chose which side is the model's language


def unescaped(text: str) -> str:
    """Undo the escapes of the Moses tokenizer, which are those of XML and `@-@`."""
    if "&" in text:
        text = _ESCAPE.sub(lambda match: html.unescape(match[0]), text)
    return text.replace(" @-@ ", "-")


def pair_text(cell: object) -> str:
    """Return a cell's text. The items of a list are put on separate lines."""
    if isinstance(cell, list):
        return "\n".join(map(pair_text, cell))
    text = cell_text(cell)
    return "" if text in _SPREADSHEET_ERRORS else unescaped(text)
