"""Regression: one number for each text or pair of texts."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from oolong.common.errors import InputError
from oolong.data.formats.tables import Row, Table, cell_reader
from oolong.models.heads.labels import SequenceHead
from oolong.tasks.kinds.base import LabelCounts, ShiftedSplit, TaskKind
from oolong.tasks.metrics.base import EvalPrediction, Metric
from oolong.tasks.metrics.correlation import PEARSON, SPEARMAN
from oolong.tasks.reading.cells import as_text
from oolong.tasks.reading.labels import has_ambiguous_separator, parse_number
from oolong.tasks.reading.rows import Note, Record, SplitTable


class Regression(TaskKind):
    name = "regression"
    head = SequenceHead()
    metrics = {"pearson": PEARSON, "spearman": SPEARMAN}

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        decimal = table.split.decimal
        is_mixed = decimal is None and _mixes_decimal_marks(table.table, cell_reader(table.table, table.label or 0))
        if decimal:
            _refuse_other_decimal_mark(table.table, cell_reader(table.table, table.label or 0), decimal)

        def parse(cells: list[Any], label: object) -> Record:
            has_comma = is_mixed and "," in str(label)
            notes = (Note("have a decimal comma, though others have a point", str(label)),) if has_comma else ()
            return Record(tuple(map(as_text, cells)), parse_number(label, decimal), notes)

        return table.records(parse)

    def label_notes(self, labels: LabelCounts, examples: int, known: Collection[str]) -> Iterator[str]:
        if len(labels.distinct) > 1:
            return
        if labels.name != "train":
            yield f"the label of {labels.name} never varies, so its correlation is undefined, and it gets no score"
        elif examples > 1:
            raise InputError(f"{labels.path}: every row has the same label; check the `label` column")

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


def _refuse_other_decimal_mark(table: Table, read: Callable[[Row], Any], decimal: str) -> None:
    """A label with the other decimal mark is no bad row to skip: it shows that one such as 1,250 would be misread."""
    other = "," if decimal == "." else "."
    for row in table.rows():
        cell = read(row)
        is_number = isinstance(cell, str) and re.fullmatch(rf"[+-]?\d*\{other}\d+", cell.strip())
        if is_number and not has_ambiguous_separator(cell):
            cause = f"'{cell}' does not use '{decimal}' for decimals"
            raise InputError(f"{table.place(row)}: {cause}; correct it, or change `decimal`")


def _mixes_decimal_marks(table: Table, read: Callable[[Row], Any]) -> bool:
    """Whether some labels have a decimal comma and others a point. Raise an InputError if a mark may group thousands.

    A mark is decimal if no number could have it for thousands, or if one can't and the other mark is absent.
    A point alone is decimal, except between semicolons.
    """
    first: dict[str, Row] = {}
    settled = set()
    doubtful = False
    for row in table.rows():
        cell = read(row)
        for mark in (mark for mark in ",." if isinstance(cell, str) and mark in cell):
            first.setdefault(mark, row)
            if not has_ambiguous_separator(cell):
                settled.add(mark)
            doubtful |= has_ambiguous_separator(cell) or cell.count(",") + cell.count(".") > 1
    mark = "," if "," in first else "."
    may_group = mark == "," or table.layout.delimiter == ";"
    if mark in first and may_group and doubtful and (len(first) > 1 or mark not in settled):
        raise InputError(
            f"{table.place(first[mark])}: the '{mark}' in '{read(first[mark])}' may mark decimals or "
            'thousands in this column; set `decimal: ","` or `decimal: "."`'
        )
    return len(first) > 1
