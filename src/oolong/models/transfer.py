"""The ways to use a model on a task. It imports no torch."""

from dataclasses import dataclass
from typing import Any

TRANSFER_METHODS = {
    "scratch": "A small task network, with random word embeddings.",
    "vectors-frozen": "Word vectors feed the task network, and stay fixed.",
    "vectors-tuned": "Word vectors feed the task network, and are trained with it.",
    "cove": "Word vectors and a frozen translation encoder feed the task network.",
    "elmo": "A learnt mix of a frozen LSTM language model's layers feeds the task network. Options: layers.",
    "random": "A transformer's architecture and tokenizer, with random weights.",
    "frozen": "A learnt mix of a frozen transformer's layers feeds the task network. Options: layers.",
    "lora": "A transformer is trained through low-rank updates. Options: rank.",
    "finetune": "All of a transformer is trained.",
}
# The kind of word-level model that each method takes. A kind's first method is its default.
WORD_LEVEL_METHODS = {
    "scratch": "scratch",
    "vectors-frozen": "vectors",
    "vectors-tuned": "vectors",
    "cove": "cove",
    "elmo": "elmo",
}
TASK_WIDTH = 128  # of each direction of the task network


@dataclass(frozen=True)
class TransferMethod:
    method: str = "finetune"
    layers: tuple[int, ...] | None = None  # to mix; 0 is the words alone
    rank: int | None = None

    def key_fields(self) -> dict[str, Any]:
        return {"method": self.method, "layers": self.layers, "rank": self.rank}

    @property
    def has_task_network(self) -> bool:
        return self.method in (*WORD_LEVEL_METHODS, "frozen")
