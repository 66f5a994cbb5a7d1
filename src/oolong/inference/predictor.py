"""Applying a kept model to new text, through the shifts that it was trained under."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.files import read_versioned_json
from oolong.common.progress import log
from oolong.data.examples import Example
from oolong.data.parsing.parsers import find_parser
from oolong.data.parsing.trees import with_trees
from oolong.jobs.export import DESCRIPTION, FORMAT, WORD_COUNTS, WORD_REPAIR
from oolong.jobs.tokenize import apply_word_map
from oolong.models.head_inputs import tokenize_for_head
from oolong.models.location import locate
from oolong.models.task_model import BASE, TaskVocabulary, load_saved_task_model
from oolong.models.tokenizer import TokenizerSource
from oolong.models.transfer import WORD_LEVEL_METHODS, TransferMethod
from oolong.models.wordlevel.vocabulary import build_vocabulary, word_tokenizer
from oolong.shifts.base import SearchPaths, ShiftContext, TextShift
from oolong.shifts.condition import Condition, Rewriter, needs_of, needs_parse
from oolong.shifts.registry import Registry
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.label_projection import LabelProjector
from oolong.training.hardware import choose_hardware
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
        stored = self.about["form"]
        sequences = {name: tuple(stored[name]) for name in ("labels", "label_words")}
        return TaskFormat(**stored | sequences | {"kind": get_kind(stored["kind"])})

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
        if (self.folder / WORD_REPAIR).exists():
            words = json.loads((self.folder / WORD_REPAIR).read_bytes())
            texts = [apply_word_map(fields, words) for fields in texts]

        tokenizer = (
            source.load() if source else word_tokenizer(build_vocabulary(text for each in texts for text in each))
        )
        task_vocabulary = TaskVocabulary(tokenizer, None, self.about["trained_words"])
        forward = load_saved_task_model(self.folder, transfer, task_format.head, task_format.labels, task_vocabulary)
        tokens = tokenize_for_head(task_format.head, tokenizer, texts, self.about["max_length"])
        kind, split = (
            task_format.kind,
            ShiftedSplit(task_format, tokenizer, tokens, lambda name: [row[name] for row in rows]),
        )
        objective = kind.objective(split, forward, training=False)
        columns = kind.predict(split, objective, MicroBatchRunner(forward, choose_hardware()))
        rows = [row | {name: values[i] for name, values in columns.items()} for i, row in enumerate(rows)]
        return [
            {"text": list(example.fields), "read": text} | kind.prediction_row(task_format, row)
            for example, text, row in zip(examples, texts, rows, strict=True)
        ]

    def _shifted(self, examples: Sequence[Example], tokenizer: TokenizerSource | None) -> list[dict[str, Any]]:
        about, shifts, kind = self.about, self._shifts(), self.task_format.kind
        setting = ShiftContext(about["seed"], lambda: json.loads((self.folder / WORD_COUNTS).read_bytes()), tokenizer)
        projector, parser = LabelProjector(Rewriter(shifts, setting), Counter()), None
        if needs_parse(shifts) and not all(example.tree for example in examples):
            parser = find_parser(about["parser"], Path(about["base"]), about["language"])
        parsed = with_trees(examples, parser, check="trees" in needs_of(shifts), place="the text")
        return [kind.project(example, trees, projector) for example, trees in parsed]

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
