"""Forward passes over examples of unequal length, for any architecture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from oolong.models import packed
from oolong.models.dropout import use_quick_dropout
from oolong.models.tensors import to_device
from oolong.models.tokens import Encoded


class Forward:
    """Gives the logits of an ordinary padded pass, without padding where the architecture allows."""

    def __init__(self, model: Any, *, segments: bool, pad_id: int | None, pack: bool = True) -> None:
        self.model, self.segments, self.pad_id = model, segments, pad_id or 0  # GPT-2 has none; any id will do
        use_quick_dropout(model)
        self.packs = pack and model.config.model_type in packed.PACKED_TYPES

    def sequence_logits(self, batch: Sequence[Encoded]) -> Tensor:
        """(examples, labels)"""
        if self.packs:
            return packed.sequence_logits(self.model, batch, self.segments)
        logits: Tensor = self.model(**self._padded(batch)).logits
        return logits

    def token_logits(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        """(positions, vocabulary): the LM head runs on these positions only."""
        if self.packs:
            return packed.token_logits(self.model, batch, positions, self.segments)
        inputs = self._padded(batch)
        width = inputs["input_ids"].shape[1]
        wanted = to_device(np.concatenate([row * width + p for row, p in enumerate(positions)]), self.model.device)

        kept = False

        def keep_wanted(_module: object, _inputs: object, output: Any) -> Any:
            nonlocal kept
            kept = True
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[wanted][None]
            return output

        with self.model.base_model.register_forward_hook(keep_wanted):
            logits: Tensor = self.model(**inputs, return_dict=True).logits.flatten(0, 1)
        return logits if kept else logits[wanted]  # OPT's head bypasses its base model

    def _padded(self, batch: Sequence[Encoded]) -> dict[str, Tensor]:
        lengths = np.array([len(example.ids) for example in batch])
        real = np.arange(lengths.max()) < lengths[:, None]
        inputs = {"input_ids": np.full(real.shape, self.pad_id), "attention_mask": real.astype(np.int64)}
        inputs["input_ids"][real] = np.concatenate([example.ids for example in batch])
        if self.segments:
            inputs["token_type_ids"] = np.zeros(real.shape, np.int64)
            inputs["token_type_ids"][real] = np.concatenate([example.segments for example in batch])
        return {name: to_device(value, self.model.device) for name, value in inputs.items()}
