"""Regression: one number for each text or pair of texts."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oolong.common.errors import InputError
from oolong.data.tables import Row, Table, cell_reader
from oolong.tasks.cells import as_text
from oolong.tasks.kinds.base import ShiftedSplit, TaskKind
from oolong.tasks.labels import has_ambiguous_separator, parse_number
from oolong.tasks.metrics.base import EvalPrediction, Metric
from oolong.tasks.metrics.correlation import PEARSON, SPEARMAN
from oolong.tasks.reading import Record, SplitTable


class Regression(TaskKind):
    name = "regression"
    head = "sequence"
    metrics = {"pearson": PEARSON, "spearman": SPEARMAN}

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        if table.split.decimal is None:
            _refuse_ambiguous_marks(table.table, cell_reader(table.table, table.label))
        return table.records(
            lambda cells, label: (tuple(map(as_text, cells)), parse_number(label, table.split.decimal))
        )

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.sequence_classification import SequenceClassification

        targets = np.array(self.gold(split), float) if training else np.zeros(len(split.tokens))
        return SequenceClassification(split.tokens, targets)

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        logits = objective.predict(runner)  # (examples, 1)
        return {"prediction": logits[:, 0].tolist(), "logits": list(logits)}

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        return dict.fromkeys(self.metrics, np.zeros(len(split.tokens)))

    def example_scores(self, metric: Metric, prediction: EvalPrediction) -> np.ndarray:
        return -np.abs(np.subtract(prediction.gold, prediction.predicted))


def _refuse_ambiguous_marks(table: Table, read: Callable[[Row], Any]) -> None:
    """Commas mark decimals only if one of them must, and no number has a point. Between semicolons, so with points."""
    first: dict[str, Row] = {}
    settled = set()
    for row in table.rows():
        cell = read(row)
        for mark in (mark for mark in ",." if isinstance(cell, str) and mark in cell):
            first.setdefault(mark, row)
            settled |= set() if has_ambiguous_separator(cell) else {mark}
    mark = "," if "," in first else "." if table.details.get("delimiter") == ";" else ""
    if mark in first and (len(first) > 1 or mark not in settled):
        raise InputError(
            f"{table.place(first[mark])}: the '{mark}' in '{read(first[mark])}' may mark decimals or "
            'thousands in this column; set `decimal: ","` or `decimal: "."`'
        )
