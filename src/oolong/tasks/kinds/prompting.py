"""Text-to-text tasks: the answers that a model is trained to write, and the examples shown in its prompt."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from oolong.common.hashing import derive_seed
from oolong.models.tokenization.prompts import PromptBuilder
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat


def answer_texts(task_format: TaskFormat, labels: Iterable[Any]) -> list[str]:
    """What a model should write for each label: the words for its class, or its first reference."""
    words = dict(zip(task_format.labels, task_format.label_words, strict=False))
    return [words[label] if words else label[0] for label in labels]


def target_texts(split: ShiftedSplit) -> list[str]:
    return answer_texts(split.task_format, split.column("label"))


def text_objective(split: ShiftedSplit, forward: Any, training: bool) -> Any:
    """Build the objective that ranks the classes' words or, for a task without classes, generates text."""
    from oolong.training.objectives.text_generation import RankClassification, TextGeneration

    settings = split.task_format
    answers = target_texts(split) if training else []
    template = settings.prefix, settings.cue, split.demonstrations
    prompts = PromptBuilder(split.tokenizer, forward.decoder_start, forward.max_length, *template)
    in_context = settings.shots is not None
    if settings.labels:
        return RankClassification(split.tokens, prompts, answers, settings.label_words, in_context)
    return TextGeneration(split.tokens, prompts, answers, settings.max_answer_length, settings.beams, in_context)


def choose_demonstrations(train: ShiftedSplit, seed: int) -> list[tuple[list[int], str]]:
    """Return the token ids and the answer of each example in the prompt."""
    if not train.task_format.shots:
        return []
    answers = target_texts(train)
    rows = demonstration_rows(train.task_format, answers, seed)
    return [(train.tokens[row].ids.tolist(), " ".join(answers[row].split())) for row in rows]


def demonstration_rows(task_format: TaskFormat, answers: Sequence[str], seed: int) -> list[int]:
    """Draw the prompt's examples from each class in turn, then shuffle them. Every condition gets the same rows."""
    rng = np.random.default_rng(derive_seed(seed, "prompt"))
    by_class: dict[str | None, list[int]] = {}
    for row in rng.permutation(len(answers)).tolist():
        by_class.setdefault(answers[row] if task_format.labels else None, []).append(row)
    rows = [row for turn in zip_longest(*by_class.values()) for row in turn if row is not None]
    return list(rng.permutation(rows[: task_format.shots]).tolist())
