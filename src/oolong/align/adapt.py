"""Moving a model to a new language: a tokenizer, the best map onto it, and some pretraining."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oolong.align.base import AlignmentMethod
from oolong.align.bits_per_byte import bits_per_byte
from oolong.align.fit_score import fit_warning
from oolong.align.new_tokenizer import quality, train_language_tokenizer
from oolong.align.passages import Passages
from oolong.align.problem import AlignmentProblem
from oolong.align.retraining import objective_for, retrain
from oolong.align.stages import Stages
from oolong.common.errors import InputError
from oolong.common.files import atomic_folder, write_json
from oolong.common.hashing import derive_seed
from oolong.common.progress import log
from oolong.common.versions import library_versions
from oolong.data.corpus import count_words
from oolong.data.selection import take_budget
from oolong.models.pretrained import Pretrained
from oolong.models.tokenizer import Tokenizer, vocabulary_size
from oolong.training.config import Runtime, TrainConfig
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_runner
from oolong.training.trainer import Trainer

FORMAT = 1
RECORD = "oolong.json"
MIN_WORDS = 1000
HELD_OUT_SHARE, HELD_OUT_WORDS = 0.05, 2500  # for each of the two held-out parts
BLOCKS = 200  # held-out text comes in runs, so that few documents are on both sides
EMBEDDING_SHARE = 0.25  # of the steps


@dataclass(frozen=True)
class Adaptation:
    model: Pretrained
    texts: Sequence[str]
    source_text: Sequence[str]
    methods: Sequence[AlignmentMethod]
    hardware: Hardware
    seed: int

    def run(
        self, tokenizer: Tokenizer | None, size: int | None, steps: int, minutes: float | None
    ) -> tuple[Pretrained, dict[str, Any]]:
        """The adapted model, and the record of how it was made."""
        parts = divide(self.texts, self.seed)
        train, old = parts["train"], self.model.tokenizer
        tokenizer = tokenizer or train_language_tokenizer(old, train, size)
        lengths = {"original": old, "new": tokenizer}
        record: dict[str, Any] = {
            "words": {name: sum(map(count_words, texts)) for name, texts in parts.items()},
            "tokenizers": {name: quality(each, parts["test"] + parts["selection"]) for name, each in lengths.items()},
        }

        def measure(model: Pretrained) -> dict[str, Any]:
            return {name: bits_per_byte(model, parts[name], self.hardware) for name in ("selection", "test")}

        scores: dict[str, dict[str, Any]] = {}
        target, maps = Passages.encode(tokenizer, train), {}
        shared = (target, self.source_text, self.hardware, self.seed, tokenizer, train)
        problem, draws = (
            AlignmentProblem(self.model, vocabulary_size(tokenizer), *shared),
            derive_seed(self.seed, "rows"),
        )
        if not replace(self.model, tokenizer=tokenizer).frame[0] and self.model.causal:
            raise InputError("a causal model needs a start or end token to predict from; choose another --tokenizer")
        record |= {"unadapted": measure(self.model), "failed": {}}
        for method in self.methods:
            began = time.monotonic()
            try:
                maps[method.name] = found = method.align(problem)
            except InputError as error:
                if len(record["failed"]) == len(self.methods) - 1:
                    raise
                record["failed"][method.name] = str(error)
                continue
            about = {
                "blind": method.blind,
                "seconds": round(time.monotonic() - began, 1),
                "warning": fit_warning(found.fit),
            }
            scores[method.name] = measure(found.apply(self.model, tokenizer, draws)) | about | method.identity()
            scores[method.name]["rows"] = found.origins()
            log(f"{method.name}: {scores[method.name]['selection']:.3f} bits per byte")
        chosen = min(scores, key=lambda name: scores[name]["selection"])
        model = maps[chosen].apply(self.model, tokenizer, draws)
        record |= {"methods": scores, "chosen": chosen, "training": None}

        if minutes is not None:
            steps = int(60 * minutes / self._step_seconds(model, target))
        if steps:
            first = int(EMBEDDING_SHARE * steps)
            stages = Stages(embeddings=first, all=steps - first)
            trained, losses = retrain(model, target, stages, Runtime(self.hardware), self.seed)
            after = measure(trained)
            after["kept"] = after["selection"] < scores[chosen]["selection"]
            record["training"] = after | {"stages": stages.model_dump(), "losses": losses}
            model = trained if after["kept"] else model
        return model, record

    def _step_seconds(self, model: Pretrained, target: Passages) -> float:
        stages, seconds = Stages(), []
        objective = objective_for(model, target, stages.max_length)
        training = Trainer(lm_runner(model, self.hardware), objective, TrainConfig(4, stages.batch_size, 1e-5, 0, 0))
        for step in range(1, 5):
            began = time.monotonic()
            training.run(until=step)
            seconds.append(time.monotonic() - began)
        return float(np.mean(seconds[1:]))


def divide(texts: Sequence[str], seed: int) -> dict[str, list[str]]:
    """Into text to train on, text to choose a method by, and text to report on. No passage is in two."""
    texts = list(dict.fromkeys(texts))
    total = sum(map(count_words, texts))
    if total < MIN_WORDS or len(texts) < 10:
        raise InputError(f"the text has {total:,} words in {len(texts):,} lines; give {MIN_WORDS:,} in 10, or more")
    wanted = min(HELD_OUT_SHARE * total, HELD_OUT_WORDS)
    blocks = np.array_split(np.arange(len(texts)), min(len(texts), max(BLOCKS, int(total / wanted * 10))))
    remaining = (blocks[i] for i in np.random.default_rng(derive_seed(seed, "held out")).permutation(len(blocks)))
    parts = {}
    for name in ("selection", "test"):
        taken = take_budget(remaining, wanted, lambda block: sum(count_words(texts[i]) for i in block))
        parts[name] = [texts[i] for block in taken for i in block]
    parts["train"] = [texts[i] for i in sorted(itertools.chain(*remaining))]
    if sum(map(count_words, parts["train"])) < total / 2:
        raise InputError("a few lines hold most of the text; put each paragraph on a line of its own")
    return parts


def write(model: Pretrained, record: dict[str, Any], out: Path) -> dict[str, Any]:
    """The folder appears whole or not at all."""
    record = {"format": FORMAT, **record, "libraries": library_versions()}
    with atomic_folder(out) as folder:
        model.save(model.language_model(0), folder)
        write_json(folder / RECORD, record)
    return record
