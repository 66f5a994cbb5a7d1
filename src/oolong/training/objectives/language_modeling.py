"""The pretraining objectives: masked LM, causal LM and T5's span corruption."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.prompts import with_answer
from oolong.models.tokenization.tokenizer import Tokenizer, special_token_ids
from oolong.models.tokenization.tokens import Encoded, Tokens
from oolong.training.objective import Instance, Rows, summed_cross_entropy

MEAN_SPAN = 3  # tokens in a corrupted span, as in T5
SENTINELS = 100


class TokenPrediction:
    """Base class of objectives whose instances give target token ids, and the positions that predict them."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def __len__(self) -> int:
        return len(self.tokens)

    @staticmethod
    def loss(forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        logits = forward.token_logits([item.inputs for item in items], [item.positions for item in items])
        return summed_cross_entropy(logits, np.concatenate([item.targets for item in items]))


class MaskedLM(TokenPrediction):
    """BERT's objective. Of the selected tokens, 80% become the mask, 10% become a random token, and 10% stay."""

    def __init__(self, tokens: Tokens, tokenizer: Tokenizer, rate: float = 0.15) -> None:
        super().__init__(tokens)
        self.rate = rate
        self.mask_id = tokenizer.mask_token_id
        ids = np.unique(list(tokenizer.get_vocab().values()))
        self.special = np.zeros(ids[-1] + 1, bool)
        self.special[tokenizer.all_special_ids] = True
        # Special tokens are excluded, since a padding id inside a sentence would change RoBERTa's position ids.
        self.replacements = ids[~self.special[ids]]

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        items = []
        for row in rows:
            ids, segments = self.tokens[row]
            positions = np.flatnonzero((rng.random(len(ids)) < self.rate) & ~self.special[ids])
            if len(positions):  # a line with no target adds nothing to the loss
                targets = ids[positions]
                choice = rng.random(len(positions))
                random_ids = rng.choice(self.replacements, len(positions))
                ids[positions] = np.select([choice < 0.8, choice < 0.9], [self.mask_id, random_ids], targets)
                items.append(Instance(Encoded(ids, segments), targets, positions))
        return items


class CausalLM(TokenPrediction):
    """Predicts each token but the first from the tokens before it."""

    def __init__(self, tokens: Tokens, end_id: int | None = None) -> None:
        """`end_id` is added to each complete passage that lacks it. Without it, the model would never learn to stop."""
        super().__init__(tokens)
        self.end_id = end_id

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        items = []
        for row in rows:
            ids, segments = self.tokens[row]
            if self.end_id is not None and ids[-1] != self.end_id and self.tokens.ends_text(row):
                ids = np.append(ids, self.end_id)
            if length := len(ids) - 1:
                items.append(Instance(Encoded(ids[:-1], segments[:length]), ids[1:], np.arange(length)))
        return items


class SpanCorruption(TokenPrediction):
    """T5's objective: spans are replaced by sentinels, and the decoder generates each sentinel and its span."""

    def __init__(self, tokens: Tokens, tokenizer: Tokenizer, decoder_start: int, rate: float = 0.15) -> None:
        super().__init__(tokens)
        self.rate = rate
        self.decoder_start = decoder_start
        special = special_token_ids(tokenizer)
        self.end = special["eos"]
        self.boundary_ids = [special[role] for role in ("bos", "eos") if role in special]
        vocabulary = tokenizer.get_vocab()
        extra = [vocabulary[name] for i in range(SENTINELS) if (name := f"<extra_id_{i}>") in vocabulary]
        # If the tokenizer has no sentinels, its last ordinary tokens are used instead.
        self.sentinels = extra or sorted(set(vocabulary.values()) - set(tokenizer.all_special_ids))[::-1][:SENTINELS]

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        items = []
        for row in rows:
            ids = self.tokens[row].ids
            ids = ids[~np.isin(ids, self.boundary_ids)]
            if len(ids) < 2:
                continue
            masked = int(np.clip(round(len(ids) * self.rate), 1, len(ids) - 1))
            spans = int(np.clip(round(masked / MEAN_SPAN), 1, min(len(ids) - masked, len(self.sentinels))))
            # (spans, 2): the length of each kept segment, and of the masked span that follows it.
            lengths = np.column_stack([_partition(total, spans, rng) for total in (len(ids) - masked, masked)])
            parts = [part.tolist() for part in np.split(ids, lengths.cumsum()[:-1])]
            segments = list(zip(parts[::2], self.sentinels, parts[1::2], strict=False))
            source = [id for kept, sentinel, _ in segments for id in (*kept, sentinel)]
            answer = [id for _, sentinel, span in segments for id in (sentinel, *span)]
            inputs, positions = with_answer([*source, self.end], [*answer, self.end], self.decoder_start)
            items.append(Instance(inputs, np.array([*answer, self.end]), positions))
        return items


def _partition(total: int, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Return `parts` random positive lengths that add up to `total`."""
    cuts = np.sort(rng.choice(total - 1, parts - 1, replace=False)) + 1
    return np.diff([0, *cuts, total])
