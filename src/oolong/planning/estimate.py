"""Estimated time and disk for each job, from its token count and the machine's matrix-product rate."""

import functools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from oolong.common.cache import disk_cached
from oolong.jobs.base import Job, JobContext
from oolong.jobs.dataset import Dataset
from oolong.jobs.parse import ParseJob
from oolong.jobs.pretrain_word_model import PretrainWordModelJob
from oolong.jobs.repair import RepairEmbeddingsJob, RepairJob
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.jobs.train import ContinuedPretrainingJob, FinetuneJob, TrainingJob
from oolong.models.head_inputs import tokenize_for_head
from oolong.models.source import ModelInfo, ModelSource
from oolong.models.transfer import TASK_WIDTH
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, word_tokenizer
from oolong.shifts.base import ShiftContext
from oolong.shifts.condition import Rewriter, needs_parse
from oolong.training.speed import matmul_rate

# The share of the matrix-product rate that training reaches, on a CPU, by whether the model packs.
EFFICIENCY = {True: 0.8, False: 0.6}
RECURRENT_EFFICIENCY = 0.4
GPU_EFFICIENCY = 0.25
UPDATE_FLOPS = 200  # an optimiser step takes as long as this many operations per parameter, on a CPU
LAYER_FLOPS = 2.5e6  # what a layer spends on a token beside its matrix products, which shows in narrow models
GPU_SECONDS_PER_LAYER = 0.002  # the least a step takes, spent launching kernels
LOADING_SECONDS = 1.0
USUAL_REPAIR_WORDS = 300_000
USUAL_FEATURES = {"scratch": 100, "vectors-frozen": 100, "vectors-tuned": 100, "cove": 400, "elmo": 1024}
STEP_SECONDS = 0.02  # of a task network, beside its matrix products
GENERATING = 4  # a token that is generated costs as much as this many that are read
TOKENS_PER_WORD = 1.4
BYTES_PER_WORD = 5.5
WORD2VEC_RATE = 6e6  # words a second, times their width
WORDS_PER_SECOND = {"count": 2e6, "spacy": 6e3, "stanza": 4e2, "galactic": 1.2e4, "shift": 4e5, "tokenize": 3e5}


class Cost(NamedTuple):
    seconds: float
    bytes: float


class Estimator:
    def __init__(self, context: JobContext) -> None:
        self.context = context
        self._rate = functools.cache(lambda: matmul_rate(context.hardware))
        self._lengths = functools.cache(self._measure_lengths)
        self._words = functools.cache(_count_words)
        self._guesses: dict[str, dict[str, list[float]]] = {}

    def cost(self, job: Job) -> Cost:
        if isinstance(job, TrainingJob):
            return self._training(job)
        if isinstance(job, PretrainWordModelJob):
            return self._pretraining_words(job)
        if isinstance(job, RepairJob):
            return self._repair(job)
        if data := getattr(job.text if isinstance(job, TokenizeJob) else job, "data", None):
            words = self._words(data)
            activity = job.parser.library if isinstance(job, ParseJob) else job.kind
            if isinstance(job, ShiftTextJob) and any(shift.name == "galactic" for shift in job.shifts):
                activity = "galactic"
            per_word = {"shift": 2.5, "tokenize": 7, "parse": 32}.get(job.kind, 0)
            return Cost(0.05 + words / WORDS_PER_SECOND[activity], per_word * words + 4000)
        return Cost(0, 0)

    def _repair(self, job: RepairJob) -> Cost:
        """Rough: a method's work grows with the text, up to its usual cost."""
        words = sum(min(self._words(text.data), job.words) for text in job.targets)
        work, info = job.method.operations * min(words / USUAL_REPAIR_WORDS, 1), job.model.info
        steps = sum(job.stages.steps.values()) if isinstance(job, RepairEmbeddingsJob) else 0
        if steps and isinstance(job, RepairEmbeddingsJob):
            work += steps * job.stages.batch_size * job.stages.max_length / 2 * 6 * info.body_parameters
        seconds = work / self._speed(EFFICIENCY[True])
        reading = (words + (self._words(job.source) if job.source else 0)) / WORDS_PER_SECOND["tokenize"]
        return Cost(LOADING_SECONDS + reading + seconds, 100 * info.vocabulary + 4 * info.parameters * bool(steps))

    def _pretraining_words(self, job: PretrainWordModelJob) -> Cost:
        recipe = job.recipe
        words = min(recipe.words or math.inf, sum(path.stat().st_size for path in job.text.paths) / BYTES_PER_WORD)
        if recipe.kind == "vectors":
            return Cost(words * recipe.epochs * recipe.width / WORD2VEC_RATE, 12 * recipe.width * 25 * words**0.5)
        output = 3000 if recipe.kind == "elmo" else recipe.vocabulary_size
        parameters = 16 * recipe.layers * recipe.width**2 + output * recipe.width
        return Cost(words * recipe.epochs * 6 * parameters / self._speed(RECURRENT_EFFICIENCY), 4 * parameters + 1e7)

    def _speed(self, cpu_efficiency: float) -> float:
        return self._rate() * (cpu_efficiency if self.context.hardware.device == "cpu" else GPU_EFFICIENCY)

    def _training(self, job: TrainingJob) -> Cost:
        data, config, source = job.tokens.text.data, job.config, job.model.source
        steps = config.steps
        if isinstance(job, FinetuneJob) and job.savings:  # early stopping can't be foreseen
            steps += len(job.rivals) * (job.savings.drop_rates_at or 0)
        passes = steps / -(-data.sizes["train"] // config.batch_size)
        seconds, weights = LOADING_SECONDS, 1e7
        if isinstance(job, FinetuneJob) and job.transfer.has_task_network:
            inputs = source.info.width if isinstance(source, ModelSource) else USUAL_FEATURES[job.transfer.method]
            tokens = {split: data.sizes[split] * length for split, (length, _) in self._lengths(job.tokens).items()}
            read = 3 * passes * tokens.pop("train") + sum(tokens.values())
            seconds += read * 2 * 8 * TASK_WIDTH * (inputs + TASK_WIDTH) / self._speed(RECURRENT_EFFICIENCY)
            seconds += steps * STEP_SECONDS
        if isinstance(source, ModelSource):
            seconds += self._transformer(job, source.info, steps, passes)
            weights = 4 * (
                source.info.parameters + (_vocabulary(job, source.info) - source.info.vocabulary) * source.info.width
            )
        evaluated = sum(data.sizes.values()) - data.sizes["train"]
        kept = not isinstance(job, FinetuneJob) or bool(job.keeping)
        return Cost(seconds, weights * kept + 20 * (config.steps + evaluated) + 8000)

    def _transformer(self, job: TrainingJob, info: ModelInfo, steps: int, passes: float) -> float:
        data, device = job.tokens.text.data, self.context.hardware.device
        task_format, method = (
            (job.task_format, job.transfer.method) if isinstance(job, FinetuneJob) else (None, "finetune")
        )
        body, table = info.body_parameters, _vocabulary(job, info) * info.width
        predicted = (
            (1.0 if info.family == "causal" else job.mask_rate) if isinstance(job, ContinuedPretrainingJob) else 0.0
        )
        # A packed pass skips five sixths of the last layer for the tokens that nothing reads.
        reads_all = method == "frozen" or (task_format is not None and task_format.head != "sequence")
        skipped = 5 / 6 * (1 - predicted) / info.layers if info.packs and not reads_all else 0
        per_token = 2 * (body * (0.5 if info.family == "seq2seq" else 1 - skipped) + table * predicted)
        per_token += info.layers * LAYER_FLOPS * (device == "cpu")
        writes = task_format is not None and task_format.head == "text"
        answer = (TOKENS_PER_WORD * data.stats.answer_words + 2) * (per_token + 2 * table) * writes

        flops = {}
        for split, (length, squared) in self._lengths(job.tokens).items():
            texts = 1 + ((task_format and task_format.shots) or 0)
            attention = 4 * info.layers * info.width * squared * texts**2
            written = answer * (
                1 if split == "train" or not task_format or task_format.labels else GENERATING * task_format.beams
            )
            # Attention runs slower than the matrix products.
            flops[split] = data.sizes[split] * (per_token * length * texts + 3 * attention + written)
        updates_all = job.train == "all" and method in ("finetune", "random")
        work = flops.pop("train") * (1 if method == "frozen" else (3 if updates_all else 2) * passes)
        work += sum(flops.values()) * (2 if isinstance(job, ContinuedPretrainingJob) else 1)

        seconds = work / self._speed(EFFICIENCY[info.packs and method != "frozen"])
        if device != "cpu":
            return max(seconds / job.processes, steps * info.layers * GPU_SECONDS_PER_LAYER)
        rows = (
            table
            * (1 if isinstance(job, ContinuedPretrainingJob) or writes else 0.2)
            * (method not in ("lora", "frozen"))
        )
        return seconds + steps * (body * updates_all + rows) * UPDATE_FLOPS / self._rate()

    def _measure_lengths(self, job: TokenizeJob) -> dict[str, list[float]]:
        """By split, the mean number of tokens and the mean of its square, from a sample."""
        text = job.text
        respelling = [i for i, shift in enumerate(text.shifts) if shift.changes_length and not needs_parse([shift])]
        key = repr([text.data.fingerprint, job.settings(), [text.identities[i] for i in respelling]])
        if key not in self._guesses:
            self._guesses[key] = disk_cached(["lengths", key], lambda: _sample_lengths(job, text, respelling))
        return self._guesses[key]


def _sample_lengths(job: TokenizeJob, text: ShiftTextJob, respelling: list[int]) -> dict[str, list[float]]:
    samples = text.data.stats.samples
    words = Counter(word for sample in samples.values() for fields in sample for word in " ".join(fields).split())
    rewriter = Rewriter([text.shifts[i] for i in respelling], ShiftContext(0, lambda: words, job.tokenizer))
    tokenizer, moments = job.tokenizer.load() if job.tokenizer else word_tokenizer(list(SPECIAL_TOKENS)), {}
    for split, sample in samples.items():
        lengths = np.diff(tokenize_for_head(job.head, tokenizer, map(rewriter.fields, sample), job.max_length).offsets)
        moments[split] = [float((lengths**power).sum()) / max(len(sample), 1) for power in (1, 2)]
    return moments


def _vocabulary(job: TrainingJob, info: ModelInfo) -> int:
    tokenizer = job.tokens.tokenizer
    return int(tokenizer.info["size"]) if tokenizer and tokenizer.borrowed else info.vocabulary


def _count_words(data: Dataset) -> float:
    return sum(
        data.sizes[split] * sum(len(" ".join(fields).split()) for fields in sample) / len(sample)
        for split, sample in data.stats.samples.items()
        if sample
    )
