"""`VocabularyMap`, which every method returns: a sparse map from the new vocabulary to the old."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy import sparse

from oolong.common.errors import InputError
from oolong.models.tokenization.tokenizer import Tokenizer

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained

FORMAT = 1
UNMAPPED = -1  # in place of an old id


@dataclass(frozen=True)
class VocabularyMap:
    """New token i gets the mixture `weights[i]` of the old embeddings. If that row is empty, it gets a random one."""

    weights: sparse.csr_array  # (new tokens, old tokens)
    confidence: np.ndarray | None = None  # (new tokens,): that the old token with the highest weight is correct
    matched: bool = True  # random rows have the old rows' mean and standard deviation, not the architecture's default
    fit: float | None = None  # for a blind method: see `fit_score.measure_fit`

    @classmethod
    def of(cls, shape: tuple[int, int], new: ArrayLike, old: ArrayLike, weights: ArrayLike = 1.0) -> "VocabularyMap":
        """Build a map from new ids, old ids and weights that broadcast together. Repeated entries are summed."""
        rows, columns, values = (array.ravel() for array in np.broadcast_arrays(new, old, weights))
        matrix = sparse.csr_array((values.astype(np.float32), (rows.astype(int), columns.astype(int))), shape)
        matrix.eliminate_zeros()
        return cls(matrix)

    @property
    def covered(self) -> np.ndarray:
        """For each new token, whether it has any weight."""
        return np.diff(self.weights.indptr) > 0

    def best(self) -> np.ndarray:
        """Return, for each new token, the old token with the highest weight, or UNMAPPED."""
        return np.where(self.covered, self.weights.argmax(axis=1), UNMAPPED)

    def confidences(self) -> np.ndarray:
        """Return `confidence`, which defaults to each row's highest weight."""
        return self.weights.max(axis=1).toarray() if self.confidence is None else self.confidence

    def reindexed(self, order: np.ndarray) -> "VocabularyMap":
        """Return a map in which token i has the row of token `order[i]`."""
        confidence = None if self.confidence is None else self.confidence[order]
        return replace(self, weights=self.weights[order], confidence=confidence)

    def filled_from(self, other: "VocabularyMap") -> "VocabularyMap":
        """Return this map, with its empty rows taken from `other`."""
        return VocabularyMap(sparse.csr_array(self.weights + other.weights * ~self.covered[:, None]))

    def row_counts(self) -> dict[str, int]:
        """Count the new tokens that copy one old embedding, mix several, or get a random one."""
        random, copied, mixed = np.bincount(np.diff(self.weights.indptr).clip(max=2), minlength=3).tolist()
        return {"copied": copied, "mixed": mixed, "drawn": random}

    def apply(self, model: "Pretrained", tokenizer: Tokenizer | None, seed: int) -> "Pretrained":
        """Return `model` with the mapped embeddings, and with `tokenizer` if one is given."""
        from oolong.models.surgery import mix_rows

        return mix_rows(model, self.weights, tokenizer, np.random.default_rng(seed), matched=self.matched)

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self.weights, name) for name in ("data", "indices", "indptr")}
        header = {"format": FORMAT, "shape": [*map(int, self.weights.shape)], "matched": self.matched, "fit": self.fit}
        save_file(arrays | {"confidence": self.confidences()}, path, {"map": json.dumps(header)})

    @classmethod
    def load(cls, path: Path) -> "VocabularyMap":
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["map"])
            if header["format"] > FORMAT:
                raise InputError(f"{path}: written in format {header['format']} by a newer Oolong; upgrade to open it")
            *parts, confidence = map(file.get_tensor, ("data", "indices", "indptr", "confidence"))
        return cls(sparse.csr_array(tuple(parts), tuple(header["shape"])), confidence, header["matched"], header["fit"])


def accuracy(correct: np.ndarray, counts: np.ndarray) -> dict[str, float | None]:
    """Return the share of token occurrences, and of the types that occur, whose entry in `correct` is true."""
    return {"by_token": float(counts[correct].sum() / counts.sum()), "by_type": float(correct[counts > 0].mean())}
