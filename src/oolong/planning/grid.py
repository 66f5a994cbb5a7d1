"""One cell of a study's grid, and the task format and training configuration of its run."""

import math
from dataclasses import replace
from typing import NamedTuple

from oolong.common.errors import InputError, unknown_name
from oolong.config.entries import TaskEntry
from oolong.config.settings import Finetune
from oolong.jobs.dataset import Dataset
from oolong.planning import compatibility
from oolong.planning.models import ResolvedModel
from oolong.planning.tasks import default_epochs, label_words
from oolong.tasks.kinds.base import TaskFormat
from oolong.tasks.reading.labels import class_name, second_is_positive
from oolong.training.config import TrainConfig, Validation, count_steps

MAX_HELD_OUT = 1000  # training rows that a run holds out for validation


class Treatment(NamedTuple):
    """What happens to a model before fine-tuning. Runs with equal treatments share their repair and pretraining."""

    model: str
    condition: str
    repair: str
    seed: int
    task: str | None  # set only if the repair reads this task's training text


class GridPoint(NamedTuple):
    """One combination of treatment, task, regime and size. It gives one run for each learning rate."""

    treatment: Treatment
    task: TaskEntry
    regime: str
    size: int | str | None  # an entry of `train_sizes`, or the number of examples in the prompt
    settings: Finetune
    checkpoint: int | None = None  # the step of pretraining that it starts from, unless that is the last

    @property
    def trains(self) -> bool:
        return self.regime != "in-context" and self.settings.epochs != 0


def positive_class(task: TaskEntry, labels: list[str]) -> int | None:
    """Return the position of the class that `f1` scores, or None if it could be either of two."""
    if task.positive is None:
        return None if len(labels) == 2 and not second_is_positive(labels) else 1
    if len(labels) != 2:
        raise InputError(f"{task.name}: `positive` is for two classes, and this task has {len(labels)}; leave it out")
    if (name := class_name(task.positive, task.label_case)) not in labels:
        raise InputError(f"{task.name}: positive: {unknown_name('class', task.positive, labels)}")
    return labels.index(name)


def task_format_of(model: ResolvedModel, point: GridPoint, data: Dataset, max_length: int) -> TaskFormat:
    """Return how the task is presented to this model.

    Only the fields that affect the run are set, so that runs which differ in nothing else share one job.
    """
    task = point.task
    settings = point.settings
    labels = data.stats.labels
    plain = TaskFormat(task.task_kind, tuple(labels), positive=positive_class(task, labels))
    if compatibility.scores_by_likelihood(model, task.task_kind, settings):
        return replace(plain, window=max_length)
    if not compatibility.answers_in_text(model, task.task_kind, point.regime, settings):
        plain = replace(plain, own_head=model.own_head(task.task_kind.head))
        return task.task_kind.with_settings(plain, settings.max_answer_length, data.stats)
    shots = int(point.size or 0) if point.regime == "in-context" else None
    cue = task.cue if shots or model.family == "causal" else ""
    prompted = replace(plain, prefix=task.prefix, cue=cue, shots=shots)
    if labels:
        return replace(prompted, label_words=label_words(task, labels))
    if model.family == "causal" and settings.max_answer_length + 8 > (model.max_length or math.inf):
        raise InputError(f"max_answer_length: {model.title} takes only {model.max_length} tokens, input included")
    return replace(prompted, max_answer_length=settings.max_answer_length, beams=settings.beams)


def train_config_of(model: ResolvedModel, point: GridPoint, size: int, rate: float) -> tuple[TrainConfig, Validation]:
    """Return how a run trains on `size` rows at this learning rate, and which rows it holds out."""
    settings = point.settings
    seed = point.treatment.seed
    if not point.trains or model.transfer.probes_layers:  # a probe is fitted without steps
        return TrainConfig(0, 1, 0.0, 0.0, seed), Validation()
    held_out = 0
    if settings.prunes_learning_rates or settings.stop_early or settings.selects_on_held_out:
        held_out = min(max(round(size * settings.held_out), 1), MAX_HELD_OUT)
        if held_out >= size:
            remedy = "give one of `learning_rates`, and no `stop_early`"
            raise InputError(f"{point.task.name}: its only training row can't be held out; {remedy}")
    steps = count_steps(size - held_out, settings.batch_size, settings.epochs or default_epochs(point.task))
    steps = max(steps, settings.min_steps or 0)
    prune_at = math.ceil(steps * (settings.drop_rates_after or 0)) if settings.prunes_learning_rates else None
    validation = Validation(held_out, prune_at, settings.stop_early, settings.selects_on_held_out)
    config = TrainConfig(
        steps, settings.batch_size, rate, settings.warmup, seed, settings.weight_decay, settings.scheduler
    )
    return config, validation
