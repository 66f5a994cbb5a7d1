"""Builds the jobs behind a run: the one that scores it, and the pretraining that it starts from."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from oolong.common.errors import InputError, Unreachable
from oolong.config.labels import treatment_name
from oolong.jobs.adapt import AdaptedSets
from oolong.jobs.base import BlockedJob, Job
from oolong.jobs.continued_pretraining import ContinuedPretrainingJob
from oolong.jobs.dataset import Dataset
from oolong.jobs.finetune import FinetuneJob
from oolong.jobs.probe import ProbeJob
from oolong.models.heads.language_model import PretrainingHead
from oolong.planning.defaults import full_training_rates
from oolong.planning.grid import GridPoint, Treatment, task_format_of, train_config_of
from oolong.planning.lengths import max_length_of
from oolong.planning.models import ResolvedModel
from oolong.planning.other_texts import OtherTexts
from oolong.planning.preparation import Preparation
from oolong.planning.resources import Resources
from oolong.planning.stage import PretrainingStage
from oolong.planning.trained_heads import unshared_types, with_trained_head
from oolong.store.records import TextLabels
from oolong.training.config import TrainConfig

PROMPT_POOL = 1000  # in-context examples are sampled from this many training rows, unless `max_train` is set


class RunJobs:
    def __init__(self, resources: Resources, preparation: Preparation) -> None:
        self.resources = resources
        self.study = resources.study
        self.precision = resources.precision
        self.preparation = preparation
        self.other_texts = OtherTexts(resources, preparation)
        # Runs that share a sample or a job share the object, so its key is computed once.
        self._sample: Callable[..., Dataset] = functools.cache(replace)
        self._adapted = functools.cache(self._make_adapted)
        self._pretraining_job = functools.cache(self._make_pretraining_job)

    def job_for(self, point: GridPoint, rates: tuple[float, ...]) -> tuple[Job, TextLabels]:
        """Return the job that scores a cell, and the run's labels for any further evaluation texts.

        Given several learning rates, the job prunes all but the best.
        """
        treatment = point.treatment
        model = self.resources.models[treatment.model].value
        title = f"{treatment.model} {point.task.name} {self._title(treatment)} {point.regime}"
        title += "" if point.size is None else f" {point.size} examples"
        title += f" seed {treatment.seed}"
        title += f" at step {point.checkpoint}" if point.checkpoint else ""
        if point.trains and not (model and model.transfer.probes_layers):
            title += f" lr {' or '.join(f'{rate:g}' for rate in rates)}"
        else:
            if point.regime == "continued" and len({self._pretraining_rate(point, rate) for rate in rates}) > 1:
                note = f"{point.task.name} trains nothing, so it is scored only after pretraining at {rates[0]:g}"
                self.resources.notes.append(f"{note}; `continued.learning_rate` chooses another rate.")
            rates = rates[:1]
        pretrainings: list[ContinuedPretrainingJob | BlockedJob | None] = [None] * len(rates)
        if point.regime == "continued":
            pretrainings = [self._pretraining_job(treatment, self._pretraining_rate(point, rate)) for rate in rates]
        elif model and model.new:
            pretrainings = [self._pretraining_job(treatment, model.new.recipe.learning_rate)] * len(rates)
        try:
            job, *rivals = (self._finetune_job(title, point, *pair) for pair in zip(rates, pretrainings, strict=True))
            return self.other_texts.add_to(replace(job, rivals=tuple(rivals)) if rivals else job, point)
        except Unreachable as error:
            return BlockedJob(title, FinetuneJob.kind, str(error), tuple(start for start in pretrainings if start)), {}

    def stage(self, model: ResolvedModel | None, regime: str) -> PretrainingStage | None:
        """Return the pretraining that a run starts from, unless it has none or its corpus is unreachable."""
        if regime != "continued" and not (model and model.new):
            return None
        try:
            return self._pretraining_stage(model)
        except Unreachable:
            return None

    def _pretraining_stage(self, model: ResolvedModel | None) -> PretrainingStage:
        if model and model.new:
            return model.new.stage
        assert self.resources.corpus
        return PretrainingStage(self.resources.corpus.get(), self.study.continued)

    def _title(self, treatment: Treatment) -> str:
        resolved = self.resources.conditions[treatment.condition].value
        return treatment_name(resolved.condition.label if resolved else treatment.condition, treatment.repair)

    def _pretraining_rate(self, point: GridPoint, rate: float) -> float:
        """Return the learning rate of continued pretraining.

        By default it is the fine-tuning rate, as published, unless that rate is meant for LoRA or a task network.
        """
        model = self.resources.models[point.treatment.model].value
        freezes_weights = model and not model.transfer.trains_transformer
        return self.study.continued.learning_rate or (full_training_rates(model)[0] if freezes_weights else rate)

    def _finetune_job(
        self, title: str, point: GridPoint, rate: float, pretraining: ContinuedPretrainingJob | BlockedJob | None
    ) -> FinetuneJob:
        """Return the fine-tuning job for one learning rate, or raise `Unreachable`."""
        if isinstance(pretraining, BlockedJob):
            raise Unreachable(pretraining.reason)
        settings = point.settings
        treatment = point.treatment
        model = self.resources.models[treatment.model].get()
        full = self.resources.tasks[point.task.name].get()
        length = max_length_of(model, "finetune", settings)
        task_format = task_format_of(model, point, full, length)
        task_format, head_rows = with_trained_head(model, point, task_format, self.resources.notes)
        length = min(length, settings.max_length or task_format.head.max_length or length)
        data = self._training_sample(point, full, task_format.shots)
        is_kept = settings.keep_models and point.trains
        glossed = self.resources.languages.glossed_by(self.resources.design.conditions[treatment.condition])
        adapted = self._adapted(model, point.task.name, is_kept, glossed) if model.adapts else None
        shifted, tokens = self.preparation.inputs(treatment, full, data, length, task_format.head, task_format, adapted)
        config, validation = train_config_of(model, point, data.sizes["train"], rate)
        is_random = point.trains or shifted.shifts or (shifted.random_weights and not pretraining)
        if task_format.shots is None and not is_random:
            config = replace(config, seed=0)  # nothing here is random, so the seeds can share a job
        export = self.resources.condition_source(treatment.condition) if is_kept else None
        start = replace(shifted, updated_by=pretraining, checkpoint=point.checkpoint) if pretraining else shifted
        start = replace(start, head_rows=head_rows)
        # Rounding to bf16 would undo much of what continued pretraining or a repair has learnt.
        transfer = replace(model.transfer, bf16_base=False) if start.updated_by else model.transfer
        job_class = ProbeJob if transfer.probes_layers else FinetuneJob
        return job_class(
            title,
            model=start,
            tokens=tokens,
            config=config,
            train=settings.train,
            precision=self.precision,
            gradient_checkpointing=settings.gradient_checkpointing,
            task_format=task_format,
            transfer=transfer,
            validation=validation,
            export=export,
            adapted=adapted,
            left_out=unshared_types(model, point, task_format, full.stats, self.resources.notes),
        )

    def _training_sample(self, point: GridPoint, full: Dataset, shots: int | None) -> Dataset:
        """Return the rows that a run reads. One that doesn't train has training rows too, for its baseline."""
        settings = point.settings
        size = point.size if isinstance(point.size, int) and point.trains else None
        limits: dict[str, Any] = {"max_train": size or settings.max_train, "max_eval": settings.max_eval}
        if shots is not None:
            limits["max_train"] = max(shots, settings.max_train or PROMPT_POOL)
            if shots > full.sizes["train"]:
                raise InputError(f"in_context.examples: {point.task.name} has only {full.sizes['train']:,} rows")
        elif languages := self.resources.languages.of_training(point.task):
            labelled = full.sizes["train"] if point.size == "all" else size
            limits |= {"max_train": settings.max_train, "languages": languages, "max_labelled": labelled}
        data = self._sample(full, **limits)
        return self._sample(data, seed=point.treatment.seed) if data.is_random else data

    def _make_adapted(self, model: ResolvedModel, task: str, is_kept: bool, glossed: str | None) -> AdaptedSets:
        """Return the languages that a run reads. A model that is kept gets all of them, for `predict`."""
        languages = self.resources.languages
        entry = next(each for each in self.study.tasks if each.name == task)
        sets = languages.of_sets(entry)
        sources = languages.of_training(entry)
        if glossed and sources:
            cause = f"`gloss` would also rewrite its training rows in {next(filter(None, sources))}"
            raise InputError(f"{task}: {cause}; leave out those rows or that condition")
        names = sorted(name for name in languages.files if is_kept or name in (*sets, *sources, glossed))
        jobs = {name: languages.job(model.provider.origin, model.donor, name, self.precision) for name in names}
        return AdaptedSets(sets, sources, jobs, glossed)

    def _make_pretraining_job(self, treatment: Treatment, rate: float) -> ContinuedPretrainingJob | BlockedJob:
        seed = treatment.seed
        task = f" for {treatment.task}" if treatment.task else ""
        title = f"{treatment.model} {self._title(treatment)} pretraining{task} seed {seed} lr {rate:g}"
        try:
            model = self.resources.models[treatment.model].get()
            stage = self._pretraining_stage(model)
            corpus, settings = stage
            length = max_length_of(model, "continued", settings)
            shifted, tokens = self.preparation.inputs(treatment, corpus, corpus, length, PretrainingHead())
        except Unreachable as error:
            return BlockedJob(title, ContinuedPretrainingJob.kind, str(error))
        config = TrainConfig(
            stage.steps, settings.batch_size, rate, settings.warmup, seed, settings.weight_decay, settings.scheduler
        )
        return ContinuedPretrainingJob(
            title,
            model=shifted,
            tokens=tokens,
            config=config,
            train=settings.train,
            precision=self.precision,
            gradient_checkpointing=settings.gradient_checkpointing,
            mask_rate=settings.mask_rate,
            gpus=settings.gpus,
            checkpoints=stage.checkpoints,
        )
