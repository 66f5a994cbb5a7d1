"""Translation memories in XML: TMX, and XLIFF 1.2 and 2."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from oolong.common.errors import InputError
from oolong.data.formats.pairs.languages import Unit
from oolong.data.formats.text_files import MAX_LINE, open_binary

SUFFIXES = (".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".xml")
MAX_UNIT_BYTES = 8 * MAX_LINE  # two of the longest texts, at four bytes a character
_BLOCK_BYTES = 1 << 18
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_UNITS = {"tu", "trans-unit", "segment"}
_CODES = {"bpt", "ept", "it", "ph", "ut"}  # inline elements that hold formatting codes, not words
_PLACEHOLDERS = {"ph", "x", "br", "lb"}
_BREAK = re.compile(r"(?i)(?<![a-z])(lb|br|p|li|par|line|tab|newline|linebreak|break)(?![a-z])|\\[nt]|\n")


def read_units(path: Path) -> Iterator[Unit]:
    number = 0
    source = ""
    target = "target"
    try:
        for event, element in _events(path):
            name = _name(element)
            if event == "start" and name in ("header", "file", "xliff"):
                source = _attribute(element, "srclang", "source-language", "srcLang") or source
                target = _attribute(element, "target-language", "trgLang") or target
            elif event == "end" and name in _UNITS:
                number += 1
                texts: dict[str, str] = {}
                for language, segment in _segments(element, source or "source", target):
                    if len(text := _text(segment)) > MAX_LINE:
                        raise InputError(f"{path}, unit {number}: over {MAX_LINE:,} characters; split the text")
                    texts.setdefault(language, text)
                yield Unit(number, texts, element.get("srclang") or source)
                element.clear()
    except (ParseError, ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{path}: not valid TMX or XLIFF ({error}); export it again, as UTF-8") from None


def _events(path: Path) -> Iterator[tuple[str, Element]]:
    """Parse a file block by block, so that a unit that never ends can't fill the memory."""
    parser: Any = XMLPullParser(("start", "end"))
    unit_bytes = 0
    with open_binary(path) as file:
        while block := file.read(_BLOCK_BYTES):
            unit_bytes += len(block)
            if unit_bytes > MAX_UNIT_BYTES:
                raise InputError(f"{path}: a unit has over {MAX_LINE:,} characters; split the text")
            parser.feed(block)
            for event, element in parser.read_events():
                if _name(element) in _UNITS:
                    unit_bytes = 0
                yield event, element
    parser.close()
    yield from parser.read_events()


def _segments(unit: Element, source: str, target: str) -> Iterator[tuple[str, Element]]:
    """Yield the language and the element of each of a unit's texts."""
    for child in unit:
        if _name(child) == "tuv":
            yield from ((_attribute(child, _LANGUAGE, "lang"), segment) for segment in child.iterfind("{*}seg"))
        elif _name(child) in ("source", "target"):
            yield child.get(_LANGUAGE) or (source if _name(child) == "source" else target), child


def _text(element: Element) -> str:
    """Return an element's words, with those of its inline elements, and with a space for a line break."""
    parts = [element.text or ""]
    for child in element:
        if _name(child) not in _CODES and (child.text or len(child)):
            parts.append(_text(child))
        elif _separates_words(child):
            parts.append(" ")
        parts.append(child.tail or "")
    return "".join(parts)


def _separates_words(code: Element) -> bool:
    """Return whether an inline code is a line break, or a placeholder that doesn't say what it stands for."""
    description = _attribute(code, "type", "ctype", "subType") + (code.text or "")
    return bool(_BREAK.search(description)) or (_name(code) in _PLACEHOLDERS and not description)


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _attribute(element: Element, *names: str) -> str:
    return next(filter(None, map(element.get, names)), "")
