"""Applies a fine-tuned model that a study saved to new text, after the shifts that it was trained under."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError, unknown_name
from oolong.common.files import read_versioned_json
from oolong.common.progress import log
from oolong.data.examples import Example
from oolong.data.parsing.parsers import find_parser
from oolong.data.parsing.trees import with_trees
from oolong.inference.inputs import InputFormat
from oolong.jobs.export import DESCRIPTION, FORMAT, LANGUAGES, LEXICONS, WORD_COUNTS, WORD_REPAIR
from oolong.jobs.tokenize import apply_word_map
from oolong.models.languages import load_embeddings, using_embeddings
from oolong.models.location import locate
from oolong.models.task_model import BASE_FOLDER, TaskVocabulary, load_saved_task_model
from oolong.models.tokenization.pieces import reading_pieces
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.models.transfer import WORD_LEVEL_METHODS, TransferMethod
from oolong.models.wordlevel.vocabulary import build_vocabulary, word_tokenizer
from oolong.shifts.base import SearchPaths, ShiftContext, TextShift
from oolong.shifts.condition import EVAL, TRAIN, Condition, Rewriter, in_pieces, needs_of, needs_parse
from oolong.shifts.registry import Registry
from oolong.store.migrations.kept_models import migrate_description
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.label_projection import LabelProjector
from oolong.training.hardware import choose_hardware
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class Predictor:
    """A saved fine-tuned model, with the description of its task and of the shifts that it was trained under."""

    folder: Path
    description: dict[str, Any]  # the DESCRIPTION file that `jobs.export` wrote

    @classmethod
    def open(cls, folder: Path, overrides: Mapping[str, Any], text: str | None = None) -> "Predictor":
        """Open a saved model. `overrides` replaces the `plugins`, `order_models` or `parser` that its study used.

        New text is shifted as the training text was, or else as the evaluation text whose key is `text`.
        """
        description = migrate_description(read_versioned_json(folder / DESCRIPTION, FORMAT))
        description["side"] = EVAL if text else TRAIN
        if text:
            description |= description["other_texts"][text]
        return cls(folder.resolve(), description | dict(overrides))

    @property
    def task_format(self) -> TaskFormat:
        stored = self.description["form"]
        sequences = {name: tuple(stored[name]) for name in ("labels", "label_words")}
        return TaskFormat(**stored | sequences | {"kind": get_kind(stored["kind"])})

    @property
    def input_format(self) -> InputFormat:
        return InputFormat(self.task_format.kind, self.description["fields"], self.description["columns"])

    def predict(self, examples: Sequence[Example], language: str | None = None) -> list[dict[str, Any]]:
        """Return a row for each example, with its text, what the model read, and the prediction."""
        task_format, transfer = self.task_format, TransferMethod(**self.description["use"])
        kind, source = task_format.kind, None
        if self.description["whole_spans"] and self.description["text_shifts"]:
            log("Note: in training, labelled spans moved as units. New text has no labels, so its words move freely.")
        if transfer.method not in WORD_LEVEL_METHODS:
            folder = self.folder / BASE_FOLDER if transfer.has_task_network else self.folder
            source = TokenizerSource(locate(str(folder), folder), causal=self.description["causal"])
        embeddings = None
        if language is not None:
            folder = self._language_folder(language)
            source, embeddings = TokenizerSource(locate(str(folder), folder)), load_embeddings(folder)
        shifts = self._load_shifts()
        rows = self._shift_examples(examples, shifts, source)
        texts = [row["text"] for row in rows]
        if (self.folder / WORD_REPAIR).exists():
            word_map = json.loads((self.folder / WORD_REPAIR).read_bytes())
            texts = [apply_word_map(fields, word_map) for fields in texts]

        tokenizer = source.load() if source else word_tokenizer(build_vocabulary(chain.from_iterable(texts)))
        task_vocabulary = TaskVocabulary(tokenizer, None, self.description["trained_words"])
        forward = load_saved_task_model(self.folder, transfer, task_format.head, task_format.labels, task_vocabulary)
        reader = reading_pieces(tokenizer) if in_pieces(shifts) else tokenizer
        # A tagger from 0.1.0 was trained with every space token, which the windows of a "span" head still have.
        keeps_spaces = task_format.head == "word" and not self.description["drops_added_spaces"]
        tokens = kind.tokenize(
            "span" if keeps_spaces else task_format.head, reader, texts, self.description["max_length"]
        )
        split = ShiftedSplit(task_format, tokenizer, tokens, lambda name: [row[name] for row in rows])
        objective = kind.objective(split, forward, training=False)
        runner = MicroBatchRunner(forward, choose_hardware())
        with using_embeddings(forward.model, embeddings):
            columns = kind.predict(split, objective, runner)
        rows = [row | {name: values[i] for name, values in columns.items()} for i, row in enumerate(rows)]
        return [
            {"text": list(example.fields), "read": text} | kind.prediction_row(task_format, row)
            for example, text, row in zip(examples, texts, rows, strict=True)
        ]

    def _language_folder(self, language: str) -> Path:
        if not (folders := {path.name: path for path in sorted(self.folder.glob(f"{LANGUAGES}/*"))}):
            raise InputError("--language is for a model that a study trained with `adapt: true`; leave it out")
        if language not in folders:
            raise unknown_name("language", language, folders)
        return folders[language]

    def _shift_examples(
        self, examples: Sequence[Example], shifts: Sequence[TextShift], tokenizer: TokenizerSource | None
    ) -> list[dict[str, Any]]:
        """Shift the examples with the seed and the word counts that were used in training."""
        saved, kind = self.description, self.task_format.kind
        context = ShiftContext(saved["seed"], lambda: json.loads((self.folder / WORD_COUNTS).read_bytes()), tokenizer)
        if "lexicon" in needs_of(shifts):
            context = replace(context, lexicons=json.loads((self.folder / LEXICONS).read_bytes()))
        projector, parser = LabelProjector(Rewriter(shifts, context), Counter()), None
        if needs_parse(shifts) and not all(example.tree for example in examples):
            parser = find_parser(saved["parser"], Path(saved["base"]), saved["language"])
        parsed = with_trees(examples, parser, check="trees" in needs_of(shifts), place="the text")
        return [kind.shift_example(example, trees, projector) for example, trees in parsed]

    def _load_shifts(self) -> tuple[TextShift, ...]:
        """Rebuild the text shifts, and check that they are identical to those used in training."""
        saved = self.description
        if not saved["text_shifts"]:
            return ()
        condition = Condition.parse(saved["condition"], Registry(saved["plugins"])).on_side(saved["side"])
        order_models = saved["order_models"] and Path(saved["order_models"])
        paths = SearchPaths(Path(saved["base"]), order_models, saved["lexicons"].get)
        shifts = tuple(shift.located(paths) for shift in condition.text_shifts)
        if json.loads(json.dumps([shift.identity() for shift in shifts])) != saved["text_shifts"]:
            cause = f"the code of {condition.label}, or a file that it reads, has changed since the model was trained"
            raise InputError(f"{self.folder}: {cause}; restore it, or run the study again")
        return shifts
