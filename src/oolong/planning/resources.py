"""Locates and checks everything that a study names: models, tasks, the corpus, parsers and the files of shifts."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, Unreachable
from oolong.common.hashing import digest
from oolong.common.options import error_prefix
from oolong.common.remarks import Remark
from oolong.config.entries import ModelEntry, TaskEntry
from oolong.config.file import StudyFile
from oolong.config.labels import NO_REPAIR
from oolong.data.corpus import find_corpus
from oolong.data.examples import DatasetStats, DataSource
from oolong.data.parsing.parsers import Parser, check_parser_name, find_parser
from oolong.data.parsing.trees import PARSE_BATCH_SIZE, check_trees
from oolong.jobs.base import JobContext
from oolong.jobs.dataset import Dataset
from oolong.jobs.evaluation_text import EvaluationText
from oolong.jobs.export import ConditionSource
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.planning.design import Design
from oolong.planning.languages import Languages, find_language_files
from oolong.planning.leaks import Leaks
from oolong.planning.models import ModelFinder, ResolvedModel
from oolong.planning.morphology import morphology_notes, unscored_classes
from oolong.planning.plugin_texts import PluginTexts
from oolong.planning.repairs import find_repair_text, parse_repairs, shifts_vocabulary
from oolong.planning.tasks import find_task
from oolong.shifts.base import SearchPaths, TextShift
from oolong.shifts.condition import EVAL, TRAIN, Condition, needs_of, needs_parse
from oolong.shifts.registry import ORIGINAL

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Lookup(Generic[T]):
    """The result of looking for a resource once: either the resource, or the error that made it unreachable."""

    outcome: T | Unreachable

    @property
    def value(self) -> T | None:
        """The resource, or None if it is unreachable."""
        return None if isinstance(self.outcome, Unreachable) else self.outcome

    def get(self) -> T:
        """Return the resource, or raise `Unreachable`."""
        if isinstance(self.outcome, Unreachable):
            raise Unreachable(str(self.outcome))
        return self.outcome


@dataclass(frozen=True, eq=False)
class ResolvedCondition:
    """A condition whose shifts have located their files. It has the shifts of the training text, and of the model."""

    condition: Condition
    text_identities: list[dict[str, Any]]  # what identifies each shift in job keys
    model_identities: list[dict[str, Any]]
    tokenizer: TokenizerSource | None  # the replacement, if a shift replaces the tokenizer
    evaluation: "ResolvedCondition | None" = None  # set if the evaluation text has other shifts

    @functools.cached_property
    def training_key(self) -> str:
        """Conditions with the same value differ only in their evaluation text."""
        return digest(self.text_identities, self.model_identities)


class Resources:
    """Everything that a study names, located and checked.

    A mistake raises `InputError`. A resource that can't be fetched is recorded in `unreachable` instead, so that the
    rest of the study can still run. `notes` collects remarks for the plan and the report.
    """

    def __init__(self, file: StudyFile, design: Design, context: JobContext) -> None:
        self.study = file.study
        self.base = file.base
        self.store = context.store
        self.plugin_texts = PluginTexts(context)
        self.precision = context.hardware.precision
        self.notes: list[str] = []
        self.unreachable: dict[str, str] = {}
        self.stats: dict[str, DatasetStats] = {}
        self.data_dir = self._folder("data_dir", self.study.data_dir)
        order_models = self._folder("order_models", self.study.order_models)
        self._look_up_once = functools.cache(self._look_up)  # for what is looked up on first use
        self._parser = functools.cache(functools.partial(find_parser, self.study.parser, self.base))  # by language
        self._checked_trees: set[str] = set()  # fingerprints of data sets
        self._evaluation_files: set[str] = set()  # digests
        check_parser_name(self.study.parser)

        # The quick checks come first, so that a typo is reported before any download.
        self.design = design
        conditions = list(self.design.conditions.values())
        self.repairs = parse_repairs(self.study, self.base)
        language_files = find_language_files(self.study, self.base)
        self.condition_repair_pairs = self._pair_with_repairs(conditions)
        self.tasks = {entry.name: self._look_up(entry.name, self._task, entry) for entry in self.study.tasks}
        self.evaluation_text = EvaluationText(tuple(task.value for task in self.tasks.values() if task.value))
        self.leaks = Leaks(self.evaluation_text, self.notes)
        self.paths = SearchPaths(self.base, order_models, self._lexicon_key, self.leaks.in_tokenizer_text)
        data = {name: task.value for name, task in self.tasks.items() if task.value}
        self.languages = Languages(self.study, language_files, data, self.evaluation_text, self.notes)
        needs_word_list = any("words" in needs_of(condition.text_shifts) for condition in conditions)
        reads_corpus = self.study.has_continued_regime or (self.study.has_corpus and needs_word_list)
        corpus = self.study.continued.corpus
        self.corpus = self._look_up(f"corpus {corpus}", self._corpus, corpus) if reads_corpus else None
        self.conditions = {c.label: self._look_up(c.label, self._condition, c) for c in conditions}
        self.models = {entry.title: self._look_up(entry.title, self._model, entry) for entry in self.study.models}
        self._note_spans(conditions)
        self.unscored = unscored_classes(conditions)
        self.notes += morphology_notes(conditions, self.study.tasks)
        is_used = self.study.diagnose or self.languages.lexicons or any(model.adapt for model in self.study.models)
        if self.study.languages and not is_used and not any(map(self.languages.of_training, self.study.tasks)):
            raise InputError("nothing reads `languages`; add `diagnose`, a `gloss`, or a model with `adapt: true`")

    def condition_source(self, condition: str) -> ConditionSource:
        return ConditionSource(
            condition=self.design.entries[condition],
            base=str(self.base),
            plugins=[str(self.base / path.expanduser()) for path in self.study.plugins],
            order_models=str(self.paths.order_models) if self.paths.order_models else None,
            parser=self.study.parser,
            lexicons={name: job.key for name, job in self.languages.lexicons.items()},
            other_texts={},
        )

    def repair_text(self, side: str) -> Dataset | None:
        """Return the repairs' `target` or `source` text, or None. It is looked up on first use."""
        lookup: Lookup[Dataset | None] = self._look_up_once(f"the repair's {side}", self._repair_text, side)
        return lookup.get()

    def parsers_for(self, data: Dataset, shifts: Sequence[TextShift]) -> dict[str, Parser]:
        """Return the parser for each split, if these shifts need one.

        Data that comes with dependency trees needs no parser; the first of its trees are checked instead.
        """
        if not needs_parse(shifts):
            return {}
        if data.source.has_trees:
            if "trees" in needs_of(shifts) and data.fingerprint not in self._checked_trees:
                self._checked_trees.add(data.fingerprint)
                for split in data.sizes:
                    first = itertools.islice(data.source.examples(split), PARSE_BATCH_SIZE)
                    with error_prefix(f"{data.source.name}, {split}"):
                        check_trees(example.tree or [] for example in first)
            return {}
        sources = data.task.splits["train"].sources if data.task and data.sizes["train"] else ()
        if len({source.language or data.source.language or "en" for source in sources}) > 1:
            raise InputError(f"{data.source.name}: `train` mixes languages, which one parser can't read; give CoNLL-U")
        with error_prefix(data.source.name):
            parsers = {split: self._parser(data.language(split)) for split in data.sizes}
        names = {split: f"{parser.library}:{parser.model}" for split, parser in parsers.items()}
        for split, name in names.items():
            subject = f"{data.source.name}, {split}," if len(set(names.values())) > 1 else data.source.name
            self.notes.append(Remark(f"{subject} is parsed by {name}."))
        return parsers

    def _lexicon_key(self, name: str) -> str | None:
        return self.languages.lexicon(name).key if name in self.languages.files else None

    def _note_spans(self, conditions: list[Condition]) -> None:
        """Add a note on how text shifts treat the labelled spans of each task that has any."""
        shifts_text = any(condition.text_shifts for condition in conditions)
        for data in (task.value for task in self.tasks.values() if shifts_text):
            if data and data.task and data.has_spans:
                span = data.task.kind.span_name
                how = (
                    f"{span} moves as one unit (`spans: whole`), so its unshifted word order may reveal it"
                    if data.task.whole_spans
                    else f"the words of {span} move one by one (`spans: words`), and are scored in their original order"
                )
                self.notes.append(f"{data.source.name}: {how}.")

    def _folder(self, key: str, path: Path | None) -> Path | None:
        folder = path and self.base / path.expanduser()
        if folder and not folder.is_dir():
            raise InputError(f"{key}: {folder} is not a folder; paths are relative to the study file")
        return folder

    def _look_up(self, name: str, find: Callable[..., T], *arguments: object) -> Lookup[T]:
        """Call `find`. If the resource is unreachable, record that under `name` instead of raising."""
        try:
            return Lookup(find(*arguments))
        except Unreachable as error:
            self.unreachable[name] = str(error)
            return Lookup(error)

    def _pair_with_repairs(self, conditions: list[Condition]) -> list[tuple[str, str]]:
        """Return the (condition, repair) labels to run. Only conditions that shift the vocabulary are repaired."""
        pairs = []
        for condition in conditions:
            if not shifts_vocabulary(condition):
                pairs.append((condition.label, NO_REPAIR))
                continue
            for label, repair in self.repairs.items():
                if reason := repair and repair.incompatibility(condition):
                    self.notes.append(Remark(f"{condition.label} is not repaired by {label}: {reason}."))
                    continue
                pairs.append((condition.label, label))
                if repair and any(getattr(shift, "strength", 1) < 1 for shift in condition.model_shifts):
                    self.notes.append(f"{condition.label}: a repair replaces all embeddings, even unshifted ones.")
        if unused := self.repairs.keys() - {NO_REPAIR, *(repair for _, repair in pairs)}:
            remedy = "add one such as token-swap, or remove it"
            raise InputError(f"repairs: {min(unused)} fits none of the conditions; {remedy}")
        return pairs

    def _repair_text(self, side: str) -> Dataset | None:
        with error_prefix(f"repair.{side}"):
            words = max(self.study.repair.words, *(repair.words for repair in self.repairs.values() if repair))
            if (text := find_repair_text(side, self.study, words, self.base, self.data_dir)) is None:
                return None
            if leaked := [path for path in text.paths if file_digest(path) in self._evaluation_files]:
                raise InputError(f"{leaked[0]} is a task's evaluation file, which no repair may read; name other text")
            return self._dataset(text)

    def _condition(self, condition: Condition) -> ResolvedCondition:
        with error_prefix(f"condition {condition.label}"):
            located = condition.located(self.paths)
            training, evaluation = (resolved_condition(located.on_side(side)) for side in (TRAIN, EVAL))
        if training.training_key == evaluation.training_key:
            return training
        # The jobs that train are shared with other conditions, so their titles name the training side alone.
        label = "+".join(shift.name for shift in training.condition.shifts) or ORIGINAL
        return replace(training, condition=replace(training.condition, label=label), evaluation=evaluation)

    def _task(self, entry: TaskEntry) -> Dataset:
        with error_prefix(f"task {entry.name}"):
            task = find_task(entry, self.base, self.data_dir)
            task.check_unseen()
            self.notes += task.notes
            eval_splits = (split for name, split in task.splits.items() if name != "train")
            self._evaluation_files |= {file_digest(path) for s in eval_splits for path in (*s.paths, *s.targets)}
            return self._dataset(task)

    def _corpus(self, name: str) -> Dataset:
        with error_prefix("continued.corpus"):
            settings = self.study.continued
            corpus = find_corpus(name, settings.words, self.base, self.data_dir, settings.encoding)
            return self._dataset(self.leaks.clean_corpus(replace(corpus, language=settings.language)))

    def _dataset(self, source: DataSource) -> Dataset:
        """Fingerprint and validate a task or text, and record its statistics and notes."""
        data = Dataset(source, source.fingerprint(), source.stats())
        self.notes += data.stats.notes
        self.stats[source.name] = data.stats
        return data

    def _model(self, entry: ModelEntry) -> ResolvedModel:
        model = ModelFinder(self.study, self.base, self.data_dir, self.notes, self.precision, self.leaks).find(entry)
        lacks_head = model.info and model.info.missing_lm_head and model.transfer.is_pretrained
        if lacks_head and "continued" in self.study.regimes_of(entry):
            self.notes.append(f"{entry.title} has no language-model head, so a new one is initialised at random.")
        return model


def resolved_condition(located: Condition) -> ResolvedCondition:
    tokenizers = [shift.tokenizer for shift in located.model_shifts if shift.tokenizer]
    text_identities = [shift.identity() for shift in located.text_shifts]
    model_identities = [shift.identity() for shift in located.model_shifts]
    return ResolvedCondition(located, text_identities, model_identities, tokenizers[-1] if tokenizers else None)
