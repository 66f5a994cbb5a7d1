"""How finely a tokenizer cuts a text."""

from collections.abc import Sequence

import numpy as np

from oolong.common.progress import track
from oolong.data.corpus import count_words
from oolong.models.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokens import tokenize


def measure_lengths(tokenizer: Tokenizer, texts: Sequence[str], max_length: int) -> dict[str, float]:
    """Pieces leave out the start and end tokens; truncation counts them."""
    tokens = tokenize(tokenizer, track(([text] for text in texts), "tokenising", len(texts)), 2**31 - 1)
    pieces = tokens.full_lengths - tokenizer.num_special_tokens_to_add()
    total = max(int(pieces.sum()), 1)
    return {
        "vocabulary": vocabulary_size(tokenizer),
        "pieces_per_word": total / sum(map(count_words, texts)),
        "mean_length": float(pieces.mean()),
        "median_length": float(np.median(pieces)),
        "longest": int(pieces.max()),
        "unknown_share": tokens.statistics(tokenizer)["unknown_tokens"] / total,
        "truncated_share": float((tokens.full_lengths > max_length).mean()),
    }
