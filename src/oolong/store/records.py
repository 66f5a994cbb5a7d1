"""The types of what a store holds as JSON: its manifest, and the record of each finished job.

A record's type lists the entries that code outside its job reads. The job may store more.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NotRequired, TypedDict, TypeVar

from oolong.tasks.evaluation import Evaluation as Evaluation
from oolong.tasks.evaluation import Scored as Scored

Shifts = list[dict[str, Any]]  # each has the shift's name under "shift", and the options that differ from its defaults


class TextLabels(TypedDict, total=False):
    """What tells a run's scores from those of other evaluation texts, in the record of a job that scores several."""

    text: str  # the key of its evaluation text, if that is shifted unlike its training text
    training: str  # the key that its job would have if it scored no other texts
    diagnosis: dict[str, dict[str, Any]]  # where each language's versions are in the job's record


class RunLabels(TextLabels):
    """One result of a study. Several runs may share the job that `key` names."""

    key: str
    model: str
    title: str  # the model's name in the report
    method: str
    task: str
    kind: str  # of the task
    condition: str
    repair: str
    regime: str
    size: int | str | None  # as the study gives it
    train_size: int | None
    labelled: NotRequired[int]  # the most training rows in one of the study's `languages`, if `train` has any
    seed: int
    learning_rate: float | None  # None if the job chooses one itself, or trains nothing
    select: str
    metric: str
    positive: NotRequired[str]  # the class that the metric scores, if it scores only one
    step: NotRequired[int]
    layer: NotRequired[int]
    suffix: NotRequired[str]  # of `model` and `title`, for an earlier checkpoint or a lower layer
    eval_sets: NotRequired[list[str]]  # the report copies these from the manifest, so that stores can be merged


class PlannedJob(TypedDict):
    key: str
    kind: str
    title: str
    needs: list[str]
    inputs: NotRequired[list[int]]  # the positions, in the manifest's `inputs`, of the files that it depends on


class Inputs(TypedDict):
    """The files that a study's jobs depend on."""

    base: str  # the folder of the study file
    base_from_store: str  # the same, relative to the store
    files: list[dict[str, str]]  # each has its `digest` and its `path`, which may be relative to `base`


class Manifest(TypedDict):
    """The study that was last run in a store."""

    oolong: str  # the version
    title: str
    study: dict[str, Any]
    control: str | None  # the label of the unshifted condition
    reference: str | None  # the label of the condition that drops are measured from, if it is another
    conditions: dict[str, Shifts]
    factorial: dict[str, Any] | None
    outside_mean: list[str]  # tasks
    repairs: dict[str, dict[str, Any]]
    eval_sets: dict[str, list[str]]  # by task; the study may have renamed them since their jobs ran
    notes: list[str]  # those that bear on a score
    remarks: NotRequired[list[str]]  # the other notes
    unreachable: list[str]
    inputs: NotRequired[Inputs]
    runs: list[RunLabels]
    jobs: list[PlannedJob]  # each after its dependencies


class Record(TypedDict, total=False):
    """A job returns its own entries, and any `model` and `notes`. Every stored record has the others here too."""

    key: str
    kind: str
    title: str
    settings: dict[str, Any]
    needs: list[str]
    versions: dict[str, int]  # the result version of its kind, and of each kind that it depends on
    libraries: dict[str, str]
    started: str
    seconds: float
    files: dict[str, int]  # their sizes
    model: str  # if it loads one
    notes: list[str]  # sentences that the report shows after the job's title


class ShiftRecord(Record):
    source: str
    splits: list[str]
    changed_examples: int
    counts: dict[str, int]  # of what the shifts did, by its description
    training: dict[str, Any]  # `changed_examples` and `counts` for the training set alone
    words: int
    sample: dict[str, list[str]] | None
    joined: NotRequired[list[list[str]]]  # the morphemes of some words that the shifts joined
    cut: NotRequired[list[int]]  # how many examples of each split were too long, and cut before the shifts
    rows: NotRequired[list[int]]  # with `cut`: the size of each split, with any documents to search
    text_digest: NotRequired[str]  # of what a plug-in made of the text
    seed_0_digest: NotRequired[str]  # the same with the seed 0, for the evaluation sets
    seed_0_training_digest: NotRequired[str]


class ReorderRecord(Record):
    linked: list[float]  # the share of words that have a link, in each language
    swapped: float
    examples: list[int]  # the rows to show
    without_links: int


class TokenizeRecord(Record):
    splits: dict[str, dict[str, int]]  # counts of examples and tokens
    pieces: NotRequired[dict[str, Any]]  # the mean and quantiles of the tokens per example
    sample: NotRequired[list[str]]
    affixes: NotRequired[Mapping[str, Any]]  # `AffixCounts`, of the words that the text's record has as `joined`
    other_texts: NotRequired[dict[str, "TokenizeRecord"]]  # by the text's key


class RepairRecord(Record):
    read: int
    unit: str  # of `read`: "tokens" or "words"
    fit: float | None
    shared_passages: int
    unread_passages: int
    source_words: int
    device: str
    threads: int
    rows: NotRequired[dict[str, int]]  # how many embeddings were copied, mixed and drawn
    mean_norm: NotRequired[dict[str, float]]  # of the embeddings, "original" and "mapped"
    losses: NotRequired[dict[str, list[float]]]  # by the stage of training
    accuracy: NotRequired[dict[str, float | None]]  # of the map, "by_token" and "by_type"


class TrainingRecord(Record):
    device: str
    threads: int
    processes: int
    deterministic: bool
    resumed_at_step: int | None
    learning_rate: float | None
    steps: int


class PretrainRecord(TrainingRecord):
    held_out_loss: dict[str, float | None]  # "before" and "after"
    held_out_bits_per_byte: dict[str, float | None]
    new_lm_head: list[str]


class FinetuneRecord(TrainingRecord, Scored):
    labels: list[str]
    held_out: NotRequired[dict[str, float | None]]  # the scores on held-out training rows


R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class JobKind(Generic[R]):
    """The name of a kind of job, with the type of its records."""

    name: str


PARSE = JobKind[Record]("parse")
LEXICON = JobKind[Record]("lexicon")
SHIFT = JobKind[ShiftRecord]("shift")
REORDER = JobKind[ReorderRecord]("reorder")
TOKENIZE = JobKind[TokenizeRecord]("tokenize")
REPAIR = JobKind[RepairRecord]("repair")
NEW_MODEL = JobKind[Record]("new-model")
PRETRAIN = JobKind[PretrainRecord]("pretrain")
FINETUNE = JobKind[FinetuneRecord]("finetune")
