"""WECHSEL: a new token is a mixture of the old ones nearest to it, in word vectors aligned by a dictionary."""

from pathlib import Path

import numpy as np
import torch

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.common.errors import InputError
from oolong.data.lexicons import read_dictionary

NEIGHBOURS = 10
TEMPERATURE = 0.1
MIN_PAIRS = 20


def wechsel(
    problem: AlignmentProblem, dictionary: Path, target_file: Path | None, source_file: Path | None
) -> VocabularyMap:
    listed = read_dictionary(dictionary)
    source = vectors.of_words(problem.source_text, source_file)
    target = vectors.of_words(problem.target_text, target_file)
    pairs = [(source[old], target[new]) for old, new in listed if old in source and new in target]
    backwards = sum(new in source and old in target for old, new in listed)
    if len(pairs) < MIN_PAIRS or backwards > 1.2 * len(pairs):
        raise InputError(
            f"{dictionary}: {len(pairs):,} of its pairs have vectors on both sides, and {backwards:,} would if read "
            "backwards; put the model's language first, or give more text"
        )
    rotation = vectors.rotation(*map(np.stack, zip(*pairs, strict=True)))
    old = vectors.of_tokens(problem.model.tokenizer, problem.source_text, source)
    new = vectors.of_tokens(problem.tokenizer, problem.target_text, target)
    count = min(NEIGHBOURS, len(old.ids))
    nearest = [chunk.topk(count) for chunk in vectors.similarities(new.rows, vectors.unit(old.rows @ rotation))]
    cosines, places = map(torch.cat, zip(*nearest, strict=True))
    weights = (cosines / TEMPERATURE).softmax(1).numpy()
    return VocabularyMap.of(problem.shape, new.ids[:, None], old.ids[places.numpy()], weights)
