"""Applies a fine-tuned model that a study saved to new text, after the shifts that it was trained under."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError, unknown_name
from oolong.common.files import read_versioned_json
from oolong.common.options import error_prefix
from oolong.common.progress import log
from oolong.data.examples import Example
from oolong.data.parsing.parsers import find_parser
from oolong.data.parsing.trees import with_trees
from oolong.inference.batches import Predicted, predict_rows
from oolong.inference.inputs import InputFormat
from oolong.jobs.export import (
    DESCRIPTION,
    FORMAT,
    LANGUAGES,
    LEXICONS,
    UNSHIFTED_TOKENIZER,
    WORD_COUNTS,
    WORD_REPAIR,
    Description,
)
from oolong.jobs.tokenize import apply_word_map
from oolong.models.heads.base import Head
from oolong.models.languages import load_embeddings, using_embeddings
from oolong.models.location import locate
from oolong.models.tokenization.pieces import reading_pieces
from oolong.models.tokenization.tokenizer import Tokenizer, TokenizerSource
from oolong.models.transfer.base import TaskVocabulary
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, build_vocabulary, word_tokenizer
from oolong.shifts.base import SearchPaths, ShiftContext, TextShift
from oolong.shifts.condition import EVAL, TRAIN, Condition, Rewriter, in_pieces, needs_of, needs_parse
from oolong.shifts.registry import ORIGINAL, Registry
from oolong.store.migrations.kept_models import migrate_description
from oolong.tasks.cutting import Cutter
from oolong.tasks.kinds.base import TaskFormat
from oolong.tasks.label_projection import LabelProjector
from oolong.training.hardware import Hardware, choose_hardware
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class Predictor:
    """A saved fine-tuned model, with the description of its task and of the shifts that it was trained under."""

    folder: Path
    saved: Description
    side: str  # of the condition: the one whose shifts new text gets

    @classmethod
    def open(cls, folder: Path, overrides: Mapping[str, Any], text: str | None = None) -> "Predictor":
        """Open a saved model. `overrides` replaces the `plugins`, `order_models` or `parser` that its study used.

        New text is shifted as the training text was, or else as the evaluation text whose key is `text`.
        """
        content = migrate_description(read_versioned_json(folder / DESCRIPTION, FORMAT), folder)
        with error_prefix(folder / DESCRIPTION):
            saved = Description.parse(content)
        if text:
            saved = saved.model_copy(update=dict(saved.other_texts[text]))
        return cls(folder.resolve(), saved.model_copy(update=overrides), EVAL if text else TRAIN)

    @property
    def input_format(self) -> InputFormat:
        return InputFormat(self.saved.task_format.kind, self.saved.fields, self.saved.columns)

    @cached_property
    def languages(self) -> list[str]:
        """Those of its study that it has embeddings for."""
        return sorted(path.name for path in self.folder.glob(f"{LANGUAGES}/*"))

    @cached_property
    def head(self) -> Head:
        return self.saved.head.for_model(locate(str(self.folder), self.folder))

    def predict(self, examples: Sequence[Example], language: str | None = None) -> list[dict[str, Any]]:
        """Return a row for each example, with its text, what the model read, and the prediction."""
        task_format = self.saved.task_format
        if self.saved.whole_spans and self.saved.text_shifts:
            log("Note: in training, labelled spans moved as units. New text has no labels, so its words move freely.")
        ((_, rows),) = self.run([examples], task_format, choose_hardware(), language)
        return [
            {"text": list(example.fields), "read": row["read"]} | task_format.kind.prediction_row(task_format, row)
            for example, row in zip(examples, rows, strict=True)
        ]

    def run(
        self,
        batches: Iterable[Sequence[Example]],
        task_format: TaskFormat,
        hardware: Hardware,
        language: str | None = None,
        has_spans: bool = False,
    ) -> Iterator[Predicted]:
        """Shift each batch and predict on it. If `has_spans`, the examples' labels mark entities or answers."""
        saved = self.saved
        language_folder = self._language_folder(language)
        embeddings = load_embeddings(language_folder) if language_folder else None
        source = self._tokenizer_source(language)
        shifts = self._load_shifts()
        cutter = self._cutter(source)
        word_map = json.loads(path.read_bytes()) if (path := self.folder / WORD_REPAIR).exists() else None
        runner = None
        for examples in batches:
            rows = self._shift_examples(examples, shifts, source, cutter, has_spans)
            texts = [row["text"] if word_map is None else apply_word_map(row["text"], word_map) for row in rows]
            if runner is None or source is None:  # a word-level model's vocabulary is the batch's words
                tokenizer = source.load() if source else word_tokenizer(build_vocabulary(chain.from_iterable(texts)))
                vocabulary = TaskVocabulary(tokenizer, None, saved.trained_words)
                forward = saved.transfer.load(self.folder, saved.head, saved.task_format.labels, vocabulary)
                forward.model.requires_grad_(False)  # or else the runner would allocate the embeddings' gradient
                runner = MicroBatchRunner(forward, hardware)
            reader = reading_pieces(tokenizer) if in_pieces(shifts) else tokenizer
            tokens = task_format.kind.tokenize(self.head, reader, texts, saved.max_length)
            rows = [row | {"read": text} for row, text in zip(rows, texts, strict=True)]
            with using_embeddings(runner.model, embeddings):
                predicted = predict_rows(task_format, tokenizer, tokens, rows, runner)
            yield predicted

    def tokenizer(self, language: str | None = None) -> Tokenizer:
        """A word-level model's has the words that it was trained on."""
        source = self._tokenizer_source(language)
        return source.load() if source else word_tokenizer(build_vocabulary(self.saved.trained_words))

    def _tokenizer_source(self, language: str | None) -> TokenizerSource | None:
        if self.saved.transfer.word_model:
            return None
        folder = self._language_folder(language) or self.saved.transfer.model_folder(self.folder)
        return TokenizerSource(locate(str(folder), folder), causal=self.saved.causal)

    def _language_folder(self, language: str | None) -> Path | None:
        """Return None for the model's own tokenizer and embeddings."""
        language = self.saved.trained_in if language is None else language
        if language in self.languages:
            return self.folder / LANGUAGES / language
        if language is not None and not self.languages:
            raise InputError("--language is for a model that a study trained with `adapt: true`; leave it out")
        if language is not None and language != ORIGINAL:
            raise unknown_name("language", language, [*self.languages, ORIGINAL])
        return None

    def _cutter(self, source: TokenizerSource | None) -> Cutter | None:
        """Return what cuts long text before the shifts, as in training. `source` is the tokenizer that reads it."""
        saved = self.saved
        if saved.cut_length is None:
            return None
        if (self.folder / UNSHIFTED_TOKENIZER).is_dir():
            source = TokenizerSource(locate(UNSHIFTED_TOKENIZER, self.folder, has_model=False), causal=saved.causal)
        tokenizer = source.load() if source else word_tokenizer(list(SPECIAL_TOKENS))
        return Cutter(saved.task_format.kind, self.head, tokenizer, saved.cut_length)

    def _shift_examples(
        self,
        examples: Sequence[Example],
        shifts: Sequence[TextShift],
        tokenizer: TokenizerSource | None,
        cutter: Cutter | None,
        has_spans: bool,
    ) -> list[dict[str, Any]]:
        """Shift the examples with the seed and the word counts that were used in training."""
        saved = self.saved
        context = ShiftContext(saved.seed, lambda: json.loads((self.folder / WORD_COUNTS).read_bytes()), tokenizer)
        if "lexicon" in needs_of(shifts):
            learnt = json.loads(path.read_bytes()) if (path := self.folder / LEXICONS).exists() else {}
            context = replace(context, lexicons=learnt | saved.read_lexicons)
        projector = LabelProjector(Rewriter(shifts, context), Counter(), has_spans, has_spans and saved.whole_spans)
        parser = None
        if needs_parse(shifts) and not all(example.tree for example in examples):
            parser = find_parser(saved.parser, Path(saved.base), saved.language)
        parsed = with_trees(examples, parser, check="trees" in needs_of(shifts), place="the text")
        cut = cutter.cut_parsed(parsed) if cutter else parsed
        return [saved.task_format.kind.shift_example(example, trees, projector) for example, trees in cut]

    def _load_shifts(self) -> tuple[TextShift, ...]:
        """Rebuild the text shifts, and check that they are identical to those used in training."""
        saved = self.saved
        if not saved.text_shifts:
            return ()
        condition = Condition.parse(saved.condition, Registry(saved.plugins)).on_side(self.side)
        order_models = Path(saved.order_models) if saved.order_models else None
        paths = SearchPaths(Path(saved.base), order_models, saved.lexicons.get)
        shifts = tuple(shift.located(paths) for shift in condition.text_shifts)
        if json.loads(json.dumps([shift.identity() for shift in shifts])) != saved.text_shifts:
            cause = f"the code of {condition.label}, or a file that it reads, has changed since the model was trained"
            raise InputError(f"{self.folder}: {cause}; restore it, or run the study again")
        return shifts
