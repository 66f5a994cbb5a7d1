"""Static vectors, from a text's positive PMI by SVD, or from a file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from oolong.align.passages import Passages
from oolong.data.vectors import read_vectors
from oolong.models.tokenizer import Tokenizer

DIMENSIONS = 100
WINDOW = 2
CONTEXTS = 10_000  # the most frequent types
MIN_COUNT = 3
MAX_WORDS = 200_000  # of a file
CHUNK = 512  # rows of a similarity matrix held at once
_WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+|\S")


class Vectors(NamedTuple):
    ids: np.ndarray
    rows: np.ndarray  # of unit length


def unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12), np.float32)


def centred(rows: np.ndarray) -> np.ndarray:
    return unit(unit(rows) - unit(rows).mean(0))


def rotation(start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """The orthogonal matrix that takes the rows of `start` closest to those of `goal`."""
    left, _, right = np.linalg.svd(start.T @ goal, full_matrices=False)
    return np.asarray(left @ right)


def similarities(queries: np.ndarray, keys: np.ndarray) -> Iterator[torch.Tensor]:
    return (chunk @ torch.from_numpy(keys).T for chunk in torch.from_numpy(queries).split(CHUNK))


def from_text(text: Passages) -> Vectors:
    """For the types that occur often enough, by falling frequency. Left and right contexts are kept apart."""
    ranked, ids = text.ranked()
    kept, contexts = max(int((ranked.counts() >= MIN_COUNT).sum()), min(len(ids), 2)), min(len(ids), CONTEXTS)
    blocks = []
    for distance in (*range(-WINDOW, 0), *range(1, WINDOW + 1)):
        near = ranked.neighbours(distance, edge=len(ids))
        pairs = sparse.csr_array((np.ones(len(near)), (ranked.ids, near)), (len(ids), len(ids) + 1)).tocoo()
        smoothed = pairs.sum(0) ** 0.75
        pmi = np.log(pairs.data / pairs.sum(1)[pairs.row] / (smoothed / smoothed.sum())[pairs.col])
        positive = sparse.csr_array((np.maximum(pmi, 0) / abs(distance), pairs.coords), pairs.shape, np.float32)
        blocks.append(positive[:kept, :contexts])
    left, values, _ = randomized_svd(sparse.hstack(blocks, "csr"), min(DIMENSIONS, kept), n_iter=4, random_state=0)
    return Vectors(ids[:kept], centred(np.pad(left * np.sqrt(values), ((0, 0), (0, DIMENSIONS - len(values))))))


def of_words(texts: Sequence[str], file: Path | None) -> dict[str, np.ndarray]:
    """By word in lower case: from the file if there is one, else from the text."""
    if file:
        words, rows = read_vectors(file, MAX_WORDS)
        return dict(reversed(list(zip(map(str.lower, words), centred(rows), strict=True))))
    index: dict[str, int] = {}
    vectors = from_text(Passages.of([index.setdefault(w, len(index)) for w in _WORD.findall(t.lower())] for t in texts))
    words = list(index)
    return {words[id]: row for id, row in zip(*vectors, strict=True)}


def of_tokens(tokenizer: Tokenizer, texts: Sequence[str], words: dict[str, np.ndarray]) -> Vectors:
    """A token's vector is the mean, by frequency, of the words that contain it."""
    counts = Counter(word for text in texts for word in _WORD.findall(text) if word.lower() in words)
    counts.update(list(words))  # a file has words that the text lacks
    forms = [*counts, *(f" {word}" for word in counts)]
    pieces = tokenizer(forms, add_special_tokens=False)["input_ids"]
    special = set(tokenizer.all_special_ids)
    entries = [
        (token, i % len(counts), counts[form.strip()])
        for i, form in enumerate(forms)
        # A word is rarely written with no space before it, so that spelling counts only if it is one token.
        for token in (pieces[i] if i >= len(counts) or len(pieces[i]) == 1 else ())
        if token not in special
    ]
    tokens, columns, weights = np.array(entries, np.int64).reshape(-1, 3).T
    ids, rows = np.unique(tokens, return_inverse=True)
    mixture = sparse.csr_array((weights, (rows, columns)), (len(ids), len(counts)), np.float32)
    return Vectors(ids, unit(mixture @ np.stack([words[word.lower()] for word in counts])))
