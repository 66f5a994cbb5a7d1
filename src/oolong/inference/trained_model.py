"""The models that can be scored as they are: a checkpoint with a head of its own, or a model that a study kept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from oolong.adaptation.extension import calibration
from oolong.common.errors import InputError
from oolong.config.entries import TaskEntry
from oolong.data.examples import Example
from oolong.data.text.same_language import is_other_language
from oolong.inference.batches import Predicted, predict_rows
from oolong.inference.predictor import Predictor
from oolong.jobs.dataset import Dataset
from oolong.jobs.providers import ModelProvider
from oolong.models.heads.base import Head
from oolong.models.location import locate
from oolong.models.sentence_files import is_sentence_encoder
from oolong.models.source import ModelSource
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.transfer.base import TaskVocabulary
from oolong.models.transfer.registry import DEFAULT_METHOD
from oolong.planning.defaults import default_settings
from oolong.planning.grid import GridPoint, Treatment, positive_class, task_format_of
from oolong.planning.lengths import max_length_of
from oolong.planning.models import ResolvedModel
from oolong.planning.tasks import label_words
from oolong.shifts.base import ShiftContext
from oolong.shifts.condition import Rewriter
from oolong.shifts.morphology.drop import Drop
from oolong.shifts.registry import ORIGINAL
from oolong.tasks.cutting import Cutter
from oolong.tasks.kinds.base import TaskFormat, TaskKind
from oolong.tasks.kinds.registry import KINDS
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.own_head import HeadMatch, match_head
from oolong.training.hardware import Hardware
from oolong.training.runner import MicroBatchRunner

Batches = Iterable[Sequence[Example]]

_KIND_BY_HEAD = {KINDS[name].head.auto_class: name for name in ("classification", "tagging", "qa")}


@dataclass(frozen=True)
class Checkpoint:
    """A model on the hub or in a folder. It is presented with a task just as a study with no `train` would."""

    name: str
    source: ModelSource

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        return cls(name, ModelSource(locate(name, Path.cwd())))

    @property
    def kind(self) -> str | None:
        """The kind of task that it was trained for, if that is known."""
        info = self.source.info
        if not info.head_labels:
            return "retrieval" if is_sentence_encoder(self.source.location) else None
        kind = _KIND_BY_HEAD.get(info.head_class or "")
        return "regression" if kind == "classification" and len(info.head_labels) == 1 else kind

    @property
    def own_format(self) -> TaskFormat:
        """Its own task and labels, for text that has none. It must have a `kind`."""
        return TaskFormat(KINDS[self.kind or ""], tuple(self.source.info.head_labels))

    def tokenizer(self) -> Tokenizer:
        return self.source.tokenizer.load()

    def match(self, entry: TaskEntry, data: Dataset) -> HeadMatch:
        kind = entry.task_kind
        model = self._resolved()
        if not model.works_untrained(kind.head):
            raise InputError(f"it has no trained head for {kind.name}; a study with a `train` file gives it one")
        if reason := kind.head.incompatibility(model.family) or model.limit(kind.head.name):
            raise InputError(reason)
        settings = default_settings(model, kind).model_copy(update={"epochs": 0})
        point = GridPoint(Treatment(self.name, ORIGINAL, "", 0, None), entry, "direct", None, settings)
        task_format = task_format_of(model, point, data, self._max_length(kind, kind.head))
        if self.source.info.head_class != kind.head.auto_class:
            return HeadMatch(task_format, [])
        return match_head(task_format, self.source.info.head_labels, label_words(entry, data.stats.labels))

    def run(
        self, batches: Batches, task_format: TaskFormat, has_spans: bool, hardware: Hardware
    ) -> Iterator[Predicted]:
        kind = task_format.kind
        head = task_format.head
        info = self.source.info
        tokenizer = self.tokenizer()
        model = replace(self.source.load(), tokenizer=tokenizer)
        if info.head_class == head.auto_class:
            model = self.source.with_trained_head(model, range(len(info.head_labels)))
        # A frozen network shares the checkpoint's mapped memory, so only the embeddings that are read take up room.
        network = head.build(model, task_format.labels, 0, frozen=torch.float32).requires_grad_(False)
        forward = TaskVocabulary(tokenizer).forward_pass(network, model.uses_segments)
        runner = MicroBatchRunner(forward, hardware)
        max_length = self._max_length(kind, head)
        cutter = Cutter(kind, head, tokenizer, max_length)
        unshifted = LabelProjector(Rewriter((), ShiftContext(0, dict, None)), Counter())
        for examples in batches:
            rows = [kind.shift_example(example, None, unshifted) for example in cutter.cut(examples)]
            tokens = kind.tokenize(head, tokenizer, [row["text"] for row in rows], max_length)
            yield predict_rows(task_format, tokenizer, tokens, rows, runner)

    def _resolved(self) -> ResolvedModel:
        return ResolvedModel(self.name, ModelProvider(self.name, self.source, self.source.info), DEFAULT_METHOD)

    def _max_length(self, kind: TaskKind, head: Head) -> int:
        model = self._resolved()
        length = max_length_of(model, "finetune", default_settings(model, kind))
        return min(length, head.max_length or length)


@dataclass(frozen=True)
class KeptModel:
    """A model that a study kept. It applies the shifts that it was trained under."""

    name: str
    predictor: Predictor
    language: str | None  # of its study's `languages`

    @property
    def kind(self) -> str:
        return self.predictor.saved.task_format.kind.name

    @property
    def own_format(self) -> TaskFormat:
        return self.predictor.saved.task_format

    def tokenizer(self) -> Tokenizer:
        return self.predictor.tokenizer(self.language)

    def match(self, entry: TaskEntry, data: Dataset) -> HeadMatch:
        saved = self.predictor.saved
        own = saved.task_format
        if own.kind.by_likelihood or own.kind.name == "generation" or own.kind is not entry.task_kind:
            raise InputError(f"it was trained for {own.kind.name}; score it in a study, under its task's `eval`")
        if own.kind.labels_words and any(shift["shift"] == Drop.name for shift in saved.text_shifts):
            raise InputError("its condition drops words that have labels; score it in a study, under its task's `eval`")
        sample = next(filter(None, data.stats.samples.values()))
        self._check_language([fields[0] for fields in sample])
        count = len(sample[0])
        if not own.kind.accepts_text_count(count, saved.fields):
            raise InputError(f"it reads {saved.fields} of a row's texts, not {count}; name them with --column")
        if not own.labels:
            return HeadMatch(own, [])
        labels = data.stats.labels
        wanted = replace(own, labels=tuple(labels), positive=positive_class(entry, labels))
        return match_head(wanted, own.labels, label_words(entry, labels))

    def run(
        self, batches: Batches, task_format: TaskFormat, has_spans: bool, hardware: Hardware
    ) -> Iterator[Predicted]:
        return self.predictor.run(batches, task_format, hardware, self.language, has_spans)

    def _check_language(self, texts: Sequence[str]) -> None:
        """Refuse texts that the default embeddings may not be for, since the score would be low for that reason."""
        languages = self.predictor.languages
        if self.language or not languages:
            return
        trained_in = self.predictor.saved.trained_in
        is_english = not is_other_language(texts, calibration.english())
        if not (trained_in is None if is_english else languages == [trained_in]):
            choices = f"{', '.join(languages)}, or {ORIGINAL} for the model's own"
            raise InputError(f"it has embeddings for each language; give the file's with --language: {choices}")


TrainedModel = Checkpoint | KeptModel
