"""The keys of a study file. The defaults are the published protocol."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from oolong.common.errors import unknown
from oolong.common.options import Options
from oolong.data.delimited import Layout
from oolong.data.parsing.parsers import DEFAULT_PARSER
from oolong.tasks.builtin import BUILTIN, GLUE
from oolong.tasks.metrics import METRICS


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("give at least one")
    if len(set(values)) < len(values):
        raise ValueError(f"{next(value for value in values if values.count(value) > 1)} is listed twice")
    return values


def _named(entries: Any) -> Any:
    return [{"name": entry} if isinstance(entry, str) else entry for entry in _listed(entries)]


def _tasks(entries: Any) -> Any:
    expanded = []
    for entry in _named(entries):
        is_glue = isinstance(entry, dict) and entry.get("name") == "glue"
        expanded += [entry | {"name": name} for name in GLUE] if is_glue else [entry]
    return expanded


OneOrMore, Distinct = BeforeValidator(_listed), AfterValidator(_distinct)
Share = Annotated[float, Field(ge=0, lt=1)]
Length = Annotated[int, Field(ge=8)]


class Finetune(Options):
    learning_rates: Annotated[tuple[PositiveFloat, ...], OneOrMore, Distinct] = (2e-5, 4e-5)
    epochs: PositiveFloat | None = None  # the task's own: 3, or 5 for MRPC and WNLI
    batch_size: PositiveInt = 32
    max_length: Length = 128
    max_train: PositiveInt | None = None
    max_eval: PositiveInt | None = None
    warmup: Share = 0.0
    train: Literal["all", "embeddings"] = "all"
    keep_models: bool = False
    # Savings that change the protocol.
    drop_rates_after: Annotated[float, Field(gt=0, lt=1)] | None = None
    stop_early: PositiveInt | None = None
    held_out: Annotated[float, Field(gt=0, le=0.5)] = 0.1

    @property
    def races(self) -> bool:
        return self.drop_rates_after is not None and len(self.learning_rates) > 1

    def overridden(self, *others: "Finetune") -> "Finetune":
        return self.model_copy(update={key: value for other in others for key, value in other.given().items()})


class Continued(Options):
    corpus: str = "wikitext-103"
    language: str | None = None  # for the parser
    words: PositiveInt = 15_000_000
    learning_rate: PositiveFloat | None = None  # the fine-tuning run's own
    epochs: PositiveFloat | None = None  # as published: a step for each batch of lines, blank ones counted
    batch_size: PositiveInt = 48
    max_length: Length = 512
    warmup: Share = 0.1
    mask_rate: Annotated[float, Field(gt=0, le=1)] = 0.15
    train: Literal["all", "embeddings"] = "all"
    new_head: bool = False
    gpus: PositiveInt = 1  # for one job; on a CPU, processes


Amounts = Annotated[tuple[PositiveInt, ...], OneOrMore, Distinct]
Texts = Annotated[tuple[str, ...], OneOrMore]


class RepairTexts(Options):
    target: Texts | None = None  # shifted like the task; by default the corpus's first documents
    source: Texts | None = None  # never shifted; by default the documents after those
    task_text: bool = True
    words: PositiveInt = 1_000_000
    source_words: PositiveInt = 2_000_000


OneLine = Annotated[str, Field(pattern=r"^[^\r\n]+$")]  # it goes into a batch script


class Slurm(Options):
    """What one job asks for. A job on several GPUs asks for as many times the cores and memory."""

    partition: OneLine | None = None
    account: OneLine | None = None
    qos: OneLine | None = None
    constraint: OneLine | None = None
    gpus: Literal[0, 1] | None = None  # 1 if the partition has any
    cpus: PositiveInt = 2
    memory_gb: PositiveFloat | None = None
    minutes: PositiveInt = 240
    bundle_minutes: Annotated[float, Field(ge=0)] = 30
    parallel: PositiveInt = 256
    max_array_size: PositiveInt | None = None
    setup: Annotated[tuple[str, ...], OneOrMore] = ()
    options: dict[Annotated[str, Field(pattern=r"^[a-z][a-z_-]*$")], Literal[True] | int | OneLine] = Field(
        default_factory=dict
    )


class ModelEntry(Options):
    name: str
    label: str | None = None
    revision: str | None = None
    method: Literal["finetune"] = "finetune"
    finetune: Finetune = Finetune()

    @property
    def title(self) -> str:
        return self.label or self.name


class TaskEntry(Layout):
    name: str
    kind: Literal["classification", "regression"] = "classification"
    train: str | None = None
    eval: Any = None  # a file or split, a list of them, or names for them
    text: Annotated[tuple[str | int, ...], OneOrMore, Distinct] = ("text",)
    label: str | int = "label"
    metric: str | None = None
    language: str | None = None  # for the parser
    decimal: Literal[".", ","] | None = None
    finetune: Finetune = Finetune()

    @property
    def evals(self) -> dict[str, str]:
        if self.eval is None or isinstance(self.eval, dict):
            return {str(name): value for name, value in (self.eval or {}).items()}
        return {Path(str(value).removesuffix(".gz")).stem: value for value in _listed(self.eval)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not all(isinstance(value, str) for value in self.evals.values()):
            raise ValueError("`eval` is a file, a list of files, or {name: file}")
        if "train" in self.evals or (isinstance(self.eval, list) and len(self.evals) < len(self.eval)):
            raise ValueError("name the evaluation sets apart from `train` and each other, as `eval: {name: file}`")
        if self.name in BUILTIN:
            if fixed := sorted(self.model_fields_set - {"name", "train", "eval", "metric", "finetune"}):
                raise ValueError(f"{self.name} is built in, so `{fixed[0]}` is fixed; give your task another name")
        elif self.train is None and self.eval is None:
            raise ValueError(str(unknown("task", self.name, ["glue", *BUILTIN])))
        elif self.train is None or not self.evals:
            raise ValueError(f"{self.name} needs both a `train` and an `eval` file")
        if len(self.text) > 2:
            raise ValueError("`text` names one column or a pair; join the others in the file")
        metrics = METRICS[BUILTIN[self.name].kind if self.name in BUILTIN else self.kind]
        if self.metric is not None and self.metric not in metrics:
            raise ValueError(str(unknown("metric", self.metric, metrics)))
        return self


class Study(Options):
    title: str | None = None
    description: str | None = None
    models: Annotated[tuple[ModelEntry, ...], BeforeValidator(_named)]
    tasks: Annotated[tuple[TaskEntry, ...], BeforeValidator(_tasks)]
    conditions: Annotated[tuple[Any, ...], OneOrMore]
    repairs: Annotated[tuple[Any, ...], OneOrMore, Field(min_length=1)] = ("none",)
    regimes: Annotated[tuple[Literal["direct", "continued"], ...], OneOrMore, Distinct] = ("direct",)
    seeds: Annotated[tuple[int, ...], OneOrMore, Distinct] = (42, 66, 88)
    data_dir: Path | None = None
    plugins: Annotated[tuple[Path, ...], OneOrMore] = ()
    parser: str = DEFAULT_PARSER
    order_models: Path | None = None
    finetune: Finetune = Finetune()
    continued: Continued = Continued()
    repair: RepairTexts = RepairTexts()
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    checkpoint_minutes: PositiveFloat = 10
    threads: PositiveInt | None = None
    slurm: Slurm = Slurm()

    @property
    def has_corpus(self) -> bool:
        return "continued" in self.regimes or "continued" in self.model_fields_set

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, remedy, names in (
            ("models", "`label`", [model.title for model in self.models]),
            ("tasks", "`name`", [task.name for task in self.tasks]),
        ):
            if not names:
                raise ValueError(f"{key}: give at least one")
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"{key}: {twice[0]} is listed twice; give each its own {remedy}")
        if not self.conditions:
            raise ValueError("conditions: give at least one")
        return self
