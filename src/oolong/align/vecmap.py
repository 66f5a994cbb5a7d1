"""Self-learning in the manner of VecMap, written from Artetxe, Labaka and Agirre's description."""

from dataclasses import replace

import numpy as np
import torch

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import BlindProblem
from oolong.common.hashing import derive_seed
from oolong.common.progress import track

HUB_NEIGHBOURS = 10
FIRST_KEEP = 0.1  # the share of scores that a round looks at; it doubles after each stall
PATIENCE = 15  # rounds; the published 50 takes many minutes on a CPU
MAX_ROUNDS = 1000

Pairs = tuple[np.ndarray, np.ndarray]


def vecmap(cipher: BlindProblem, types: int, restarts: int) -> VocabularyMap:
    new, old = (vectors.from_text(text.without_repeats()) for text in (cipher.target, cipher.source))
    size = min(types, len(new.ids), len(old.ids))
    ours, theirs = new.rows[:size], old.rows[:size]
    seed = _pairs(_likeness_profiles(ours) @ _likeness_profiles(theirs).T)
    generators = [np.random.default_rng(derive_seed(cipher.seed, "vecmap", i)) for i in range(restarts)]
    runs = [_self_learn(ours, theirs, seed, rng) for rng in track(generators, "self-learning", restarts)]
    _, pairs = max(runs, key=lambda run: run[0])

    ours, theirs = _reweighted(new.rows, old.rows, pairs)
    hubs = torch.cat([_hubness(chunk) for chunk in vectors.similarities(theirs, ours)])
    best = torch.cat([(2 * chunk - hubs).argmax(1) for chunk in vectors.similarities(ours, theirs)]).numpy()
    confidence = np.zeros(cipher.shape[0])
    confidence[new.ids] = np.clip((ours * theirs[best]).sum(1), 0, 1) ** 2
    return replace(VocabularyMap.of(cipher.shape, new.ids, old.ids[best]), confidence=confidence)


def _likeness_profiles(rows: np.ndarray) -> np.ndarray:
    """A type's sorted similarities to all others, which no rotation or renumbering changes."""
    left, values, _ = np.linalg.svd(rows, full_matrices=False)
    return vectors.centred(np.sort((left * values) @ left.T))


def _hubness(cosines: torch.Tensor) -> torch.Tensor:
    return cosines.topk(min(HUB_NEIGHBOURS, cosines.shape[1]), sorted=False).values.mean(1)


def _pairs(cosines: np.ndarray, seen: np.ndarray | bool = True) -> Pairs:
    """Each type's best match by CSLS, in both directions."""
    tensor = torch.from_numpy(cosines)
    csls = 2 * cosines - _hubness(tensor).numpy()[:, None] - _hubness(tensor.T.contiguous()).numpy()
    scores, every = (csls + 4) * seen, np.arange(len(cosines))
    return np.concatenate([every, scores.argmax(0)]), np.concatenate([scores.argmax(1), every])


def _self_learn(ours: np.ndarray, theirs: np.ndarray, pairs: Pairs, rng: np.random.Generator) -> tuple[float, Pairs]:
    keep, best, stalled = FIRST_KEEP, -1.0, 0
    for _ in range(MAX_ROUNDS):
        cosines = ours @ vectors.rotation(ours[pairs[0]], theirs[pairs[1]]) @ theirs.T
        pairs = _pairs(cosines, rng.integers(256, size=cosines.shape, dtype=np.uint8) < 256 * keep)
        objective = float(cosines.max(0).mean() + cosines.max(1).mean()) / 2
        best, stalled = (objective, 0) if objective > best + 1e-4 else (best, stalled + 1)
        if stalled >= PATIENCE:
            if keep == 1:
                break
            keep, stalled = min(2 * keep, 1), 0
    return best, pairs


def _reweighted(ours: np.ndarray, theirs: np.ndarray, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Whiten, rotate, favour the directions on which the two sides agree, and undo the whitening."""

    def spread(rows: np.ndarray, power: int) -> np.ndarray:
        values, axes = np.linalg.eigh(rows.T @ rows)
        return np.asarray((axes * np.maximum(values, 1e-4) ** (power / 2)) @ axes.T)

    sides = ((ours, ours[pairs[0]]), (theirs, theirs[pairs[1]]))
    white = [paired @ spread(paired, -1) for _, paired in sides]
    left, values, right = np.linalg.svd(white[0].T @ white[1])
    ours, theirs = (
        vectors.unit(rows @ spread(paired, -1) @ (axes * np.sqrt(values)) @ axes.T @ spread(paired, 1) @ axes)
        for (rows, paired), axes in zip(sides, (left, right.T), strict=True)
    )
    return ours, theirs
