"""A model's hidden states, for tokens that are looked up in any table of embeddings."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from oolong.common.iteration import batched
from oolong.models.architecture import Network
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass, without_cache
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Encoded
from oolong.parallel.links import padded
from oolong.training.hardware import Hardware
from oolong.training.objective import Instance
from oolong.training.runner import MicroBatchRunner, autocast

MAX_TOKENS = 160  # of a sentence
PADDING_TOLERANCE = 1e-3  # relative to the spread of the states
TASK_HEADS = ("Classification", "QuestionAnswering", "MultipleChoice")  # the endings of their classes' names


Lookup = Callable[[np.ndarray], Tensor]  # gives the embeddings of ids


class States(NamedTuple):
    tokens: Tensor  # (sentences, length, width), with padding
    mean: Tensor  # (sentences, width)


class _Reached(Exception):
    """Ends a forward pass early. Its argument is the states so far."""


def _stop(_layer: nn.Module, arguments: tuple[Tensor, ...], keywords: dict[str, Any]) -> None:
    raise _Reached(arguments[0] if arguments else keywords["hidden_states"])


class FrozenBody:
    """A base model on the device. It never changes, and has no dropout."""

    def __init__(self, model: Pretrained, hardware: Hardware) -> None:
        self.model = model
        network = model.body().eval()
        self.ordinary_id = min(set(range(model.token_count)).difference(model.tokenizer.all_special_ids))
        # The upper layers of a fine-tuned model keep little of a text besides its label, which is too little to match.
        self.layer = math.ceil(model.config.num_hidden_layers / 3) if is_fine_tuned(model) else None
        self.first_unused_layer: nn.Module | None = None
        self._skip_upper_layers(network)
        self.can_pad = self._ignores_padding(network)
        if hardware.precision == "bf16":  # autocast would convert the weights again in every pass
            for module in network.modules():
                if isinstance(module, nn.Linear):
                    module.bfloat16()
        self.runner = MicroBatchRunner(ForwardPass(network, segments=False, pad_id=0, pack=False), hardware)

    def states(self, sentences: Sequence[np.ndarray], lookup: Lookup | None = None) -> States:
        """Run one micro-batch. `lookup` gives the embeddings of ids, in place of the model's own."""
        network = self.runner.model.eval()
        with autocast(self.runner.hardware):
            if self.can_pad:
                tokens = self._run(network, sentences, lookup)
            else:
                tokens = pad_sequence([self._run(network, [ids], lookup)[0] for ids in sentences], batch_first=True)
        mask = to_device(padded(sentences, -1) >= 0, network.device)
        return States(tokens, (tokens * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True))

    def mean_states(self, texts: Sequence[str]) -> Tensor:
        """Return each text's mean state, on the CPU."""
        sentences = sentences_of(self.model, self.model.tokenizer, texts)
        return torch.stack([states.mean for states in self.each(sentences)])

    def each(self, sentences: Sequence[np.ndarray]) -> list[States]:
        """Return the states of each sentence alone, on the CPU."""

        def compute(batch: list[Instance]) -> list[States]:
            states = self.states([item.inputs.ids for item in batch])
            return list(map(States, states.tokens.cpu(), states.mean.cpu()))

        return self.runner.map([Instance(Encoded(ids, np.zeros_like(ids)), ids) for ids in sentences], compute)

    def _run(self, network: Network, sentences: Sequence[np.ndarray], lookup: Lookup | None = None) -> Tensor:
        """Return the states of a padded batch.

        The network is always given ids: with `inputs_embeds`, ESM skips its positions and Gemma its scale, and ESMC
        refuses. So a hook swaps in the embeddings of `lookup`, and the ids then only mark where the tokens are.
        """
        ids = padded(sentences, -1)
        is_token = ids >= 0
        given = np.where(is_token, self.ordinary_id if lookup else ids, self.model.pad_id or 0)
        inputs = {"input_ids": given, "attention_mask": is_token}
        tensors = {name: to_device(value.astype(np.int64), network.device) for name, value in inputs.items()}

        def swap(_table: object, _ids: object, own: Tensor) -> Tensor:
            assert lookup
            added_padding = own[:, ids.shape[1] :]  # Longformer pads to a whole number of windows
            return torch.cat([lookup(ids.clip(0)), added_padding], 1)

        with ExitStack() as stack:
            if lookup:
                stack.enter_context(network.get_input_embeddings().register_forward_hook(swap))
            if self.first_unused_layer:
                stack.enter_context(self.first_unused_layer.register_forward_pre_hook(_stop, with_kwargs=True))
            try:
                output = network(**tensors, **without_cache(network), output_hidden_states=True)
                states: Tensor = output.last_hidden_state if self.layer is None else output.hidden_states[self.layer]
            except _Reached as reached:
                states = reached.args[0]
        return states[:, : ids.shape[1]].float()

    def _skip_upper_layers(self, network: Network) -> None:
        """End each pass at the layer that is read, if the next layer's input is indeed that layer's states."""
        stacks = (module for module in network.modules() if isinstance(module, nn.ModuleList))
        layers = next((each for each in stacks if len(each) == self.model.config.num_hidden_layers), nn.ModuleList())
        if self.layer is None or self.layer >= len(layers):
            return
        sentence = [np.arange(self.ordinary_id, self.ordinary_id + 7) % self.model.token_count]
        expected = self._run(network, sentence)
        self.first_unused_layer = layers[self.layer]
        if not torch.equal(self._run(network, sentence), expected):
            self.first_unused_layer = None

    def _ignores_padding(self, network: Network) -> bool:
        """Return whether padding leaves a sentence's states unchanged. FNet and ConvBERT, for two, mix it in."""
        short, long = (np.arange(self.ordinary_id, self.ordinary_id + n) % self.model.token_count for n in (7, 12))
        alone = self._run(network, [short])[0]
        in_batch = self._run(network, [short, long])[0, : len(short)]
        return bool((alone - in_batch).abs().max() <= PADDING_TOLERANCE * alone.std())


def is_fine_tuned(model: Pretrained) -> bool:
    return any(name.endswith(TASK_HEADS) for name in model.config.architectures or ())


def token_limit(model: Pretrained) -> int:
    """Return the most tokens that a sentence may have, apart from the special ones."""
    return min(MAX_TOKENS, (model.info().max_length or MAX_TOKENS) - sum(map(len, model.boundary_ids)))


def encode(tokenizer: Tokenizer, texts: Iterable[str]) -> list[np.ndarray]:
    """Return the ids of each text, without special tokens."""
    if not tokenizer.is_fast:
        return [np.array(tokenizer(text, add_special_tokens=False)["input_ids"], np.int64) for text in texts]
    # For short texts, transformers' wrapper takes most of the time. A call through it turns off padding and truncation.
    tokenizer("")
    backend = tokenizer.backend_tokenizer
    batches = (backend.encode_batch_fast(list(batch), add_special_tokens=False) for batch in batched(texts, 2000))
    return [np.array(encoding.ids, np.int64) for batch in batches for encoding in batch]


def sentences_of(model: Pretrained, tokenizer: Tokenizer, texts: Iterable[str]) -> list[np.ndarray]:
    """Return the ids of each text, cut to the limit, between the model's special tokens."""
    limit = token_limit(model)
    boundaries = model.boundary_ids
    return [enclosed(ids[:limit], boundaries) for ids in encode(tokenizer, texts)]


def enclosed(ids: np.ndarray, boundaries: tuple[list[int], list[int]]) -> np.ndarray:
    return np.r_[boundaries[0], ids, boundaries[1]].astype(np.int64)
