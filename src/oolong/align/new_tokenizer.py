"""Training a tokenizer for a new language, and judging what it loses."""

from collections.abc import Sequence

import numpy as np

from oolong.data.corpus import count_words
from oolong.models.lengths import measure_lengths
from oolong.models.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenizer_training import train_tokenizer

WORDS_PER_TOKEN = 15  # of training text, for each entry of the vocabulary


def train_language_tokenizer(old: Tokenizer, texts: Sequence[str], size: int | None) -> Tokenizer:
    """Train a tokenizer like `old`. By default its size grows with the text, up to that of `old`."""
    size = size or int(np.clip(sum(map(count_words, texts)) // WORDS_PER_TOKEN, 1000, max(vocabulary_size(old), 1000)))
    return train_tokenizer(old, texts, size)


def quality(tokenizer: Tokenizer, texts: Sequence[str]) -> dict[str, float]:
    """Its lengths, and the share of words that don't come back from it as written."""
    words = [word for text in texts for word in text.split()]
    back = tokenizer.batch_decode(tokenizer(words, add_special_tokens=False)["input_ids"])
    altered = np.mean([word != "".join(found.split()) for word, found in zip(words, back, strict=True)])
    return measure_lengths(tokenizer, texts, 128) | {"altered_share": float(altered)}
