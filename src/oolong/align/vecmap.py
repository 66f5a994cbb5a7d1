"""Self-learning in the manner of VecMap, written from Artetxe, Labaka and Agirre's description."""

from dataclasses import replace

import numpy as np
import torch

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import BlindProblem
from oolong.align.repeats import without_repeats
from oolong.common.hashing import derive_seed
from oolong.common.progress import track

INITIAL_KEEP = 0.1  # the share of the scores that a round keeps, at random; it doubles whenever progress stalls
PATIENCE = 15  # rounds without progress; the published 50 takes many minutes on a CPU
MAX_ROUNDS = 1000

Pairs = tuple[np.ndarray, np.ndarray]  # a dictionary: target rows, and the source rows that they are matched to


def vecmap(problem: BlindProblem, types: int, restarts: int) -> VocabularyMap:
    """Learn a rotation on the most frequent `types`, keep the best of `restarts` runs, and match all types by it."""
    new, old = (vectors.from_text(without_repeats(text)) for text in (problem.target, problem.source))
    size = min(types, len(new.ids), len(old.ids))
    target = new.rows[:size]
    source = old.rows[:size]
    initial = _induce_dictionary(_similarity_profiles(target) @ _similarity_profiles(source).T)
    generators = [np.random.default_rng(derive_seed(problem.seed, "vecmap", i)) for i in range(restarts)]
    runs = [_self_learn(target, source, initial, rng) for rng in track(generators, "self-learning", restarts)]
    _, pairs = max(runs, key=lambda run: run[0])

    target, source = _reweighted(new.rows, old.rows, pairs)
    hubness = torch.cat([vectors.hubness(chunk) for chunk in vectors.similarities(source, target)])
    best = torch.cat([(2 * chunk - hubness).argmax(1) for chunk in vectors.similarities(target, source)]).numpy()
    confidence = np.zeros(problem.shape[0])
    confidence[new.ids] = np.clip((target * source[best]).sum(1), 0, 1) ** 2
    return replace(VocabularyMap.of(problem.shape, new.ids, old.ids[best]), confidence=confidence)


def _similarity_profiles(rows: np.ndarray) -> np.ndarray:
    """Return each type's sorted similarities to all others, which no rotation or renumbering changes."""
    left, values, _ = np.linalg.svd(rows, full_matrices=False)
    return vectors.centred(np.sort((left * values) @ left.T))


def _induce_dictionary(cosines: np.ndarray, mask: np.ndarray | bool = True) -> Pairs:
    """Match each type by CSLS (cosine, less hubness) in both directions, among the pairs that `mask` keeps."""
    scores = (vectors.csls(torch.from_numpy(cosines)).numpy() + 4) * mask  # 4 makes every score positive
    indices = np.arange(len(cosines))
    return np.concatenate([indices, scores.argmax(0)]), np.concatenate([scores.argmax(1), indices])


def _self_learn(target: np.ndarray, source: np.ndarray, pairs: Pairs, rng: np.random.Generator) -> tuple[float, Pairs]:
    """Alternate between fitting a rotation and inducing a dictionary. Return the best objective and the last pairs."""
    keep = INITIAL_KEEP
    best = -1.0
    stalled = 0
    for _ in range(MAX_ROUNDS):
        cosines = target @ vectors.rotation(target[pairs[0]], source[pairs[1]]) @ source.T
        pairs = _induce_dictionary(cosines, rng.integers(256, size=cosines.shape, dtype=np.uint8) < 256 * keep)
        objective = float(cosines.max(0).mean() + cosines.max(1).mean()) / 2
        stalled += 1
        if objective > best + 1e-4:
            best = objective
            stalled = 0
        if stalled >= PATIENCE:
            if keep == 1:
                break
            keep = min(2 * keep, 1)
            stalled = 0
    return best, pairs


def _reweighted(target: np.ndarray, source: np.ndarray, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Whiten, rotate, favour the directions on which the two sides agree, and undo the whitening."""

    def covariance_root(rows: np.ndarray, power: int) -> np.ndarray:
        """Return the square root of the covariance if `power` is 1, and its inverse if -1."""
        values, axes = np.linalg.eigh(rows.T @ rows)
        return np.asarray((axes * np.maximum(values, 1e-4) ** (power / 2)) @ axes.T)

    def transform(rows: np.ndarray, paired: np.ndarray, axes: np.ndarray) -> np.ndarray:
        reweighted = rows @ covariance_root(paired, -1) @ (axes * np.sqrt(correlations))
        return vectors.unit(reweighted @ axes.T @ covariance_root(paired, 1) @ axes)

    paired = target[pairs[0]], source[pairs[1]]
    whitened = [rows @ covariance_root(rows, -1) for rows in paired]
    left, correlations, right = np.linalg.svd(whitened[0].T @ whitened[1])
    return transform(target, paired[0], left), transform(source, paired[1], right.T)
