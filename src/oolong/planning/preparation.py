"""Builds the jobs that come before training: counting words, parsing, shifting, repairing and tokenising."""

import functools
import itertools
from dataclasses import replace
from typing import Any

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.common.remarks import Remark
from oolong.data.text.words import lacks_spaces
from oolong.jobs.adapt import AdaptedSets
from oolong.jobs.count_words import CountWordsJob
from oolong.jobs.dataset import Dataset
from oolong.jobs.evaluation_text import EvaluationText
from oolong.jobs.length_limit import LengthLimit
from oolong.jobs.new_model import NewModelJob
from oolong.jobs.parse import ParseJob
from oolong.jobs.providers import ModelProvider, TokenizerProvider
from oolong.jobs.repair_embeddings import RepairEmbeddingsJob
from oolong.jobs.repair_words import RepairWordsJob
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.models.heads.base import Head
from oolong.planning.grid import Treatment
from oolong.planning.lengths import limit_of, may_cut
from oolong.planning.models import ResolvedModel
from oolong.planning.resources import ResolvedCondition, Resources, resolved_condition
from oolong.shifts.base import TextShift
from oolong.shifts.condition import BOTH, Condition, needs_of, refuse_unsuited_shifts
from oolong.shifts.morphology.idle import refuse_idle_shifts
from oolong.shifts.order import Reordering
from oolong.shifts.registry import ORIGINAL
from oolong.tasks.kinds.base import TaskFormat


class Preparation:
    """Builds the inputs of training jobs. Its methods raise `Unreachable` if they need an unreachable resource."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        # Runs that share a job share the object, so its key is computed once.
        self.inputs = functools.cache(self._make_inputs)
        self.evaluation_text = functools.cache(self._make_evaluation_text)
        self._checked: set[str] = set()
        self._model_under = functools.cache(self._make_model_under)
        self._with_tokenizer = functools.cache(self._make_with_tokenizer)
        self._may_cut = functools.cache(functools.partial(may_cut, store=resources.store))
        self._repair_job = functools.cache(self._make_repair_job)

    def repair_reads_task(self, condition_label: str, repair_label: str) -> bool:
        """Return whether a repair depends on the task. If not, all tasks share it and any pretraining after it."""
        if (repair := self.resources.repairs.get(repair_label)) is None:
            return False
        condition = self.resources.conditions[condition_label].value
        if condition is None or condition.condition.model_shifts:
            return repair.reads_target and self.resources.study.repair.task_text
        # Without a corpus, a word swap takes its word list from the task.
        return self.resources.study.repair.task_text or self.resources.corpus is None

    def _make_inputs(
        self,
        treatment: Treatment,
        full: Dataset,
        sample: Dataset,
        max_length: int,
        head: Head,
        task_format: TaskFormat | None = None,
        adapted: AdaptedSets | None = None,
    ) -> tuple[ModelProvider, TokenizeJob]:
        """Return the model and the tokens that a training job starts from, both shifted and repaired.

        `sample` is the part of the data set `full` that the job uses.
        """
        model, condition = self._resolve(treatment)
        repair = self._repair_job(treatment)
        word_repair = repair if isinstance(repair, RepairWordsJob) else None
        shifts = condition.condition.model_shifts
        provider = replace(model.provider, shifts=shifts, shift_identities=condition.model_identities)
        if isinstance(repair, RepairEmbeddingsJob):
            provider = replace(provider, updated_by=repair)

        tokenizer = _tokenizer_for(model, condition)
        limit = None
        cuts = False
        if self.resources.study.cut == "before-shift":
            unshifted = self._with_tokenizer(treatment.model, (), 0) if model.new else model
            limit = limit_of(unshifted, sample, max_length, head, task_format, adapted, treatment.seed)
            # A kept model needs the limit's tokenizer, so the job that makes it must run.
            needs_other_job = bool(limit.tokenizer.job) and limit.tokenizer.fingerprint != tokenizer.fingerprint
            cuts = needs_other_job or self._may_cut(limit, full)
        text = self._shift_job(model, condition, treatment.seed, full, sample, limit if cuts else None)
        name = tokenizer.source.location.name if tokenizer.source else model.title if tokenizer.job else "words"
        title = f"tokenise {text.title.removeprefix('shift ')} with {name}"
        title += f", after {word_repair.method.name}" if word_repair else ""
        return provider, TokenizeJob(title, text, tokenizer, max_length, head, limit, word_repair, adapted=adapted)

    def _resolve(self, treatment: Treatment) -> tuple[ResolvedModel, ResolvedCondition]:
        model = self.resources.models[treatment.model].get()
        condition = self.resources.conditions[treatment.condition].get()
        return self._model_under(treatment) if model.new else model, condition

    def _make_model_under(self, treatment: Treatment) -> ResolvedModel:
        """Return a new model with its tokenizer, which conditions share if they differ only in word order."""
        model = self.resources.models[treatment.model].get()
        resolved = self.resources.conditions[treatment.condition].get()
        assert model.new
        shifts = [*itertools.takewhile(lambda shift: "tokenizer" not in shift.needs, resolved.condition.text_shifts)]
        lexical = tuple(shift for shift in shifts if getattr(shift, "factor", None) != Reordering.factor)
        sample = model.new.corpus.stats.samples["train"]
        if len(lexical) < len(shifts) and any(lacks_spaces(text) for (text,) in sample):
            self.resources.notes.append(
                f"{treatment.condition} moves the characters of text without spaces, which breaks up the tokens of "
                f"{model.title}. To move whole tokens, put `split-pieces` first."
            )
        return self._make_with_tokenizer(treatment.model, lexical, treatment.seed, resolved.condition.label)

    def _make_with_tokenizer(
        self, title: str, shifts: tuple[TextShift, ...], seed: int, label: str = ORIGINAL
    ) -> ResolvedModel:
        """Return a new model, whose tokenizer is trained on its corpus after these shifts."""
        model = self.resources.models[title].get()
        assert model.new
        condition = resolved_condition(Condition(label, shifts, (BOTH,) * len(shifts)))
        text = self._shift_job(model, condition, seed, model.new.corpus, model.new.corpus)
        job = NewModelJob(f"make {model.title} for {text.title.removeprefix('shift ')}", model.new.recipe, text)
        tokenizer = TokenizerProvider(job=job, causal=model.family == "causal")
        return replace(model, provider=replace(model.provider, origin=job, tokenizer=tokenizer))

    def _make_evaluation_text(
        self, treatment: Treatment, full: Dataset, sample: Dataset, limit: LengthLimit | None
    ) -> ShiftTextJob:
        """Return the job that shifts the evaluation sets, for a condition that treats them unlike the training set."""
        model, condition = self._resolve(treatment)
        condition = condition.evaluation or condition
        return self._shift_job(model, condition, treatment.seed, full, sample.evaluation_part, limit)

    def _shift_job(
        self,
        model: ResolvedModel,
        condition: ResolvedCondition,
        run_seed: int,
        full: Dataset,
        sample: Dataset,
        limit: LengthLimit | None = None,
    ) -> ShiftTextJob:
        """Return the job that shifts `sample`. If there is no corpus, a word swap takes its words from `full`."""
        shifts = condition.condition.text_shifts
        name = sample.source.name
        self._check_shifts(condition, sample)
        needs = needs_of(shifts)
        unscored = self.resources.unscored if sample.task and sample.task.kind.labels_words else None
        parsers = self.resources.parsers_for(sample, (*shifts, unscored) if unscored else shifts)
        seed_suffix = f" seed {run_seed}"
        parse_title = f"parse {name}{'' if sample.seed is None else seed_suffix}"
        parses = tuple(
            ParseJob(parse_title, sample, parser, tuple(split for split in parsers if parsers[split] is parser))
            for parser in {id(parser): parser for parser in parsers.values()}.values()
        )
        title = f"shift {name} {condition.condition.label if shifts else 'original'}"
        title += " for evaluation" if sample.max_train == 0 else ""
        title += seed_suffix if "seed" in needs or sample.seed is not None else ""
        # The job gets only what its shifts need, so that more runs can share it.
        seed = run_seed if "seed" in needs else None
        words = self._word_count_job(model, full) if "words" in needs else None
        tokenizer = _tokenizer_for(model, condition) if "tokenizer" in needs else None
        identities = condition.text_identities
        learnt = {job.key: job for job in self.resources.languages.lexicons.values()}
        lexicons = tuple(
            learnt[each["lexicon"]] for s, each in zip(shifts, identities, strict=True) if "lexicon" in s.needs
        )
        job = ShiftTextJob(
            title,
            sample,
            shifts,
            identities,
            seed,
            parses,
            words,
            tokenizer,
            lexicons=lexicons,
            limit=limit,
            unscored=unscored,
        )
        return self.resources.plugin_texts.with_current_text(job)

    def _check_shifts(self, condition: ResolvedCondition, data: Dataset) -> None:
        """Check once, whatever the number of models and seeds, that the shifts can change the text."""
        splits = [split for split, size in data.sizes.items() if size]
        if (key := digest(condition.text_identities, data.source.name, splits)) not in self._checked:
            samples = {f"{data.source.name}, {split}": data.stats.samples[split] for split in splits}
            refuse_unsuited_shifts(condition.condition.text_shifts, samples)
            if data.source.has_trees:  # a parser's trees are checked by the job that shifts them
                trees = (example.tree or [] for split in splits for example in data.source.examples(split))
                refuse_idle_shifts(condition.condition.text_shifts, trees, data.source.name)
            self._checked.add(key)

    def _word_count_job(self, model: ResolvedModel, fallback: Dataset) -> CountWordsJob:
        """Return the job that lists a word swap's words: those of the corpus, or else those of `fallback`.

        The list ignores sampling, so that pretraining, fine-tuning and all splits get the same swap.
        """
        corpus = model.new.corpus if model.new else self.resources.corpus and self.resources.corpus.get()
        data = corpus or fallback
        splits = ("train",) if corpus else tuple(data.sizes)
        return CountWordsJob(f"count the words of {data.source.name}", data, splits)

    def _make_repair_job(self, treatment: Treatment) -> RepairEmbeddingsJob | RepairWordsJob | None:
        """Return the treatment's repair, if any: of the embeddings after a model shift, or else of the swapped text."""
        if (repair := self.resources.repairs.get(treatment.repair)) is None:
            return None
        model, condition = self._resolve(treatment)
        resources = self.resources
        method = repair.method
        seed = treatment.seed
        task = resources.tasks[treatment.task].get() if treatment.task else None
        reads_task = resources.study.repair.task_text or not repair.reads_target
        texts = [task.training_part()] if task and task.sizes["train"] and reads_task else []
        if repair.reads_target or not (texts or condition.condition.model_shifts):
            texts += filter(None, [resources.repair_text("target")])
            if not texts:
                raise InputError(f"{repair.label} has no text to read; set `repair.target` or `repair.task_text`")
        source = resources.repair_text("source") if "source" in method.reads else None
        if "source" in method.reads and source is None:
            raise InputError(f"{repair.label} needs text in the model's language; set `repair.source`")

        targets = tuple(self._shift_job(model, condition, treatment.seed, task or text, text) for text in texts)
        evaluated = [task] if task else [lookup.value for lookup in resources.tasks.values() if lookup.value]
        if repair.stages.steps and resources.study.has_continued_regime and resources.corpus:
            evaluated.append(resources.corpus.get())  # its held-out loss is reported
        scored = EvaluationText(tuple(evaluated))
        read = [*texts, *filter(None, [source])]
        excluded_rows = tuple(_rows_in_evaluation_sets(text, scored) for text in read)
        for text, rows in zip(read, excluded_rows, strict=True):
            if rows:
                note = f"{text.source.name}: {len(rows):,} passages have evaluation text, so repairs leave them out."
                resources.notes.append(Remark(note))
        repair_seed = seed if method.seeded or repair.stages.steps else None
        title = f"{model.title} repair of {condition.condition.label} by {repair.label}"
        title += f" for {task.source.name}" if task else ""
        title += f" seed {seed}" if repair_seed is not None or any(text.seed is not None for text in targets) else ""
        shared: dict[str, Any] = {
            "title": title,
            "model": model.provider.origin,
            "method": method,
            "method_identity": repair.identity,
            "targets": targets,
            "source": source,
            "excluded_rows": excluded_rows,
            "words": repair.words,
            "seed": repair_seed,
            "precision": resources.precision,
        }
        if not condition.condition.model_shifts:
            return RepairWordsJob(**shared)
        counts = [shift.segment_rows() for shift in condition.condition.model_shifts]
        types = next(filter(None, reversed(counts)), None)  # the last shift to set the number of token types wins
        return RepairEmbeddingsJob(**shared, new_tokenizer=condition.tokenizer, token_types=types, stages=repair.stages)


def _rows_in_evaluation_sets(text: Dataset, evaluation: EvaluationText) -> tuple[int, ...]:
    """Return the training rows of `text` that have evaluation text."""

    def compute() -> list[int]:
        return evaluation.rows_in(example.fields for example in text.examples("train", "checking"))

    return tuple(disk_cached(["rows with evaluation text", text.key_fields(), evaluation.fingerprint], compute))


def _tokenizer_for(model: ResolvedModel, condition: ResolvedCondition) -> TokenizerProvider:
    return TokenizerProvider(condition.tokenizer) if condition.tokenizer else model.provider.tokenizer
