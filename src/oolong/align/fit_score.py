"""Whether a blind map worked, judged without the true one."""

import numpy as np
from scipy import sparse

from oolong.align.passages import Passages

JUDGED_TYPES = 100  # few and frequent, so that a search can't fit them to noise
# On development text, true maps of other genres fit by 0.67 or more, and other languages and code by 0.41 at most.
FAILS_BELOW = 0.58
DOUBTFUL = (0.5, 0.65)  # over this range of fits, confidences rise from nothing to their full value


def measure_fit(target: Passages, source: Passages, best: np.ndarray) -> float:
    """How well frequent tokens follow one another as their matches do in the source: a correlation, at most 1."""
    ranked, old_ids = target.without_repeats().ranked()
    matches = best[old_ids[:JUDGED_TYPES]]
    ours, theirs = _attraction(ranked, np.arange(len(matches))), _attraction(source, matches)
    return float(np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]) if ours.std() and theirs.std() else 0.0


def fit_warning(fit: float | None) -> str | None:
    if fit is None or fit >= FAILS_BELOW:
        return None
    return (
        f"alignment failed (fit {fit:.2f}, under {FAILS_BELOW}): the mapped text doesn't read like the source. "
        "It may be scrambled, in another language, or too short"
    )


def _attraction(text: Passages, types: np.ndarray) -> np.ndarray:
    """For each pair of these types, the log of how much more often than by chance one follows the other."""
    size = max(text.ids.max(), types.max()) + 3  # the last two are for a passage's end, and for no match
    following = text.neighbours(1, edge=size - 2)
    pairs = sparse.csr_array((np.ones(len(following)), (text.ids, following)), (size, size))
    expected = np.outer(pairs.sum(1)[types], pairs.sum(0)[types]) / len(following)
    return np.asarray(np.log((pairs[types][:, types].toarray() + 1) / (expected + 1)))
