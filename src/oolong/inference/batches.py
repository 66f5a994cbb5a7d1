"""Running a network on one batch of shifted examples that are held in memory."""

from typing import Any, NamedTuple

from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat


class Predicted(NamedTuple):
    split: ShiftedSplit
    rows: list[dict[str, Any]]  # the columns of `shift_example` and `predict`; documents to search have no row


def predict_rows(
    task_format: TaskFormat, tokenizer: Tokenizer, tokens: Tokens, rows: list[dict[str, Any]], runner: Any
) -> Predicted:
    kind = task_format.kind
    split = ShiftedSplit(task_format, tokenizer, tokens, lambda name: [row[name] for row in rows])
    columns = kind.predict(split, kind.objective(split, runner.forward, training=False), runner)
    answered = enumerate(rows[: len(columns["prediction"])])
    return Predicted(split, [row | {name: values[i] for name, values in columns.items()} for i, row in answered])
