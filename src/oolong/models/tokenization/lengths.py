"""Measure how many subwords a tokenizer splits texts into."""

from collections.abc import Sequence

import numpy as np

from oolong.common.progress import track
from oolong.data.corpus import count_words
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenization.tokens import NO_LIMIT, tokenize


def measure_lengths(tokenizer: Tokenizer, texts: Sequence[str], max_length: int) -> dict[str, float]:
    """Return statistics of the tokenised texts. Lengths exclude special tokens, but `truncated_share` counts them."""
    tokens = tokenize(tokenizer, track(([text] for text in texts), "tokenising", len(texts)), NO_LIMIT)
    lengths = tokens.full_lengths - tokenizer.num_special_tokens_to_add()
    total = max(int(lengths.sum()), 1)
    return {
        "vocabulary": vocabulary_size(tokenizer),
        "pieces_per_word": total / sum(map(count_words, texts)),
        "mean_length": float(lengths.mean()),
        "median_length": float(np.median(lengths)),
        "longest": int(lengths.max()),
        "unknown_share": tokens.statistics(tokenizer)["unknown_tokens"] / total,
        "truncated_share": float((tokens.full_lengths > max_length).mean()),
    }
