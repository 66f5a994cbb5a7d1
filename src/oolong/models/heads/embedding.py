"""The head that turns a text into one vector, as sentence-transformers does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oolong.common.hashing import digest
from oolong.models.heads.base import Head
from oolong.models.info import ModelInfo
from oolong.models.location import Location, locate
from oolong.models.sentence_files import SentenceSettings, read_sentence_settings

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained


@dataclass(frozen=True)
class EmbeddingHead(Head):
    """Reads an example's first text as a query, and its second as a document. It has no new weights."""

    name = "embedding"
    has_new_weights = False
    cuts_inside_words = True  # as sentence-transformers does

    # The model's own settings. A kept model has them in its sentence-transformers files, and `for_model` reads those.
    sentence: SentenceSettings = field(default_factory=SentenceSettings)

    def for_model(self, location: Location) -> "EmbeddingHead":
        return EmbeddingHead(read_sentence_settings(location))

    @property
    def key(self) -> str:
        return f"{self.name} {digest(self.sentence.key_fields())}"

    @property
    def options(self) -> dict[str, Any]:
        return {}

    @property
    def max_length(self) -> int | None:
        return self.sentence.max_length

    @property
    def has_prompts(self) -> bool:
        return any(self.sentence.prompts)

    def prompted(self, position: int, text: str) -> str:
        text = self.sentence.prompts[position] + text
        return text.lower() if self.sentence.lowercases else text

    def incompatibility(self, family: str) -> str | None:
        return None if family == "encoder" else "only an encoder, such as BERT or a sentence encoder, can embed texts"

    def works_untrained(self, info: ModelInfo) -> bool:
        return True

    def settings(self, labels: Sequence[str]) -> dict[str, Any]:
        return {}

    def build(
        self,
        model: "Pretrained",
        labels: Sequence[str],
        seed: int,
        used_ids: np.ndarray | None = None,
        frozen: Any = None,
    ) -> Any:
        return self._with_pooling(super().build(model, labels, seed, used_ids, frozen))

    def save(self, model: "Pretrained", network: Any, folder: Path) -> None:
        pooling = network.sentence_pooling
        del network.sentence_pooling  # it has files of its own
        model.save(network, folder)
        network.sentence_pooling = pooling
        pooling.save(folder)

    def load(self, folder: Path) -> Any:
        return self.for_model(locate(str(folder), folder))._with_pooling(super().load(folder))

    def _with_pooling(self, network: Any) -> Any:
        from oolong.models.sentence_pooling import SentencePooling

        network.sentence_pooling = SentencePooling(self.sentence)
        return network
