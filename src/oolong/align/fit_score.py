"""Estimating whether a blind map worked, without the true map."""

import numpy as np
from scipy import sparse

from oolong.align.repeats import without_repeats
from oolong.models.tokenization.tokens import Tokens

FIT_TYPES = 100  # few and frequent, so that a search can't overfit them
# On development text, true maps scored 0.67 or more across genres; other languages and code scored 0.41 at most.
FAILS_BELOW = 0.58
CONFIDENCE_RAMP = (0.5, 0.65)  # over this range of fits, confidences are scaled from zero up to their full value


def measure_fit(target: Tokens, source: Tokens, best: np.ndarray) -> float:
    """Return the correlation between the bigram PMI of frequent target types and that of their matches in the source.

    `best` gives the old id for each new id.
    """
    ranked, target_ids = without_repeats(target).ranked()
    matches = best[target_ids[:FIT_TYPES]]
    new = _bigram_pmi(ranked, np.arange(len(matches)))
    old = _bigram_pmi(source, matches)
    return float(np.corrcoef(new.ravel(), old.ravel())[0, 1]) if new.std() and old.std() else 0.0


def fit_warning(fit: float | None) -> str | None:
    """Return a warning if the fit shows that alignment failed."""
    if fit is None or fit >= FAILS_BELOW:
        return None
    cause = "the mapped text doesn't read like the source. It may be scrambled, in another language, or too short"
    return f"alignment failed (fit {fit:.2f}, under {FAILS_BELOW}): {cause}"


def _bigram_pmi(text: Tokens, types: np.ndarray) -> np.ndarray:
    """Return the smoothed pointwise mutual information of each ordered pair of `types`: (types, types)."""
    size = max(text.ids.max(), types.max()) + 3  # the last two ids stand for a passage's end and for UNMAPPED
    following = text.neighbours(1, edge=size - 2)
    pairs = sparse.csr_array((np.ones(len(following)), (text.ids, following)), (size, size))
    expected = np.outer(pairs.sum(1)[types], pairs.sum(0)[types]) / len(following)
    return np.asarray(np.log((pairs[types][:, types].toarray() + 1) / (expected + 1)))
