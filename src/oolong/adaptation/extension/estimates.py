"""`Estimate`, which is what one kind of evidence says about each token, and the estimate that spelling gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from oolong.adaptation.states import encode
from oolong.align.mapping import VocabularyMap
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size

SPELLING_WEIGHT = 0.2  # of a token that the old tokenizer spells with subwords of SPELLING_LETTERS
SPELLING_LETTERS = 4
NAME_WEIGHT = 1.5  # of the spelling of a capitalised token, which is often a name


@dataclass(frozen=True)
class Estimate:
    """Each token's embedding is `mixture[token] @ table`. By default the table is the model's own embeddings."""

    name: str
    mixture: sparse.csr_array  # each row sums to 1, or is empty
    weight: np.ndarray  # how much evidence each token has; 1 is about one link in a pair of sentences
    table: np.ndarray | None = None  # centred

    @classmethod
    def of(cls, name: str, evidence: sparse.sparray, table: np.ndarray | None = None) -> "Estimate":
        """Take each row's sum as its weight."""
        return cls(name, row_shares(evidence), np.asarray(evidence.sum(1), np.float32), table)

    def vectors(self, ids: np.ndarray, centred: np.ndarray) -> np.ndarray:
        """Return these tokens' centred embeddings, given the model's own."""
        table = centred[: self.mixture.shape[1]] if self.table is None else self.table
        return np.asarray(self.mixture[ids] @ table)


def row_shares(weights: sparse.sparray) -> sparse.csr_array:
    return sparse.csr_array(weights / weights.sum(1).clip(1e-9)[:, None], dtype=np.float32)


def by_spelling(pieces: Sequence[str], old: Tokenizer) -> Estimate:
    """Estimate each token as the mean of the old subwords that spell it. An old token is its own estimate."""
    size = vocabulary_size(old)
    texts = [piece.strip() for piece in pieces]
    splits = [np.array([id]) for id in range(size)] + encode(old, (f" {text}" for text in texts[size:]))
    lengths = np.array([len(ids) for ids in splits])
    rows = np.repeat(np.arange(len(pieces)), lengths)
    ids = np.concatenate(splits)
    counts = VocabularyMap.of((len(pieces), size), rows, ids).weights
    letters = np.array([len(text) for text in texts]) / lengths.clip(1)
    weight = SPELLING_WEIGHT * ((letters / SPELLING_LETTERS) ** 3).clip(max=3)
    is_name = np.array([piece[:1] == " " and piece[1:2].isupper() for piece in pieces])
    weight = np.where(is_name, NAME_WEIGHT, weight)
    weight[rows[ids == old.unk_token_id]] = 0
    return Estimate("spelling", row_shares(counts), (weight * (lengths > 0)).astype(np.float32))
