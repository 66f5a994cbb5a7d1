"""Classification: one class for each text or pair of texts."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from oolong.common.errors import InputError, unknown_name
from oolong.data.formats.header import normalize_name
from oolong.data.formats.tables import cell_text
from oolong.models.heads.labels import SequenceHead
from oolong.tasks.kinds.base import LabelCounts, ShiftedSplit, TaskFormat, TaskKind
from oolong.tasks.kinds.prompting import text_objective
from oolong.tasks.metrics.base import EvalPrediction, Metric
from oolong.tasks.metrics.classification import ACCURACY, F1, MACRO_F1, MATTHEWS
from oolong.tasks.reading.cells import as_text
from oolong.tasks.reading.labels import (
    Unlabelled,
    case_conflict,
    class_name,
    joined_labels,
    may_mean_missing,
    plain_number,
)
from oolong.tasks.reading.rows import Note, Record, SplitTable, line_of

LONGEST_CODE = 2  # characters; in a label this short, case may carry meaning

Spellings = dict[str, dict[str, str]]  # for each class, where each of its spellings first occurs


class Classification(TaskKind):
    """Labels are class names. Stored predictions are positions in the sorted list of classes."""

    name = "classification"
    head = SequenceHead()
    metrics = {"accuracy": ACCURACY, "matthews": MATTHEWS, "macro_f1": MACRO_F1, "f1": F1}
    options = ("positive", "missing_labels", "label_case", "rename", "label_words", "prefix", "cue")
    text_to_text = True
    stored_columns = {"label": "string"}

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        split = table.split
        names = table.class_names
        spelt = functools.partial(class_name, case=split.label_case)
        renamed = {spelt(old): spelt(new) for old, new in split.aliases.items()}
        aliases = {str(i): renamed.get(name, name) for i, name in enumerate(map(spelt, names))} | renamed
        missing = set(map(normalize_name, split.missing_labels or ()))

        def parse(cells: list[Any], label: object) -> Record:
            if missing and normalize_name(cell_text(label)) in missing:  # `class_name` would refuse #N/A
                return _left_out(label)
            name = plain_number(class_name(label, split.label_case), split.decimal)
            if aliases.get(name, name) in missing:
                return _left_out(label)
            if name == "-1" and names:
                raise Unlabelled("the label is -1, which marks unlabelled rows; use a labelled split")
            spelling = None if name in aliases else str(label).strip()
            return Record(tuple(map(as_text, cells)), aliases.get(name, name), (), spelling)

        spellings: Spellings = defaultdict(dict)
        for record in table.records(parse):
            if record.spelling is not None:
                spellings[record.label].setdefault(record.spelling, record.place)
            yield record
        if split.missing_labels is None and not names:
            _refuse_missing_markers(spellings)
        if split.label_case is None:
            _refuse_codes_in_two_cases(spellings)

    def classes_in(self, label: str) -> list[str]:
        return [label]

    def unknown_label_note(self, record: Record, known: Collection[str]) -> str:
        _refuse_two_decimal_marks(record.label, known, record.place)
        if may_mean_missing(record.label, [*known, record.label]):
            cause = f"'{record.label}' is not among the training labels"
            raise InputError(
                f"{record.place}: {cause}; to leave out its rows, set `missing_labels: ['{record.label}']`"
            )
        problem = unknown_name("label", record.label, sorted(known))
        raise InputError(f"{record.place}: not among the training labels: {problem}")

    def label_notes(self, labels: LabelCounts, examples: int, known: Collection[str]) -> Iterator[str]:
        if labels.name == "train":
            for name, place in labels.first_place.items():
                _refuse_two_decimal_marks(name, known, place)
            if labels.split.label_case != "keep":
                _refuse_near_duplicates(labels.first_place)
            yield from _doubtful_classes(labels.counts, labels.first_place)
        if absent := sorted(set(known) - labels.counts.keys()):
            yield f"{labels.name} has no row of the class {', '.join(absent):.200}"

    def metrics_for(self, task_format: TaskFormat, objective: Any) -> dict[str, Metric]:
        metrics = super().metrics_for(task_format, objective)
        if task_format.positive is None:
            metrics.pop("f1", None)
        return metrics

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
        baselines = dict.fromkeys(self.metrics, majority)
        if (positive := split.task_format.positive) is not None:
            baselines["f1"] = np.full_like(gold, positive)
        return baselines

    def example_scores(self, metric: Metric, prediction: EvalPrediction) -> np.ndarray:
        return super().example_scores(ACCURACY, prediction)

    def display(self, value: int, labels: Sequence[str]) -> str:
        return labels[value]

    def prediction_row(self, task_format: TaskFormat, row: dict[str, Any]) -> dict[str, Any]:
        probabilities = dict(zip(task_format.labels, softmax(row["logits"].astype(float)).tolist(), strict=True))
        return {"prediction": task_format.labels[row["prediction"]], "probabilities": probabilities}


def _left_out(label: object) -> Record:
    return Record((), None, (Note("have one of the `missing_labels`, and are left out", str(label)),))


def _refuse_missing_markers(spellings: Spellings) -> None:
    for name, places in spellings.items():
        if may_mean_missing(name, spellings):
            raise InputError(
                f"{next(iter(places.values()))}: '{name}' may be a class, or mark an unlabelled row; set "
                f"`missing_labels: []` if it is a class, or `missing_labels: ['{name}']` to leave out its rows"
            )


def _refuse_codes_in_two_cases(spellings: Spellings) -> None:
    """`Spam` and `spam` are one word. `A` and `a`, or `AA`, `Aa` and `aa`, may well be different codes."""
    are_codes = all(len(name) <= LONGEST_CODE for name in spellings)
    for name, places in spellings.items():
        first, *others = places
        other = next((each for each in others if each.casefold() == first.casefold()), None)
        if other and (are_codes or len(name) == 1):
            raise case_conflict(places[other], other, first)


def _refuse_two_decimal_marks(name: str, known: Collection[str], place: str) -> None:
    other = name.translate(str.maketrans(",.", ".,"))
    if re.fullmatch(r"[+-]?\d+[,.]\d+", name) and other in known:
        raise InputError(f"{place}: '{name}' and '{other}' are both labels; to make them one, set `decimal: \",\"`")


def _refuse_near_duplicates(first_place: Mapping[str, str]) -> None:
    """Compare classes without separators, padding zeros, quotes and a final dot, and lists of labels in any order."""
    joined = set(joined_labels(first_place))
    seen: dict[str, str] = {}
    for name, place in first_place.items():
        plain = name.replace(",", ".").rstrip("0") if re.fullmatch(r"[+-]?\d*[,.]\d+", name) else name
        if name in joined and re.search("[,;|]", plain):
            plain = ",".join(sorted(item.strip("[]{}'\" ") for item in re.split("[,;|]", plain)))
        plain = re.sub(r"(?<=\D)[ _-](?=\D)|^0+(?=[\d.])(?!\.$)|\.$|^['\"]|['\"]$", "", plain)
        if (other := seen.setdefault(plain, name)) != name:
            remedy = "spell them alike, or set `label_case: keep` to take each label as it is written"
            raise InputError(f"{place}: '{other:.40}' and '{name:.40}' may be one class or two; {remedy}")


def _doubtful_classes(counts: Counter[str], first: Mapping[str, str]) -> Iterator[str]:
    if joined := joined_labels(counts):
        yield (
            f"rows of train that seem to have several labels: {sum(counts[name] for name in joined):,}, the first at "
            f"{line_of(first[joined[0]])} ({joined[0]:.60}); each combination is a class of its own"
        )
    lone = [name for name, count in counts.items() if count == 1]
    if lone and len(lone) < len(counts) - 1:
        yield f"classes with one training row: {len(lone):,}, such as '{lone[0]:.40}' at {line_of(first[lone[0]])}"
