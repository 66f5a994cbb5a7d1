"""FOCUS: a new token is a sparse mixture of the shared tokens whose static vectors are like its own."""

from pathlib import Path

import numpy as np

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.align.token_overlap import overlap


def focus(problem: AlignmentProblem, file: Path | None) -> VocabularyMap:
    shared = overlap(problem)
    if file:
        ids, rows = vectors.of_tokens(problem.tokenizer, problem.target_text, vectors.of_words((), file))
    else:
        ids, rows = vectors.from_text(problem.target)
    anchored = shared.covered[ids]
    if anchored.all() or not anchored.any():
        return shared
    anchors, entries = shared.best()[ids[anchored]], []
    for i, cosines in enumerate(vectors.similarities(rows[~anchored], rows[anchored])):
        weights = sparsemax(cosines.numpy())
        new, old = np.nonzero(weights)
        entries.append((ids[~anchored][i * vectors.CHUNK + new], anchors[old], weights[new, old]))
    return shared.over(VocabularyMap.of(problem.shape, *map(np.concatenate, zip(*entries, strict=True))))


def sparsemax(scores: np.ndarray) -> np.ndarray:
    """Each row's nearest probability distribution."""
    falling = -np.sort(-scores, axis=1)
    thresholds = (falling.cumsum(1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.asarray(np.maximum(scores - thresholds.max(1, keepdims=True), 0))
