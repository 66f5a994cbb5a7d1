"""Static vectors for words and tokens: built by SVD of a text's positive PMI, or read from a file."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from oolong.data.formats.vectors import read_vectors
from oolong.data.text.words import lacks_spaces, lexical_words
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens

DIMENSIONS = 100
WINDOW = 2  # tokens on each side
CONTEXTS = 10_000  # only the most frequent types count as contexts
MIN_COUNT = 3
MAX_WORDS = 200_000  # read from a file
CSLS_NEIGHBOURS = 10
CHUNK = 512  # rows of a similarity matrix held at once


class Vectors(NamedTuple):
    ids: np.ndarray
    rows: np.ndarray  # (ids, dimensions), of unit length


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale each row to unit length."""
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12), np.float32)


def centred(rows: np.ndarray) -> np.ndarray:
    """Normalise the rows, subtract their mean, and normalise them again."""
    return unit(unit(rows) - unit(rows).mean(0))


def rotation(start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Return the orthogonal matrix that takes the rows of `start` closest to those of `goal` (Procrustes)."""
    left, _, right = np.linalg.svd(start.T @ goal, full_matrices=False)
    return np.asarray(left @ right)


def similarities(queries: np.ndarray, keys: np.ndarray) -> Iterator[torch.Tensor]:
    """Yield `queries @ keys.T`, CHUNK rows at a time."""
    return (chunk @ torch.from_numpy(keys).T for chunk in torch.from_numpy(queries).split(CHUNK))


def nearest(queries: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's highest similarities, and the indices of those keys: both (queries, at most `count`)."""
    found = [chunk.topk(min(count, len(keys))) for chunk in similarities(queries, keys)]
    return np.concatenate([each.values for each in found]), np.concatenate([each.indices for each in found])


def hubness(cosines: torch.Tensor, neighbours: int = CSLS_NEIGHBOURS) -> torch.Tensor:
    """Return each row's mean cosine with its nearest neighbours. It is high for one that is close to everything."""
    return cosines.topk(min(neighbours, cosines.shape[1]), sorted=False).values.mean(1)


def csls(cosines: torch.Tensor) -> torch.Tensor:
    """Apply cross-domain similarity local scaling: twice the cosine, less the hubness of its row and its column."""
    return 2 * cosines - hubness(cosines)[:, None] - hubness(cosines.T.contiguous())


def from_text(text: Tokens) -> Vectors:
    """Build vectors for the types that occur often enough, by falling frequency. Each distance has its own contexts."""
    ranked, ids = text.ranked()
    kept = max(int((ranked.counts() >= MIN_COUNT).sum()), min(len(ids), 2))
    contexts = min(len(ids), CONTEXTS)
    blocks = []
    for distance in (*range(-WINDOW, 0), *range(1, WINDOW + 1)):
        neighbours = ranked.neighbours(distance, edge=len(ids))
        pairs = sparse.csr_array((np.ones(len(neighbours)), (ranked.ids, neighbours)), (len(ids), len(ids) + 1)).tocoo()
        smoothed = pairs.sum(0) ** 0.75
        pmi = np.log(pairs.data / pairs.sum(1)[pairs.row] / (smoothed / smoothed.sum())[pairs.col])
        positive = sparse.csr_array((np.maximum(pmi, 0) / abs(distance), pairs.coords), pairs.shape, np.float32)
        blocks.append(positive[:kept, :contexts])
    left, values, _ = randomized_svd(sparse.hstack(blocks, "csr"), min(DIMENSIONS, kept), n_iter=4, random_state=0)
    return Vectors(ids[:kept], centred(np.pad(left * np.sqrt(values), ((0, 0), (0, DIMENSIONS - len(values))))))


def for_words(
    texts: Sequence[str], file: Path | None, encoding: str | None = None, lexicon: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """Return vectors by lower-cased word: from the file if there is one, or else built from the texts.

    `lexicon` has words to look for in a script without spaces.
    """
    if file:
        words, rows = read_vectors(file, MAX_WORDS, encoding=encoding)
        return dict(reversed(list(zip(map(str.lower, words), centred(rows), strict=True))))
    index: dict[str, int] = {}
    passages = (lexical_words(text.lower(), lexicon) for text in texts)
    vectors = from_text(Tokens.of([index.setdefault(word, len(index)) for word in words] for words in passages))
    words = list(index)
    return {words[id]: row for id, row in zip(*vectors, strict=True)}


def for_tokens(tokenizer: Tokenizer, texts: Sequence[str], words: dict[str, np.ndarray]) -> Vectors:
    """Give each token the frequency-weighted mean of the vectors of the words that contain it."""
    counts = Counter(word for text in texts for word in lexical_words(text, words) if word.lower() in words)
    counts.update(list(words))  # a file has words that the text lacks
    forms = [*counts, *(f" {word}" for word in counts)]
    special = set(tokenizer.all_special_ids)
    entries = []
    has_spaces = sum(map(lacks_spaces, texts)) <= len(texts) / 2
    for i, subwords in enumerate(tokenizer(forms, add_special_tokens=False)["input_ids"]):
        # The form that the script rarely uses, with or without a space before it, counts only if it is one token.
        is_spaced = i >= len(counts)
        if is_spaced == has_spaces or len(subwords) == 1:
            entries += [(id, i % len(counts), counts[forms[i].strip()]) for id in subwords if id not in special]
    tokens, columns, weights = np.array(entries, np.int64).reshape(-1, 3).T
    ids, rows = np.unique(tokens, return_inverse=True)
    mixture = sparse.csr_array((weights, (rows, columns)), (len(ids), len(counts)), np.float32)
    return Vectors(ids, unit(mixture @ np.stack([words[word.lower()] for word in counts])))
