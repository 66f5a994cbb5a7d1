"""Applying a kept model to new text, through the shifts that it was trained under."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from oolong.common.errors import InputError
from oolong.common.files import read_versioned_json
from oolong.common.progress import log
from oolong.data.examples import Example
from oolong.data.parsing.parsers import find_parser
from oolong.data.parsing.trees import with_trees
from oolong.jobs.export import DESCRIPTION, FORMAT, REPAIR, WORD_COUNTS
from oolong.jobs.repair import repaired_fields
from oolong.models.head_inputs import tokenize_for_head
from oolong.models.location import locate
from oolong.models.task_model import BASE, TaskVocabulary, load_saved_task_model
from oolong.models.tokenizer import TokenizerSource
from oolong.models.transfer import WORD_LEVEL_METHODS, TransferMethod
from oolong.models.wordlevel.vocabulary import build_vocabulary, word_tokenizer
from oolong.shifts.base import SearchPaths, ShiftContext, TextShift
from oolong.shifts.condition import Condition, Rewriter, needs_of, needs_parse
from oolong.shifts.registry import Registry
from oolong.tasks.format import TaskFormat
from oolong.tasks.label_projection import Carrier
from oolong.training.hardware import choose_hardware
from oolong.training.posing import Shifted, answer, pose
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class Predictor:
    folder: Path
    about: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, moved: Mapping[str, Any]) -> "Predictor":
        """`moved` gives the `plugins`, `order_models` or `parser`, if they are not where the study had them."""
        return cls(folder.resolve(), read_versioned_json(folder / DESCRIPTION, FORMAT) | dict(moved))

    @property
    def task_format(self) -> TaskFormat:
        task_format = TaskFormat(**self.about["form"])
        return replace(task_format, labels=tuple(task_format.labels), label_words=tuple(task_format.label_words))

    def predict(self, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """For each example: its text, what the model read, and the prediction."""
        task_format, transfer = self.task_format, TransferMethod(**self.about["use"])
        source = None
        if self.about["whole_spans"] and self.about["text_shifts"]:
            log("Note: in training, each labelled span moved as one unit. New text has none, so its words move freely.")
        if transfer.method not in WORD_LEVEL_METHODS:
            folder = self.folder / BASE if transfer.has_task_network else self.folder
            source = TokenizerSource(locate(str(folder), folder), causal=self.about["causal"])
        rows = self._shifted(examples, source)
        texts = [row["text"] for row in rows]
        if (self.folder / REPAIR).exists():
            words = json.loads((self.folder / REPAIR).read_bytes())
            texts = [repaired_fields(fields, words) for fields in texts]

        tokenizer = (
            source.load() if source else word_tokenizer(build_vocabulary(text for each in texts for text in each))
        )
        task_vocabulary = TaskVocabulary(tokenizer, None, self.about["trained_words"])
        forward = load_saved_task_model(self.folder, transfer, task_format.head, task_format.labels, task_vocabulary)
        tokens = tokenize_for_head(task_format.head, tokenizer, texts, self.about["max_length"])
        shifted = Shifted(tokens, lambda name: [row[name] for row in rows])
        posed = pose(task_format, shifted, tokenizer, forward, to_train=False)
        answers = answer(task_format, shifted, posed, MicroBatchRunner(forward, choose_hardware()))
        return [
            {"text": list(example.fields), "read": text} | _conclusion(task_format, row, found)
            for example, text, row, found in zip(examples, texts, rows, answers, strict=True)
        ]

    def _shifted(self, examples: Sequence[Example], tokenizer: TokenizerSource | None) -> list[dict[str, Any]]:
        about, shifts, kind = self.about, self._shifts(), self.task_format.kind
        setting = ShiftContext(about["seed"], lambda: json.loads((self.folder / WORD_COUNTS).read_bytes()), tokenizer)
        carrier, parser = Carrier(kind, Rewriter(shifts, setting), Counter()), None
        if needs_parse(shifts) and not all(example.tree for example in examples):
            parser = find_parser(about["parser"], Path(about["base"]), about["language"])
        parsed = with_trees(examples, parser, check="trees" in needs_of(shifts), place="the text")
        return [carrier.row(example, trees) for example, trees in parsed]

    def _shifts(self) -> tuple[TextShift, ...]:
        about = self.about
        if not about["text_shifts"]:
            return ()
        written = Condition.parse(about["condition"], Registry(map(Path, about["plugins"])))
        paths = SearchPaths(Path(about["base"]), about["order_models"] and Path(about["order_models"]))
        shifts = tuple(shift.located(paths) for shift in written.text_shifts)
        if json.loads(json.dumps([shift.identity() for shift in shifts])) != about["text_shifts"]:
            raise InputError(
                f"{written.label} is no longer what {self.folder} was trained under: its code or a file that it reads "
                "has changed; restore that, or run the study again"
            )
        return shifts


def _conclusion(task_format: TaskFormat, row: dict[str, Any], found: Any) -> dict[str, Any]:
    if task_format.kind == "classification":
        chances = dict(zip(task_format.labels, softmax(found.astype(np.float64)).tolist(), strict=True))
        return {"prediction": task_format.labels[found.argmax()], "probabilities": chances}
    if task_format.kind == "tagging":
        return {"words": list(row["original"]), "prediction": found}
    return {"prediction": float(found[0]) if task_format.kind == "regression" else found}
