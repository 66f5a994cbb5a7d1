"""The jobs that come before training: shifting, repairing and tokenising."""

import functools
from typing import Any

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.data.overlap import normalized_words
from oolong.jobs.count_words import CountWordsJob
from oolong.jobs.dataset import Dataset
from oolong.jobs.parse import ParseJob
from oolong.jobs.providers import TokenizerProvider
from oolong.jobs.repair_embeddings import RepairEmbeddingsJob
from oolong.jobs.repair_words import RepairWordsJob
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.planning.models import ResolvedModel
from oolong.planning.repairs import ResolvedRepair
from oolong.planning.resources import ResolvedCondition, Resources
from oolong.shifts.condition import needs_of


class Preparation:
    def __init__(self, resources: Resources, precision: str) -> None:
        self.resources, self.precision = resources, precision
        # Runs that share a job share the object, so its key is computed once.
        self.tokens = functools.cache(self._tokens)
        self.repair = functools.cache(self._repair)

    def reads_task(self, condition: str, repair: str) -> bool:
        """Whether a repair depends on the task. If not, all tasks share it, and its pretraining."""
        if (ready := self.resources.repairs.get(repair)) is None:
            return False
        found = self.resources.conditions[condition].found
        if found is None or found.swaps_rows:
            return ready.reads_target and self.resources.study.repair.task_text
        return self.resources.study.repair.task_text or self.resources.corpus is None  # its words are the swap's list

    def _tokens(
        self,
        whole: Dataset,
        data: Dataset,
        model: ResolvedModel,
        condition: ResolvedCondition,
        seed: int,
        max_length: int,
        head: str,
        repair: RepairWordsJob | None,
    ) -> TokenizeJob:
        text, tokenizer = self._shifted(whole, data, model, condition, seed), _tokenizer_for(model, condition)
        name = tokenizer.source.location.name if tokenizer.source else model.title if tokenizer.job else "words"
        title = f"tokenise {text.title.removeprefix('shift ')} with {name}"
        return TokenizeJob(
            f"{title}, after {repair.method.name}" if repair else title, text, tokenizer, max_length, head, repair
        )

    def _shifted(
        self, whole: Dataset, data: Dataset, model: ResolvedModel, condition: ResolvedCondition, seed: int
    ) -> ShiftTextJob:
        """`whole` gives a word swap its list, if the study has no corpus."""
        shifts, tokenizer = condition.condition.text_shifts, _tokenizer_for(model, condition)
        needs, parsers = needs_of(shifts), self.resources.parsers_for(data, shifts)
        sample = "" if data.seed is None else f" seed {seed}"
        title = f"{data.source.name} {condition.condition.label if shifts else 'original'}"
        if "seed" in needs or data.seed is not None:
            title += f" seed {seed}"
        by_parser = {id(parser): parser for parser in parsers.values()}.values()
        parses = tuple(
            ParseJob(
                f"parse {data.source.name}{sample}", data, parser, tuple(s for s in parsers if parsers[s] is parser)
            )
            for parser in by_parser
        )
        return ShiftTextJob(
            f"shift {title}",
            data,
            shifts,
            condition.text_identities,
            seed=seed if "seed" in needs else None,
            parses=parses,
            words=self._word_list(whole) if "words" in needs else None,
            tokenizer=tokenizer if "tokenizer" in needs else None,
        )

    def _word_list(self, at_hand: Dataset) -> CountWordsJob:
        """One list serves both stages and all splits, whatever the sample."""
        corpus = self.resources.corpus
        data, splits = (corpus.get(), ("train",)) if corpus else (at_hand, tuple(at_hand.sizes))
        return CountWordsJob(f"count the words of {data.source.name}", data, splits)

    def _repair(
        self,
        model: ResolvedModel,
        condition: ResolvedCondition,
        repair: ResolvedRepair,
        task: Dataset | None,
        seed: int,
    ) -> RepairEmbeddingsJob | RepairWordsJob:
        resources, method = self.resources, repair.method
        texts = [task.training_part()] if task and (resources.study.repair.task_text or not repair.reads_target) else []
        if repair.reads_target or not (texts or condition.swaps_rows):
            texts += filter(None, [resources.repair_text("target")])
            if not texts:
                raise InputError(f"{repair.label} has no text to read; set `repair.target` or `repair.task_text`")
        source = resources.repair_text("source") if "source" in method.reads else None
        if "source" in method.reads and source is None:
            raise InputError(f"{repair.label} needs text in the model's language; set `repair.source`")

        targets = tuple(self._shifted(task or text, text, model, condition, seed) for text in texts)
        judges = [task] if task else [each.found for each in resources.tasks.values() if each.found]
        if repair.stages.steps and resources.study.continues and resources.corpus:
            judges.append(resources.corpus.get())  # its held-out loss is reported
        unread = tuple(_evaluated_rows(text, judges) for text in (*texts, *filter(None, [source])))
        own_seed = seed if method.seeded or repair.stages.steps else None
        title = f"{model.title} repair of {condition.condition.label} by {repair.label}"
        title += f" for {task.source.name}" if task else ""
        title += f" seed {seed}" if own_seed is not None or any(text.seed is not None for text in targets) else ""
        shared: dict[str, Any] = {
            "title": title,
            "model": model.provider.origin,
            "method": method,
            "method_identity": repair.identity,
            "targets": targets,
            "source": source,
            "excluded_rows": unread,
            "words": repair.words,
            "seed": own_seed,
            "precision": self.precision,
        }
        if not condition.swaps_rows:
            return RepairWordsJob(**shared)
        counts = [shift.segment_rows() for shift in condition.condition.model_shifts]
        segment_rows = next(filter(None, reversed(counts)), None)
        return RepairEmbeddingsJob(
            **shared, new_tokenizer=condition.tokenizer, token_types=segment_rows, stages=repair.stages
        )


def _evaluated_rows(text: Dataset, judges: list[Dataset]) -> tuple[int, ...]:
    """The rows of a text that also stand in an evaluation set."""

    def compute() -> list[int]:
        sets = (data.examples(split, "reading") for data in judges for split in data.sizes if split != "train")
        evaluated = {
            tuple(normalized_words(field)) for examples in sets for each in examples for field in each.fields
        } - {()}
        examples = text.examples("train", "checking")
        return [
            each.row for each in examples if any(tuple(normalized_words(field)) in evaluated for field in each.fields)
        ]

    return tuple(disk_cached(["evaluated rows", text.key_fields(), [data.key_fields() for data in judges]], compute))


def _tokenizer_for(model: ResolvedModel, condition: ResolvedCondition) -> TokenizerProvider:
    return TokenizerProvider(condition.tokenizer) if condition.tokenizer else model.provider.tokenizer
