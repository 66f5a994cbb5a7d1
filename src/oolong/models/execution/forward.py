"""`ForwardPass`: run any architecture on examples of unequal length."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oolong.models.execution import packed
from oolong.models.execution.deberta import use_autocast_queries
from oolong.models.execution.device import to_device
from oolong.models.execution.dropout import use_quick_dropout
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.tokens import Encoded

RECURRENT = "oolong-recurrent"  # the model type of networks built on LSTMs


def without_cache(model: Any) -> dict[str, bool]:
    """Return the argument that stops a decoder from keeping keys and values, which only generation reads."""
    return {"use_cache": False} if getattr(model.config, "use_cache", False) else {}


class ForwardPass:
    """Computes the logits of an ordinary padded forward pass, but without padding where the architecture allows.

    `segments` says whether the model takes token type ids. An encoder-decoder's example is also one sequence: the
    tokens of type 0 go to the encoder, and those of type 1 to the decoder.
    """

    def __init__(self, model: Any, *, segments: bool, pad_id: int | None, pack: bool = True) -> None:
        self.model = model
        self.segments = segments
        self.pad_id = pad_id or 0  # GPT-2 has no padding id; any works
        use_quick_dropout(model)
        use_autocast_queries(model)
        self.options = without_cache(model)
        self.packs = pack and model.config.model_type in packed.PACKED_TYPES
        self.recurrent = model.config.model_type == RECURRENT
        self.seq2seq = getattr(model.config, "is_encoder_decoder", False)
        self.decoder_start: int | None = model.config.decoder_start_token_id if self.seq2seq else None
        self.max_length: int | None = getattr(model.config, "max_position_embeddings", None)

    def use_gradient_checkpointing(self) -> None:
        """Keep only each layer's input for the backward pass, which computes the rest again."""
        if getattr(self.model, "supports_gradient_checkpointing", False):
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its new name is not in 5.17
                self.model.gradient_checkpointing_enable({"use_reentrant": False})
            self.model.disable_input_require_grads()  # only the reentrant kind needs that

    def sequence_logits(self, batch: Sequence[Encoded]) -> Tensor:
        """Return a sequence classifier's logits: (examples, labels)."""
        if self.packs:
            return packed.sequence_logits(self.model, batch, self.segments)
        return self.model(**self.padded(batch), **self.options).logits

    def position_logits(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        """Return a token classifier's logits: (positions, labels). For extractive QA, the labels are start and end."""
        if self.packs:
            return packed.position_logits(self.model, batch, positions, self.segments)
        output = self.model(**self.padded(batch), **self.options)
        is_qa = not hasattr(output, "logits")
        logits = torch.stack([output.start_logits, output.end_logits], 2) if is_qa else output.logits
        return logits.flatten(0, 1)[self._flat_indices(positions, logits.shape[1])]

    def position_states(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        """Return the last layer's states in a transformer that has no head: (positions, width)."""
        if self.packs:
            return packed.position_states(self.model, batch, positions, self.segments)
        states = self.model(**self.padded(batch), **self.options).last_hidden_state
        return states.flatten(0, 1)[self._flat_indices(positions, states.shape[1])]

    def token_logits(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        """Return a language model's logits: (positions, vocabulary). Its head runs on these positions only."""
        if self.packs:
            return packed.token_logits(self.model, batch, positions, self.segments)
        if self.seq2seq:
            return self._decoder_logits(batch, positions)
        inputs = self.padded(batch)
        indices = self._flat_indices(positions, inputs["input_ids"].shape[1])
        hook_ran = False

        def select_positions(_module: object, _inputs: object, output: Any) -> Any:
            nonlocal hook_ran
            hook_ran = True
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[indices][None]
            return output

        with self.model.base_model.register_forward_hook(select_positions):
            logits: Tensor = self.model(**inputs, **self.options, return_dict=True).logits.flatten(0, 1)
        return logits if hook_ran else logits[indices]  # OPT bypasses its base model, so the hook never runs

    def generate(
        self,
        prompts: Sequence[Encoded],
        limit: int,
        stops: list[int],
        beams: int,
        check: Callable[[np.ndarray], object],
    ) -> list[list[int]]:
        """Return the tokens generated after each prompt, up to and including one in `stops`. Nothing is sampled.

        `check` is called with the highest logit of every step, since NaN would otherwise be decoded as ordinary text.
        """
        from transformers import GenerationConfig

        # Replace the checkpoint's own settings, such as a repetition penalty, which differ from model to model.
        ids = {"pad_token_id": self.pad_id, "eos_token_id": stops, "decoder_start_token_id": self.decoder_start}
        self.model.generation_config = GenerationConfig(**ids)
        inputs = self.padded(prompts, left=not self.seq2seq)
        highest = []

        def record(_ids: Tensor, scores: Tensor) -> Tensor:
            highest.append(scores.amax())
            return scores

        with quiet_transformers():
            options = {"max_new_tokens": limit, "num_beams": beams, "use_cache": True, "logits_processor": [record]}
            generated = self.model.generate(**inputs, **options)
        check(torch.stack(highest).float().cpu().numpy())
        rows = generated[:, 1 if self.seq2seq else inputs["input_ids"].shape[1] :].tolist()
        return [row[: next((i + 1 for i, token in enumerate(row) if token in stops), None)] for row in rows]

    def padded(self, batch: Sequence[Encoded], left: bool = False) -> dict[str, Tensor]:
        """Return the model's keyword arguments for a batch, each padded to (examples, longest length)."""
        lengths = np.array([len(example.ids) for example in batch])
        mask = (np.arange(lengths.max()) < lengths[:, None])[:, :: -1 if left else 1]
        inputs = {"input_ids": np.full(mask.shape, self.pad_id), "attention_mask": mask.astype(np.int64)}
        inputs["input_ids"][mask] = np.concatenate([example.ids for example in batch])
        if self.segments:
            inputs["token_type_ids"] = np.zeros(mask.shape, np.int64)
            inputs["token_type_ids"][mask] = np.concatenate([example.segments for example in batch])
        return {name: to_device(value, self.model.device) for name, value in inputs.items()}

    def _decoder_logits(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        sources, targets = ([Encoded(ids[s == side], s[s == side]) for ids, s in batch] for side in (0, 1))
        decoder_ids = self.padded(targets)["input_ids"]
        logits = self.model(**self.padded(sources), decoder_input_ids=decoder_ids, use_cache=False).logits
        in_decoder = [p - len(source.ids) for p, source in zip(positions, sources, strict=True)]
        return logits.flatten(0, 1)[self._flat_indices(in_decoder, decoder_ids.shape[1])]

    def _flat_indices(self, positions: Sequence[np.ndarray], width: int) -> Tensor:
        """Convert each example's positions to indices into a flattened (examples, width) batch."""
        return to_device(np.concatenate([row * width + p for row, p in enumerate(positions)]), self.model.device)
