"""The schema of the entries under a study's `models` and `tasks`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from oolong.common.errors import unknown_name
from oolong.common.options import Options
from oolong.config.settings import Distinct, Finetune, OneOrMore, Regimes, Scheduler, Strings, as_list
from oolong.data.corpus import CORPORA
from oolong.data.formats.header import Layout
from oolong.data.formats.text_files import Encoding, uncompressed_name
from oolong.models.transfer.base import TransferMethod
from oolong.models.transfer.registry import DEFAULT_METHOD, METHODS
from oolong.pretraining.recipe import Sizes
from oolong.tasks.builtin import BUILTIN_TASKS
from oolong.tasks.kinds.base import TaskKind
from oolong.tasks.kinds.registry import KINDS, get_kind
from oolong.tasks.split import LabelStyle


class Pretraining(Sizes):
    """A model entry's `pretrain` section: a model that the study pretrains before using it.

    A word-level model is pretrained once. A transformer, which has a `kind`, is pretrained under each condition.
    """

    kind: Literal["gpt", "bert"] | None = None
    """`gpt` or `bert`, which is pretrained on each condition's version of the text. Leave it out for vectors, CoVe and
    ELMo."""
    checkpoints: Annotated[int, Field(ge=1, le=100)] = 1
    """How many times a transformer is scored, at even intervals."""
    max_length: Annotated[int, Field(ge=8, le=512)] = 512
    """For a transformer: longer passages are cut at this many tokens."""
    weight_decay: NonNegativeFloat = 0
    """For a transformer: AdamW's weight decay."""
    scheduler: Scheduler = "linear"
    """For a transformer: how the learning rate changes after the warm-up."""
    text: str
    """A file with a passage on each line, or `wikitext-103`. For CoVe it may be `english-french`, which is NTREX under
    `data_dir`, or else OPUS Books from the hub."""
    target: str | None = None
    """For CoVe: the text's translation."""
    vectors: str | None = None
    """For CoVe: a file of word vectors, a folder, or another entry's label."""
    encoding: Encoding | None = None
    """The files' encoding, such as `cp1250`. By default UTF-8. A byte-order mark overrides it."""


_TRANSFORMER_KEYS = {"checkpoints", "max_length", "weight_decay", "scheduler"}


class ModelEntry(Options):
    """An entry under `models`: a model, and the method by which it is transferred to the tasks."""

    name: str | None = None
    """A name on huggingface.co, a folder, or a file of word vectors."""
    label: str | None = None
    """The model's name in the report."""
    revision: str | None = None
    """A commit on the hub."""
    encoding: Encoding | None = None
    """The encoding of a file of word vectors."""
    method: str | None = None
    """The transfer method. By default a transformer is fine-tuned, vectors are frozen, and a folder from `oolong
    pretrain` takes the method for its kind."""
    layers: Annotated[tuple[NonNegativeInt, ...], OneOrMore, Distinct] | None = None
    """For `elmo` and `frozen`, the layers to mix; for `probe`, those to probe. Layer 0 is the embeddings, or ELMo's
    character layer."""
    rank: PositiveInt | None = None
    """For `lora`: 8 by default. Alpha is twice the rank."""
    pretrain: Pretraining | None = None
    """In place of `name`: pretrain the model as a job of the study."""
    adapt: bool = False
    """Read each of the study's `languages` through word embeddings of its own. A `donor` turns this on."""
    donor: str | None = None
    """A multilingual model whose embeddings supply those languages' words, such as `sentence-transformers/LaBSE`."""
    tasks: Annotated[tuple[str, ...], OneOrMore, Distinct] | None = None
    """The tasks that this model takes; all by default."""
    regimes: Regimes | None = None
    """This model's regimes; the study's by default."""
    finetune: Finetune = Finetune()
    """Settings that override the study's."""

    @property
    def model(self) -> str:
        """The value of the `model` column in results.csv."""
        unnamed = "-".join(filter(None, [self.pretrain.kind if self.pretrain else None, self.method]))
        return self.label or (f"{self.name} (adapted)" if self.adapt else self.name) or unnamed

    @property
    def transfer(self) -> TransferMethod:
        """The method that the entry names, or else a transformer's default."""
        return METHODS[self.method] if self.method else DEFAULT_METHOD

    @property
    def title(self) -> str:
        """The name in messages and job titles. It includes the method where the name alone would be ambiguous."""
        is_plain = self.label or not self.name or self.transfer.tunes_checkpoint or self.method == self.name
        return self.model if is_plain else f"{self.name} ({self.method})"

    @model_validator(mode="before")
    @classmethod
    def _donor_implies_adapt(cls, values: Any) -> Any:
        return {"adapt": True} | values if isinstance(values, dict) and values.get("donor") else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.donor and not self.adapt:
            raise ValueError("`donor` is for a model that adapts; leave out `adapt: false`")
        if self.method is not None and self.method not in METHODS:
            raise ValueError(str(unknown_name("method", self.method, METHODS)))
        if self.pretrain and self.pretrain.kind:
            if self.name or self.adapt or self.transfer.word_model or not self.transfer.is_pretrained:
                raise ValueError(
                    "a model with `pretrain.kind` is a new transformer; leave out `name`, `adapt` and `method`"
                )
            if "seed" in self.pretrain.model_fields_set:
                raise ValueError(
                    "pretrain: a transformer is pretrained with each of the study's `seeds`; leave out `seed`"
                )
        elif self.pretrain and (self.name or not self.transfer.word_model or not self.transfer.is_pretrained):
            raise ValueError(
                "`pretrain` replaces `name`, and needs the method vectors-frozen, vectors-tuned, cove or elmo; "
                "for a transformer, give it `kind: gpt` or `kind: bert`"
            )
        elif self.pretrain and (keys := sorted(self.pretrain.model_fields_set & _TRANSFORMER_KEYS)):
            raise ValueError(f"pretrain: `{keys[0]}` is for a transformer, which has a `kind`")
        if self.pretrain and not self.transfer.needs_parallel_text and (self.pretrain.target or self.pretrain.vectors):
            raise ValueError("pretrain: `target` and `vectors` are for CoVe")
        if self.transfer.needs_model and not (self.name or self.pretrain):
            raise ValueError("give a `name`: a model on the hub, a folder, or a file of word vectors")
        return self


RowCount = PositiveInt | Annotated[str, Field(pattern=r"^(100|\d{1,2}(\.\d+)?)%$")]  # a number, or a percentage


class SplitEntry(Options):
    """The source of one split: a file, a split of a built-in task, or a split of a data set on the hub."""

    file: str | None = None
    """A file. Or a split of a built-in task, as in `xnli/zh:test`."""
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The sheet of a workbook."""
    encoding: Encoding | None = None
    """The encoding of `file` and `targets`; the task's by default."""
    targets: Strings = ()
    """For parallel text, a file for each reference, which matches `file` line by line. For retrieval, a file of
    each query's document. For multiple choice, a file of labels."""
    corpus: str | None = None
    """For retrieval: this split's documents, in place of the task's `corpus`."""
    hub: str | None = None
    """In place of `file`: any data set that the datasets library loads. It is fetched once, into Oolong's cache."""
    config: str | None = None
    """The hub data set's configuration."""
    split: str | None = None
    """The hub data set's split."""
    revision: str | None = None
    """The hub data set's commit."""
    first: RowCount | None = None
    """Use only this count or percentage of the rows, from the start. For `qa` it counts articles, or passages if there
    is no `title`."""
    last: RowCount | None = None
    """The same, from the end. The first 80% and the last 20% never overlap."""
    language: str | None = None
    """This split's language, for a parser, `adapt: true` and `diagnose`."""

    @property
    def name(self) -> str:
        """The default name of this split as an evaluation set."""
        if self.file is None:
            return "-".join(filter(None, [self.config, self.split]))
        if self.file.partition(":")[0] in (*BUILTIN_TASKS, *CORPORA):
            return self.file
        return self.sheet or uncompressed_name(Path(self.file)).stem

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.file is None) == (self.hub is None):
            raise ValueError("give a `file` or a `hub` data set")
        if self.hub and (self.split is None or self.targets):
            raise ValueError("a `hub` data set needs its `split`, and has no `targets`")
        if self.file and (self.config or self.split or self.revision):
            raise ValueError("`config`, `split` and `revision` go with `hub`")
        if self.hub and self.encoding:
            raise ValueError("`encoding` goes with `file`")
        if self.first and self.last:
            raise ValueError("give `first` or `last`, not both")
        return self


def _expand_split(value: Any) -> Any:
    """Treat a plain string as short for `{file: string}`."""
    return {"file": value} if isinstance(value, str) else value


def _expand_splits(value: Any) -> Any:
    if value == []:
        raise ValueError("give at least one file")
    return [] if value is None else [*map(_expand_split, as_list(value))]


def _name_eval_sets(value: Any) -> Any:
    """Return the evaluation sets by name, given one set, a list of them, or {name: set}."""
    if isinstance(value, dict) and value.keys().isdisjoint({"file", "hub"}):
        return {str(name): _expand_split(split) for name, split in value.items()}
    sets = [SplitEntry.model_validate(_expand_split(split)) for split in as_list(value)] if value is not None else []
    if len({split.name for split in sets}) < len(sets):
        raise ValueError("name the evaluation sets apart from each other, as `eval: {name: file}`")
    return {split.name: split for split in sets}


def _string_keys(value: Any) -> Any:
    """Convert a mapping's keys to strings, since YAML parses a label such as 0 as a number."""
    return {str(name): word for name, word in value.items()} if isinstance(value, dict) else value


def _string_pairs(value: Any) -> Any:
    return {str(old): str(new) for old, new in value.items()} if isinstance(value, dict) else value


def _as_strings(value: Any) -> Any:
    """Return one label or several as a list of strings, since YAML parses a label such as -1 as a number."""
    return [str(label) for label in as_list(value)]


# The keys that an entry for a built-in task may set.
_BUILTIN_TASK_KEYS = {
    "name",
    "train",
    "eval",
    "metric",
    "finetune",
    "label_words",
    "prefix",
    "cue",
    "in_mean",
    "positive",
    "encoding",
    "skip_bad_rows",
    "missing_labels",
    "totals",
}


class TaskEntry(Layout):
    """An entry under `tasks`: a built-in task, or the user's files and how to read them."""

    name: str
    """A built-in task, or a name of your own."""
    kind: str = "classification"
    """`classification`, `regression`, `tagging`, `qa`, `generation`, `lm`, `minimal-pairs`, `multiple-choice` or
    `retrieval`."""
    train: Annotated[tuple[SplitEntry, ...], BeforeValidator(_expand_splits)] = ()
    """A split, or a list of splits whose rows are shuffled together. Without one, each model is scored as it is."""
    eval: Annotated[dict[str, SplitEntry], BeforeValidator(_name_eval_sets)] = Field(default_factory=dict)
    """A split, a list of splits, or `{name: split}`. The first is the main one."""
    text: Annotated[tuple[str | int, ...], OneOrMore, Distinct] | None = None
    """The columns of text, by name or by number from 0; `a.b` is the part `b` of the column `a`. The default depends on
    the kind: `text` for classification."""
    label: str | int | None = None
    """The column of labels. The default depends on the kind: `label` for classification."""
    group: str | int | None = None
    """For minimal pairs: a column by whose values the report also scores them."""
    corpus: str | None = None
    """For retrieval: a file of documents to search. By default they are those in the evaluation set's rows."""
    metric: str | None = None
    """The metric to report; by default the kind's first. The job's record has them all."""
    language: str | None = None
    """The task's language, for shifts that need a parser."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a number such as `1,250` is ambiguous."""
    sentence: str | int | None = None
    """For a tagging table with a word in each row: the column of sentence ids. By default one named like `sentence`,
    `sent_id` or `Sentence #`. A blank id continues the one above."""
    skip_bad_rows: bool = False
    """Leave out the rows that can't be read, and count them in a note. A file is still refused if its bad rows suggest
    that the others are misread too."""
    missing_labels: Annotated[tuple[str, ...], BeforeValidator(_as_strings)] | None = None
    """For classification: the labels that mean "unlabelled", whose rows are left out. With `[]`, every label is a
    class. By default a label such as `n/a`, `none` or `-1` is refused, since it may be either."""
    label_case: Literal["keep", "ignore"] | None = None
    """`keep` takes each class or tag as it is written, and `ignore` merges those that differ only in case. By default
    words are merged, and codes such as `A` and `a` are refused."""
    rename: Annotated[dict[str, str], BeforeValidator(_string_pairs)] = Field(default_factory=dict)
    """New names for the files' classes, tags or entity types, such as a model's: `{0: negative, PERSON: PER}`."""
    label_style: LabelStyle | None = None
    """For multiple choice: how a label names its choice, where that is ambiguous. `text` is the choice's own text."""
    totals: Literal["keep", "skip"] | None = None
    """`keep` or `skip` a table's last rows that look like totals. By default they are refused."""
    positive: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The class that `f1` scores, of two. It is needed unless that is `1`, `true`, `yes` or `positive`, beside its
    opposite. The baseline always answers this class."""
    spans: Literal["whole", "words"] | None = None
    """Whether a reordering moves a labelled span `whole`, or its `words` one by one. By default entities move whole,
    and answers by word."""
    shift_target: bool = False
    """For generation: shift the references too."""
    label_words: Annotated[dict[str, str], BeforeValidator(_string_keys)] = Field(default_factory=dict)
    """The words for each label in a prompt, as in `{0: negative, 1: positive}`. By default the labels' names; GLUE has
    its own."""
    prefix: str = ""
    """In a prompt, the words before the text, such as `summarize:`. No shift changes them."""
    cue: str = "\nAnswer:"
    """In a prompt, the words between the text and its answer. T5 gets them only after examples."""
    in_mean: bool = True
    """Whether the task counts in the report's mean over tasks."""
    finetune: Finetune = Finetune()
    """Settings that override the model's and the study's."""

    @property
    def task_kind(self) -> TaskKind:
        return get_kind(BUILTIN_TASKS[self.name].kind if self.name in BUILTIN_TASKS else self.kind)

    @property
    def has_training_set(self) -> bool:
        return bool(self.train) or self.name in BUILTIN_TASKS

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind not in KINDS:
            raise ValueError(f"kind: {unknown_name('task kind', self.kind, KINDS)}")
        kind = self.task_kind
        text_count = len(self.text or ())
        if "train" in self.eval:
            raise ValueError("name the evaluation sets apart from `train`, as `eval: {name: file}`")
        if self.name in BUILTIN_TASKS:
            if fixed := sorted(self.model_fields_set - _BUILTIN_TASK_KEYS):
                raise ValueError(f"{self.name} is built in, so `{fixed[0]}` is fixed; give your task another name")
        elif not self.train and not self.eval:
            raise ValueError(str(unknown_name("task", self.name, ["glue", *BUILTIN_TASKS])))
        elif not self.eval:
            raise ValueError(f"{self.name} needs an `eval` file")
        if self.label is not None and kind.label_column is None:
            raise ValueError(f"a task of the kind {kind.name} has no `label`; leave it out")
        splits = (*self.train, *self.eval.values())
        split_keys = {key for key in ("targets", "corpus") for split in splits if getattr(split, key)}
        for key in sorted(self.model_fields_set | split_keys):
            if key not in kind.options and (others := [name for name in KINDS if key in KINDS[name].options]):
                raise ValueError(f"`{key}` is for {' and '.join(others)}, and this task's kind is {kind.name}")
        if text_count and kind.text_counts and text_count not in kind.text_counts:
            raise ValueError(f"`text` names {kind.text_help}")
        if self.metric is not None and self.metric not in kind.metrics:
            raise ValueError(str(unknown_name("metric", self.metric, kind.metrics)))
        return self
