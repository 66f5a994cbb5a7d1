"""Adapting a model to a new language: get a tokenizer, choose the best vocabulary map, and continue pretraining."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oolong.adaptation.bits_per_byte import bits_per_byte
from oolong.adaptation.new_tokenizer import survives_saving, tokenizer_quality, train_language_tokenizer
from oolong.align.base import AlignmentMethod
from oolong.align.fit_score import fit_warning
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
from oolong.data.text.selection import take_budget
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.training.config import Runtime, TrainConfig
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_runner
from oolong.training.trainer import Trainer

FORMAT = 1
RECORD = "oolong.json"
MIN_WORDS = 1000
HELD_OUT_SHARE, HELD_OUT_WORDS = 0.05, 2500  # for each of the two held-out parts
BLOCKS = 200  # text is held out in contiguous blocks, so that few documents are split between parts
CHECKED_PASSAGES = 1000  # on which a saved tokenizer must give the same ids
EMBEDDING_SHARE = 0.25  # the share of the training steps that update only the embeddings


@dataclass(frozen=True)
class Adaptation:
    """A model, text in the new language, and the alignment methods to compare."""

    model: Pretrained
    texts: Sequence[str]
    source_text: Sequence[str]
    methods: Sequence[AlignmentMethod]
    hardware: Hardware
    seed: int

    def run(
        self, tokenizer: Tokenizer | None, size: int | None, steps: int, minutes: float | None
    ) -> tuple[Pretrained, dict[str, Any]]:
        """Return the adapted model, and a record of how it was made.

        Without a `tokenizer`, one of `size` tokens is trained. The map with the fewest held-out bits per byte is
        chosen. The model is then trained for `steps`, or for `minutes` if given, and the training is kept if it helps.
        """
        parts = split_texts(self.texts, self.seed)
        train, held_out = parts["train"], parts["test"] + parts["selection"]
        tokenizer, notes = self._new_tokenizer(tokenizer, size, train)
        tokenizers = {"original": self.model.tokenizer, "new": tokenizer}
        record: dict[str, Any] = {"words": {name: sum(map(count_words, texts)) for name, texts in parts.items()}}
        record["tokenizers"] = {name: tokenizer_quality(tokenizers[name], held_out) for name in tokenizers}

        def measure(model: Pretrained) -> dict[str, Any]:
            return {name: bits_per_byte(model, parts[name], self.hardware) for name in ("selection", "test")}

        scores: dict[str, dict[str, Any]] = {}
        target, size, source = Passages.encode(tokenizer, train), vocabulary_size(tokenizer), self.source_text
        problem = AlignmentProblem(self.model, size, target, source, self.hardware, self.seed, tokenizer, train)
        maps, init_seed = {}, derive_seed(self.seed, "rows")
        if not replace(self.model, tokenizer=tokenizer).boundary_ids[0] and self.model.causal:
            raise InputError("a causal model needs a start or end token to predict from; choose another --tokenizer")
        record |= {"unadapted": measure(self.model), "failed": {}, "notes": notes}
        for method in self.methods:
            started = time.monotonic()
            try:
                maps[method.name] = mapping = method.align(problem)
            except InputError as error:
                if len(record["failed"]) == len(self.methods) - 1:  # every method has failed
                    raise
                record["failed"][method.name] = str(error)
                continue
            seconds = round(time.monotonic() - started, 1)
            scores[method.name] = score = measure(mapping.apply(self.model, tokenizer, init_seed))
            score |= {"blind": method.blind, "seconds": seconds, "warning": fit_warning(mapping.fit)}
            score |= method.identity() | {"rows": mapping.row_counts()}
            log(f"{method.name}: {score['selection']:.3f} bits per byte")
        chosen = min(scores, key=lambda name: scores[name]["selection"])
        model = maps[chosen].apply(self.model, tokenizer, init_seed)
        record |= {"methods": scores, "chosen": chosen, "training": None}

        if minutes is not None:
            steps = int(60 * minutes / self._step_seconds(model, target))
        if steps:
            embedding_steps = int(EMBEDDING_SHARE * steps)
            stages = Stages(embeddings=embedding_steps, all=steps - embedding_steps)
            trained, losses = retrain(model, target, stages, Runtime(self.hardware), self.seed)
            after = measure(trained)
            after["kept"] = after["selection"] < scores[chosen]["selection"]
            record["training"] = after | {"stages": stages.model_dump(), "losses": losses}
            model = trained if after["kept"] else model
        return model, record

    def _new_tokenizer(
        self, given: Tokenizer | None, size: int | None, texts: list[str]
    ) -> tuple[Tokenizer, list[str]]:
        """Return a tokenizer that transformers will load unchanged with this model, and any notes on it."""
        old, config, sample = self.model.tokenizer, self.model.config, texts[:: len(texts) // CHECKED_PASSAGES + 1]
        tokenizer = given or train_language_tokenizer(old, texts, size)
        if survives_saving(tokenizer, config, sample):
            return tokenizer, []
        cause = f"transformers loads every {config.model_type} model with its own rules for splitting text"
        if given is None:
            tokenizer = train_language_tokenizer(old, texts, size, keep_pipeline=True)
            if survives_saving(tokenizer, config, sample):
                return tokenizer, [f"{cause}, so the new tokenizer keeps them. They cut words at combining marks."]
        remedy = "leave out --tokenizer to train one" if given else "choose another model"
        raise InputError(f"{cause}, which would change this tokenizer once it is saved; {remedy}")

    def _step_seconds(self, model: Pretrained, target: Passages) -> float:
        """Measure the seconds that a training step takes."""
        stages = Stages()
        objective = objective_for(model, target, stages.max_length)
        trainer = Trainer(lm_runner(model, self.hardware), objective, TrainConfig(4, stages.batch_size, 1e-5, 0, 0))
        trainer.run(until=1)  # the first step is slower than the rest
        started = time.monotonic()
        trainer.run(until=4)
        return (time.monotonic() - started) / 3


def split_texts(texts: Sequence[str], seed: int) -> dict[str, list[str]]:
    """Split the distinct passages into "train", "selection" (to choose a method by) and "test" (to report on)."""
    texts = list(dict.fromkeys(texts))
    total = sum(map(count_words, texts))
    if total < MIN_WORDS or len(texts) < 10:
        raise InputError(f"the text has {total:,} words in {len(texts):,} lines; the minimum is {MIN_WORDS:,} in 10")
    budget = min(HELD_OUT_SHARE * total, HELD_OUT_WORDS)
    blocks = np.array_split(np.arange(len(texts)), min(len(texts), max(BLOCKS, int(total / budget * 10))))
    remaining = (blocks[i] for i in np.random.default_rng(derive_seed(seed, "held out")).permutation(len(blocks)))
    parts = {}
    for name in ("selection", "test"):
        held_out = take_budget(remaining, budget, lambda block: sum(count_words(texts[i]) for i in block))
        parts[name] = [texts[i] for block in held_out for i in block]
    parts["train"] = [texts[i] for i in sorted(itertools.chain(*remaining))]
    if sum(map(count_words, parts["train"])) < total / 2:
        raise InputError("a few lines hold most of the text; put each paragraph on a line of its own")
    return parts


def write(model: Pretrained, record: dict[str, Any], out: Path) -> dict[str, Any]:
    """Write the model and its record to the folder `out`, atomically. Return the record as it was written."""
    record = {"format": FORMAT, **record, "libraries": library_versions()}
    with atomic_folder(out) as folder:
        model.save(model.language_model(0), folder)
        write_json(folder / RECORD, record)
    return record
