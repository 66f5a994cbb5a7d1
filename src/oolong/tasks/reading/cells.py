"""Convert table cells to texts, tags, answers and references. A malformed cell raises an InputError."""

import ast
import contextlib
import itertools
import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from oolong.common.errors import InputError
from oolong.data.examples import Answers, TaggedWords
from oolong.data.formats.tables import is_missing
from oolong.tasks.reading.labels import Unlabelled, require_label
from oolong.tasks.reading.rows import Note, Record
from oolong.tasks.tags import are_entities, entities, tag_name

MAX_OFFSET_SLIP = 5  # characters; an answer that occurs several times must be this close to its offset

_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d{1,9}+"""
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s*+,?\s*+)*+\]")


def parse_list(cell: object, numbers: bool = False) -> Any:
    """Parse a list that was saved as a string by JSON, Python or NumPy. Return any other cell unchanged.

    The items must be strings, unless `numbers` allows integers too.
    """
    if isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        with contextlib.suppress(ValueError, SyntaxError):
            items = [(json.loads if item[0] == '"' else ast.literal_eval)(item) for item in re.findall(_ITEM, cell)]
            "".join(map(str, items)).encode()  # raises a ValueError for a lone surrogate
            return items if numbers or all(isinstance(item, str) for item in items) else cell
    return cell


def join_texts(cells: Sequence[Any]) -> str:
    """Join cells into one text. A cell may hold a list of sentences."""
    parts = (part for cell in map(parse_list, cells) for part in (cell if isinstance(cell, list) else [cell]))
    return " ".join(filter(None, map(as_text, parts)))


def as_text(cell: object) -> str:
    if is_missing(cell):
        raise InputError('a text is missing (null); write "" for an empty text')
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"the text {cell!r:.40} is not a string; join it into one")
    # Leading or trailing spaces would give `original` a token that no reordered text has.
    return str(cell).strip()


def as_tagging_example(words: object, tags: object, names: Sequence[str] = ()) -> Record:
    """Return the text fields and the label of a tagging example.

    `words` and `tags` are lists, or strings separated by spaces. If `names` is given, the tags are indices into it.
    """
    lists = [parse_list(cell, numbers=True) for cell in (words, tags)]
    if all(isinstance(cell, list) for cell in lists):
        words, tags = lists
    words, tags = (cell if isinstance(cell, list) else as_text(cell).split() for cell in (words, tags))
    if len(words) != len(tags) or not words:
        raise InputError(f"{len(words)} words and {len(tags)} tags; give each word one tag")
    for tag in tags:
        require_label(tag)
        if names and tag not in range(len(names)):
            raise Unlabelled(f"the tag id {tag} has no name, so the row seems unlabelled; use a labelled split")
    tag_names = [tag_name(names[int(tag)] if names else str(tag).strip()) for tag in tags]
    tagged = TaggedWords([*map(as_text, words)], tag_names)
    if spaced := next((tag for tag in tagged.tags if " " in tag and tag.startswith(("O ", "B-", "I-"))), None):
        raise InputError(f"the tag '{spaced:.40}' is several tags; if each row is a sentence, set `text` and `label`")
    if all(tagged.words):
        return Record((" ".join(tagged.words),), tagged)
    kept = TaggedWords([*filter(None, tagged.words)], [*itertools.compress(tagged.tags, tagged.words)])
    blank = f"word {tagged.words.index('') + 1}"
    if not kept.words or (are_entities(tagged.tags) and len(entities(kept.tags)) != len(entities(tagged.tags))):
        raise InputError(f"{blank} is blank, and the tags would mean something else without it; fill it in")
    return Record((" ".join(kept.words),), kept, (Note("have a blank word, which is left out with its tag", blank),))


def as_qa_example(question: object, passage: object, cell: Any, start: object = None) -> Record:
    """Return the text fields and the label of a question-answering example.

    `cell` has the answers in SQuAD's format, in the hub's, or as plain text whose offset `start` may come from another
    column. An answer with no offset is searched for in the passage, as a whole word first. So is one
    whose offset is wrong, with a note.
    """
    fields = (as_text(question), as_text(passage))
    answers = _answers_in(cell, start)
    texts = [as_text(answer.get("text")) for answer in answers]
    if not texts:
        return Record(fields, Answers([], None))
    raw = str(answers[0]["text"])
    start = answers[0].get("answer_start")
    if start is None:
        whole_word = re.search(rf"(?<!\w){re.escape(raw)}(?!\w)", str(passage))
        start = whole_word.start() if whole_word else str(passage).find(raw)
    elif re.fullmatch(r"\d{1,9}(\.0)?", str(start)):
        start = int(float(start))
    if not texts[0]:
        raise InputError("the answer is blank; give its text, or an empty list if the passage has none")
    if isinstance(start, int) and start >= 0 and str(passage).startswith(raw, start):
        # The passage and the answer were stripped, which moves the offset.
        start += _leading_spaces(raw) - _leading_spaces(str(passage))
        return Record(fields, Answers(texts, (start, start + len(texts[0]))))
    near = start - _leading_spaces(str(passage)) if isinstance(start, int) and start >= 0 else None
    note = Note("have an answer whose offset, case or spacing is off, and which is found in the passage", texts[0])
    return Record(fields, Answers(texts, _find_answer(texts[0], fields[1], near)), (note,))


def as_scored_qa_example(question: object, passage: object, cell: Any, start: object = None) -> Record:
    """As `as_qa_example`, for a row that nothing is trained on. Its answer is scored as text, so it needs no place."""
    passage = "" if is_missing(passage) else passage
    fields = (as_text(question), as_text(passage))
    texts = [as_text(answer.get("text")) for answer in _answers_in(cell, start)]
    if not fields[1] and not texts:
        return Record((), None, (Note("have neither a passage nor an answer, and are left out"),))
    try:
        return as_qa_example(question, passage, cell, start)
    except InputError:
        if not texts[0]:
            raise
    if (first := fields[1].find(texts[0])) >= 0:
        return Record(fields, Answers(texts, (first, first + len(texts[0]))))
    note = Note("have an answer that is not in the passage, and are scored all the same", texts[0])
    return Record(fields, Answers(texts, None), (note,))


def _answers_in(cell: Any, start: object) -> list[dict[str, Any]]:
    """Return each answer of a cell as its "text" and, if the file has that, its "answer_start"."""
    parsed = parse_list(cell)
    if isinstance(cell, str) and re.match(r"""\[?\{['"](text|answer_start)['"]:""", cell):
        raise InputError("the answers were flattened into a string; save the table as JSON Lines or Parquet")
    if isinstance(parsed, str | int | float) and not is_missing(parsed) and str(parsed).strip():
        parsed = [{"text": parsed, "answer_start": None if is_missing(start) or start == "" else start}]
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        starts = cell.get("answer_start") or []
        parsed = [{"text": text, "answer_start": start} for text, start in itertools.zip_longest(cell["text"], starts)]
    elif isinstance(cell, dict):
        parsed = [cell]
    if not isinstance(parsed, list):
        raise Unlabelled("the answer is missing; give its text, or an empty list if the passage has none")
    return [answer if isinstance(answer, dict) else {"text": answer} for answer in parsed]


def _find_answer(answer: str, passage: str, near: int | None) -> tuple[int, int]:
    """Return the one place that an answer can mean, allowing for another case, spacing or Unicode form."""
    forms = dict.fromkeys([answer, unicodedata.normalize("NFC", answer), unicodedata.normalize("NFD", answer)])
    loose = "(?i:{})".format("|".join(r"\s+".join(map(re.escape, form.split())) for form in forms))
    # From the strictest to the loosest. The lookahead finds overlapping matches too.
    patterns = [form.format(text) for text in (re.escape(answer), loose) for form in (r"(?<!\w){}(?!\w)", "{}")]
    found = [[match.span(1) for match in re.finditer(f"(?=({pattern}))", passage)] for pattern in patterns]
    close = [[span for span in spans if near is not None and abs(span[0] - near) <= MAX_OFFSET_SLIP] for spans in found]
    *_, loose_words, loose_anywhere = found
    spans = next(filter(None, close), loose_words if len(loose_words) == 1 else loose_anywhere)
    if not spans:
        raise InputError(f"the answer '{answer:.40}' is not in the passage; correct it")
    if len(spans) > 1:
        raise InputError(f"the answer '{answer:.40}' occurs {len(spans)} times, but not at its offset; correct that")
    return spans[0]


def _leading_spaces(text: str) -> int:
    return len(text) - len(text.lstrip())


def as_references(cell: object) -> list[str]:
    """Return the reference texts of a generation example, from a cell with one text or a list of them."""
    cell = parse_list(cell)
    references = [text for text in map(as_text, cell if isinstance(cell, list) else [cell]) if text]
    if not references:
        raise Unlabelled("the target is empty; give one, or remove the row")
    return references
