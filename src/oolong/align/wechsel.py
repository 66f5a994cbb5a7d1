"""WECHSEL: a new token is a mixture of the old ones nearest to it, in word vectors aligned by a dictionary."""

from pathlib import Path

import numpy as np
import torch

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.common.errors import InputError
from oolong.data.formats.header import Layout
from oolong.data.formats.lexicons import read_dictionary

NEIGHBOURS = 10
TEMPERATURE = 0.1
MIN_PAIRS = 20  # dictionary entries with a vector on both sides


def wechsel(
    problem: AlignmentProblem,
    dictionary: Path,
    target_file: Path | None,
    source_file: Path | None,
    encoding: str | None = None,
) -> VocabularyMap:
    """Map the tokens. Each language's word vectors come from its file, or else are built from its text."""
    entries = read_dictionary(dictionary, Layout(encoding=encoding))
    source = vectors.for_words(problem.source_text, source_file, encoding, {old for old, _ in entries})
    target = vectors.for_words(problem.target_text, target_file, encoding, {new for _, new in entries})
    pairs = [(source[old], target[new]) for old, new in entries if old in source and new in target]
    backwards = sum(new in source and old in target for old, new in entries)
    if len(pairs) < MIN_PAIRS or backwards > 1.2 * len(pairs):
        cause = f"{len(pairs):,} of its pairs have vectors on both sides, and {backwards:,} would if read backwards"
        raise InputError(f"{dictionary}: {cause}; put the model's language first, or give more text")
    rotation = vectors.rotation(*map(np.stack, zip(*pairs, strict=True)))
    old = vectors.for_tokens(problem.model.tokenizer, problem.source_text, source)
    new = vectors.for_tokens(problem.tokenizer, problem.target_text, target)
    count = min(NEIGHBOURS, len(old.ids))
    nearest = [chunk.topk(count) for chunk in vectors.similarities(new.rows, vectors.unit(old.rows @ rotation))]
    cosines, indices = map(torch.cat, zip(*nearest, strict=True))
    weights = (cosines / TEMPERATURE).softmax(1).numpy()
    return VocabularyMap.of(problem.shape, new.ids[:, None], old.ids[indices.numpy()], weights)
