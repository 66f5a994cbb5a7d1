"""JSON as rows: an object a line, a list of objects, or SQuAD's articles."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.data.text import open_binary, read_lines

Object = dict[str, Any]

_DOCUMENT = re.compile(r'\s*(\[|\{\s*\n|\{([^\n]*|[^{}]*)"data"\s*:\s*\[\s*\{)')
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def read_json_lines(path: Path, encoding: str) -> Iterator[tuple[int, Object]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            try:
                if not isinstance(value := _parse(line), dict):
                    raise ValueError("not an object; write one JSON object a line")
            except json.JSONDecodeError as error:
                raise InputError(f"{path}, line {number}: {error.msg}; write each JSON object on one line") from None
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            yield number, value


def read_document(path: Path, encoding: str) -> list[Object] | None:
    """The objects of a file that is one list of them, by itself or under `data`. None for an object a line."""
    with open_binary(path) as file:
        if not _DOCUMENT.match((start := file.read(1 << 16)).decode(encoding, "ignore")):
            return None
        try:
            document = _parse((start + file.read()).decode(encoding))
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":
                return None
            raise InputError(f"{path}, line {error.lineno}: {error.msg}; mend it, or copy the file again") from None
        except UnicodeError:
            raise InputError(f"{path}: not valid {encoding}; save it as UTF-8") from None
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
    objects = document.get("data") if isinstance(document, dict) else document
    if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
        raise InputError(f"{path}: not a list of objects; write one JSON object for each row")
    return objects


def squad_questions(path: Path, articles: list[Object]) -> Iterator[Object]:
    """Articles are numbered from 1."""
    for number, article in enumerate(articles, 1):
        try:
            for paragraph in article["paragraphs"]:
                for asked in paragraph["qas"]:
                    answers = [] if asked.get("is_impossible") in (True, "true") else asked["answers"]
                    about = {"article": number, "id": asked.get("id"), "question": asked["question"]}
                    yield about | {"context": paragraph["context"], "answers": answers}
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else "its layout is not SQuAD's"
            raise InputError(f"{path}, article {number}: {cause}; mend it") from None


def _parse(text: str) -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_object)
        if re.search(r"\\u[dD]", text) and _HALF_CHARACTER.search(json.dumps(value, ensure_ascii=False)):
            raise ValueError("half of an emoji or other character; remove its \\ud escape")
    except RecursionError:
        raise ValueError("nested too deeply; flatten it") from None
    return value


def _object(pairs: list[tuple[str, Any]]) -> Object:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object has one key twice; keep one")
    return found
