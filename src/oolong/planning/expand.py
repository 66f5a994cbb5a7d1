"""Expands a study's grid into its runs."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oolong.common.errors import InputError
from oolong.common.remarks import Remark
from oolong.config.entries import ModelEntry, TaskEntry
from oolong.config.labels import treatment_name
from oolong.config.settings import Finetune, as_list
from oolong.config.study import Study
from oolong.jobs.base import Job
from oolong.jobs.finetune import FinetuneJob
from oolong.planning import compatibility
from oolong.planning.defaults import default_settings, merge_settings, rate_warning
from oolong.planning.grid import MAX_HELD_OUT, GridPoint, Treatment, positive_class
from oolong.planning.models import ResolvedModel
from oolong.planning.preparation import Preparation
from oolong.planning.resources import Resources
from oolong.planning.run_jobs import RunJobs
from oolong.planning.stage import PretrainingStage
from oolong.planning.tasks import stated_metric
from oolong.store.records import RunLabels

MAX_RUNS = 200_000


@dataclass(frozen=True)
class Run:
    """One result of the study: the labels that the report shows, and the job that computes its score."""

    labels: RunLabels
    job: Job


def _early_stopping_notes(settings: Finetune) -> list[str]:
    """Return a note for each setting that shortens training, since it departs from the published protocol."""
    basis = f"the loss on held-out training rows ({settings.held_out:.0%}, at most {MAX_HELD_OUT:,})"
    notes = []
    if settings.prunes_learning_rates:
        notes.append(f"after {settings.drop_rates_after:.0%} of the steps, only the best learning rate continued")
    if settings.stop_early:
        notes.append(f"training stopped after {settings.stop_early} evaluations in a row without improvement")
    return [f"Not the published protocol: {note}, judged by {basis}." for note in notes]


def _series_labels(
    labels: RunLabels, model: ResolvedModel | None, stage: PretrainingStage | None, checkpoint: int | None
) -> Iterator[RunLabels]:
    """Yield the labels of each run that a job stands for: one, or one for each layer that it probes."""
    if stage:
        labels["step"] = checkpoint or stage.steps
    if checkpoint:
        labels = _with_suffix(labels, f" at step {checkpoint}")
    if not (model and model.transfer.probes_layers and model.transfer.layers):
        yield labels
        return
    top, *lower = reversed(model.transfer.layers)
    yield {**labels, "layer": top}
    for layer in lower:
        yield _with_suffix({**labels, "layer": layer}, f" at layer {layer}")


def _with_suffix(labels: RunLabels, suffix: str) -> RunLabels:
    """An earlier checkpoint or a lower layer has its own name in the `model` column. Only curves show it."""
    whole = labels.get("suffix", "") + suffix
    return {**labels, "model": labels["model"] + suffix, "title": labels["title"] + suffix, "suffix": whole}


def check_size(study: Study, conditions: int) -> None:
    """Refuse a grid of more than MAX_RUNS runs, before any data is read.

    The count is an upper bound: it pairs every repair with every condition.
    """
    repairs = sum(len(as_list(entry.get("words"))) if isinstance(entry, dict) else 1 for entry in study.repairs)
    sizes = max(len(study.train_sizes or ()), len(study.in_context.examples))
    limit = MAX_RUNS / (conditions * max(repairs, 1) * sizes * len(study.seeds))
    runs_per_pair = (
        len(study.finetune.overridden(model.finetune, task.finetune).learning_rates)
        * sum(study.continued.checkpoints if regime == "continued" else 1 for regime in study.regimes_of(model))
        * (model.pretrain.checkpoints if model.pretrain else 1)
        for model, task in itertools.product(study.models, study.tasks)
        if study.runs_model_on_task(model, task)
    )
    if any(total > limit for total in itertools.accumulate(runs_per_pair)):
        raise InputError(f"the grid has over {MAX_RUNS:,} runs; split it into several studies")


class Expansion:
    """Builds a study's runs from its resources. It raises `InputError` for a combination that can't work."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.study = resources.study
        self.preparation = Preparation(resources)
        self.jobs = RunJobs(resources, self.preparation)

    def runs(self) -> list[Run]:
        runs: list[Run] = []
        for entry, task in itertools.product(self.study.models, self.study.tasks):
            if self.study.runs_model_on_task(entry, task):
                runs += self._runs(entry, task)
        return runs

    def _runs(self, entry: ModelEntry, task: TaskEntry) -> Iterator[Run]:
        """Yield one model's runs on one task. If either is unreachable, the runs have placeholder jobs."""
        model = self.resources.models[entry.title].value
        data = self.resources.tasks[task.name].value
        defaults = default_settings(model, task.task_kind)
        settings = merge_settings(defaults, self.study.finetune, entry.finetune, task.finetune)
        if not task.has_training_set:
            settings = settings.model_copy(update={"epochs": 0})
        if model:
            self._check(entry, model, task, settings)
            if settings.epochs != 0 and not model.transfer.probes_layers:
                self.resources.notes += filter(None, [rate_warning(model, defaults, settings)])
                self.resources.notes += _early_stopping_notes(settings)
        method = model.transfer if model else entry.transfer
        metric = data.task.main_metric(data.stats) if data and data.task else stated_metric(task)
        metric = metric or next(iter(task.task_kind.metrics))
        metric = task.task_kind.metric_for(metric, model.family) if model else metric
        positive = None
        if data and metric == "f1" and data.stats.labels:
            if (position := positive_class(task, data.stats.labels)) is None:
                either = " or ".join(f"`positive: {label}`" for label in data.stats.labels)
                raise InputError(f"{task.name}: f1 scores one of the two classes; choose it with {either}")
            positive = data.stats.labels[position]
        for point in self._points(entry, model, task, settings):
            # One run covers all the learning rates if it prunes them itself, or takes no steps.
            one_run = settings.prunes_learning_rates or not point.trains or method.probes_layers
            groups = [settings.learning_rates] if one_run else [(rate,) for rate in settings.learning_rates]
            stage = self.jobs.stage(model, point.regime)
            for rates in groups:
                job, texts = self.jobs.job_for(point, rates)
                labels = RunLabels(
                    key=job.key,
                    model=entry.model,
                    title=entry.title,
                    method=method.name if settings.train == "all" else "embeddings",
                    task=task.name,
                    kind=task.task_kind.name,
                    condition=point.treatment.condition,
                    repair=point.treatment.repair,
                    regime=point.regime,
                    size=point.size,
                    train_size=job.train_size if isinstance(job, FinetuneJob) else None,
                    seed=point.treatment.seed,
                    learning_rate=None if one_run else rates[0],
                    select=settings.select,
                    metric=metric,
                    **texts,
                )
                if isinstance(job, FinetuneJob) and (sample := job.tokens.text.data).languages:
                    labelled = max(size for name, size in sample.training_sizes.items() if name)
                    labels["labelled"] = labelled if point.trains else 0
                if positive is not None:
                    labels["positive"] = positive
                yield from (Run(each, job) for each in _series_labels(labels, model, stage, point.checkpoint))

    def _points(
        self, entry: ModelEntry, model: ResolvedModel | None, task: TaskEntry, settings: Finetune
    ) -> Iterator[GridPoint]:
        pairs = self.resources.condition_repair_pairs
        for regime in self.study.regimes_of(entry):
            stage = self.jobs.stage(model, regime)
            checkpoints = (None, *(stage.checkpoints if stage else ()))
            grid = itertools.product(checkpoints, self._sizes(task, regime, settings), pairs, self.study.seeds)
            for checkpoint, size, (condition, repair), seed in grid:
                repair_task = task.name if self.preparation.repair_reads_task(condition, repair) else None
                treatment = Treatment(entry.title, condition, repair, seed, repair_task)
                own = settings
                if size == 0 and regime != "in-context" and None not in self.resources.languages.of_training(task):
                    own = self._untrained(entry, model, task, regime, settings)
                yield GridPoint(treatment, task, regime, size, own, checkpoint)

    def _untrained(
        self, entry: ModelEntry, model: ResolvedModel | None, task: TaskEntry, regime: str, settings: Finetune
    ) -> Finetune:
        """Return the settings for a size that leaves no training row."""
        settings = settings.model_copy(update={"epochs": 0})
        if model and compatibility.task_incompatibility(model, task.task_kind, regime, settings):
            cause = f"0 leaves {task.name} no training row, and {entry.title} can't be scored without training"
            raise InputError(f"train_sizes: {cause}; leave out 0, or add a split in the model's language to `train`")
        return settings

    def _check(self, entry: ModelEntry, model: ResolvedModel, task: TaskEntry, settings: Finetune) -> None:
        """Check the model and the task against every regime, condition and repair."""
        recomputes = settings.gradient_checkpointing or self.study.continued.gradient_checkpointing
        if recomputes and model.info and not model.info.can_checkpoint:
            self.resources.notes.append(Remark(f"transformers has no gradient checkpointing for {entry.title}."))
        if model.family == "encoder" and compatibility.scores_by_likelihood(model, task.task_kind, settings):
            self.resources.notes.append(f"{entry.title} is a masked model, so it scores text by pseudo-log-likelihood.")
        for regime in self.study.regimes_of(entry):
            reason = compatibility.pretraining_incompatibility(model, self.study.continued)
            if regime == "continued" and reason:
                raise InputError(f"{entry.title} can't take the continued regime: {reason}")
            if reason := compatibility.task_incompatibility(model, task.task_kind, regime, settings):
                where = " in context" if regime == "in-context" else ""
                remedy = "A model's entry can list its own `tasks` and `regimes`"
                raise InputError(f"{entry.title} can't do {task.name}{where}: {reason}. {remedy}")
        for label, repair in self.resources.condition_repair_pairs:
            condition = self.resources.design.conditions[label]
            resolved_repair = self.resources.repairs.get(repair)
            reason = compatibility.condition_incompatibility(model, task, condition, resolved_repair)
            if not reason and (located := self.resources.conditions[label].value):
                reason = compatibility.language_incompatibility(model, located.condition, self.study.seeds)
            if reason:
                raise InputError(f"{entry.title} can't take {treatment_name(label, repair)} on {task.name}: {reason}")

    def _sizes(self, task: TaskEntry, regime: str, settings: Finetune) -> list[int | str | None]:
        """Return the training sizes to run, or the numbers of in-context examples. [None] means that neither varies."""
        if regime == "in-context":
            return list(self.study.in_context.examples)
        if self.study.train_sizes is None or settings.epochs == 0:
            return [None]
        languages = self.resources.languages.of_training(task)
        if settings.max_train and None not in languages:
            raise InputError(f"{task.name}: `train_sizes` and `max_train` both set the training size; keep one")
        data = self.resources.tasks[task.name].value
        rows = data.sizes["train"] if data else math.inf
        if data and languages:
            totals = {name: size for name, size in replace(data, languages=languages).training_sizes.items() if name}
            rows = max(totals.values())
            counts = ", ".join(f"{name} has {size:,}" for name, size in totals.items())
            self.resources.notes.append(f"{task.name}: a size counts the training rows in each language ({counts}).")
        sizes = ["all" if isinstance(size, int) and size > rows else size for size in self.study.train_sizes]
        if sizes != list(self.study.train_sizes):
            self.resources.notes.append(Remark(f"{task.name} has {rows:,} rows; larger sizes run once, as `all`."))
        return list(dict.fromkeys(sizes))
