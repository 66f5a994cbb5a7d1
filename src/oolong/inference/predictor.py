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
from oolong.common.files import read_versioned
from oolong.common.progress import say
from oolong.data.examples import Example
from oolong.data.parsing.parsers import find_parser
from oolong.data.parsing.trees import with_trees
from oolong.jobs.export import DESCRIPTION, FORMAT, REPAIR, WORD_COUNTS
from oolong.jobs.repair import repaired_fields
from oolong.models.head_inputs import cut_for
from oolong.models.location import locate
from oolong.models.task_model import BASE, Lexicon, open_learner
from oolong.models.tokenizer import TokenizerSource
from oolong.models.transfer import WORD_METHODS, Use
from oolong.models.wordlevel.vocabulary import list_words, word_tokenizer
from oolong.shifts.base import Paths, Setting, TextShift
from oolong.shifts.condition import Condition, Rewriter, needs_of, needs_parse
from oolong.shifts.registry import Registry
from oolong.tasks.format import Form
from oolong.tasks.label_projection import Carrier
from oolong.training.hardware import choose_hardware
from oolong.training.posing import Shifted, answer, pose
from oolong.training.runner import Runner


@dataclass(frozen=True)
class Kept:
    folder: Path
    about: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, moved: Mapping[str, Any]) -> "Kept":
        """`moved` gives the `plugins`, `order_models` or `parser`, if they are not where the study had them."""
        return cls(folder.resolve(), read_versioned(folder / DESCRIPTION, FORMAT) | dict(moved))

    @property
    def form(self) -> Form:
        form = Form(**self.about["form"])
        return replace(form, labels=tuple(form.labels), label_words=tuple(form.label_words))

    def predict(self, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """For each example: its text, what the model read, and the prediction."""
        form, use = self.form, Use(**self.about["use"])
        source = None
        if self.about["whole_spans"] and self.about["text_shifts"]:
            say("Note: in training, each labelled span moved as one unit. New text has none, so its words move freely.")
        if use.method not in WORD_METHODS:
            folder = self.folder / BASE if use.has_task_network else self.folder
            source = TokenizerSource(locate(str(folder), folder), causal=self.about["causal"])
        rows = self._shifted(examples, source)
        texts = [row["text"] for row in rows]
        if (self.folder / REPAIR).exists():
            words = json.loads((self.folder / REPAIR).read_bytes())
            texts = [repaired_fields(fields, words) for fields in texts]

        tokenizer = source.load() if source else word_tokenizer(list_words(text for each in texts for text in each))
        lexicon = Lexicon(tokenizer, None, self.about["trained_words"])
        forward = open_learner(self.folder, use, form.head, form.labels, lexicon)
        tokens = cut_for(form.head, tokenizer, texts, self.about["max_length"])
        shifted = Shifted(tokens, lambda name: [row[name] for row in rows])
        posed = pose(form, shifted, tokenizer, forward, to_train=False)
        answers = answer(form, shifted, posed, Runner(forward, choose_hardware()))
        return [
            {"text": list(example.fields), "read": text} | _conclusion(form, row, found)
            for example, text, row, found in zip(examples, texts, rows, answers, strict=True)
        ]

    def _shifted(self, examples: Sequence[Example], tokenizer: TokenizerSource | None) -> list[dict[str, Any]]:
        about, shifts, kind = self.about, self._shifts(), self.form.kind
        setting = Setting(about["seed"], lambda: json.loads((self.folder / WORD_COUNTS).read_bytes()), tokenizer)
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
        paths = Paths(Path(about["base"]), about["order_models"] and Path(about["order_models"]))
        shifts = tuple(shift.located(paths) for shift in written.text_shifts)
        if json.loads(json.dumps([shift.identity() for shift in shifts])) != about["text_shifts"]:
            raise InputError(
                f"{written.label} is no longer what {self.folder} was trained under: its code or a file that it reads "
                "has changed; restore that, or run the study again"
            )
        return shifts


def _conclusion(form: Form, row: dict[str, Any], found: Any) -> dict[str, Any]:
    if form.kind == "classification":
        chances = dict(zip(form.labels, softmax(found.astype(np.float64)).tolist(), strict=True))
        return {"prediction": form.labels[found.argmax()], "probabilities": chances}
    if form.kind == "tagging":
        return {"words": list(row["original"]), "prediction": found}
    return {"prediction": float(found[0]) if form.kind == "regression" else found}
