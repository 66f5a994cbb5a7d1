"""FOCUS and WECHSEL: a new token is a mixture of the old ones whose static vectors are similar to its own."""

from pathlib import Path

import numpy as np

from oolong.align.base import AlignmentMethod
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.align.token_overlap import overlap
from oolong.common.errors import InputError
from oolong.data.formats.lexicons import read_dictionary
from oolong.data.formats.pairs.base import PairFile, PairLayout
from oolong.data.formats.text_files import Encoding

NEIGHBOURS = 10  # that WECHSEL mixes
TEMPERATURE = 0.1  # of its softmax
MIN_PAIRS = 20  # dictionary entries with a vector on both sides


class Focus(AlignmentMethod):
    """Copy shared tokens; mix the others from shared ones with similar contexts (Dobler and de Melo, 2023)."""

    name = "focus"
    reads = frozenset({"strings", "target"})
    flops = 1e12
    vectors: Path | None = None  # of words; without them, token vectors are built from the target text
    encoding: Encoding | None = None  # of the file

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        from oolong.align.vectors import CHUNK, for_tokens, for_words, from_text, similarities

        shared = overlap(problem)
        if self.vectors:
            ids, rows = for_tokens(problem.tokenizer, problem.target_text, for_words((), self.vectors, self.encoding))
        else:
            ids, rows = from_text(problem.target)
        is_shared = shared.covered[ids]
        if is_shared.all() or not is_shared.any():
            return shared
        anchors = shared.best()[ids[is_shared]]
        entries = []
        for i, cosines in enumerate(similarities(rows[~is_shared], rows[is_shared])):
            weights = sparsemax(cosines.numpy())
            new, old = np.nonzero(weights)
            entries.append((ids[~is_shared][i * CHUNK + new], anchors[old], weights[new, old]))
        return shared.filled_from(VocabularyMap.of(problem.shape, *map(np.concatenate, zip(*entries, strict=True))))


class Wechsel(AlignmentMethod, PairLayout):
    """Mix the nearest old tokens, in word vectors aligned by a bilingual dictionary (Minixhofer et al., 2022)."""

    name = "wechsel"
    flops = 3e12
    dictionary: Path
    vectors: Path | None = None  # without its file, a language's word vectors are built from its text
    source_vectors: Path | None = None
    encoding: Encoding | None = None  # of the files

    @property
    def reads(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"strings", "target"} if self.source_vectors else {"strings", "target", "source"})

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        from scipy.special import softmax

        from oolong.align.vectors import for_tokens, for_words, nearest, rotation, unit

        entries = read_dictionary(PairFile(self.dictionary, self))
        source = for_words(problem.source_text, self.source_vectors, self.encoding, {old for old, _ in entries})
        target = for_words(problem.target_text, self.vectors, self.encoding, {new for _, new in entries})
        pairs = [(source[old], target[new]) for old, new in entries if old in source and new in target]
        backwards = sum(new in source and old in target for old, new in entries)
        if len(pairs) < MIN_PAIRS or backwards > 1.2 * len(pairs):
            cause = f"{len(pairs):,} of its pairs have vectors on both sides, and {backwards:,} would if read backwards"
            raise InputError(f"{self.dictionary}: {cause}; put the model's language first, or give more text")
        to_target = rotation(*map(np.stack, zip(*pairs, strict=True)))
        old = for_tokens(problem.model.tokenizer, problem.source_text, source)
        new = for_tokens(problem.tokenizer, problem.target_text, target)
        cosines, indices = nearest(new.rows, unit(old.rows @ to_target), NEIGHBOURS)
        return VocabularyMap.of(problem.shape, new.ids[:, None], old.ids[indices], softmax(cosines / TEMPERATURE, 1))


def sparsemax(scores: np.ndarray) -> np.ndarray:
    """Project each row onto the nearest probability distribution, in Euclidean distance."""
    descending = -np.sort(-scores, axis=1)
    thresholds = (descending.cumsum(1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.asarray(np.maximum(scores - thresholds.max(1, keepdims=True), 0))
