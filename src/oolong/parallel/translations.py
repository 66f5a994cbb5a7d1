"""Reading pairs of a sentence and its translation: from two columns, two files, a `translation` column, or TMX."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from oolong.common.errors import InputError
from oolong.data.formats.aligned_lines import parallel_lines
from oolong.data.formats.header import Layout, normalize_name
from oolong.data.formats.tables import cell_text, format_of, open_pairs
from oolong.data.formats.text_files import format_suffix, open_binary, read_lines

Pair = tuple[str, str]  # a text in the model's language, and its translation
NumberedPair = tuple[int, str, str]

_ENGLISH = re.compile(r"(en|eng|english)([-_ ]\w+)?", re.IGNORECASE)
_HEADINGS = {"source", "src", "text", "sentence", "original", "0"}
_XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def group_files(paths: Sequence[Path], layout: Layout) -> list[tuple[Path, ...]]:
    """Return each file alone if it has both languages, or else together with the next, which holds its translation."""
    groups: list[tuple[Path, ...]] = []
    remaining = iter(paths)
    for path in remaining:
        if not _has_one_language(path, layout):
            groups.append((path,))
        elif (other := next(remaining, None)) and _has_one_language(other, layout):
            groups.append((path, other))
        else:
            remedy = "add a tab and a translation to each line, or name a second file after it"
            raise InputError(f"{path}: it has one column; {remedy}")
    return groups


def read_pairs(files: tuple[Path, ...], layout: Layout) -> Iterator[NumberedPair]:
    """Yield the row number and the two texts of each pair in one of `group_files`' groups. A text may be blank."""
    if len(files) == 2:
        rows: Iterator[tuple[int, Sequence[object]]] = parallel_lines(files, layout.encoding)
    elif format_suffix(files[0]) == ".tmx":
        rows = _tmx_rows(files[0])
    else:
        rows = _table_rows(files[0], layout)
    for index, (number, cells) in enumerate(rows):
        texts = [" ".join(cell_text(cell).split()) for cell in cells]
        if any(texts[2:]):
            raise InputError(f"{files[0]}, row {number}: {len(texts)} columns; keep only a text and its translation")
        source, target = [*texts, "", ""][:2]
        is_header = index == 0 and (any(map(_ENGLISH.fullmatch, texts)) or normalize_name(source) in _HEADINGS)
        if not is_header:
            yield number, source, target


def _has_one_language(path: Path, layout: Layout) -> bool:
    if format_of(path) not in ("text", "tsv") or format_suffix(path) == ".tmx":
        return False
    lines = list(itertools.islice(filter(str.strip, read_lines(path, layout.encoding)), 100))
    if not lines:
        raise InputError(f"{path}: the file has no text")
    return sum((layout.delimiter or "\t") in line.strip() for line in lines) < len(lines) / 2


def _table_rows(path: Path, layout: Layout) -> Iterator[tuple[int, Sequence[object]]]:
    table = open_pairs(path, layout)
    for row in table.rows():
        nested = row.cells[table.find("translation")] if "translation" in table.columns else None
        yield row.number, _english_first(nested, table.place(row)) if isinstance(nested, dict) else row.cells


def _tmx_rows(path: Path) -> Iterator[tuple[int, Sequence[object]]]:
    languages: set[str] = set()
    with open_binary(path) as file:
        units = (element for _, element in ElementTree.iterparse(file) if element.tag.rpartition("}")[2] == "tu")
        try:
            for number, unit in enumerate(units, 1):
                texts = {
                    variant.get(_XML_LANGUAGE) or variant.get("lang", ""): _segment_text(segment)
                    for variant in unit.iterfind("{*}tuv")
                    for segment in variant.iterfind("{*}seg")
                }
                languages |= {code.lower().partition("-")[0] for code in texts}
                _check_two(sorted(languages), f"{path}, unit {number}")
                yield number, _english_first(texts, f"{path}, unit {number}")
                unit.clear()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{path}: not valid TMX ({error}); export it again, as UTF-8") from None


def _segment_text(segment: ElementTree.Element) -> str:
    """Return the text without the formatting codes. Of TMX's inline elements, only `hi` holds text."""
    text = segment.text or ""
    for each in segment:
        if each.tag.rpartition("}")[2] == "hi":
            text += _segment_text(each)
        text += each.tail or ""
    return text


def _english_first(texts: Mapping[str, object], place: str) -> list[object]:
    _check_two(list(texts), place)
    return [texts[code] for code in sorted(texts, key=lambda code: not _ENGLISH.fullmatch(code))]


def _check_two(languages: list[str], place: str) -> None:
    if len(languages) > 2:
        raise InputError(f"{place}: it has the languages {', '.join(languages):.60}; export the two that you need")
