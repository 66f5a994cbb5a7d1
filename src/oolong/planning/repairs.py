"""Parses a study's `repairs`, decides which conditions each one applies to, and finds the texts that they read."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oolong.align.base import AlignmentMethod
from oolong.align.methods import make_method
from oolong.align.stages import Stages
from oolong.common.errors import InputError
from oolong.common.options import Options, error_prefix
from oolong.config.labels import NO_REPAIR
from oolong.config.settings import PositiveInts
from oolong.config.study import Study
from oolong.data.corpus import find_corpus
from oolong.data.excerpt import Excerpt, find_split_line
from oolong.shifts.condition import Condition
from oolong.shifts.vocabulary import BorrowTokenizer
from oolong.shifts.word_swap import WordSwap


class _Entry(Options):
    """The keys that every entry of `repairs` accepts. Any other key is an option of the alignment method."""

    method: str
    label: str | None = None
    words: PositiveInts | None = None
    train: Stages = Stages()


@dataclass(frozen=True, eq=False)
class ResolvedRepair:
    """An alignment method with its files located, its text budget, and any training after it."""

    label: str
    series: str  # the label shared by repairs that differ only in `words`
    method: AlignmentMethod
    words: int  # how much target text it may read
    stages: Stages  # the training that follows the alignment

    @functools.cached_property
    def identity(self) -> dict[str, Any]:
        return self.method.identity()

    @property
    def reads_target(self) -> bool:
        """Whether it reads shifted text, either to align or to train."""
        return "target" in self.method.reads or bool(self.stages.steps)

    def incompatibility(self, condition: Condition) -> str | None:
        """Return why it can't repair this condition, which must shift the vocabulary, or None."""
        lexical_shifts = [shift for shift in condition.text_shifts if shift.changes_length]
        if any(isinstance(shift, WordSwap) for shift in lexical_shifts):
            if any(isinstance(shift, WordSwap) for shift in condition.one_sided_shifts):
                return "it swaps the words of one side only, and a repair would map those of both"
            if condition.model_shifts or len(lexical_shifts) > 1:
                return "it combines a word swap with another change of vocabulary"
            if self.stages.steps or self.method.reads not in ({"truth"}, {"source", "target"}):
                return "a word swap is repaired on the text, which needs a blind method or the oracle, and no `train`"
        elif "truth" in self.method.reads and any(isinstance(shift, BorrowTokenizer) for shift in condition.shifts):
            return "there is no true map between two tokenizers"
        return None


def shifts_vocabulary(condition: Condition) -> bool:
    return bool(condition.model_shifts) or any(isinstance(shift, WordSwap) for shift in condition.text_shifts)


def parse_repairs(study: Study, base: Path) -> dict[str, ResolvedRepair | None]:
    """Return the study's repairs by label. The label `none` maps to None."""
    repairs: dict[str, ResolvedRepair | None] = {}
    for i, raw_entry in enumerate(study.repairs):
        with error_prefix(f"repairs[{i}]"):
            for repair in _parse(raw_entry, study, base):
                label = repair.label if repair else NO_REPAIR
                if label in repairs or (repair and label == NO_REPAIR):
                    raise InputError(f"the label {label} is taken; give each repair its own `label`")
                repairs[label] = repair
    return repairs


def _parse(raw_entry: object, study: Study, base: Path) -> Sequence[ResolvedRepair | None]:
    """Parse one entry of `repairs`. An entry that lists several amounts of `words` gives a repair for each."""
    if raw_entry in (NO_REPAIR, None):
        return [None]
    values = {"method": raw_entry} if isinstance(raw_entry, str) else raw_entry
    if not isinstance(values, dict):
        raise InputError(f"{raw_entry!r:.60} is not a repair; write a name, or {{method: name, ...}}")
    entry = _Entry.parse({key: value for key, value in values.items() if key in _Entry.model_fields})
    options = {key: value for key, value in values.items() if key not in _Entry.model_fields}
    method = make_method(entry.method, options).located(base)
    shown = options | entry.train.model_dump(exclude_defaults=True)
    settings = ",".join(f"{key}={value}" for key, value in shown.items())
    series = entry.label or (f"{entry.method}({settings})" if settings else entry.method)
    repair = ResolvedRepair(series, series, method, study.repair.words, entry.train)
    if entry.words and not repair.reads_target:
        raise InputError(f"{entry.method} reads no text, so `words` has no effect; leave it out")
    if not entry.words:
        return [repair]
    return [replace(repair, label=f"{series}@{words}", words=words) for words in entry.words]


def find_repair_text(side: str, study: Study, words: int, base: Path, data_dir: Path | None) -> Excerpt | None:
    """Return the repairs' text for one `side`, or None if there is none.

    The `target` text is shifted like the task, and the `source` text stays in the model's language. By default both
    come from the pretraining corpus: the target from its first documents, and the source from the later ones.
    """
    settings = study.repair
    language = study.continued.language
    encoding = study.continued.encoding
    amount = words if side == "target" else settings.source_words
    files = getattr(settings, side)
    if files is not None:
        paths = tuple(path for name in files for path in find_corpus(name, amount, base, data_dir).paths)
        return Excerpt(f"the repair's {side}", paths, amount, language, settings.encoding) if paths else None
    if side == "target" and settings.source is not None and not study.has_corpus:
        return None
    paths = find_corpus(study.continued.corpus, amount, base, data_dir).paths
    boundary = find_split_line(paths, words, encoding) if settings.source is None and settings.target is None else None
    bounds = (0, boundary) if side == "target" else (boundary or 0, None)
    return Excerpt(f"the repair's {side}", paths, amount, language, encoding, *bounds)
