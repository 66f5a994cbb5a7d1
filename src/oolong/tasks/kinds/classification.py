"""Classification: one class for each text or pair of texts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from oolong.common.errors import InputError, unknown_name
from oolong.models.heads.labels import SequenceHead
from oolong.tasks.kinds.base import LabelCounts, ShiftedSplit, TaskFormat, TaskKind
from oolong.tasks.kinds.prompting import text_objective
from oolong.tasks.metrics.base import EvalPrediction, Metric
from oolong.tasks.metrics.classification import ACCURACY, F1, MACRO_F1, MATTHEWS
from oolong.tasks.reading.cells import as_text
from oolong.tasks.reading.labels import class_name, joined_labels, plain_number
from oolong.tasks.reading.rows import Record, SplitTable, line_of

_MAY_MEAN_MISSING = {"na", "n/a", "nan", "null", "none", "-", "?", "-1", "unlabelled", "unlabeled"}


class Classification(TaskKind):
    """Labels are class names. Stored predictions are positions in the sorted list of classes."""

    name = "classification"
    head = SequenceHead()
    metrics = {"accuracy": ACCURACY, "matthews": MATTHEWS, "macro_f1": MACRO_F1, "f1": F1}
    options = ("positive", "label_words", "prefix", "cue")
    text_to_text = True
    stored_columns = {"label": "string"}

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        names = table.class_names
        aliases = {str(i): class_name(name) for i, name in enumerate(names)} | table.split.aliases

        def parse(cells: list[Any], label: object) -> Record:
            name = plain_number(class_name(label), table.split.decimal)
            if name == "-1" and names:
                raise InputError("the label is -1, which marks unlabelled rows; use a labelled split")
            spelling = None if name in aliases else str(label).strip()
            return Record(tuple(map(as_text, cells)), aliases.get(name, name), (), spelling)

        return table.records(parse)

    def classes_in(self, label: str) -> list[str]:
        return [label]

    def unknown_label_note(self, record: Record, known: Collection[str]) -> str:
        _refuse_two_decimal_marks(record.label, known, record.place)
        problem = unknown_name("label", record.label, sorted(known))
        raise InputError(f"{record.place}: not among the training labels: {problem}")

    def label_notes(self, labels: LabelCounts, examples: int, known: Collection[str]) -> Iterator[str]:
        if labels.name == "train":
            for name, place in labels.first_place.items():
                _refuse_two_decimal_marks(name, known, place)
            yield from _doubtful_classes(labels.counts, labels.first_place)
        if absent := sorted(set(known) - labels.counts.keys()):
            yield f"{labels.name} has no row of the class {', '.join(absent):.200}"

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.sequence_classification import SequenceClassification

        if split.task_format.label_words:
            return text_objective(split, forward, training)
        return SequenceClassification(split.tokens, self.gold(split) if training else np.zeros(len(split.tokens)))

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        logits = objective.predict(runner)  # (examples, classes)
        return {"prediction": logits.argmax(1), "logits": list(logits)}

    def gold(self, split: ShiftedSplit) -> np.ndarray:
        return split.task_format.label_ids(split.column("label"))

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        """The best constant answer: the majority class, or for `f1` the positive class."""
        gold = self.gold(split)
        majority = np.full_like(gold, np.bincount(gold).argmax())
        return dict.fromkeys(self.metrics, majority) | {"f1": np.full_like(gold, split.task_format.positive)}

    def example_scores(self, metric: Metric, prediction: EvalPrediction) -> np.ndarray:
        return super().example_scores(ACCURACY, prediction)

    def display(self, value: int, labels: Sequence[str]) -> str:
        return labels[value]

    def prediction_row(self, task_format: TaskFormat, row: dict[str, Any]) -> dict[str, Any]:
        probabilities = dict(zip(task_format.labels, softmax(row["logits"].astype(float)).tolist(), strict=True))
        return {"prediction": task_format.labels[row["prediction"]], "probabilities": probabilities}


def _refuse_two_decimal_marks(name: str, known: Collection[str], place: str) -> None:
    other = name.translate(str.maketrans(",.", ".,"))
    if re.fullmatch(r"[+-]?\d+[,.]\d+", name) and other in known:
        raise InputError(f"{place}: '{name}' and '{other}' are both labels; to make them one, set `decimal: \",\"`")


def _doubtful_classes(counts: Counter[str], first: Mapping[str, str]) -> Iterator[str]:
    if joined := joined_labels(counts):
        yield (
            f"rows of train that seem to have several labels: {sum(counts[name] for name in joined):,}, the first at "
            f"{line_of(first[joined[0]])} ({joined[0]:.60}); each combination, in each order, is a class of its own"
        )
    for name in sorted(counts.keys() & _MAY_MEAN_MISSING):
        yield f"the label '{name}' is a class; if it means unlabelled, remove those rows"
    alike = defaultdict(list)
    for name in counts:  # compared without separators, padding zeros, quotes and a final dot
        unpadded = name.replace(",", ".").rstrip("0") if re.fullmatch(r"[+-]?\d*[,.]\d+", name) else name
        alike[re.sub(r"(?<=\D)[ _-](?=\D)|^0+(?=[\d.])(?!\.$)|\.$|^['\"]|['\"]$", "", unpadded)].append(name)
    for names in alike.values():
        if len(names) > 1:
            yield f"'{names[0]}' and '{names[1]}' are two classes; if they mean the same, spell them alike"
    lone = [name for name, count in counts.items() if count == 1]
    if lone and len(lone) < len(counts) - 1:
        yield f"classes with one training row: {len(lone):,}, such as '{lone[0]:.40}' at {line_of(first[lone[0]])}"
