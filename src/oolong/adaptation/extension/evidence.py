"""`TokenEvidence`: where each embedding of an extended model came from, as its folder stores it.

The file has `share.KIND` and `weight.KIND` for each kind of evidence, and `translated`, `moved` and `moved_rows`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from oolong.adaptation.extension.frequencies import ORIGINAL_SIZE, original_size
from oolong.common.errors import InputError
from oolong.models.location import Location
from oolong.models.pretrained import Pretrained
from oolong.models.sentence_files import model_file

FILE = "oolong-evidence.safetensors"
BASE = "base model"
CORRECTION = "correction"
UNRECORDED = "unrecorded"  # the kind of an added token, if the folder has no evidence
MOVED = 0.02  # the original row of a token is kept once this share of it has been replaced
MAX_WEIGHT = 10_000  # float16 holds little more
# The kind of evidence that each estimate gives, where that is not its name.
KINDS = {"links": "pairs", "neighbours": "donor", "regression": "donor", "related": "similar words", "contexts": "text"}

ByKind = Mapping[str, np.ndarray]  # each array has a number for each token


@dataclass(frozen=True)
class TokenEvidence:
    shares: ByKind  # of the token's embedding; what is missing from 1 is the neutral row
    weights: ByKind  # how much evidence there was, as in an `Estimate`
    translated: np.ndarray  # how many links each token has had in the originals of the translations
    moved: np.ndarray  # the base model's tokens that now serve another language too
    moved_rows: np.ndarray  # their rows in the base model

    @classmethod
    def read(cls, model: Pretrained, location: Location) -> Self:
        """Return a folder's evidence. In a model that was never extended, every token is the base model's own."""
        size = original_size(model)
        path = model_file(location, FILE) if hasattr(model.config, ORIGINAL_SIZE) else None
        if path is None:
            is_own = (np.arange(model.token_count) < size).astype(np.float32)
            shares = {BASE: is_own} | ({} if is_own.all() else {UNRECORDED: 1 - is_own})
            no_rows = model.tensors[model.embedding_name][:0].float().numpy()
            return cls(shares, {}, np.zeros(size, np.float32), np.zeros(0, np.int64), no_rows)
        try:
            arrays = load_file(path)
            shares, weights = (_named(arrays, prefix) for prefix in ("share.", "weight."))
            return cls(shares, weights, arrays["translated"], arrays["moved"], arrays["moved_rows"])
        except (SafetensorError, KeyError):
            raise InputError(f"{path}: damaged; copy it again, or adapt the model again") from None

    def save(self, folder: Path) -> None:
        arrays = {f"share.{kind}": shares for kind, shares in self.shares.items()}
        arrays |= {f"weight.{kind}": weights.clip(max=MAX_WEIGHT) for kind, weights in self.weights.items()}
        halves = {name: array.astype(np.float16) for name, array in arrays.items() if array.any()}
        others = {"translated": self.translated, "moved": self.moved, "moved_rows": self.moved_rows.astype(np.float16)}
        save_file(halves | others, folder / FILE)

    def base_rows(self, model: Pretrained) -> np.ndarray:
        """Return the base model's embeddings, given the model that this evidence is for."""
        rows: np.ndarray = model.tensors[model.embedding_name][: original_size(model)].float().numpy().copy()
        rows[self.moved] = self.moved_rows
        return rows

    def followed_by(self, model: Pretrained, shares: ByKind, weights: ByKind, plasticity: np.ndarray) -> Self:
        """Return the evidence after each token of `model`, and each new one, has changed by its `plasticity`."""
        mixed = _blend(self.shares, shares, plasticity)
        moved = np.flatnonzero(mixed[BASE][: original_size(model)] < 1 - MOVED)
        weights = _blend(self.weights, weights, plasticity)
        return replace(self, shares=mixed, weights=weights, moved=moved, moved_rows=self.base_rows(model)[moved])

    def with_links(self, counts: np.ndarray) -> Self:
        """Add the links that each token has had in new translations."""
        return replace(self, translated=self.translated + _fitted(counts, len(self.translated)))


def by_kind(by_estimate: ByKind, listed: np.ndarray | float) -> dict[str, np.ndarray]:
    """Sum the estimates' numbers for each kind. `listed` is the share of each token's links that a dictionary gave."""
    sums: dict[str, np.ndarray] = {}
    for name, values in by_estimate.items():
        kind = KINDS.get(name, name)
        sums[kind] = sums.get(kind, 0) + values
    if "pairs" in sums:
        sums |= {"pairs": sums["pairs"] * (1 - listed), "dictionary": sums["pairs"] * listed}
    return sums


def _blend(before: ByKind, after: ByKind, plasticity: np.ndarray) -> dict[str, np.ndarray]:
    blend = {kind: (1 - plasticity) * _fitted(values, len(plasticity)) for kind, values in before.items()}
    return blend | {kind: blend.get(kind, 0) + plasticity * values for kind, values in after.items()}


def _fitted(values: np.ndarray, size: int) -> np.ndarray:
    """Cut the values to this size, or pad them with zeros."""
    return np.pad(values[:size].astype(np.float32), (0, max(size - len(values), 0)))


def _named(arrays: ByKind, prefix: str) -> dict[str, np.ndarray]:
    names = (name for name in sorted(arrays) if name.startswith(prefix))
    return {name.removeprefix(prefix): arrays[name].astype(np.float32) for name in names}
