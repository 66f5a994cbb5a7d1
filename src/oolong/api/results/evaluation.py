"""`Evaluation`: the result of `oolong.evaluate`, which prints as tables."""

import re
from dataclasses import dataclass
from typing import Any

from oolong.common.table import text_table

MAX_TEXT = 300  # characters that are printed of each text


@dataclass(frozen=True)
class Evaluation:
    """The scores of one or more models on a file, as `oolong.evaluate` returns them.

    Attributes:
        kind: The kind of task, such as "tagging".
        metric: The name of the main metric.
        examples: How many examples were scored.
        models: A dict for each model.
            - `model` is its name. `score` is its main metric, with the 95% interval from `low` to `high`.
            - `scores` has all the metrics that apply, and `by_label` the `precision`, `recall`, `f1` and `count` of
              each class, tag or entity type.
            - `errors` has its worst errors, each with the `example`'s number from 1, its `text`, and what was
              `expected` and `predicted`.
            - Each model after the first has a `difference` from the first, paired by example, with its own `score`,
              `low` and `high`.
        left_out: The entity types that were not scored, since the file or a model lacks them.
        notes: What else to know about the file and the models' labels.

    Examples:
        >>> evaluation = oolong.evaluate("dslim/bert-base-NER", "test.conll")
        >>> print(evaluation.score, evaluation.low, evaluation.high)
    """

    kind: str
    metric: str
    examples: int
    models: list[dict[str, Any]]
    left_out: list[str]
    notes: list[str]

    @property
    def score(self) -> float:
        """The first model's score."""
        return float(self.models[0]["score"])

    @property
    def low(self) -> float:
        """The lower end of its 95% interval."""
        return float(self.models[0]["low"])

    @property
    def high(self) -> float:
        """The upper end of its 95% interval."""
        return float(self.models[0]["high"])

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints. The first model's entries are at the top, and `models` is there for several."""
        shared = {name: value for name, value in vars(self).items() if name != "models"}
        return shared | self.models[0] | ({"models": self.models} if len(self.models) > 1 else {})

    def __str__(self) -> str:
        parts = [f"{self.kind}, {self.examples:,} examples", self._score_table()]
        for model in self.models:
            of_model = f" of {model['model']}" if len(self.models) > 1 else ""
            if rows := model["by_label"]:
                shares = ("precision", "recall", "f1")
                cells = (
                    [_plain(row["label"]), f"{row['count']:,}", *(f"{row[k]:.3f}" for k in shares)] for row in rows
                )
                parts.append(text_table([f"label{of_model}", "count", *shares], cells))
            if model["errors"]:
                parts.append("\n".join([f"The worst errors{of_model}:", *map(_format_error, model["errors"])]))
        notes = "\n".join(f"Note: {_plain(note, None)}" for note in self.notes)
        return "\n\n".join(filter(None, [*parts, notes]))

    def _score_table(self) -> str:
        others = [name for name in self.models[0]["scores"] if name != self.metric]
        header = ["model", self.metric, "95% interval", *others]
        rows = []
        for model in self.models:
            row = [model["model"], f"{model['score']:.3f}", f"{model['low']:.3f} to {model['high']:.3f}"]
            row += [f"{model['scores'][name]:.3f}" if name in model["scores"] else "" for name in others]
            if difference := model.get("difference"):
                row.append("{score:+.3f} ({low:+.3f} to {high:+.3f})".format_map(difference))
            rows.append(row if difference or len(self.models) == 1 else [*row, ""])
        return text_table(header + ([f"{self.metric} minus the first's"] if len(rows) > 1 else []), rows)


def _format_error(error: dict[str, Any]) -> str:
    lines = [f"{error['example']:,}. {' | '.join(map(_plain, error['text']))}"]
    for name in ("expected", "predicted"):
        value = error[name]
        lines.append(f"    {name}: {f'{value:.3f}' if isinstance(value, float) else _plain(value) or '(nothing)'}")
    return "\n".join(lines)


def _plain(text: str, limit: int | None = MAX_TEXT) -> str:
    """Return a text as one line, without the control characters that a terminal would obey."""
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)
    return line if limit is None or len(line) <= limit else f"{line[:limit]}…"
