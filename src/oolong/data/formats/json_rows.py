"""JSON files as rows: one object per line, a list of objects, or SQuAD's nested articles."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.data.formats.text_files import read_lines

Object = dict[str, Any]

MAX_DOCUMENT_LINE = 2_000_000_000  # characters; SQuAD's JSON is one line
_DOCUMENT = re.compile(r'\s*(\[|\{\s*\n|\{([^\n]*|[^{}]*)"data"\s*:\s*\[\s*\{)')
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_json_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, Object]]:
    """Yield the line number and object of each non-blank line."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            try:
                value = _parse(line)
            except json.JSONDecodeError as error:
                raise InputError(f"{path}, line {number}: {error.msg}; write each JSON object on one line") from None
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            if not isinstance(value, dict):
                raise InputError(f"{path}, line {number}: not an object; write one JSON object per line")
            yield number, value


def read_document(path: Path, encoding: str | None) -> list[Object] | None:
    """Read a file that is one list of objects, at the top level or under `data`. Return None for JSON Lines."""
    lines = read_lines(path, encoding, max_line=MAX_DOCUMENT_LINE)
    start = "".join(itertools.islice(lines, 100))
    if not _DOCUMENT.match(start[: 1 << 16]):
        return None
    text = start + "".join(lines)
    try:
        document = _parse(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        raise InputError(f"{path}, line {error.lineno}: {error.msg}; fix it, or copy the file again") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    objects = document.get("data") if isinstance(document, dict) else document
    if not isinstance(objects, list) or not all(isinstance(item, dict) for item in objects):
        raise InputError(f"{path}: not a list of objects; write one JSON object for each row")
    return objects


def squad_questions(path: Path, articles: list[Object]) -> Iterator[Object]:
    """Flatten SQuAD's articles into one row per question. Articles are numbered from 1."""
    for number, article in enumerate(articles, 1):
        try:
            for paragraph in article["paragraphs"]:
                for question in paragraph["qas"]:
                    answers = [] if question.get("is_impossible") in (True, "true") else question["answers"]
                    row = {"article": number, "id": question.get("id"), "question": question["question"]}
                    yield row | {"context": paragraph["context"], "answers": answers}
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else "its layout is not SQuAD's"
            raise InputError(f"{path}, article {number}: {cause}; fix that article") from None


def _parse(text: str) -> Any:
    """Parse JSON, raising `ValueError` for duplicate keys, unpaired surrogates and excessive nesting."""
    try:
        value = json.loads(text, object_pairs_hook=_dict_without_duplicates)
        if re.search(r"\\u[dD]", text) and _SURROGATE.search(json.dumps(value, ensure_ascii=False)):
            raise ValueError("half of an emoji or other character; remove its \\ud escape")
    except RecursionError:
        raise ValueError("nested too deeply; flatten it") from None
    return value


def _dict_without_duplicates(pairs: list[tuple[str, Any]]) -> Object:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object has one key twice; keep one")
    return result
