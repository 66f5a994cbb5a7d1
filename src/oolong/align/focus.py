"""FOCUS: a new token is a sparse mixture of the shared tokens whose static vectors are similar to its own."""

from pathlib import Path

import numpy as np

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.align.token_overlap import overlap


def focus(problem: AlignmentProblem, file: Path | None, encoding: str | None = None) -> VocabularyMap:
    """Map the tokens, with word vectors from `file` or else token vectors built from the target text."""
    shared = overlap(problem)
    if file:
        ids, rows = vectors.for_tokens(problem.tokenizer, problem.target_text, vectors.for_words((), file, encoding))
    else:
        ids, rows = vectors.from_text(problem.target)
    is_shared = shared.covered[ids]
    if is_shared.all() or not is_shared.any():
        return shared
    anchors = shared.best()[ids[is_shared]]
    entries = []
    for i, cosines in enumerate(vectors.similarities(rows[~is_shared], rows[is_shared])):
        weights = sparsemax(cosines.numpy())
        new, old = np.nonzero(weights)
        entries.append((ids[~is_shared][i * vectors.CHUNK + new], anchors[old], weights[new, old]))
    return shared.filled_from(VocabularyMap.of(problem.shape, *map(np.concatenate, zip(*entries, strict=True))))


def sparsemax(scores: np.ndarray) -> np.ndarray:
    """Project each row onto the nearest probability distribution, in Euclidean distance."""
    descending = -np.sort(-scores, axis=1)
    thresholds = (descending.cumsum(1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.asarray(np.maximum(scores - thresholds.max(1, keepdims=True), 0))
