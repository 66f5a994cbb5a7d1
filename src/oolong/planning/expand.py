"""Expanding a study into runs, and the graph of jobs behind them."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from oolong.common.errors import InputError, Unreachable
from oolong.config.entries import ModelEntry, TaskEntry
from oolong.config.labels import treatment_name
from oolong.config.settings import Finetune, as_list
from oolong.config.study import Continued, Study
from oolong.jobs.base import BlockedJob, Job
from oolong.jobs.continued_pretraining import ContinuedPretrainingJob
from oolong.jobs.dataset import Dataset
from oolong.jobs.finetune import FinetuneJob
from oolong.jobs.providers import ModelProvider
from oolong.jobs.repair_embeddings import RepairEmbeddingsJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.planning import compatibility
from oolong.planning.defaults import default_settings, full_training_rates, rate_warning, settings_for
from oolong.planning.grid import MAX_HELD_OUT, Cell, Treatment, task_format_of, training_of
from oolong.planning.models import ResolvedModel
from oolong.planning.preparation import Preparation
from oolong.planning.resources import Resources
from oolong.planning.tasks import stated_metric
from oolong.training.config import TrainConfig, count_steps

MAX_RUNS = 200_000
PROMPT_POOL = 1000  # training rows, from which a prompt's examples are drawn


@dataclass(frozen=True)
class Run:
    """One cell of the grid: the labels that the report shows, and the job that gives its score."""

    labels: dict[str, Any]
    job: Job


def _savings_notes(settings: Finetune) -> list[str]:
    basis = f"the loss on held-out training rows ({settings.held_out:.0%}, at most {MAX_HELD_OUT:,})"
    notes = []
    if settings.prunes_learning_rates:
        notes.append(f"after {settings.drop_rates_after:.0%} of the steps, only the best learning rate went on")
    if settings.stop_early:
        notes.append(f"training stopped after {settings.stop_early} checks in a row with no gain")
    return [f"Not the published protocol: {note}, by {basis}." for note in notes]


def check_size(study: Study) -> None:
    """Before anything is read. Every repair is counted for every condition."""
    repairs = sum(len(as_list(each.get("words"))) if isinstance(each, dict) else 1 for each in study.repairs)
    sizes = max(len(study.train_sizes or ()), len(study.in_context.examples))
    most = MAX_RUNS / (len(study.conditions) * max(repairs, 1) * sizes * len(study.seeds))
    rates = (
        len(study.finetune.overridden(model.finetune, task.finetune).learning_rates) * len(study.regimes_of(model))
        for model, task in itertools.product(study.models, study.tasks)
        if study.takes(model, task)
    )
    if any(total > most for total in itertools.accumulate(rates)):
        raise InputError(f"the grid has over {MAX_RUNS:,} runs; split it into several studies")


class Expansion:
    def __init__(self, resources: Resources, precision: str) -> None:
        self.resources, self.study, self.precision = resources, resources.study, precision
        # Runs that share a job share the object, so its key is computed once.
        self._sample = functools.cache(self._make_sample)
        self.texts = Preparation(resources, precision)
        self._pretraining = functools.cache(self._make_pretraining)

    def runs(self) -> list[Run]:
        pairs = itertools.product(self.study.models, self.study.tasks)
        return [run for entry, task in pairs if self.study.takes(entry, task) for run in self._runs(entry, task)]

    def _runs(self, entry: ModelEntry, task: TaskEntry) -> Iterator[Run]:
        study, model, data = self.study, self.resources.models[entry.title].found, self.resources.tasks[task.name].found
        usual = default_settings(model, task.task_kind)
        settings = settings_for(usual, study.finetune, entry.finetune, task.finetune)
        if model:
            self._check(entry, model, task, settings)
            self.resources.notes += filter(None, [rate_warning(model, usual, settings)])
        self.resources.notes += _savings_notes(settings)
        method = model.transfer.method if model else entry.method or "finetune"
        metric = data.main_metric if data else stated_metric(task) or next(iter(task.task_kind.metrics))
        for regime in study.regimes_of(entry):
            grid = itertools.product(self._sizes(task, regime, settings), self.resources.treatments, study.seeds)
            for size, (condition, repair), seed in grid:
                read = task.name if self.texts.reads_task(condition, repair) else None
                cell = Cell(Treatment(entry.title, condition, repair, seed, read), task, regime, size, settings)
                # A race is one run over all the rates.
                together = settings.prunes_learning_rates or not cell.trains
                for rates in [settings.learning_rates] if together else zip(settings.learning_rates):
                    job = self._run(cell, rates)
                    labels = {
                        "model": entry.model,
                        "method": method if settings.train == "all" else "embeddings",
                        "title": entry.title,
                        "task": task.name,
                        "kind": task.task_kind.name,
                        "condition": condition,
                        "repair": repair,
                        "regime": regime,
                        "size": size,
                        "train_size": job.train_size if isinstance(job, FinetuneJob) else None,
                        "seed": seed,
                        "learning_rate": None if together else rates[0],
                        "select": settings.select,
                        "metric": metric,
                    }
                    yield Run(labels, job)

    def _check(self, entry: ModelEntry, model: ResolvedModel, task: TaskEntry, settings: Finetune) -> None:
        for regime in self.study.regimes_of(entry):
            if regime == "continued" and (
                reason := compatibility.pretraining_incompatibility(model, self.study.continued)
            ):
                raise InputError(f"{entry.title} can't take the continued regime: {reason}")
            if reason := compatibility.task_incompatibility(model, task, regime, settings):
                raise InputError(
                    f"{entry.title} can't do {task.name}{' in context' if regime == 'in-context' else ''}: {reason}. "
                    "A model's entry can list its own `tasks` and `regimes`"
                )
        for label, repair in self.resources.treatments:
            condition, ready = self.resources.written[label], self.resources.repairs.get(repair)
            if reason := compatibility.condition_incompatibility(model, task, condition, ready):
                raise InputError(f"{entry.title} can't take {treatment_name(label, repair)} on {task.name}: {reason}")
            if located := self.resources.conditions[label].found:
                self.resources.notes += compatibility.confound_warnings(model, located.condition, self.study.seeds)

    def _sizes(self, task: TaskEntry, regime: str, settings: Finetune) -> list[int | str | None]:
        if regime == "in-context":
            return list(self.study.in_context.examples)
        if self.study.train_sizes is None or settings.epochs == 0:
            return [None]
        if settings.max_train:
            raise InputError(f"{task.name}: `train_sizes` and `max_train` both set the training size; keep one")
        data = self.resources.tasks[task.name].found
        sizes = [
            "all" if isinstance(size, int) and data and size > data.sizes["train"] else size
            for size in self.study.train_sizes
        ]
        if data and sizes != list(self.study.train_sizes):
            self.resources.notes.append(
                f"{task.name} has {data.sizes['train']:,} rows; larger sizes run once, as `all`."
            )
        return list(dict.fromkeys(sizes))

    def _run(self, cell: Cell, rates: tuple[float, ...]) -> Job:
        treatment, size = cell.treatment, "" if cell.size is None else f" {cell.size} examples"
        title = f"{treatment.model} {cell.task.name} {treatment.title} {cell.regime}{size} seed {treatment.seed}"
        if cell.trains:
            title += f" lr {' or '.join(f'{rate:g}' for rate in rates)}"
        else:
            rates = rates[:1]
        starts: list[ContinuedPretrainingJob | BlockedJob | None] = [None] * len(rates)
        if cell.regime == "continued":
            starts = [self._pretraining(treatment, self._continuing_rate(cell, rate)) for rate in rates]
        try:
            job, *rivals = (self._finetuning(title, cell, *each) for each in zip(rates, starts, strict=True))
        except Unreachable as error:
            return BlockedJob(title, "finetune", str(error), tuple(start for start in starts if start))
        return replace(job, rivals=tuple(rivals)) if rivals else job

    def _continuing_rate(self, cell: Cell, rate: float) -> float:
        """The run's own, as published, unless that is meant for LoRA or a task network."""
        model = self.resources.models[cell.treatment.model].found
        partial = model and model.transfer.method in ("lora", "frozen")
        return self.study.continued.learning_rate or (full_training_rates(model)[0] if partial else rate)

    def _finetuning(
        self, title: str, cell: Cell, rate: float, pretraining: ContinuedPretrainingJob | BlockedJob | None
    ) -> FinetuneJob:
        if isinstance(pretraining, BlockedJob):
            raise Unreachable(pretraining.reason)
        settings, treatment = cell.settings, cell.treatment
        model, whole = self.resources.models[treatment.model].get(), self.resources.tasks[cell.task.name].get()
        task_format, rows = (
            task_format_of(model, cell, whole),
            cell.size if isinstance(cell.size, int) else settings.max_train,
        )
        if task_format.shots is not None:
            rows = max(task_format.shots, settings.max_train or PROMPT_POOL)
            if task_format.shots > whole.sizes["train"]:
                raise InputError(f"in_context.examples: {cell.task.name} has only {whole.sizes['train']:,} rows")
        sampled = (rows or whole.sizes["train"]) < whole.sizes["train"]
        data = self._sample(whole, rows, settings.max_eval, treatment.seed if sampled else None)
        length = self._max_length(model, "finetune", settings)
        shifted, tokens = self._prepare(whole, data, treatment, length, task_format.head)
        config, validation = training_of(cell, data.sizes["train"], rate)
        export = self.resources.condition_source(treatment.condition) if settings.keep_models and cell.trains else None
        start = replace(shifted, updated_by=pretraining) if pretraining else shifted
        arguments = (start, tokens, config, settings.train, self.precision, task_format, model.transfer)
        return FinetuneJob(title, *arguments, validation, export)

    def _make_pretraining(self, treatment: Treatment, rate: float) -> ContinuedPretrainingJob | BlockedJob:
        settings, seed, task = self.study.continued, treatment.seed, f" for {treatment.task}" if treatment.task else ""
        title = f"{treatment.model} {treatment.title} pretraining{task} seed {seed} lr {rate:g}"
        assert self.resources.corpus
        try:
            length = self._max_length(self.resources.models[treatment.model].get(), "continued", settings)
            corpus = self.resources.corpus.get()
            shifted, tokens = self._prepare(corpus, corpus, treatment, length, "sequence")
        except Unreachable as error:
            return BlockedJob(title, "pretrain", str(error))
        lines = corpus.sizes["train"] if settings.epochs else corpus.stats.lines
        steps = count_steps(lines, settings.batch_size, settings.epochs or 1)
        config = TrainConfig(steps, settings.batch_size, rate, settings.warmup, seed)
        return ContinuedPretrainingJob(
            title, shifted, tokens, config, settings.train, self.precision, settings.mask_rate, settings.gpus
        )

    def _make_sample(self, whole: Dataset, max_train: int | None, max_eval: int | None, seed: int | None) -> Dataset:
        return replace(whole, max_train=max_train, max_eval=max_eval, seed=seed)

    def _prepare(
        self, whole: Dataset, data: Dataset, cell: Treatment, max_length: int, head: str
    ) -> tuple[ModelProvider, TokenizeJob]:
        """The model and the text as a training job gets them: shifted, and repaired."""
        model, condition = self.resources.models[cell.model].get(), self.resources.conditions[cell.condition].get()
        repair = None
        if ready := self.resources.repairs.get(cell.repair):
            task = self.resources.tasks[cell.task].get() if cell.task else None
            repair = self.texts.repair(model, condition, ready, task, cell.seed)
        rows, words = (repair, None) if isinstance(repair, RepairEmbeddingsJob) else (None, repair)
        shifts, identities = condition.condition.model_shifts, condition.model_identities
        shifted = replace(model.provider, shifts=shifts, shift_identities=identities, updated_by=rows)
        return shifted, self.texts.tokens(whole, data, model, condition, cell.seed, max_length, head, words)

    def _max_length(self, model: ResolvedModel, stage: str, settings: Finetune | Continued) -> int:
        wanted, limit = settings.max_length, model.max_length
        if limit is None or wanted <= limit:
            return wanted
        if "max_length" in settings.model_fields_set:
            raise InputError(f"{stage}.max_length: {model.title} takes at most {limit} tokens, not {wanted}")
        self.resources.notes.append(f"{model.title} takes at most {limit} tokens, so {stage} texts are cut there.")
        return limit
