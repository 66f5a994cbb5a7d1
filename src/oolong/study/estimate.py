"""Estimated time and disk for each job, from its token count and the machine's matrix-product rate."""

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from oolong.common.cache import remember
from oolong.models.tokens import tokenize
from oolong.shifts.base import Setting
from oolong.shifts.condition import Rewriter, needs_parse
from oolong.study.jobs.base import Context, Job
from oolong.study.jobs.repair import Repair, RepairRows
from oolong.study.jobs.text import Data, Parse, ShiftText, Tokenize
from oolong.study.jobs.train import Finetune, Pretrain, TrainingJob
from oolong.training.speed import matmul_rate

# The share of the matrix-product rate that training reaches, by device and by whether the model packs.
EFFICIENCY = {("cpu", True): 0.8, ("cpu", False): 0.6}
GPU_EFFICIENCY = 0.25
UPDATE_FLOPS = 200  # an optimiser step takes as long as this many operations per parameter, on a CPU
LAYER_FLOPS = 2.5e6  # what a layer spends on a token beside its matrix products, which shows in narrow models
GPU_SECONDS_PER_LAYER = 0.002  # the least a step takes, spent launching kernels
LOADING_SECONDS = 1.0
USUAL_REPAIR_WORDS = 300_000
WORDS_PER_SECOND = {"count": 2e6, "spacy": 6e3, "stanza": 4e2, "galactic": 1.2e4, "shift": 4e5, "tokenize": 3e5}


class Cost(NamedTuple):
    seconds: float
    bytes: float


class Estimator:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._rate = functools.cache(lambda: matmul_rate(context.hardware))
        self._lengths = functools.cache(self._measure_lengths)
        self._words = functools.cache(_count_words)
        self._guesses: dict[str, dict[str, list[float]]] = {}

    def cost(self, job: Job) -> Cost:
        if isinstance(job, TrainingJob):
            return self._training(job)
        if isinstance(job, Repair):
            return self._repair(job)
        if data := getattr(job.text if isinstance(job, Tokenize) else job, "data", None):
            words = self._words(data)
            activity = job.parser.library if isinstance(job, Parse) else job.kind
            if isinstance(job, ShiftText) and any(shift.name == "galactic" for shift in job.shifts):
                activity = "galactic"
            per_word = {"shift": 2.5, "tokenize": 7, "parse": 32}.get(job.kind, 0)
            return Cost(0.05 + words / WORDS_PER_SECOND[activity], per_word * words + 4000)
        return Cost(0, 0)

    def _repair(self, job: Repair) -> Cost:
        """Rough: a method's work grows with the text, up to its usual cost."""
        words = sum(min(self._words(text.data), job.words) for text in job.targets)
        work, facts = job.method.operations * min(words / USUAL_REPAIR_WORDS, 1), job.model.facts
        steps = sum(job.stages.steps.values()) if isinstance(job, RepairRows) else 0
        if steps and isinstance(job, RepairRows):
            work += steps * job.stages.batch_size * job.stages.max_length / 2 * 6 * facts.body_parameters
        seconds = work / (self._rate() * EFFICIENCY.get((self.context.hardware.device, True), GPU_EFFICIENCY))
        reading = (words + (self._words(job.source) if job.source else 0)) / WORDS_PER_SECOND["tokenize"]
        return Cost(LOADING_SECONDS + reading + seconds, 100 * facts.vocabulary + 4 * facts.parameters * bool(steps))

    def _training(self, job: TrainingJob) -> Cost:
        facts, data, schedule = job.model.source.facts, job.tokens.text.data, job.schedule
        borrowed = job.tokens.tokenizer.borrowed
        vocabulary = job.tokens.tokenizer.facts["size"] if borrowed else facts.vocabulary
        body, table = facts.body_parameters, vocabulary * facts.width
        share_wanted = job.mask_rate if isinstance(job, Pretrain) else 0.0
        # A packed pass skips five sixths of the last layer for the tokens that nothing reads.
        skipped = 5 / 6 * (1 - share_wanted) / facts.layers if facts.packs else 0
        per_token = 2 * (body * (1 - skipped) + table * share_wanted)
        device = self.context.hardware.device
        per_token += facts.layers * LAYER_FLOPS * (device == "cpu")

        flops = {}
        for split, (length, squared) in self._lengths(job.tokens).items():
            attention = 4 * facts.layers * facts.width * squared
            flops[split] = data.sizes[split] * (per_token * length + 3 * attention)  # attention runs slower
        steps = schedule.steps
        if isinstance(job, Finetune) and job.savings:  # early stopping can't be foreseen
            steps += len(job.rivals) * (job.savings.drop_rates_at or 0)
        passes = steps / -(-data.sizes["train"] // schedule.batch_size)
        work = (3 if job.train == "all" else 2) * passes * flops.pop("train")
        work += sum(flops.values()) * (2 if isinstance(job, Pretrain) else 1)

        seconds = work / (self._rate() * EFFICIENCY.get((device, facts.packs), GPU_EFFICIENCY))
        if device == "cpu":
            updated = body * (job.train == "all") + table * (1 if isinstance(job, Pretrain) else 0.2)
            seconds += steps * updated * UPDATE_FLOPS / self._rate()
        else:
            seconds = max(seconds / job.processes, steps * facts.layers * GPU_SECONDS_PER_LAYER)
        kept = not isinstance(job, Finetune) or job.keep_model
        weights = 4 * (facts.parameters + (vocabulary - facts.vocabulary) * facts.width) * kept
        evaluated = sum(data.sizes.values()) - data.sizes["train"]
        return Cost(seconds + LOADING_SECONDS, weights + 20 * (schedule.steps + evaluated) + 8000)

    def _measure_lengths(self, job: Tokenize) -> dict[str, list[float]]:
        """By split, the mean number of tokens and the mean of its square, from a sample."""
        text = job.text
        respelling = [i for i, shift in enumerate(text.shifts) if shift.changes_length and not needs_parse([shift])]
        key = repr([text.data.fingerprint, job.settings(), [text.identities[i] for i in respelling]])
        if key not in self._guesses:
            self._guesses[key] = remember(["lengths", key], lambda: _sample_lengths(job, text, respelling))
        return self._guesses[key]


def _sample_lengths(job: Tokenize, text: ShiftText, respelling: list[int]) -> dict[str, list[float]]:
    samples = text.data.survey.samples
    words = Counter(word for sample in samples.values() for fields in sample for word in " ".join(fields).split())
    rewriter = Rewriter([text.shifts[i] for i in respelling], Setting(0, lambda: words, job.tokenizer))
    moments = {}
    for split, sample in samples.items():
        lengths = np.diff(tokenize(job.tokenizer.load(), map(rewriter.fields, sample), job.max_length).offsets)
        moments[split] = [float(lengths.mean()), float((lengths**2).mean())] if sample else [0.0, 0.0]
    return moments


def _count_words(data: Data) -> float:
    return sum(
        data.sizes[split] * sum(len(" ".join(fields).split()) for fields in sample) / len(sample)
        for split, sample in data.survey.samples.items()
        if sample
    )
