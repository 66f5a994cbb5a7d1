"""Training a tokenizer for a new language, and measuring how well it suits a text."""

from collections.abc import Sequence

import numpy as np

from oolong.data.corpus import count_words
from oolong.models.lengths import measure_lengths
from oolong.models.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenizer_training import train_tokenizer

WORDS_PER_TOKEN = 15  # the default vocabulary has one entry for this many words of training text


def train_language_tokenizer(old: Tokenizer, texts: Sequence[str], size: int | None) -> Tokenizer:
    """Train a tokenizer like `old`. By default its size grows with the text, up to that of `old`."""
    size = size or int(np.clip(sum(map(count_words, texts)) // WORDS_PER_TOKEN, 1000, max(vocabulary_size(old), 1000)))
    return train_tokenizer(old, texts, size)


def tokenizer_quality(tokenizer: Tokenizer, texts: Sequence[str]) -> dict[str, float]:
    """Return statistics of the tokenised lengths, and the share of words that encoding and then decoding alters."""
    words = [word for text in texts for word in text.split()]
    decoded = tokenizer.batch_decode(tokenizer(words, add_special_tokens=False)["input_ids"])
    altered = np.mean([word != "".join(result.split()) for word, result in zip(words, decoded, strict=True)])
    return measure_lengths(tokenizer, texts, 128) | {"altered_share": float(altered)}
