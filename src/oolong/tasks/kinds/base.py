"""`TaskKind`, which holds all that differs between kinds of task, and the data that its methods receive."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from oolong.common.options import error_prefix
from oolong.data.examples import DatasetStats, Example
from oolong.data.formats.tables import open_table
from oolong.data.text.words import Word
from oolong.models.heads.base import Head
from oolong.models.heads.language_model import LikelihoodHead, TextHead
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens
from oolong.shifts.condition import Trees
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.metrics.base import EvalPrediction, Metric
from oolong.tasks.reading.cells import join_texts
from oolong.tasks.reading.rows import Record, SplitTable, checked_records
from oolong.tasks.split import Split


@dataclass(frozen=True)
class TaskFormat:
    """How a task is presented to one model. Settings that do not apply to that model keep their defaults."""

    kind: "TaskKind"
    labels: tuple[str, ...] = ()
    max_answer_length: int = 0  # in tokens, of a span or of a generated text
    unanswerable: bool = False  # some questions have no answer
    # For a model that answers in text:
    label_words: tuple[str, ...] = ()  # how it writes each label
    prefix: str = ""  # goes before the text
    cue: str = ""  # goes between the text and its answer
    beams: int = 1
    shots: int | None = None  # examples in the prompt; None for a model that is trained instead
    positive: int | None = 1  # the position in `labels` of the class that the metric `f1` scores, if that is known
    window: int = 0  # if texts are scored by their likelihood: the most tokens that the model reads at once
    left_out: tuple[str, ...] = ()  # entity types that are not scored, since only the task or the model has them
    own_head: Head | None = None  # the kind's head, if it takes settings from the model

    @property
    def head(self) -> Head:
        """The model's output layer: that of the kind, unless the model writes the label or scores each text."""
        if self.label_words:
            return TextHead()
        return LikelihoodHead() if self.window else self.own_head or self.kind.head

    def key_fields(self) -> dict[str, Any]:
        """The job that tokenises has the head's key."""
        return {name: value for name, value in vars(self).items() if name != "own_head"} | {"kind": self.kind.name}

    def label_ids(self, labels: Iterable[str]) -> np.ndarray:
        index = {name: i for i, name in enumerate(self.labels)}
        return np.fromiter((index[label] for label in labels), np.int64)


@dataclass(frozen=True)
class ShiftedSplit:
    """The examples of one split after shifting and tokenising."""

    task_format: TaskFormat
    tokenizer: Tokenizer
    tokens: Any  # `Tokens`, or `Windows` if the head `has_windows`
    column: Callable[[str], Iterable[Any]]  # reads "row", "text", or one of the kind's `stored_columns`
    demonstrations: Sequence[tuple[list[int], str]] = ()  # for the prompt: a text's token ids, and its answer


@dataclass(frozen=True)
class LabelCounts:
    """What one pass over a split found out about its classes or tags."""

    name: str  # of the split
    split: Split
    counts: Counter[str] = field(default_factory=Counter)
    first_place: dict[str, str] = field(default_factory=dict)  # the file and line where each label first occurs
    distinct: set[str] = field(default_factory=set)  # up to two different labels, of any kind of task

    @property
    def path(self) -> Path:
        return self.split.paths[0]


class TaskKind:
    """The behaviour of one kind of task, from reading its files to scoring its predictions.

    A subclass sets `name`, `head` and `metrics`, and implements `parse_table`, `objective` and `baselines`.
    The other members have defaults that suit a task with one number as the label of each text.
    """

    name: str
    head: Head
    metrics: Mapping[str, Metric]  # by name; the first is the default

    # What a study file may say.
    options: Collection[str] = ()  # the keys of a task entry that only some kinds take
    text_columns: tuple[str, ...] = ("text",)  # the default
    label_column: str | None = "label"  # None if the kind needs no labels
    text_counts: Collection[int] | None = (1, 2)  # how many text columns it takes; None joins any number into one
    text_help = "one column or a pair; join the others in the file"  # completes the error "`text` names ..."
    finetune_defaults: Mapping[str, Any] = {}
    has_given_words = False  # an example's one text is a list of words, each with its own label
    labels_words = False  # labels point at words of the last text, which a shift may drop
    text_to_text = False  # a model may write the answer as text
    by_likelihood = False  # a language model can do it untrained, by scoring texts, so it needs no `train`
    baseline_is_rival = False  # a model can learn much, and still score below it

    # Words for messages and the report.
    group_name = "rows"  # the unit of a split's options `first` and `last`
    baseline = "constant baseline"
    span_name = "a span"
    overlap_note = "also occur in the training set"  # completes the note "rows of dev that ..."
    ceiling_reason = ""  # why a perfect model may score below the maximum

    # Arrow types of the columns that `shift_example` returns, beside "text". A type in a list marks a list column.
    stored_columns: Mapping[str, str | list[str]] = {"label": "float64"}
    whole_spans = True  # by default, a labelled span moves as one unit under a shift
    same_draw = False  # an example's texts are compared, so a random shift must treat them alike

    # Reading and checking files

    def check_installed(self) -> None:
        """Raise an InputError if an optional dependency is missing."""

    def find_file(self, path: Path, is_training: bool) -> Path:
        """Return the file that a split names. A kind may accept a folder in its place."""
        return path

    def completed(self, split: Split, language: str | None) -> Split:
        """Return the split with anything else that decides its examples, such as a published file of labels."""
        return split

    def open_table(self, split: Split, path: Path) -> SplitTable:
        text = split.text or self.text_columns
        label = self.label_column if split.label is None else split.label
        return SplitTable(open_table(path, split.layout, text if label is None else [*text, label]), split, text, label)

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        """Read the examples. Raise an InputError for a bad cell, and `table.records` adds its file and line."""
        raise NotImplementedError

    def read_split(self, split: Split) -> Iterator[Record]:
        """Read a split's examples."""
        return (record for record in self.read_rows(split) if not record.skipped)

    def read_rows(self, split: Split) -> Iterator[Record]:
        """Read all the files of a split, and keep the rows that its `first` or `last` selects, even skipped ones."""
        if split.others:
            return itertools.chain.from_iterable(map(self.read_rows, split.sources))

        def groups() -> Iterator[Iterator[Record]]:
            tables = (self.open_table(split, path) for path in split.paths)
            readers = (functools.partial(self.parse_table, table) for table in tables)
            records = (record for read in readers for record in checked_records(read, split))
            return (group for _, group in itertools.groupby(records, lambda record: record.group or object()))

        if split.part is None:
            return itertools.chain.from_iterable(groups())
        count = sum(1 for _ in groups())
        with error_prefix(f"{split.paths[0]}, {self.group_name}"):
            wanted = split.part.of(count)
        return itertools.chain.from_iterable(itertools.islice(groups(), wanted.start, wanted.stop))

    def is_document(self, label: Any) -> bool:
        """Whether the row is no example, but a document to search. Such rows come last, and are never sampled."""
        return False

    def scored_texts(self, example: Example) -> Iterable[str]:
        """The texts of an evaluation row that are kept out of unlabelled training text, with any references."""
        return [*example.fields, *(example.label if isinstance(example.label, list) else ())]

    def label_normalizer(self, known: Collection[str]) -> Callable[[Any], Any]:
        """Return a function that respells an example's label to match the `known` training labels."""
        return lambda label: label

    def classes_in(self, label: Any) -> list[str]:
        """The class names or tags that an example's label contains."""
        return []

    def unknown_label_note(self, record: Record, known: Collection[str]) -> str:
        """Describe a row with a label that the training set lacks, or raise an InputError to refuse it."""
        return "have a label that the training set lacks"

    def label_notes(self, labels: LabelCounts, examples: int, known: Collection[str]) -> Iterable[str]:
        """Check the labels of a whole split. Return notes on doubtful ones, and raise an InputError for wrong ones."""
        if self.label_column and len(labels.distinct) == 1 and examples > 2:
            yield f"every row of {labels.name} has the same label"

    def overlap_fields(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        """The text by which an evaluation example counts as seen in training."""
        return fields

    def answer_word_count(self, label: Any) -> int | None:
        """The length of a text that the model must generate, for time estimates. None marks a missing answer."""
        return 0

    def default_metric(self, labels: Sequence[str], train: Split, whole_spans: bool) -> str:
        return next(iter(self.metrics))

    def metric_for(self, name: str, family: str) -> str:
        """The name of the metric for a model of this family, where that changes its meaning."""
        return name

    def metrics_for(self, task_format: TaskFormat, objective: Any) -> dict[str, Metric]:
        """The metrics that apply to this task and model, which its record stores."""
        return {name: metric for name, metric in self.metrics.items() if not metric.incompatibility(task_format.labels)}

    # Shifting

    def has_spans(self, labels: Sequence[str]) -> bool:
        """Whether labels mark spans of several words, which a shift could split."""
        return False

    def shift_example(self, example: Example, trees: Trees, projector: LabelProjector) -> dict[str, Any]:
        """Shift an example. Return its "text" and its `stored_columns`, with labels moved along with the words."""
        text = projector.rewriter.fields(example.fields, trees, same_draw=self.same_draw)
        return {"text": text, "label": example.label}

    # Training and evaluating

    def with_settings(self, task_format: TaskFormat, max_answer_length: int, stats: DatasetStats) -> TaskFormat:
        """Add the settings that this kind's own head depends on."""
        return task_format

    def model_inputs(self, fields: Sequence[str]) -> Iterable[Sequence[str]]:
        """The texts, or pairs of texts, that the model reads for one example. Each is an entry of its `Tokens`."""
        return [fields]

    def tokenize(self, head: Head, tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
        inputs = itertools.chain.from_iterable(map(self.model_inputs, examples))
        return head.tokenize(tokenizer, inputs, max_length)

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        """Build the `Objective` for a `ForwardPass`. It reads labels only if `training`, so none can leak."""
        raise NotImplementedError

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        """Return the column "prediction", and any others to store. Predictions refer to the unshifted text."""
        return {"prediction": objective.predict(runner)}

    def is_constant(self, predictions: Iterable[Any]) -> bool:
        """Whether the model gave one answer throughout, which the report warns about."""
        return not self.head.scores_texts and len(set(map(str, predictions))) == 1

    def gold(self, split: ShiftedSplit) -> Any:
        """The labels, in the same form as the predictions."""
        return list(split.column("label"))

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        """For every name in `metrics`, the best predictions that need no model."""
        raise NotImplementedError

    def chance(self, split: ShiftedSplit) -> Any:
        """The predictions of a model that knows nothing, if the baseline is a rival that a good model may lose to."""
        return None

    def best_possible(self, split: ShiftedSplit, objective: Any) -> Any:
        """The predictions of a model that hits every training target, or None if those always equal the labels."""
        return None

    # Reporting, and predicting on new text

    def groups(self, prediction: EvalPrediction) -> Sequence[str]:
        """The group of each example, if the report is to score groups separately."""
        return ()

    def baseline_name(self, metric: str) -> str:
        return self.baseline

    def example_scores(self, metric: Metric, prediction: EvalPrediction) -> np.ndarray:
        """A score for each example, where higher is better. The report uses it to find examples that a shift broke.

        Override this if a metric means nothing for one example, as a correlation does.
        """
        counts, combine = metric.statistics(prediction)
        return metric.sign * combine(counts)

    def display(self, value: Any, labels: Sequence[str]) -> str | float:
        """A stored label or prediction, as the report shows it. Override this unless it is a float or a text."""
        return value if isinstance(value, float | str) else str(next(iter(value), ""))  # the first of its references

    def accepts_text_count(self, count: int, in_training: int) -> bool:
        """Whether a new example may have that many texts."""
        return count == in_training or not self.text_counts

    def unlabelled_example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        """Make an example from new text, with a placeholder for its label."""
        return Example(row, tuple(join_texts([cell]) for cell in cells), None, tree)

    def prediction_row(self, task_format: TaskFormat, row: dict[str, Any]) -> dict[str, Any]:
        """What `oolong predict` returns for one example. `row` has the columns of `shift_example` and `predict`."""
        return {"prediction": row["prediction"]}
