"""SQuAD's JSON: articles, their paragraphs, and questions on each."""

import json
import re
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.data.text import binary, detect_encoding

COLUMNS = ["article", "id", "question", "context", "answers"]
_OPENING = re.compile(r'\s*\{[^{}]*"data"\s*:\s*\[\s*\{[^{}]*"paragraphs"\s*:')


def is_squad(path: Path) -> bool:
    with binary(path) as file:
        return _OPENING.match(file.read(1 << 16).decode(detect_encoding(path), "ignore")) is not None


def read_squad(path: Path) -> list[list[Any]]:
    """A row of COLUMNS for each question. Articles are numbered from 1."""
    encoding = detect_encoding(path)
    try:
        with binary(path) as file:
            articles = json.loads(file.read().decode(encoding))["data"]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}; check that the file is whole") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: not JSON in {encoding}; save it as UTF-8") from None
    rows = []
    for number, article in enumerate(articles, 1):
        try:
            for paragraph in article["paragraphs"]:
                for asked in paragraph["qas"]:
                    answers = [] if asked.get("is_impossible") else asked["answers"]
                    rows.append([number, asked.get("id"), asked["question"], paragraph["context"], answers])
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else "its layout is not SQuAD's"
            raise InputError(f"{path}, article {number}: {cause}; mend it") from None
    return rows
