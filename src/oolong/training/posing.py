"""A task's examples as an objective, and a model's outputs as the task's answers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oolong.data.offsets import Traced
from oolong.models.forward import Forward
from oolong.models.prompts import Ids, Prompter, inner_ids
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Tokens
from oolong.models.windows import Windows
from oolong.tasks.format import Form
from oolong.tasks.tags import MISSING
from oolong.training.objectives.sequence_classification import Labelling
from oolong.training.objectives.span_extraction import Answering
from oolong.training.objectives.text_generation import Choosing, Writing
from oolong.training.objectives.token_classification import Tagging
from oolong.training.runner import Runner

Posed = Labelling | Tagging | Answering | Writing


@dataclass(frozen=True)
class Shifted:
    """Examples after their shifts: their tokens, and by name the columns that carry their labels."""

    tokens: Tokens
    column: Callable[[str], Iterable[Any]]


def targets_of(form: Form, labels: Iterable[Any]) -> np.ndarray:
    if index := {name: i for i, name in enumerate(form.labels)}:
        return np.fromiter((index[label] for label in labels), np.int64)
    return np.fromiter(labels, np.float64)


def written_answers(form: Form, labels: Iterable[Any]) -> list[str]:
    """What a model should write: a label's words, or the first reference."""
    words = dict(zip(form.labels, form.label_words, strict=False))
    return [words[label] if words else label[0] for label in labels]


def pose(
    form: Form,
    examples: Shifted,
    tokenizer: Tokenizer,
    forward: Forward,
    *,
    to_train: bool,
    shown: Sequence[tuple[Ids, str]] = (),
) -> Posed:
    """Labels are read only `to_train`, so no prediction can have seen its own. `shown` goes in the prompt."""
    tokens, column = examples.tokens, examples.column
    if form.head == "sequence":
        return Labelling(tokens, targets_of(form, column("label")) if to_train else np.zeros(len(tokens)))
    if form.head == "text":
        prompter = Prompter(tokenizer, forward.decoder_start, forward.max_length, form.prefix, form.cue, shown)
        answers = written_answers(form, column("label")) if to_train else []
        return (Choosing if form.labels else Writing)(tokens, prompter, form, answers)
    assert isinstance(tokens, Windows)
    if form.head == "word":
        tags = [targets_of(form, row) for row in column("label")] if to_train else None
        return Tagging(tokens, list(column("anchors")), tags)
    return Answering(tokens, list(column("span")) if to_train else [], form.max_answer_length, form.unanswerable)


def answer(form: Form, examples: Shifted, posed: Posed, runner: Runner) -> Any:
    """Logits for a label or a number. Tags and spans come back as they are in the unshifted text."""
    if isinstance(posed, Tagging):
        names = [*form.labels, MISSING]
        return [[names[tag] for tag in tags] for tags in posed.predict(runner)]
    if isinstance(posed, Answering):
        return _unshifted(examples, posed.predict(runner))
    return posed.predict(runner)


def flawless_answers(form: Form, examples: Shifted, posed: Posed) -> list[str] | None:
    """What a model would answer if it gave each training target exactly, where that may fall short of the label.

    A reader can't join a torn answer, and a writer can't write what its tokenizer lacks.
    """
    if isinstance(posed, Answering):
        return _unshifted(examples, (span or (0, 0) for span in examples.column("span")))
    if isinstance(posed, Writing) and not form.labels:
        targets = inner_ids(posed.prompter.tokenizer, written_answers(form, examples.column("label")))
        return [posed.prompter.decode(ids[: form.max_answer_length]).strip() for ids in targets]
    return None


def _unshifted(examples: Shifted, spans: Iterable[Sequence[int]]) -> list[str]:
    rows = zip(*map(examples.column, ("text", "original", "starts", "ends")), spans, strict=True)
    return [
        Traced(text[-1], original[-1], np.array(starts), np.array(ends)).unshift(*span)
        for text, original, starts, ends, span in rows
    ]
