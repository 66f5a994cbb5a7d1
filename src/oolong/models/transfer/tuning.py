"""The methods in which the transformer itself learns the task."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from oolong.common.errors import require_package
from oolong.models.heads.base import Head
from oolong.models.info import ModelInfo
from oolong.models.transfer.base import TaskModel, TaskVocabulary, TransferMethod

LORA_RANK = 8
LORA_WIDTHS = 20  # the inputs and outputs of a layer's linear modules, as a multiple of its width


class FullFinetuning(TransferMethod):
    name = "finetune"
    summary = "All of a transformer's weights are trained."
    trains_transformer = True

    def build(self, model: Any, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary, seed: int) -> TaskModel:
        model = replace(model, tokenizer=vocabulary.tokenizer)  # a causal model's task tokenizer adds a start token
        network = head.build(model, labels, seed, None if head.uses_lm_head else vocabulary.used_ids)
        forward = vocabulary.forward_pass(network, model.uses_segments)
        return TaskModel(forward, lambda folder: head.save(model, network, folder))

    def load(self, folder: Path, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary) -> Any:
        return vocabulary.forward_pass(head.load(folder), "token_type_ids" in vocabulary.tokenizer.model_input_names)


class RandomWeights(FullFinetuning):
    name = "random"
    summary = "A transformer's architecture and tokenizer, with random weights."
    defaults = {"learning_rates": (1e-4, 3e-4), "epochs": 10, "min_steps": 300, "warmup": 0.1}
    is_pretrained = False


class Lora(FullFinetuning):
    """It is saved with its updates merged, so it loads as any fine-tuned model does."""

    name = "lora"
    summary = "A transformer is trained through low-rank updates. Options: rank."
    options = ("rank",)
    defaults = {"learning_rates": (3e-4, 1e-3)}
    limits = ("lora",)
    trains_transformer = False

    def configured(self, layers: tuple[int, ...] | None, rank: int | None, info: ModelInfo | None) -> Self:
        require_package("peft", "LoRA")
        return super().configured(layers, rank or LORA_RANK, info)

    def adapter_parameters(self, info: ModelInfo) -> int:
        return (self.rank or LORA_RANK) * LORA_WIDTHS * info.hidden_size * info.layers

    def build(self, model: Any, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary, seed: int) -> TaskModel:
        from oolong.models.transfer.lora import add_lora, merge_lora

        model = replace(model, tokenizer=vocabulary.tokenizer)
        network = head.build(model, labels, seed, frozen=self.base_dtype())
        wrapped = add_lora(network, model, self.rank or LORA_RANK)
        forward = vocabulary.forward_pass(network, model.uses_segments)
        return TaskModel(forward, lambda folder: head.save(model, merge_lora(wrapped), folder))
