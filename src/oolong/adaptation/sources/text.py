"""Adapting from plain text alone, by the alignment methods and continued pretraining."""

import functools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oolong.adaptation.base import Candidate, Problem, Source
from oolong.adaptation.request import Request
from oolong.align.base import AlignmentMethod, BlindMethod
from oolong.align.fit_score import fit_warning
from oolong.align.inputs import checked_method, read_texts
from oolong.align.methods import METHODS
from oolong.align.retraining import objective_for, retrain
from oolong.align.stages import Stages
from oolong.common.cache import named_digests
from oolong.common.errors import InputError, unknown_name
from oolong.data.formats.pairs.base import unescaped
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer, TokenizerSource
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel.corpus import BilingualCorpus
from oolong.training.config import TrainConfig
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_runner
from oolong.training.trainer import Trainer

STEPS = 200  # by default
EMBEDDING_SHARE = 0.25  # the share of the training steps that update only the embeddings
_METHODS = {name: method for name, method in METHODS.items() if name != "oracle"}
_METHOD_OPTIONS = frozenset(option for method in _METHODS.values() for option in method.model_fields)


class TextAlone(Source):
    """Text without translations. Each alignment method gives a start, and pretraining continues from the best."""

    title = "text alone"
    options = _METHOD_OPTIONS | {"tokenizer", "source", "methods"}
    tolerates_bf16 = False  # its rounding would show in the bits per byte

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.methods = _methods_to_try(request)
        self.source_files = request.options.get("source", ())
        self.tokenizer_name = name = os.fspath(request.options.get("tokenizer", ""))
        self.borrowed = TokenizerSource.borrow(name, Path.cwd(), request.files.encoding) if name else None
        self.identity = request.files.identity()
        self.recorded = self.inputs()  # with the hashes of the other files

    @classmethod
    def is_given(cls, request: Request) -> bool:
        return bool(request.files.texts) and not request.files.has_translations and not request.donor

    def inputs(self) -> dict[str, Any]:
        return {
            "tokenizer": self.tokenizer_name or "trained",
            "tokenizer_revision": self.borrowed.location.revision if self.borrowed else None,
            "source": named_digests(self.source_files),
            "methods": [method.identity() for method in self.methods],
        }

    def read(self, model: Pretrained, corpus: BilingualCorpus) -> None:
        if not model.has_lm_head:
            name = self.request.model.name
            raise InputError(f"{name} has no language-model head for scoring and training; choose a model with one")
        corpus.texts += map(unescaped, read_texts(self.request.files.texts, self.request.files.encoding))
        corpus.source_texts += read_texts(self.source_files, self.request.files.encoding)
        if self.request.files.identity() != self.identity or self.inputs() != self.recorded:
            raise InputError("an input file changed while it was being read; run the command again")

    def tokenizer(self, model: Pretrained, corpus: BilingualCorpus) -> Tokenizer | None:
        if not self.borrowed:
            return None
        return (TokenizerSource(self.borrowed.location) if model.causal else self.borrowed).load()

    def starts(self, problem: Problem) -> dict[str, Callable[[], Candidate]]:
        return {method.name: functools.partial(self._align, method, problem) for method in self.methods}

    def _align(self, method: AlignmentMethod, problem: Problem) -> Candidate:
        mapping = method.align(problem)
        if method.identity() not in self.recorded["methods"]:
            raise InputError(f"a file of {method.name} changed while it was in use; run the command again")
        model = problem.mapped(mapping)
        details = {"blind": method.blind, "warning": fit_warning(mapping.fit), "rows": mapping.row_counts()}
        description = f"The embeddings come from the method `{method.name}`."
        return Candidate(method.name, model, description, details | method.identity(), keeps_heads=False)

    def train(self, problem: Problem, start: Candidate) -> Candidate | None:
        steps = self.request.steps or STEPS
        if self.request.minutes is not None:
            steps = int(60 * self.request.minutes / _step_seconds(start.model, problem.target, problem.hardware))
        if not steps:
            return None
        embedding_steps = int(EMBEDDING_SHARE * steps)
        stages = Stages(embeddings=embedding_steps, all=steps - embedding_steps)
        model, losses = retrain(start.model, problem.target, stages, problem.runtime, problem.seed)
        steps = sum(map(len, losses.values()))  # a checkpoint may have had more
        description = f"{start.description} The whole model was then pretrained for {steps:,} more steps."
        details = {"steps": steps, "stages": stages.model_dump(), "losses": losses}
        return Candidate(start.name, model, description, details, keeps_heads=False)


def _methods_to_try(request: Request) -> list[AlignmentMethod]:
    """Build the named methods, or all that the inputs allow. An option that none of them takes is an error."""
    options = request.options
    names = options.get("methods") or [name for name, method in _METHODS.items() if _can_run(method, options)]
    methods = []
    for name in dict.fromkeys(names):
        if name not in _METHODS:
            raise unknown_name("method", name, _METHODS)
        its_options = {key: value for key, value in options.items() if key in _METHODS[name].model_fields}
        methods.append(checked_method(name, its_options, "source" in options, request.files.encoding))
    unused = _METHOD_OPTIONS.intersection(options).difference(*(method.model_fields_set for method in methods))
    if unused:
        raise InputError(f"none of the methods to try takes `{min(unused)}`; leave it out, or give what it needs")
    return methods


def _can_run(method: type[AlignmentMethod], options: dict[str, Any]) -> bool:
    required = {name for name, field in method.model_fields.items() if field.is_required()}
    return required.issubset(options) and ("source" in options or not issubclass(method, BlindMethod))


def _step_seconds(model: Pretrained, text: Tokens, hardware: Hardware) -> float:
    """Measure the seconds that a training step takes."""
    stages = Stages()
    config = TrainConfig(steps=4, batch_size=stages.batch_size, learning_rate=1e-5, warmup=0, seed=0)
    trainer = Trainer(lm_runner(model, hardware), objective_for(model, text, stages.max_length), config)
    trainer.run(until=1)  # the first step is slower than the rest
    started = time.monotonic()
    trainer.run()
    return (time.monotonic() - started) / (config.steps - 1)


SOURCES = [TextAlone]
