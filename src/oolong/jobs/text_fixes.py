"""Result versions for fixes that affect only some texts, so that jobs on all other texts keep their keys."""

from collections.abc import Sequence

from oolong.jobs.dataset import Dataset
from oolong.shifts.base import TextShift


def shift_fixes(shifts: Sequence[TextShift], data: Dataset) -> dict[str, int]:
    return {}


def metric_fixes(data: Dataset) -> dict[str, int]:
    return {}
