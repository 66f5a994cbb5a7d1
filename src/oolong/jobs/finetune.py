"""The job that fine-tunes a model on a task and evaluates it. With no steps, it only evaluates."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from oolong.common.progress import track
from oolong.jobs.adapt import AdaptedSets
from oolong.jobs.base import Job, JobContext
from oolong.jobs.cost import RECURRENT_EFFICIENCY, Cost, Workload, flops_per_second
from oolong.jobs.export import LANGUAGES, ConditionSource, column_names, export_preprocessing
from oolong.jobs.text import TextJob
from oolong.jobs.tokenize import Tokenizers
from oolong.jobs.training import TrainingJob
from oolong.models.transfer.base import TransferMethod
from oolong.store.folder import Store
from oolong.store.records import FinetuneRecord
from oolong.tasks.evaluation import Scored
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat
from oolong.tasks.own_head import leaving_out
from oolong.training.config import Validation
from oolong.training.hardware import Hardware

if TYPE_CHECKING:
    from oolong.models.languages import JointEmbeddings
    from oolong.tasks.finetuning import FineTuner
    from oolong.training.trainer import Trainer

Sets = dict[TextJob, dict[str, ShiftedSplit]]  # the evaluation sets in each version of the text, by name

# For the time estimate.
TASK_NETWORK_STEP_SECONDS = 0.02  # apart from its matrix products
GENERATION_FACTOR = 4  # generating a token costs as much as reading this many
TOKENS_PER_WORD = 1.4


@dataclass(frozen=True, eq=False)
class FinetuneJob(TrainingJob):
    """Stores the scores and predictions of one run of the study's grid."""

    kind = "finetune"
    can_be_bundled = True

    task_format: TaskFormat
    transfer: TransferMethod
    validation: Validation
    export: ConditionSource | None = None  # if the model is kept: how to rebuild its condition outside the study
    rivals: tuple["FinetuneJob", ...] = ()  # the same run at the other learning rates, if only the best is to finish
    adapted: AdaptedSets | None = None  # if set, the word embeddings are frozen, so that others can replace them
    left_out: Mapping[str, set[str]] = field(default_factory=dict)  # entity types, by the set that doesn't score them

    @cached_property
    def needs(self) -> tuple[Job, ...]:
        """The rivals run inside this job, so it needs only the models that they start from."""
        models = {start.key: start for each in (self, *self.rivals) if (start := each.model.job)}
        languages = sorted(self.adapted.jobs.values(), key=lambda job: job.key) if self.adapted else []
        return (self.tokens, *models.values(), *languages)

    @property
    def train_size(self) -> int:
        """The number of examples that it trains on, or that it has in its prompt."""
        trained = self.tokens.text.data.sizes["train"] - self.validation.size
        return trained if self.config.steps else self.task_format.shots or 0

    def key_fields(self) -> dict[str, Any]:
        fields = super().key_fields() | self._task_fields() | {"keep_model": bool(self.export)}
        if self.export:
            fields["columns"] = column_names(self.tokens.text.data.task)
            fields["cuts_before_shifts"] = bool(self.tokens.limit)
        if self.left_out:
            fields["left_out"] = [sorted(self.left_out.get(name, ())) for name in self.tokens.text.evaluation_sets]
        if self.validation.size:
            rates = [job.config.learning_rate for job in self.rivals]
            fields |= {"validation": asdict(self.validation), "rival_learning_rates": rates}
        return fields | ({"adapted": self.adapted.key_fields(bool(self.export))} if self.adapted else {})

    @property
    def workload(self) -> Workload:
        task = self.task_format
        steps = self.config.steps + len(self.rivals) * (self.validation.prune_at or 0)  # as if it never stops early
        work = Workload(self.transfer, task.head, steps, self.epochs(steps), only_embeddings=self.train != "all")
        if not task.head.generates:
            return work._replace(lm_share=task.head.predicted_share)
        return work._replace(
            texts_per_prompt=1 + (task.shots or 0),
            answer_tokens=TOKENS_PER_WORD * self.tokens.text.data.stats.answer_words + 2,
            decoding_factor=1 if task.labels else GENERATION_FACTOR * task.beams,
        )

    def cost(self, hardware: Hardware) -> Cost:
        seconds, size = self.training_cost(hardware, saved_models=1 if self.export else 0)
        if self.transfer.has_task_network:
            tokens = {split: total for split, (_, total, _) in self.tokens.token_sums.items()}
            read = 3 * self.workload.epochs * tokens.pop("train") + sum(tokens.values())
            flops = read * self.transfer.task_network_flops(self.model.info)
            seconds += flops / flops_per_second(hardware, RECURRENT_EFFICIENCY)
            seconds += self.workload.steps * TASK_NETWORK_STEP_SECONDS
        return Cost(seconds, size)

    def run(self, context: JobContext, out: Path) -> FinetuneRecord:
        from oolong.models.languages import JointEmbeddings, save_language
        from oolong.tasks.finetuning import Candidate, FineTuner

        store = context.store
        seed = self.config.seed
        tokens = self.tokens
        tokenizers = tokens.tokenizers(store, tokens.load_tokenizer(store))

        def read(text: TextJob, name: str) -> ShiftedSplit:
            tokenizer = tokenizers(tokens.language(text, name))
            column = partial(text.column, store, name)
            task_format = leaving_out(self.task_format, self.left_out.get(name, ()))
            return ShiftedSplit(task_format, tokenizer, tokens.tokens(store, name, text), column)

        train = read(tokens.text, "train")
        is_mixed = self.config.steps and any(tokens.training_languages())
        joint = JointEmbeddings(self.model.load(store, seed).embeddings) if is_mixed else None
        if joint:
            train = self._training_rows(store, train, np.ones(tokens.text.data.sizes["train"], bool), tokenizers, joint)
        held_out = None
        if self.validation.scored:
            size = tokens.text.data.sizes["train"]
            is_held_out = np.isin(np.arange(size), self.validation.rows(size, seed))
            held_out = self._training_rows(store, train, is_held_out, tokenizers, joint)
        texts = (tokens.text, *tokens.other_texts)
        sets = {text: {name: read(text, name) for name in text.evaluation_sets} for text in texts}
        splits = [train, *(split for named in sets.values() for split in named.values())]
        trained = "body" if self.adapted else self.train
        runtime = context.start_training(self)
        table = joint.table if joint else None
        tuner = FineTuner(splits, self.transfer, trained, runtime, self.gradient_checkpointing, table)
        candidates = [Candidate(job.config, partial(job.model.load, store, seed)) for job in (self, *self.rivals)]
        model, trainer = tuner.train(candidates, self.validation)
        scored = self.score(store, tuner, trainer, sets, out)
        if held_out:
            tuner.score_held_out(held_out, trainer.runner)
        if self.export and model.save:
            model.save(out / "model")
            training = {"seed": seed, "trained_words": tuner.vocabulary.trained_words} | self._task_fields()
            if self.adapted:
                for name, job in self.adapted.jobs.items():
                    save_language(job.load_model(store, seed), out / "model" / LANGUAGES / name)
            export_preprocessing(tokens, store, out / "model", **self.export.model_dump(), **training)
        return cast(FinetuneRecord, {**self.record_training(trainer, out), **tuner.record, **scored})

    def score(self, store: Store, tuner: "FineTuner", trainer: "Trainer", sets: Sets, out: Path) -> Scored:
        """Write the predictions on each version of the evaluation sets, and return their entries in the record."""
        import pyarrow.parquet as pq

        records = {}
        for text, named in track(sets.items(), "scoring", len(sets)) if len(sets) > 1 else sets.items():
            records[text.key], predictions = tuner.evaluate(trainer, self._with_embeddings(store, text, named))
            pq.write_table(predictions, out / f"predictions{self.tokens.file_suffix(text)}.parquet")
        own = records.pop(self.tokens.text.key)
        return {**own, "other_texts": records} if records else own

    def _with_embeddings(
        self, store: Store, text: TextJob, splits: dict[str, ShiftedSplit]
    ) -> Iterator[tuple[str, ShiftedSplit, Any]]:
        """Yield each set's name, its examples, and the word embeddings to read them with, or None for the model's."""
        for name, split in splits.items():
            language = self.tokens.language(text, name)
            yield name, split, self.adapted.embeddings(store, language) if self.adapted and language else None

    def _task_fields(self) -> dict[str, Any]:
        return {"form": self.task_format.key_fields(), "use": self.transfer.key_fields()}

    def _training_rows(
        self,
        store: Store,
        train: ShiftedSplit,
        is_chosen: np.ndarray,
        tokenizers: Tokenizers,
        joint: "JointEmbeddings | None",
    ) -> ShiftedSplit:
        """Return some training rows. The tokens of those in other languages get their ids in the `joint` table."""
        texts = itertools.compress(self.tokens.texts(store, self.tokens.text, "train"), is_chosen)
        languages = itertools.compress(self.tokens.training_languages(), is_chosen)
        parts = []
        for language, part in self.tokens.by_language(tokenizers, texts, languages):
            if language and joint and self.adapted:
                part = part.with_ids(joint.add(part.ids, self.adapted.embeddings(store, language)))
            parts.append(part)
        tokens = parts[0].joined(parts)
        return replace(train, tokens=tokens, column=lambda name: itertools.compress(train.column(name), is_chosen))
