"""Expands a condition whose options list several values into one condition for each combination."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from oolong.common.errors import InputError
from oolong.shifts.condition import Condition, as_mapping
from oolong.shifts.registry import Registry
from oolong.shifts.user_shift import UserShift

MAX_CONDITIONS = 10_000  # of one entry


def sweep(spec: object, registry: Registry) -> list[Any]:
    """Return the conditions that an entry stands for. A list that its shift accepts as one value is not swept."""
    return [entry for entry, _ in _sweep(spec, registry)]


def _sweep(spec: object, registry: Registry) -> list[tuple[Any, list[str]]]:
    """Return each condition with its swept settings, which tell apart those that were given one label."""
    entry = as_mapping(spec)
    keys = _swept_keys(entry, registry)
    if not all(entry[key] for key in keys):
        raise InputError("an option has an empty list; give it a value, or several to sweep")
    parts = [_sweep(part, registry) for part in entry["shift"]] if isinstance(entry["shift"], list) else []
    if math.prod(map(len, [*parts, *(entry[key] for key in keys)])) > MAX_CONDITIONS:
        raise InputError(f"the sweep has over {MAX_CONDITIONS:,} conditions; split it into several studies")
    results = []
    for chosen, *values in itertools.product(itertools.product(*parts), *(entry[key] for key in keys)):
        changes = dict(zip(keys, values, strict=True))
        settings = [text for _, own in chosen for text in own] + [f"{key}={value}" for key, value in changes.items()]
        if parts:
            changes["shift"] = [part for part, _ in chosen]
        if "label" in entry:
            changes["label"] = f"{entry['label']}({','.join(settings)})"
        results.append((entry | changes if settings else spec, settings))
    return results


def _swept_keys(entry: dict[str, Any], registry: Registry) -> Sequence[str]:
    """Return the fewest options whose lists must be swept for the shift to accept the entry."""
    listed = [key for key, value in entry.items() if isinstance(value, list) and key not in ("shift", "label")]
    if isinstance(entry["shift"], str):
        for size in range(len(listed)):
            for keys in itertools.combinations(listed, size):
                if _is_valid(entry | {key: entry[key][0] for key in keys if entry[key]}, registry):
                    return keys
    return listed


def _is_valid(entry: dict[str, Any], registry: Registry) -> bool:
    """A user's function may have no type hints, so it is also tried on a sentence."""
    try:
        for shift in Condition.parse(entry, registry).shifts:
            if isinstance(shift, UserShift) and not shift._files():
                shift._try_out()
    except InputError:
        return False
    return True
