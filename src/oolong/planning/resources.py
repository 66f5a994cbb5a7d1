"""Finding and checking all that a study names: models, tasks, the corpus, and the files of shifts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, Unreachable
from oolong.common.options import error_prefix
from oolong.config.entries import ModelEntry, TaskEntry
from oolong.config.file import StudyFile
from oolong.config.labels import NO_REPAIR
from oolong.data.corpus import find_corpus
from oolong.data.examples import DatasetStats, DataSource
from oolong.data.parsing.parsers import Parser, check_parser_name, find_parser
from oolong.data.parsing.trees import BATCH, check_trees
from oolong.jobs.dataset import Dataset
from oolong.models.tokenizer import TokenizerSource
from oolong.planning.models import ModelFinder, ResolvedModel
from oolong.planning.repairs import find_text, parse_repairs, shifts_vocabulary
from oolong.planning.tasks import find_task
from oolong.shifts.base import SearchPaths, TextShift
from oolong.shifts.condition import Condition, needs_of, needs_parse
from oolong.shifts.registry import Registry

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Lookup(Generic[T]):
    """Something that was looked for once. If it was out of reach, every use says so."""

    outcome: T | Unreachable

    @property
    def found(self) -> T | None:
        return None if isinstance(self.outcome, Unreachable) else self.outcome

    def get(self) -> T:
        if isinstance(self.outcome, Unreachable):
            raise Unreachable(str(self.outcome))
        return self.outcome


@dataclass(frozen=True, eq=False)
class ResolvedCondition:
    condition: Condition
    text_identities: list[dict[str, Any]]
    model_identities: list[dict[str, Any]]
    tokenizer: TokenizerSource | None

    @property
    def swaps_rows(self) -> bool:
        return bool(self.condition.model_shifts)


class Resources:
    def __init__(self, file: StudyFile) -> None:
        self.study, self.base = file.study, file.base
        self.notes: list[str] = []
        self.unreachable: dict[str, str] = {}
        self.stats: dict[str, DatasetStats] = {}
        self.data_dir = self._folder("data_dir", self.study.data_dir)
        self.paths = SearchPaths(self.base, self._folder("order_models", self.study.order_models))
        self._parsers: dict[str | None, Lookup[Parser]] = {}
        self._checked: set[str] = set()
        self._repair_texts: dict[str, Lookup[Dataset | None]] = {}
        self._evaluation_files: set[str] = set()
        check_parser_name(self.study.parser)

        # What is quick to check comes first.
        conditions = self._parse_conditions()
        self.written = {condition.label: condition for condition in conditions}
        self.repairs = parse_repairs(self.study, self.base)
        self.treatments = self._pair(conditions)
        self.tasks = {entry.name: self._find(entry.name, self._task, entry) for entry in self.study.tasks}
        reads_corpus = self.study.continues or (
            self.study.has_corpus and any("words" in shift.needs for each in conditions for shift in each.text_shifts)
        )
        corpus = self.study.continued.corpus
        self.corpus = self._find(f"corpus {corpus}", self._corpus, corpus) if reads_corpus else None
        self.conditions = {each.label: self._find(each.label, self._condition, each) for each in conditions}
        self.models = {entry.title: self._find(entry.title, self._model, entry) for entry in self.study.models}
        self._note_spans(conditions)

    def condition_source(self, condition: str) -> dict[str, Any]:
        """What it takes to make a condition again, away from the study."""
        return {
            "condition": self.study.conditions[list(self.written).index(condition)],
            "base": str(self.base),
            "plugins": [str(self.base / path.expanduser()) for path in self.study.plugins],
            "order_models": self.paths.order_models and str(self.paths.order_models),
            "parser": self.study.parser,
        }

    def repair_text(self, side: str) -> Dataset | None:
        """The repairs' `target` or `source` text, found when first wanted."""
        if side not in self._repair_texts:
            self._repair_texts[side] = self._find(f"the repair's {side}", self._repair_text, side)
        return self._repair_texts[side].get()

    def parsers_for(self, data: Dataset, shifts: Sequence[TextShift]) -> dict[str, Parser]:
        """By split, the parser that these shifts need, unless the text has trees, which are then checked."""
        if not needs_parse(shifts):
            return {}
        if data.source.has_trees:
            if "trees" in needs_of(shifts) and data.fingerprint not in self._checked:
                self._checked.add(data.fingerprint)
                for split in data.sizes:
                    with error_prefix(f"{data.source.name}, {split}"):
                        check_trees(example.tree or [] for example in islice(data.source.examples(split), BATCH))
            return {}
        parsers = {split: self._parser(data.language(split)) for split in data.sizes}
        names = {split: f"{parser.library}:{parser.model}" for split, parser in parsers.items()}
        for split, name in names.items():
            which = f"{data.source.name}, {split}," if len(set(names.values())) > 1 else data.source.name
            self.notes.append(f"{which} is parsed by {name}.")
        return parsers

    def _parser(self, language: str | None) -> Parser:
        if language not in self._parsers:
            name = f"parser {self.study.parser}" + (f" for {language}" if language else "")
            self._parsers[language] = self._find(
                name, lambda name: find_parser(name, self.base, language), self.study.parser
            )
        return self._parsers[language].get()

    def _note_spans(self, conditions: list[Condition]) -> None:
        shifts_text = any(condition.text_shifts for condition in conditions)
        for data in (each.found for each in self.tasks.values() if shifts_text):
            if data and data.task and data.has_spans:
                span = data.task.kind.span_name
                how = (
                    f"{span} moves as one unit (`spans: whole`), so its intact order may give it away"
                    if data.task.whole_spans
                    else f"the words of {span} move one by one (`spans: words`), and are scored in their old order"
                )
                self.notes.append(f"{data.source.name}: {how}.")

    def _folder(self, key: str, path: Path | None) -> Path | None:
        folder = path and self.base / path.expanduser()
        if folder and not folder.is_dir():
            raise InputError(f"{key}: {folder} is not a folder; paths are relative to the study file")
        return folder

    def _find(self, name: str, find: Callable[[Any], T], what: object) -> Lookup[T]:
        try:
            return Lookup(find(what))
        except Unreachable as error:
            self.unreachable[name] = str(error)
            return Lookup(error)

    def _parse_conditions(self) -> list[Condition]:
        conditions: dict[str, Condition] = {}
        registry = Registry(self.base / path.expanduser() for path in self.study.plugins)
        for i, written in enumerate(self.study.conditions):
            with error_prefix(f"conditions[{i}]"):
                condition = Condition.parse(written, registry)
                if condition.label in conditions:
                    raise InputError(f"{condition.label} is listed twice; give each its own `label`")
            conditions[condition.label] = condition
        return list(conditions.values())

    def _pair(self, conditions: list[Condition]) -> list[tuple[str, str]]:
        """Each condition with each repair that fits it. One that leaves the vocabulary alone is run unrepaired."""
        pairs = []
        for condition in conditions:
            if not shifts_vocabulary(condition):
                pairs.append((condition.label, NO_REPAIR))
                continue
            for label, repair in self.repairs.items():
                if reason := repair and repair.incompatibility(condition):
                    self.notes.append(f"{condition.label} is not repaired by {label}: {reason}.")
                    continue
                pairs.append((condition.label, label))
                if repair and any(getattr(shift, "strength", 1) < 1 for shift in condition.model_shifts):
                    self.notes.append(f"{condition.label}: a repair replaces every row, those left unshifted too.")
        for label in self.repairs.keys() - {NO_REPAIR, *(repair for _, repair in pairs)}:
            raise InputError(f"repairs: {label} fits none of the conditions; add one such as token-swap, or remove it")
        return pairs

    def _repair_text(self, side: str) -> Dataset | None:
        with error_prefix(f"repair.{side}"):
            words = max(self.study.repair.words, *(repair.words for repair in self.repairs.values() if repair))
            if (text := find_text(side, self.study, words, self.base, self.data_dir)) is None:
                return None
            for path in (path for path in text.paths if file_digest(path) in self._evaluation_files):
                raise InputError(f"{path} is a task's evaluation file, which no repair may read; name other text")
            return self._survey(text)

    def _condition(self, condition: Condition) -> ResolvedCondition:
        with error_prefix(f"condition {condition.label}"):
            located = condition.located(self.paths)
            borrowed = [shift.tokenizer for shift in located.model_shifts if shift.tokenizer]
            return ResolvedCondition(
                located,
                [shift.identity() for shift in located.text_shifts],
                [shift.identity() for shift in located.model_shifts],
                borrowed[-1] if borrowed else None,
            )

    def _task(self, entry: TaskEntry) -> Dataset:
        with error_prefix(f"task {entry.name}"):
            task = find_task(entry, self.base, self.data_dir)
            self.notes += task.notes
            evaluated = (split for name, split in task.splits.items() if name != "train")
            self._evaluation_files |= {
                file_digest(path) for split in evaluated for path in (*split.paths, *split.targets)
            }
            return self._survey(task)

    def _corpus(self, name: str) -> Dataset:
        with error_prefix("continued.corpus"):
            corpus = find_corpus(name, self.study.continued.words, self.base, self.data_dir)
            return self._survey(replace(corpus, language=self.study.continued.language))

    def _survey(self, source: DataSource) -> Dataset:
        data = Dataset(source, source.fingerprint(), source.stats())
        self.notes += data.stats.notes
        self.stats[source.name] = data.stats
        return data

    def _model(self, entry: ModelEntry) -> ResolvedModel:
        model = ModelFinder(self.study, self.base, self.data_dir, self.notes).find(entry)
        if (info := model.info) and model.transfer.method != "random":
            if info.missing_lm_head and "continued" in self.study.regimes_of(entry):
                self.notes.append(f"{entry.title} has no masked-LM head: continued pretraining draws a new one.")
            if info.answers_questions and any(task.task_kind.head == "span" for task in self.study.tasks):
                self.notes.append(f"{entry.title} has been trained to answer questions already.")
        return model
