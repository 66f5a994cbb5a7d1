"""The schema of a study file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from oolong.common.errors import unknown_name
from oolong.common.options import Options
from oolong.config.entries import ModelEntry, TaskEntry
from oolong.config.settings import (
    Distinct,
    Finetune,
    Fraction,
    MaxLength,
    OneOrMore,
    Regimes,
    Scheduler,
    Strings,
    as_list,
)
from oolong.data.formats.pairs.base import PairLayout
from oolong.data.formats.text_files import Encoding
from oolong.data.parsing.parsers import DEFAULT_PARSER
from oolong.parallel.files import TranslationFile
from oolong.tasks.builtin import GLUE


def _expand_names(entries: Any) -> Any:
    """Treat each plain string as short for `{name: string}`."""
    return [{"name": entry} if isinstance(entry, str) else entry for entry in as_list(entries)]


def _expand_glue(entries: Any) -> Any:
    """Replace a `glue` entry by an entry for each of the nine GLUE tasks."""
    expanded = []
    for entry in _expand_names(entries):
        is_glue = isinstance(entry, dict) and entry.get("name") == "glue"
        expanded += [entry | {"name": name} for name in GLUE] if is_glue else [entry]
    return expanded


class Continued(Options):
    """The `continued` section: continued pretraining on the shifted corpus, before fine-tuning."""

    corpus: str = "wikitext-103"
    """`wikitext-103`, `wikitext-103-raw`, a text file with a passage on each line, or a table with a `text` column."""
    encoding: Encoding | None = None
    """The files' encoding, such as `cp1250`. By default UTF-8. A byte-order mark overrides it."""
    language: str | None = None
    """The corpus's language, for shifts that need a parser."""
    words: PositiveInt = 15_000_000
    """The opening lines are used, up to this many words before any shift."""
    learning_rate: PositiveFloat | None = None
    """By default, the fine-tuning run's own; under `lora` and `frozen`, the first of full fine-tuning. Set it to share
    one pretraining job among the fine-tuning rates."""
    epochs: PositiveFloat | None = None
    """By default, as published, the steps are the lines divided by the batch size, with blank lines counted. That is
    about 1.5 passes over WikiText, and one over a text with no blank lines."""
    checkpoints: Annotated[int, Field(ge=1, le=100)] = 1
    """How many times the model is fine-tuned and scored, at even intervals of its pretraining."""
    batch_size: PositiveInt = 48
    """The passages in each step."""
    max_length: MaxLength | None = None
    """In tokens. A longer passage is cut before any shift. The default is the model's limit."""
    warmup: Fraction = 0.1
    """The share of the steps over which the learning rate rises from zero."""
    weight_decay: NonNegativeFloat = 0
    """AdamW's weight decay. Biases and layer norms have none."""
    scheduler: Scheduler = "linear"
    """How the learning rate changes after the warm-up."""
    mask_rate: Annotated[float, Field(gt=0, le=1)] = 0.15
    """The share of tokens to predict. Masks are drawn afresh at each step, 80/10/10, and never on special tokens. T5
    hides as many tokens, in spans of mean length 3."""
    train: Literal["all", "embeddings"] = "all"
    """`embeddings` trains only the word embeddings, the output bias and any untied or new head."""
    new_head: bool = False
    """Allow a checkpoint with no masked-LM head, and initialise one."""
    gradient_checkpointing: bool = False
    """Recompute each layer in the backward pass, to save memory."""
    gpus: PositiveInt = 1
    """The GPUs for one pretraining job. On a CPU, the number of processes."""


class InContext(Options):
    """The `in_context` section: how many examples a prompt holds. Each number is a separate run."""

    examples: Annotated[tuple[NonNegativeInt, ...], OneOrMore, Distinct] = (4,)
    """How many training examples a prompt holds. Each number is a separate run."""


class RepairTexts(Options):
    """The `repair` section: the texts that alignment methods read, and how many words of each."""

    target: Strings | None = None
    """Files that are shifted like the task. By default the corpus's first documents; with a `source` and no corpus,
    none."""
    source: Strings | None = None
    """Files in the model's language, which are never shifted. By default the corpus's next documents."""
    encoding: Encoding | None = None
    """The files' encoding, such as `cp1250`. By default UTF-8. A byte-order mark overrides it."""
    task_text: bool = True
    """Also read the task's training text, without labels and beyond `max_train`."""
    words: PositiveInt = 1_000_000
    """The most words to read from the target files, and again from the task. A repair's own `words` overrides it."""
    source_words: PositiveInt = 2_000_000
    """The most words to read from the source."""


def _expand_files(entries: Any) -> Any:
    """Treat each plain path as short for `{file: path}`."""
    return [{"file": entry} if isinstance(entry, str | Path) else entry for entry in as_list(entries)]


TranslationFiles = Annotated[tuple[TranslationFile, ...], BeforeValidator(_expand_files)]


class Language(PairLayout):
    """An entry under `languages`: the files from which a model with `adapt: true` learns to read the language."""

    parallel: TranslationFiles = ()
    """Files of translations, in any format that `oolong adapt --parallel` reads."""
    dictionary: TranslationFiles = ()
    """Files with a word and its translation on each line."""
    text: Strings = ()
    """Further text in the language."""
    encoding: Encoding | None = None
    """The files' encoding, such as `cp1250`. By default UTF-8. A byte-order mark overrides it."""
    steps: NonNegativeInt | None = None
    """The steps of distillation. By default one epoch, within 60 to 800."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_empty(cls, values: Any) -> Any:
        return {} if values is None else values

    @property
    def has_translations(self) -> bool:
        return bool(self.parallel or self.dictionary)


LanguageName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # it also names a folder of a kept model
OneLine = Annotated[str, Field(pattern=r"^[^\r\n]+$")]  # a line break would corrupt the batch script
SbatchFlag = Annotated[str, Field(pattern=r"^[a-z][a-z_-]*$")]


class Slurm(Options):
    """The `slurm` section: the resources of one job. `cpus` and `memory_gb` are multiplied by its number of GPUs."""

    partition: OneLine | None = None
    """The partition to submit to."""
    account: OneLine | None = None
    """The account to charge."""
    qos: OneLine | None = None
    """The quality of service."""
    constraint: OneLine | None = None
    """The features that a node must have."""
    gpus: Literal[0, 1] | None = None
    """By default 1 if the partition has any, or with `device: cuda`. With a GPU, `precision: auto` is `bf16`; set
    `fp32` for older ones."""
    cpus: PositiveInt = 2
    """The cores for each GPU of a job."""
    memory_gb: PositiveFloat | None = None
    """The memory for each GPU of a job."""
    minutes: PositiveInt = 240
    """The time limit. A longer job is requeued."""
    bundle_minutes: Annotated[float, Field(ge=0)] = 30
    """Fine-tuning jobs share an allocation up to this estimated time, and at most half the limit."""
    parallel: PositiveInt = 256
    """The most tasks of one job array that run at once."""
    max_array_size: PositiveInt | None = None
    """Larger arrays are split. By default the cluster's limit."""
    setup: Strings = ()
    """Shell lines to run before the job."""
    options: dict[SbatchFlag, Literal[True] | int | OneLine] = Field(default_factory=dict)
    """Further sbatch options, as in `{exclude: node7}`. A request for GPUs, such as `{gres: "gpu:a100:1"}`, replaces
    Oolong's."""

    @property
    def requests_gpus(self) -> bool:
        """Whether `options` has its own request for GPUs, such as `gres: gpu:a100:1`."""
        flags = {flag.replace("_", "-"): str(value) for flag, value in self.options.items()}
        resources = (resource.partition(":")[0] for resource in flags.get("gres", "").split(","))
        return "gpu" in resources or any(flag.partition("-")[0] == "gpus" for flag in flags)


class Study(Options):
    """The top-level keys of a study file. Conditions and repairs are parsed later, during planning."""

    title: str | None = None
    """The report's title."""
    description: str | None = None
    """A paragraph for the top of the report."""
    models: Annotated[tuple[ModelEntry, ...], BeforeValidator(_expand_names)]
    """The models to compare. A string is a model's `name`."""
    tasks: Annotated[tuple[TaskEntry, ...], BeforeValidator(_expand_glue)]
    """The tasks to score. A string names a built-in task, and `glue` all nine of GLUE."""
    conditions: Annotated[tuple[Any, ...], OneOrMore] = ()
    """Each is a shift, or a list of shifts. Required unless there are `factors` or `languages`."""
    factors: dict[str, Annotated[tuple[Any, ...], OneOrMore]] = Field(default_factory=dict)
    """The levels of each factor, which are conditions. Every combination of levels is run."""
    reference: str | None = None
    """The label of the condition that drops are measured from; `original` by default."""
    diagnose: Annotated[tuple[str, ...], OneOrMore] = ()
    """The `languages` whose gap to split into word order and words."""
    repairs: Annotated[tuple[Any, ...], OneOrMore, Field(min_length=1)] = ("none",)
    """Alignment methods that try to undo a shift of the vocabulary."""
    regimes: Regimes = ("direct",)
    """`direct` shifts, then fine-tunes. `continued` first pretrains on the shifted corpus, with the model's own
    objective. `in-context` trains nothing."""
    train_sizes: Annotated[tuple[NonNegativeInt | Literal["all"], ...], OneOrMore, Distinct] | None = None
    """The training sizes of a learning curve, as in `[250, 1000, all]`. With no rows, the model is scored as it is. If
    a model adapts, or `languages` have no files, a size counts the training rows in each of those languages, and other
    splits stay whole."""
    seeds: Annotated[tuple[int, ...], OneOrMore, Distinct] = (42, 66, 88)
    """One seed drives the shifts and both stages of training, each through its own random stream."""
    cut: Literal["before-shift", "after-shift"] = "before-shift"
    """When a text longer than `max_length` is cut, in every stage. `after-shift` repeats the published study, in which
    each word order kept other words of a long text."""
    languages: dict[LanguageName, Language] = Field(default_factory=dict)
    """The files of each language, for `adapt: true`, `diagnose` and `gloss`. A language needs none for a `donor`, or
    for `train_sizes` alone."""
    data_dir: Path | None = None
    """A folder with local copies of GLUE, XNLI, SIB-200 and WikiText. What it lacks comes from the hub."""
    plugins: Annotated[tuple[Path, ...], OneOrMore] = ()
    """Python files with your own shifts."""
    parser: str = DEFAULT_PARSER
    """The dependency parser: `stanza`, `stanza:LANGUAGE`, `spacy` or `spacy:MODEL`."""
    order_models: Path | None = None
    """A folder of further ordering models, for `galactic`."""
    finetune: Finetune = Finetune()
    """The settings of fine-tuning."""
    continued: Continued = Continued()
    """The settings of continued pretraining."""
    in_context: InContext = InContext()
    """The settings of prompting."""
    repair: RepairTexts = RepairTexts()
    """The text that repairs read."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """`auto` takes `cuda`, else `mps`, else `cpu`."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """Of training; scoring is in `fp32`. `auto` takes `bf16` on a GPU that has it, and otherwise `fp32`. `bf16` is
    faster on recent CPUs, and far slower on others. `fp16` suits older GPUs, but T5 and many others overflow in it."""
    checkpoint_minutes: PositiveFloat = 10
    """How often a training job saves a checkpoint to resume from."""
    threads: PositiveInt | None = None
    """The CPU threads of each job. By default the workers share the cores equally."""
    deterministic: bool = False
    """Use only kernels that give the same bits in every run."""
    trackers: Annotated[tuple[Literal["tensorboard", "wandb", "mlflow"], ...], OneOrMore] = ()
    """Where to send each training job's loss, learning rate and scores: `tensorboard`, `mlflow` or `wandb` (untested),
    which you install. Local logs go to the store's `trackers/`, as does MLflow's database unless `MLFLOW_TRACKING_URI`
    is set. A tracker's error fails no job."""
    jobs_per_gpu: PositiveInt = 1
    """How many jobs share each GPU."""
    slurm: Slurm = Slurm()
    """What a job asks of Slurm."""

    @property
    def has_continued_regime(self) -> bool:
        """Whether any model has the `continued` regime."""
        return any("continued" in self.regimes_of(model) for model in self.models)

    @property
    def has_corpus(self) -> bool:
        """Whether the study has a pretraining corpus: it uses the `continued` regime or has that section."""
        return self.has_continued_regime or "continued" in self.model_fields_set

    @property
    def only_counts_languages(self) -> bool:
        """Whether `languages` have no files, and serve `train_sizes`, as for a model that is adapted already."""
        has_files = any(language.has_translations or language.text for language in self.languages.values())
        return self.train_sizes is not None and not has_files

    def regimes_of(self, model: ModelEntry) -> tuple[str, ...]:
        return model.regimes or self.regimes

    def runs_model_on_task(self, model: ModelEntry, task: TaskEntry) -> bool:
        """Whether the study runs this model on this task."""
        return model.tasks is None or task.name in model.tasks or ("glue" in model.tasks and task.name in GLUE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        titles = [model.title for model in self.models]
        task_names = [task.name for task in self.tasks]
        for key, remedy, names in (("models", "`label`", titles), ("tasks", "`name`", task_names)):
            if not names:
                raise ValueError(f"{key}: give at least one")
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{key}: {repeated[0]} is listed twice; give each its own {remedy}")
        known = {*task_names, *(["glue"] if GLUE.keys() & task_names else [])}
        for model in self.models:
            if unknown := [name for name in model.tasks or () if name not in known]:
                raise ValueError(f"models: {model.title}: {unknown_name('task', unknown[0], task_names)}")
        for task in self.tasks:
            if not any(self.runs_model_on_task(model, task) for model in self.models):
                raise ValueError(f"tasks: no model takes {task.name}; list it in a model's `tasks`, or remove it")
        if any(model.adapt for model in self.models) and not self.languages:
            raise ValueError("a model with `adapt: true` needs `languages`; with a `donor`, `{swa: {}}` is enough")
        needs_translations = any(model.adapt and not model.donor for model in self.models)
        for name, language in self.languages.items():
            if not language.has_translations and (needs_translations or name in self.diagnose):
                remedy = "give `parallel` files, a `dictionary`, or both; only a model with a `donor` needs neither"
                raise ValueError(f"languages.{name}: {remedy}")
        if unknown := [name for name in self.diagnose if name not in self.languages]:
            raise ValueError(f"diagnose: {unknown[0]} is not one of `languages`; name its translations there")
        if not (self.conditions or self.factors or self.languages):
            raise ValueError("conditions: give at least one")
        return self
