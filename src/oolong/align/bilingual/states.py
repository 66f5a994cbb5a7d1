"""An encoder's last hidden states for token ids, looked up in any table of embeddings."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from oolong.align.bilingual.links import padded
from oolong.align.bilingual.resources import BATCH_TOKENS
from oolong.models.architecture import Network

Lookup = Callable[[Tensor], Tensor]  # from token ids to their embeddings


def length_batches(lengths: Sequence[int]) -> list[np.ndarray]:
    """Group the indices into batches of similar length, with about BATCH_TOKENS tokens each."""
    order = np.argsort(lengths, kind="stable")
    groups = np.cumsum(np.asarray(lengths)[order]) // BATCH_TOKENS
    return np.split(order, np.flatnonzero(np.diff(groups)) + 1)


def hidden_states(body: Network, lookup: Lookup, sentences: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Return the states (sentences, tokens, width), and the mask (sentences, tokens) that is 0 for padding."""
    ids = torch.from_numpy(padded(sentences, -1))
    mask = (ids >= 0).to(body.device)
    embeddings = lookup(ids.clamp(min=0)).to(body.device)
    return body(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state, mask


def mean_pooled(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


@torch.no_grad()
def sentence_vectors(body: Network, table: Tensor, sentences: Sequence[np.ndarray]) -> Tensor:
    """Return each sentence's mean state."""
    batches = length_batches([*map(len, sentences)])
    parts = [mean_pooled(*hidden_states(body, table.__getitem__, [sentences[i] for i in rows])) for rows in batches]
    return torch.cat(parts).cpu()[np.argsort(np.concatenate(batches))]
