"""The job that repairs a shift of the embeddings or of the tokenizer."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from oolong.align.mapping import VocabularyMap, accuracy
from oolong.align.problem import AlignmentProblem
from oolong.align.stages import Stages
from oolong.common.files import atomic_write
from oolong.common.hashing import derive_seed
from oolong.jobs.base import JobContext
from oolong.jobs.cost import PACKED_EFFICIENCY, Cost, flops_per_second
from oolong.jobs.providers import ModelJob
from oolong.jobs.repair import RepairJob
from oolong.models.tokenization.tokenizer import TokenizerSource, vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.store.folder import Store
from oolong.store.records import RepairRecord
from oolong.training.hardware import Hardware


@dataclass(frozen=True, eq=False)
class RepairEmbeddingsJob(RepairJob, ModelJob):
    """Maps the shifted vocabulary onto the model's original embeddings, and may then train the result."""

    new_tokenizer: TokenizerSource | None  # if the condition replaces the model's own
    token_types: int | None  # how many the model needs for that tokenizer
    stages: Stages

    def key_fields(self) -> dict[str, Any]:
        tokenizer = self.new_tokenizer and self.new_tokenizer.info.fingerprint
        training = self.stages.model_dump() if self.stages.steps else None
        return super().key_fields() | {"tokenizer": tokenizer, "segment_rows": self.token_types, "train": training}

    def cost(self, hardware: Hardware) -> Cost:
        seconds, size = super().cost(hardware)
        info = self.model.info
        tokens = sum(self.stages.steps.values()) * self.stages.batch_size * self.stages.max_length / 2
        seconds += tokens * 6 * info.body_parameters / flops_per_second(hardware, PACKED_EFFICIENCY)
        return Cost(seconds, size + (4 * info.parameters if tokens else 0))

    def run(self, context: JobContext, out: Path) -> RepairRecord:
        from oolong.align.retraining import retrain

        runtime = context.start_training(self)
        texts = self.read_texts(context)
        model = self.model.load()
        seed = self.seed or 0
        tokenizer = self.new_tokenizer.load() if self.new_tokenizer else model.tokenizer
        size = vocabulary_size(tokenizer) if self.new_tokenizer else model.token_count
        target = Tokens.encode(tokenizer, texts.target)
        problem = AlignmentProblem(model, size, target, texts.source, context.hardware, seed, tokenizer, texts.target)
        mapping = self._find_map(problem, context.store.work(self.key) / "map.safetensors")
        mapping.save(out / "map.safetensors")
        repaired = self._apply(mapping, seed)
        record = self.record(context, texts, len(target.ids), "tokens", mapping.fit)
        record["rows"] = mapping.row_counts()
        models = {"original": model, "mapped": repaired}
        record["mean_norm"] = {name: float(each.embeddings.norm(dim=1).mean()) for name, each in models.items()}
        if not self.new_tokenizer:  # the true map takes each token to itself
            counts = Tokens.encode(tokenizer, texts.whole_target).counts(size) if self.targets else np.ones(size)
            counts[tokenizer.all_special_ids] = counts[vocabulary_size(tokenizer) :] = 0
            record["accuracy"] = accuracy(mapping.best() == np.arange(size), counts)
            if not self.targets:
                record["accuracy"]["by_token"] = None
        if self.stages.steps:
            trained, record["losses"] = retrain(repaired, target, self.stages, runtime, seed)
            trained.save(trained.language_model(seed), out / "model")
        return record

    def load_model(self, store: Store, seed: int) -> Any:
        if self.stages.steps:
            return super().load_model(store, seed)
        return self._apply(VocabularyMap.load(store.folder(self.key) / "map.safetensors"), seed)

    def _find_map(self, problem: AlignmentProblem, checkpoint: Path) -> VocabularyMap:
        """The map is checkpointed, so an interruption of the training that follows doesn't repeat the search."""
        with contextlib.suppress(OSError, SafetensorError):
            return VocabularyMap.load(checkpoint)
        mapping = self.method.align(problem)
        with atomic_write(checkpoint) as scratch:
            mapping.save(scratch)
        return mapping

    def _apply(self, mapping: VocabularyMap, seed: int) -> Any:
        from oolong.models.surgery import set_token_types

        tokenizer = self.new_tokenizer.load() if self.new_tokenizer else None
        model = mapping.apply(self.model.load(), tokenizer, derive_seed(seed, "repair"))
        return set_token_types(model, None, self.token_types)
