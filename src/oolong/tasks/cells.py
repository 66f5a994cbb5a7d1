"""Cells to texts, tags, answers and references."""

import ast
import contextlib
import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

from oolong.common.errors import InputError
from oolong.data.examples import Answers, TaggedWords
from oolong.data.tables import is_missing
from oolong.tasks.labels import require_label
from oolong.tasks.tags import tag_name

_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d{1,9}+"""
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s*+,?\s*+)*+\]")


def unpacked(cell: object, numbers: bool = False) -> Any:
    """A list that was saved in a text cell, as JSON, Python or NumPy writes one. Any other cell is left as it is."""
    if isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        with contextlib.suppress(ValueError, SyntaxError):
            items = [(json.loads if each[0] == '"' else ast.literal_eval)(each) for each in re.findall(_ITEM, cell)]
            "".join(map(str, items)).encode()  # no half characters
            return items if numbers or all(isinstance(item, str) for item in items) else cell
    return cell


def join_texts(cells: Sequence[Any]) -> str:
    """Several columns, or a list of sentences in one, as a single text."""
    parts = (part for cell in map(unpacked, cells) for part in (cell if isinstance(cell, list) else [cell]))
    return " ".join(filter(None, map(as_text, parts)))


def as_text(cell: object) -> str:
    if is_missing(cell):
        raise InputError('a text is missing (null); write "" for an empty text')
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"the text {cell!r:.40} is not a string; join it into one")
    # Outer spaces would be a token in `original` that no reordered text has.
    return str(cell).strip()


def as_tagged(words: object, tags: object, names: Sequence[str] = ()) -> tuple[tuple[str, ...], TaggedWords]:
    lists = [unpacked(cell, numbers=True) for cell in (words, tags)]
    if all(isinstance(each, list) for each in lists):
        words, tags = lists
    words, tags = (cell if isinstance(cell, list) else as_text(cell).split() for cell in (words, tags))
    if len(words) != len(tags) or not words:
        raise InputError(f"{len(words)} words and {len(tags)} tags; give each word one tag")
    for tag in tags:
        require_label(tag)
        if names and tag not in range(len(names)):
            raise InputError(f"the tag {tag} has no name, as in an unlabelled row; use a labelled split")
    tagged = TaggedWords(
        [*map(as_text, words)], [tag_name(names[int(tag)] if names else str(tag).strip()) for tag in tags]
    )
    if spaced := next((tag for tag in tagged.tags if " " in tag and tag.startswith(("O ", "B-", "I-"))), None):
        raise InputError(f"the tag '{spaced:.40}' is several; for a sentence a row, name the `text` and `label`")
    if not all(tagged.words):
        raise InputError(f"word {tagged.words.index('') + 1} is blank; remove it and its tag")
    return (" ".join(tagged.words),), tagged


def as_answered(question: object, passage: object, cell: Any, start: object = None) -> tuple[tuple[str, ...], Answers]:
    """The answers as SQuAD's files have them, as the hub has them, or bare, with any `start` from another column."""
    fields, given = (as_text(question), as_text(passage)), unpacked(cell)
    if isinstance(cell, str) and re.match(r"""\[?\{['"](text|answer_start)['"]:""", cell):
        raise InputError("the answers were flattened into a text; save the table as JSON Lines or Parquet")
    if isinstance(given, str | int | float) and not is_missing(given) and str(given).strip():
        given = [{"text": given, "answer_start": None if is_missing(start) or start == "" else start}]
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        starts = cell.get("answer_start") or []
        given = [{"text": text, "answer_start": start} for text, start in itertools.zip_longest(cell["text"], starts)]
    elif isinstance(cell, dict):
        given = [cell]
    if not isinstance(given, list):
        raise InputError("the answer is missing; give its text, or an empty list if the passage has none")
    answers = [answer if isinstance(answer, dict) else {"text": answer} for answer in given]
    texts = [as_text(answer.get("text")) for answer in answers]
    if not texts:
        return fields, Answers([], None)
    raw, start = str(answers[0]["text"]), answers[0].get("answer_start")
    if start is None:
        whole = re.search(rf"(?<!\w){re.escape(raw)}(?!\w)", str(passage))
        start = whole.start() if whole else str(passage).find(raw)
    elif re.fullmatch(r"\d{1,9}(\.0)?", str(start)):
        start = int(float(start))
    if not texts[0] or not isinstance(start, int) or start < 0 or not str(passage).startswith(raw, start):
        raise InputError(f"the answer '{raw:.40}' is not in the passage at its `answer_start`; mend the offset")
    start += _indent(raw) - _indent(str(passage))
    return fields, Answers(texts, (start, start + len(texts[0])))


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def as_references(cell: object) -> list[str]:
    cell = unpacked(cell)
    references = [text for text in map(as_text, cell if isinstance(cell, list) else [cell]) if text]
    if not references:
        raise InputError("the target is empty; give one, or remove the row")
    return references
