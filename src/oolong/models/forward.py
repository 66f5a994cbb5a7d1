"""Forward passes over examples of unequal length, for any architecture."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oolong.models import packed
from oolong.models.dropout import use_quick_dropout
from oolong.models.quiet import quiet_transformers
from oolong.models.tensors import to_device
from oolong.models.tokens import Encoded

RECURRENT = "oolong-recurrent"  # the model type of networks built on LSTMs


class ForwardPass:
    """Gives the logits of an ordinary padded pass, without padding where the architecture allows.

    An encoder-decoder's example is one sequence too: the encoder reads segment 0, and the decoder segment 1.
    """

    def __init__(self, model: Any, *, segments: bool, pad_id: int | None, pack: bool = True) -> None:
        self.model, self.segments, self.pad_id = model, segments, pad_id or 0  # GPT-2 has none; any id will do
        use_quick_dropout(model)
        self.packs = pack and model.config.model_type in packed.PACKED_TYPES
        self.recurrent = model.config.model_type == RECURRENT
        self.seq2seq = getattr(model.config, "is_encoder_decoder", False)
        self.decoder_start: int | None = model.config.decoder_start_token_id if self.seq2seq else None
        self.max_length: int | None = getattr(model.config, "max_position_embeddings", None)

    def sequence_logits(self, batch: Sequence[Encoded]) -> Tensor:
        """(examples, labels)"""
        if self.packs:
            return packed.sequence_logits(self.model, batch, self.segments)
        logits: Tensor = self.model(**self.padded(batch)).logits
        return logits

    def position_logits(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        """(positions, labels), from a tagger. A reader's two labels are an answer's start and its end."""
        if self.packs:
            return packed.position_logits(self.model, batch, positions, self.segments)
        output = self.model(**self.padded(batch))
        logits = (
            output.logits if hasattr(output, "logits") else torch.stack([output.start_logits, output.end_logits], 2)
        )
        return logits.flatten(0, 1)[self._flat(positions, logits.shape[1])]

    def token_logits(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        """(positions, vocabulary): the LM head runs on these positions only."""
        if self.packs:
            return packed.token_logits(self.model, batch, positions, self.segments)
        if self.seq2seq:
            return self._decoder_logits(batch, positions)
        inputs = self.padded(batch)
        wanted, kept = self._flat(positions, inputs["input_ids"].shape[1]), False

        def keep_wanted(_module: object, _inputs: object, output: Any) -> Any:
            nonlocal kept
            kept = True
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[wanted][None]
            return output

        with self.model.base_model.register_forward_hook(keep_wanted):
            logits: Tensor = self.model(**inputs, return_dict=True).logits.flatten(0, 1)
        return logits if kept else logits[wanted]  # OPT's head bypasses its base model

    def generate(
        self, prompts: Sequence[Encoded], most: int, stops: list[int], beams: int, check: Callable[[np.ndarray], object]
    ) -> list[list[int]]:
        """What the model writes after each prompt, up to a token in `stops`. Nothing is sampled.

        `check` gets the highest logits of every step, since NaN would otherwise come out as text.
        """
        from transformers import GenerationConfig

        # The checkpoint's own settings, such as a repetition penalty, would differ from model to model.
        self.model.generation_config = GenerationConfig(
            pad_token_id=self.pad_id,
            eos_token_id=stops,
            decoder_start_token_id=self.decoder_start,
        )
        inputs = self.padded(prompts, left=not self.seq2seq)
        highest = []

        def watch(_ids: Tensor, scores: Tensor) -> Tensor:
            highest.append(scores.amax())
            return scores

        with quiet_transformers():
            options = {"max_new_tokens": most, "num_beams": beams, "use_cache": True, "logits_processor": [watch]}
            written = self.model.generate(**inputs, **options)
        check(torch.stack(highest).float().cpu().numpy())
        rows = written[:, 1 if self.seq2seq else inputs["input_ids"].shape[1] :].tolist()
        return [row[: next((i + 1 for i, token in enumerate(row) if token in stops), None)] for row in rows]

    def padded(self, batch: Sequence[Encoded], left: bool = False) -> dict[str, Tensor]:
        lengths = np.array([len(example.ids) for example in batch])
        real = (np.arange(lengths.max()) < lengths[:, None])[:, :: -1 if left else 1]
        inputs = {"input_ids": np.full(real.shape, self.pad_id), "attention_mask": real.astype(np.int64)}
        inputs["input_ids"][real] = np.concatenate([example.ids for example in batch])
        if self.segments:
            inputs["token_type_ids"] = np.zeros(real.shape, np.int64)
            inputs["token_type_ids"][real] = np.concatenate([example.segments for example in batch])
        return {name: to_device(value, self.model.device) for name, value in inputs.items()}

    def _decoder_logits(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        read, written = ([Encoded(ids[s == side], s[s == side]) for ids, s in batch] for side in (0, 1))
        decoded = self.padded(written)["input_ids"]
        logits: Tensor = self.model(**self.padded(read), decoder_input_ids=decoded, use_cache=False).logits
        own = [places - len(example.ids) for places, example in zip(positions, read, strict=True)]
        return logits.flatten(0, 1)[self._flat(own, decoded.shape[1])]

    def _flat(self, positions: Sequence[np.ndarray], width: int) -> Tensor:
        return to_device(np.concatenate([row * width + p for row, p in enumerate(positions)]), self.model.device)
