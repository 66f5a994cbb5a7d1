"""A study's repairs: which conditions each one fits, and the texts that it may read."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oolong.align.base import AlignmentMethod
from oolong.align.methods import make_method
from oolong.align.stages import Stages
from oolong.common.errors import InputError
from oolong.common.options import Options, error_prefix
from oolong.config.labels import NO_REPAIR
from oolong.config.settings import Amounts
from oolong.config.study import Study
from oolong.data.corpus import find_corpus
from oolong.data.excerpt import Excerpt, find_split_line
from oolong.shifts.condition import Condition
from oolong.shifts.vocabulary import BorrowTokenizer
from oolong.shifts.word_swap import WordSwap


class _Entry(Options):
    """The keys that every method takes. Any others are the method's own."""

    method: str
    label: str | None = None
    words: Amounts | None = None
    train: Stages = Stages()


@dataclass(frozen=True, eq=False)
class ResolvedRepair:
    label: str
    series: str  # the label of those that differ only in their amount of text
    method: AlignmentMethod
    words: int
    stages: Stages

    @functools.cached_property
    def identity(self) -> dict[str, Any]:
        return self.method.identity()

    @property
    def reads_target(self) -> bool:
        return "target" in self.method.reads or bool(self.stages.steps)

    def incompatibility(self, condition: Condition) -> str | None:
        """Why it can't repair a condition that shifts the vocabulary, or None."""
        respelling = [shift for shift in condition.text_shifts if shift.changes_length]
        if any(isinstance(shift, WordSwap) for shift in respelling):
            if condition.model_shifts or len(respelling) > 1:
                return "it changes more than which word is which"
            if self.stages.steps or self.method.reads not in ({"truth"}, {"source", "target"}):
                return "a word swap is repaired on the text, by a blind map or the true one, with no training"
        elif "truth" in self.method.reads and any(isinstance(shift, BorrowTokenizer) for shift in condition.shifts):
            return "there is no true map between two tokenizers"
        return None


def shifts_vocabulary(condition: Condition) -> bool:
    return bool(condition.model_shifts) or any(isinstance(shift, WordSwap) for shift in condition.text_shifts)


def parse_repairs(study: Study, base: Path) -> dict[str, ResolvedRepair | None]:
    repairs: dict[str, ResolvedRepair | None] = {}
    for i, written in enumerate(study.repairs):
        with error_prefix(f"repairs[{i}]"):
            parsed: list[ResolvedRepair | None] = (
                [None] if written in (NO_REPAIR, None) else [*_parse(written, study, base)]
            )
            for repair in parsed:
                label = repair.label if repair else NO_REPAIR
                if label in repairs or (repair and label == NO_REPAIR):
                    raise InputError(f"the label {label} is taken; give each repair its own `label`")
                repairs[label] = repair
    return repairs


def _parse(written: object, study: Study, base: Path) -> list[ResolvedRepair]:
    values = {"method": written} if isinstance(written, str) else written
    if not isinstance(values, dict):
        raise InputError(f"{written!r:.60} is not a repair; write a name, or {{method: name, ...}}")
    entry = _Entry.parse({key: value for key, value in values.items() if key in _Entry.model_fields})
    options = {key: value for key, value in values.items() if key not in _Entry.model_fields}
    method = make_method(entry.method, options).located(base)
    shown = options | entry.train.model_dump(exclude_defaults=True)
    series = entry.label or entry.method + (f"({','.join(f'{k}={v}' for k, v in shown.items())})" if shown else "")
    repair = ResolvedRepair(series, series, method, study.repair.words, entry.train)
    if entry.words and not repair.reads_target:
        raise InputError(f"{entry.method} reads no text, so `words` has no meaning; leave it out")
    amounts = entry.words or ()
    return [replace(repair, label=f"{series}@{words}", words=words) for words in amounts] or [repair]


def find_text(side: str, study: Study, words: int, base: Path, data_dir: Path | None) -> Excerpt | None:
    """The `target` or the `source` text. By default the corpus gives both, from different documents."""
    settings, language = study.repair, study.continued.language
    amount = words if side == "target" else settings.source_words
    if (files := getattr(settings, side)) is not None:
        paths = tuple(path for name in files for path in find_corpus(name, amount, base, data_dir).paths)
        return Excerpt(f"the repair's {side}", paths, amount, language=language) if paths else None
    if side == "target" and settings.source is not None and not study.has_corpus:
        return None
    paths = find_corpus(study.continued.corpus, amount, base, data_dir).paths
    cut = find_split_line(paths, words) if settings.source is None and settings.target is None else None
    bounds = (0, cut) if side == "target" else (cut or 0, None)
    return Excerpt(f"the repair's {side}", paths, amount, language, *bounds)
