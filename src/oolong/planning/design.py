"""A study's design: its conditions, whether listed or combined from `factors`, and the one that drops start from."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from oolong.common.errors import InputError, unknown_name
from oolong.common.options import error_prefix
from oolong.config.file import StudyFile
from oolong.shifts.condition import Condition
from oolong.shifts.registry import ORIGINAL, Registry
from oolong.shifts.sweeps import MAX_CONDITIONS, sweep


class Design:
    """Parses the conditions. `conditions` and `entries` hold each by its label: parsed, and as the study wrote it."""

    def __init__(self, file: StudyFile) -> None:
        study = file.study
        self.registry = Registry([*(file.base / path.expanduser() for path in study.plugins), *file.functions])
        self.conditions: dict[str, Condition] = {}
        self.entries: dict[str, Any] = {}
        for i, entry in enumerate(study.conditions):
            with error_prefix(f"conditions[{i}]"):
                for swept in sweep(entry, self.registry):
                    self._add(Condition.parse(swept, self.registry), swept)
        self.factorial = self._cross(study.factors) if study.factors else None
        if study.diagnose or not self.conditions:
            self._find_or_add(ORIGINAL)
        self.control = next((label for label, each in self.conditions.items() if not each.shifts), None)
        if study.reference is not None and study.reference not in self.conditions:
            raise InputError(f"reference: {unknown_name('condition', study.reference, self.conditions)}")
        self.reference = study.reference

    def _add(self, condition: Condition, entry: object) -> str:
        if condition.label in self.conditions:
            raise InputError(f"{condition.label} is listed twice; give each its own `label`")
        self.conditions[condition.label] = condition
        self.entries[condition.label] = entry
        return condition.label

    def _find_or_add(self, entry: object) -> str:
        """Return the label of the condition with the entry's shifts, which is added if the study has none yet."""
        condition = Condition.parse(entry, self.registry)
        same = (label for label, each in self.conditions.items() if each.describe() == condition.describe())
        return next(same, None) or self._add(condition, entry)

    def _cross(self, factors: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
        """Add every combination of levels. Return the labels of the levels, and of the combinations in order."""
        levels = {}
        factors = dict(factors)
        for name, given in factors.items():
            with error_prefix(f"factors.{name}"):
                factors[name] = entries = [swept for entry in given for swept in sweep(entry, self.registry)]
                if len(entries) < 2:
                    raise InputError("give two or more levels, as in [original, reverse]")
                parsed = [Condition.parse(entry, self.registry) for entry in entries]
                for one, other in itertools.combinations(parsed, 2):
                    if one.label == other.label or one.describe() == other.describe():
                        raise InputError(f"{other.label} is listed twice; give each level its own shifts and label")
            levels[name] = [level.label for level in parsed]
        with error_prefix("factors"):
            if math.prod(map(len, levels.values())) > MAX_CONDITIONS:
                raise InputError(f"they have over {MAX_CONDITIONS:,} combinations; split the study into several")
            cells = [self._find_or_add(list(entries)) for entries in itertools.product(*factors.values())]
        return {"levels": [*map(list, levels.items())], "cells": cells}
