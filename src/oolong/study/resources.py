"""Finding and checking all that a study names: models, tasks, the corpus, and the files of shifts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from oolong.common.errors import InputError, Unreachable
from oolong.common.options import at
from oolong.data.corpus import find_corpus
from oolong.data.examples import Source, Survey
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenizer import TokenizerSource
from oolong.shifts.condition import Condition
from oolong.study.file import StudyFile
from oolong.study.jobs.text import Data
from oolong.study.sources import find_task
from oolong.study.spec import ModelEntry, TaskEntry

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Found(Generic[T]):
    """Something that was looked for once. If it was out of reach, every use says so."""

    outcome: T | Unreachable

    def get(self) -> T:
        if isinstance(self.outcome, Unreachable):
            raise Unreachable(str(self.outcome))
        return self.outcome


@dataclass(frozen=True, eq=False)
class ReadyCondition:
    condition: Condition
    text_identities: list[dict[str, Any]]
    model_identities: list[dict[str, Any]]
    tokenizer: TokenizerSource | None


class Resources:
    def __init__(self, file: StudyFile) -> None:
        self.study, self.base = file.study, file.base
        self.notes: list[str] = []
        self.unreachable: dict[str, str] = {}
        self.surveys: dict[str, Survey] = {}
        self.data_dir = self.study.data_dir and self.base / self.study.data_dir.expanduser()
        if self.data_dir and not self.data_dir.is_dir():
            raise InputError(f"data_dir: {self.data_dir} is not a folder; paths are relative to the study file")

        # What is quick to check comes first.
        conditions = self._parse_conditions()
        self.controls = [condition.label for condition in conditions if not condition.shifts]
        self.tasks = {entry.name: self._find(entry.name, self._task, entry) for entry in self.study.tasks}
        reads_corpus = "continued" in self.study.regimes or (
            self.study.has_corpus and any("words" in shift.needs for each in conditions for shift in each.text_shifts)
        )
        corpus = self.study.continued.corpus
        self.corpus = self._find(f"corpus {corpus}", self._corpus, corpus) if reads_corpus else None
        self.conditions = {each.label: self._find(each.label, self._condition, each) for each in conditions}
        self.models = {entry.title: self._find(entry.title, self._model, entry) for entry in self.study.models}

    def _find(self, name: str, find: Callable[[Any], T], what: object) -> Found[T]:
        try:
            return Found(find(what))
        except Unreachable as error:
            self.unreachable[name] = str(error)
            return Found(error)

    def _parse_conditions(self) -> list[Condition]:
        conditions: dict[str, Condition] = {}
        for i, written in enumerate(self.study.conditions):
            with at(f"conditions[{i}]"):
                condition = Condition.parse(written)
                if condition.label in conditions:
                    raise InputError(f"{condition.label} is listed twice; give each its own `label`")
            conditions[condition.label] = condition
        return list(conditions.values())

    def _condition(self, condition: Condition) -> ReadyCondition:
        with at(f"condition {condition.label}"):
            located = Condition(condition.label, tuple(shift.located(self.base) for shift in condition.shifts))
            borrowed = [shift.tokenizer for shift in located.model_shifts if shift.tokenizer]
            return ReadyCondition(
                located,
                [shift.identity() for shift in located.text_shifts],
                [shift.identity() for shift in located.model_shifts],
                borrowed[-1] if borrowed else None,
            )

    def _task(self, entry: TaskEntry) -> Data:
        with at(f"task {entry.name}"):
            task = find_task(entry, self.base, self.data_dir)
            self.notes += task.notes
            return self._survey(task)

    def _corpus(self, name: str) -> Data:
        with at("continued.corpus"):
            return self._survey(find_corpus(name, self.study.continued.words, self.base, self.data_dir))

    def _survey(self, source: Source) -> Data:
        data = Data(source, source.fingerprint(), source.survey())
        self.notes += data.survey.notes
        self.surveys[source.name] = data.survey
        return data

    def _model(self, entry: ModelEntry) -> ModelSource:
        model = ModelSource(locate(entry.name, self.base, entry.revision))
        facts = model.facts
        if "continued" in self.study.regimes:
            if not facts.has_lm_class:
                raise InputError(f"{entry.name}: transformers has no masked LM for it; use the direct regime")
            if facts.missing_lm_head and not self.study.continued.new_head:
                raise InputError(
                    f"{entry.name}: its checkpoint lacks a masked-LM head ({facts.missing_lm_head[0]}); to "
                    "continue pretraining with a newly drawn one, set `continued: {new_head: true}`"
                )
            if facts.missing_lm_head:
                self.notes.append(f"{entry.title} has no masked-LM head: continued pretraining draws a new one.")
        return model
