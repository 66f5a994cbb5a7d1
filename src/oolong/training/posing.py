"""A task's examples as an objective, and a model's outputs as the task's answers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oolong.data.offsets import AlignedText
from oolong.models.forward import ForwardPass
from oolong.models.prompts import Ids, PromptBuilder, encode_mid_text
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Tokens
from oolong.models.windows import Windows
from oolong.tasks.format import TaskFormat
from oolong.tasks.tags import MISSING
from oolong.training.objectives.sequence_classification import SequenceClassification
from oolong.training.objectives.span_extraction import SpanExtraction
from oolong.training.objectives.text_generation import RankClassification, TextGeneration
from oolong.training.objectives.token_classification import TokenClassification
from oolong.training.runner import MicroBatchRunner

Posed = SequenceClassification | TokenClassification | SpanExtraction | TextGeneration


@dataclass(frozen=True)
class Shifted:
    """Examples after their shifts: their tokens, and by name the columns that carry their labels."""

    tokens: Tokens
    column: Callable[[str], Iterable[Any]]


def targets_of(task_format: TaskFormat, labels: Iterable[Any]) -> np.ndarray:
    if index := {name: i for i, name in enumerate(task_format.labels)}:
        return np.fromiter((index[label] for label in labels), np.int64)
    return np.fromiter(labels, np.float64)


def written_answers(task_format: TaskFormat, labels: Iterable[Any]) -> list[str]:
    """What a model should write: a label's words, or the first reference."""
    words = dict(zip(task_format.labels, task_format.label_words, strict=False))
    return [words[label] if words else label[0] for label in labels]


def pose(
    task_format: TaskFormat,
    examples: Shifted,
    tokenizer: Tokenizer,
    forward: ForwardPass,
    *,
    to_train: bool,
    shown: Sequence[tuple[Ids, str]] = (),
) -> Posed:
    """Labels are read only `to_train`, so no prediction can have seen its own. `shown` goes in the prompt."""
    tokens, column = examples.tokens, examples.column
    if task_format.head == "sequence":
        return SequenceClassification(
            tokens, targets_of(task_format, column("label")) if to_train else np.zeros(len(tokens))
        )
    if task_format.head == "text":
        prompter = PromptBuilder(
            tokenizer, forward.decoder_start, forward.max_length, task_format.prefix, task_format.cue, shown
        )
        answers = written_answers(task_format, column("label")) if to_train else []
        return (RankClassification if task_format.labels else TextGeneration)(tokens, prompter, task_format, answers)
    assert isinstance(tokens, Windows)
    if task_format.head == "word":
        tags = [targets_of(task_format, row) for row in column("label")] if to_train else None
        return TokenClassification(tokens, list(column("anchors")), tags)
    return SpanExtraction(
        tokens, list(column("span")) if to_train else [], task_format.max_answer_length, task_format.unanswerable
    )


def answer(task_format: TaskFormat, examples: Shifted, posed: Posed, runner: MicroBatchRunner) -> Any:
    """Logits for a label or a number. Tags and spans come back as they are in the unshifted text."""
    if isinstance(posed, TokenClassification):
        names = [*task_format.labels, MISSING]
        return [[names[tag] for tag in tags] for tags in posed.predict(runner)]
    if isinstance(posed, SpanExtraction):
        return _unshifted(examples, posed.predict(runner))
    return posed.predict(runner)


def flawless_answers(task_format: TaskFormat, examples: Shifted, posed: Posed) -> list[str] | None:
    """What a model would answer if it gave each training target exactly, where that may fall short of the label.

    A reader can't join a torn answer, and a writer can't write what its tokenizer lacks.
    """
    if isinstance(posed, SpanExtraction):
        return _unshifted(examples, (span or (0, 0) for span in examples.column("span")))
    if isinstance(posed, TextGeneration) and not task_format.labels:
        targets = encode_mid_text(posed.prompter.tokenizer, written_answers(task_format, examples.column("label")))
        return [posed.prompter.decode(ids[: task_format.max_answer_length]).strip() for ids in targets]
    return None


def _unshifted(examples: Shifted, spans: Iterable[Sequence[int]]) -> list[str]:
    rows = zip(*map(examples.column, ("text", "original", "starts", "ends")), spans, strict=True)
    return [
        AlignedText(text[-1], original[-1], np.array(starts), np.array(ends)).original_text(*span)
        for text, original, starts, ends, span in rows
    ]
