"""Expanding a study into runs, and the graph of jobs behind them."""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from oolong.common.errors import InputError, Unreachable
from oolong.study import spec
from oolong.study.jobs.base import Blocked, Job
from oolong.study.jobs.repair import RepairRows
from oolong.study.jobs.text import Data, Tokenize
from oolong.study.jobs.train import Finetune, Pretrain, Savings, ShiftedModel
from oolong.study.preparation import Preparation
from oolong.study.repairs import NONE
from oolong.study.resources import Resources
from oolong.study.sources import main_metric, usual_epochs
from oolong.training.schedule import Schedule, count_steps

MAX_RUNS = 200_000
MAX_HELD_OUT = 1000


@dataclass(frozen=True)
class Run:
    """One cell of the grid: the labels that the report shows, and the job that gives its score."""

    labels: dict[str, Any]
    job: Job


class _Treatment(NamedTuple):
    model: str
    condition: str
    repair: str
    seed: int
    task: str | None  # whose training text the repair reads

    @property
    def title(self) -> str:
        return self.condition + ("" if self.repair == NONE else f" + {self.repair}")


class _Cell(NamedTuple):
    treatment: _Treatment
    task: spec.TaskEntry
    regime: str
    settings: spec.Finetune


def _savings_notes(settings: spec.Finetune) -> list[str]:
    basis = f"the loss on held-out training rows ({settings.held_out:.0%}, at most {MAX_HELD_OUT:,})"
    notes = []
    if settings.races:
        notes.append(f"after {settings.drop_rates_after:.0%} of the steps, only the best learning rate went on")
    if settings.stop_early:
        notes.append(f"training stopped after {settings.stop_early} checks in a row with no gain")
    return [f"Not the published protocol: {note}, by {basis}." for note in notes]


def check_size(study: spec.Study) -> None:
    rates = sum(
        len(study.finetune.overridden(model.finetune, task.finetune).learning_rates)
        for model in study.models[:500]
        for task in study.tasks[:500]
    )
    if rates * len(study.conditions) * max(len(study.repairs), 1) * len(study.regimes) * len(study.seeds) > MAX_RUNS:
        raise InputError(f"the grid has over {MAX_RUNS:,} runs; split it into several studies")


class Expansion:
    def __init__(self, resources: Resources, precision: str) -> None:
        self.resources, self.study, self.precision = resources, resources.study, precision
        # Runs that share a job share the object, so its key is computed once.
        self._sample = functools.cache(self._make_sample)
        self.texts = Preparation(resources, precision)
        self._pretraining = functools.cache(self._make_pretraining)

    def runs(self) -> list[Run]:
        study, runs = self.study, []
        for model, task in itertools.product(study.models, study.tasks):
            settings = study.finetune.overridden(model.finetune, task.finetune)
            self.resources.notes += _savings_notes(settings)
            # A race is one run over all the rates.
            rate_groups = [settings.learning_rates] if settings.races else [(r,) for r in settings.learning_rates]
            grid = itertools.product(study.regimes, self.resources.treatments, study.seeds, rate_groups)
            for regime, (condition, repair), seed, rates in grid:
                read = task.name if self.texts.reads_task(condition, repair) else None
                cell = _Cell(_Treatment(model.title, condition, repair, seed, read), task, regime, settings)
                job = self._run(cell, rates)
                labels = {
                    "model": model.title,
                    "method": model.method if settings.train == "all" else "embeddings",
                    "task": task.name,
                    "condition": condition,
                    "repair": repair,
                    "regime": regime,
                    "train_size": job.train_size if isinstance(job, Finetune) else None,
                    "seed": seed,
                    "learning_rate": None if settings.races else rates[0],
                    "metric": main_metric(task),
                }
                runs.append(Run(labels, job))
        return runs

    def _run(self, cell: _Cell, rates: tuple[float, ...]) -> Job:
        treatment = cell.treatment
        title = f"{treatment.model} {cell.task.name} {treatment.title} {cell.regime} seed {treatment.seed} lr "
        title += " or ".join(f"{rate:g}" for rate in rates)
        starts: list[Pretrain | Blocked | None] = [None] * len(rates)
        if cell.regime == "continued":
            own = self.study.continued.learning_rate
            starts = [self._pretraining(treatment, own or rate) for rate in rates]
        try:
            job, *rivals = (self._finetuning(title, cell, *each) for each in zip(rates, starts, strict=True))
        except Unreachable as error:
            return Blocked(title, "finetune", str(error), tuple(start for start in starts if start))
        return replace(job, rivals=tuple(rivals)) if rivals else job

    def _finetuning(self, title: str, cell: _Cell, rate: float, pretraining: Pretrain | Blocked | None) -> Finetune:
        if isinstance(pretraining, Blocked):
            raise Unreachable(pretraining.reason)
        settings, treatment, seed = cell.settings, cell.treatment, cell.treatment.seed
        whole = self.resources.tasks[cell.task.name].get()
        sampled = (settings.max_train or whole.sizes["train"]) < whole.sizes["train"]
        data = self._sample(whole, settings.max_train, settings.max_eval, seed if sampled else None)
        shifted, tokens = self._prepare(whole, data, treatment, self._max_length(treatment.model, "finetune", settings))

        size, held_out, savings = data.sizes["train"], 0, None
        if settings.races or settings.stop_early:
            held_out = min(round(size * settings.held_out), MAX_HELD_OUT)
            if held_out < 1:
                raise InputError(f"{cell.task.name}: {size} training rows are too few to hold any out for savings")
        steps = count_steps(size - held_out, settings.batch_size, settings.epochs or usual_epochs(cell.task))
        if held_out:
            drop_at = math.ceil(steps * (settings.drop_rates_after or 0)) if settings.races else None
            savings = Savings(held_out, drop_at, settings.stop_early)
        schedule = Schedule(steps, settings.batch_size, rate, settings.warmup, seed)
        return Finetune(
            title, shifted, tokens, schedule, settings.train, self.precision, pretraining, settings.keep_models, savings
        )

    def _make_pretraining(self, treatment: _Treatment, rate: float) -> Pretrain | Blocked:
        settings, seed, task = self.study.continued, treatment.seed, f" for {treatment.task}" if treatment.task else ""
        title = f"{treatment.model} {treatment.title} pretraining{task} seed {seed} lr {rate:g}"
        assert self.resources.corpus
        try:
            length = self._max_length(treatment.model, "continued", settings)
            corpus = self.resources.corpus.get()
            shifted, tokens = self._prepare(corpus, corpus, treatment, length)
        except Unreachable as error:
            return Blocked(title, "pretrain", str(error))
        lines = corpus.sizes["train"] if settings.epochs else corpus.survey.lines
        steps = count_steps(lines, settings.batch_size, settings.epochs or 1)
        schedule = Schedule(steps, settings.batch_size, rate, settings.warmup, seed)
        return Pretrain(
            title, shifted, tokens, schedule, settings.train, self.precision, settings.mask_rate, settings.gpus
        )

    def _make_sample(self, whole: Data, max_train: int | None, max_eval: int | None, seed: int | None) -> Data:
        return replace(whole, max_train=max_train, max_eval=max_eval, seed=seed)

    def _prepare(self, whole: Data, data: Data, cell: _Treatment, max_length: int) -> tuple[ShiftedModel, Tokenize]:
        """The model and the text as a training job gets them: shifted, and repaired."""
        model, condition = self.resources.models[cell.model].get(), self.resources.conditions[cell.condition].get()
        repair = None
        if ready := self.resources.repairs.get(cell.repair):
            task = self.resources.tasks[cell.task].get() if cell.task else None
            repair = self.texts.repair(cell.model, condition, ready, task, cell.seed)
        rows, words = (repair, None) if isinstance(repair, RepairRows) else (None, repair)
        shifted = ShiftedModel(model, condition.condition.model_shifts, condition.model_identities, rows)
        return shifted, self.texts.tokens(whole, data, model, condition, cell.seed, max_length, words)

    def _max_length(self, model_name: str, stage: str, settings: spec.Finetune | spec.Continued) -> int:
        wanted = settings.max_length
        limit = self.resources.models[model_name].get().facts.max_length
        if limit is None or wanted <= limit:
            return wanted
        if "max_length" in settings.model_fields_set:
            raise InputError(f"{stage}.max_length: {model_name} takes at most {limit} tokens, not {wanted}")
        self.resources.notes.append(f"{model_name} takes at most {limit} tokens, so {stage} texts are cut there.")
        return limit
