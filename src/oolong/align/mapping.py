"""What every method returns: a sparse map from the new vocabulary to the old."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy import sparse

from oolong.models.tokenizer import Tokenizer

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained

FORMAT = 1
UNMAPPED = -1  # in place of an old id


@dataclass(frozen=True)
class VocabularyMap:
    """New token i gets the mixture weights[i] of the old tokens' rows. An empty row is drawn at random."""

    weights: sparse.csr_array
    confidence: np.ndarray | None = None  # that the heaviest old token is the right one; by default its weight
    matched: bool = True  # draw with the old rows' mean and deviation, not as the architecture would
    fit: float | None = None  # of a blind map: see `align.fit`

    @classmethod
    def of(cls, shape: tuple[int, int], new: ArrayLike, old: ArrayLike, weights: ArrayLike = 1.0) -> "VocabularyMap":
        """From entries that broadcast together. Repeated ones add up."""
        rows, columns, values = (array.ravel() for array in np.broadcast_arrays(new, old, weights))
        matrix = sparse.csr_array((values.astype(np.float32), (rows.astype(int), columns.astype(int))), shape)
        matrix.eliminate_zeros()
        return cls(matrix)

    @property
    def covered(self) -> np.ndarray:
        return np.diff(self.weights.indptr) > 0

    def best(self) -> np.ndarray:
        """For each new token, its heaviest old one, or NONE."""
        return np.where(self.covered, self.weights.argmax(axis=1), UNMAPPED)

    def certainty(self) -> np.ndarray:
        return self.weights.max(axis=1).toarray() if self.confidence is None else self.confidence

    def rows(self, order: np.ndarray) -> "VocabularyMap":
        """Token i gets the row of token order[i]."""
        confidence = None if self.confidence is None else self.confidence[order]
        return replace(self, weights=self.weights[order], confidence=confidence)

    def over(self, other: "VocabularyMap") -> "VocabularyMap":
        """This map, with the other's rows where it has none."""
        return VocabularyMap(sparse.csr_array(self.weights + other.weights * ~self.covered[:, None]))

    def origins(self) -> dict[str, int]:
        entries = np.diff(self.weights.indptr)
        return {
            "copied": int((entries == 1).sum()),
            "mixed": int((entries > 1).sum()),
            "drawn": int((entries == 0).sum()),
        }

    def apply(self, model: "Pretrained", tokenizer: Tokenizer | None, seed: int) -> "Pretrained":
        """The original model with these rows, for a new tokenizer if one is given."""
        from oolong.models.surgery import mix_rows

        return mix_rows(model, self.weights, tokenizer, np.random.default_rng(seed), matched=self.matched)

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self.weights, name) for name in ("data", "indices", "indptr")}
        about = {"format": FORMAT, "shape": [*map(int, self.weights.shape)], "matched": self.matched, "fit": self.fit}
        save_file(arrays | {"confidence": self.certainty()}, path, {"map": json.dumps(about)})

    @classmethod
    def load(cls, path: Path) -> "VocabularyMap":
        with safe_open(path, "np") as file:
            about = json.loads(file.metadata()["map"])
            *parts, confidence = map(file.get_tensor, ("data", "indices", "indptr", "confidence"))
        return cls(sparse.csr_array(tuple(parts), tuple(about["shape"])), confidence, about["matched"], about["fit"])


def accuracy(right: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    """The share of running tokens, and of the types that occur, whose entry in `right` is true."""
    return {"by_token": float(counts[right].sum() / counts.sum()), "by_type": float(right[counts > 0].mean())}
