"""The keys of a study file. The defaults are the published protocol."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from oolong.common.errors import unknown_name
from oolong.common.options import Options
from oolong.config.entries import ModelEntry, TaskEntry
from oolong.config.settings import Distinct, Finetune, Length, OneOrMore, Regimes, Share, Texts, as_list
from oolong.data.parsing.parsers import DEFAULT_PARSER
from oolong.tasks.builtin import GLUE


def _named(entries: Any) -> Any:
    return [{"name": entry} if isinstance(entry, str) else entry for entry in as_list(entries)]


def _tasks(entries: Any) -> Any:
    expanded = []
    for entry in _named(entries):
        is_glue = isinstance(entry, dict) and entry.get("name") == "glue"
        expanded += [entry | {"name": name} for name in GLUE] if is_glue else [entry]
    return expanded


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


class InContext(Options):
    examples: Annotated[tuple[NonNegativeInt, ...], OneOrMore, Distinct] = (4,)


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


class Study(Options):
    title: str | None = None
    description: str | None = None
    models: Annotated[tuple[ModelEntry, ...], BeforeValidator(_named)]
    tasks: Annotated[tuple[TaskEntry, ...], BeforeValidator(_tasks)]
    conditions: Annotated[tuple[Any, ...], OneOrMore]
    repairs: Annotated[tuple[Any, ...], OneOrMore, Field(min_length=1)] = ("none",)
    regimes: Regimes = ("direct",)
    train_sizes: Annotated[tuple[PositiveInt | Literal["all"], ...], OneOrMore, Distinct] | None = None
    seeds: Annotated[tuple[int, ...], OneOrMore, Distinct] = (42, 66, 88)
    data_dir: Path | None = None
    plugins: Annotated[tuple[Path, ...], OneOrMore] = ()
    parser: str = DEFAULT_PARSER
    order_models: Path | None = None
    finetune: Finetune = Finetune()
    continued: Continued = Continued()
    in_context: InContext = InContext()
    repair: RepairTexts = RepairTexts()
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    checkpoint_minutes: PositiveFloat = 10
    threads: PositiveInt | None = None
    slurm: Slurm = Slurm()

    @property
    def continues(self) -> bool:
        return any("continued" in self.regimes_of(model) for model in self.models)

    @property
    def has_corpus(self) -> bool:
        return self.continues or "continued" in self.model_fields_set

    def regimes_of(self, model: ModelEntry) -> tuple[str, ...]:
        return model.regimes or self.regimes

    def takes(self, model: ModelEntry, task: TaskEntry) -> bool:
        return model.tasks is None or task.name in model.tasks or ("glue" in model.tasks and task.name in GLUE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, remedy, names in (
            ("models", "`label`", [model.title for model in self.models]),
            ("tasks", "`name`", [task.name for task in self.tasks]),
        ):
            if not names:
                raise ValueError(f"{key}: give at least one")
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{key}: {twice[0]} is listed twice; give each its own {remedy}")
        names = [task.name for task in self.tasks]
        known = {*names, *(["glue"] if GLUE.keys() & names else [])}
        for model in self.models:
            for name in set(model.tasks or ()) - known:
                raise ValueError(f"models: {model.title}: {unknown_name('task', name, names)}")
        for task in (task for task in self.tasks if not any(self.takes(model, task) for model in self.models)):
            raise ValueError(f"tasks: no model takes {task.name}; list it in a model's `tasks`, or remove it")
        if not self.conditions:
            raise ValueError("conditions: give at least one")
        return self
