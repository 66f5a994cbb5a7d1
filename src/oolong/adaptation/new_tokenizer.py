"""Training a tokenizer for a new language, and measuring how well it suits a text."""

import tempfile
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from oolong.align.segmenting import word_spans
from oolong.data.corpus import count_words
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.lengths import measure_lengths
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenization.training import train_tokenizer

WORDS_PER_TOKEN = 15  # the default vocabulary has one entry for this many words of training text


def train_language_tokenizer(
    old: Tokenizer, texts: Sequence[str], size: int | None, *, keep_pipeline: bool = False
) -> Tokenizer:
    """Train a tokenizer like `old`. By default its size grows with the text, up to that of `old`."""
    size = size or int(np.clip(sum(map(count_words, texts)) // WORDS_PER_TOKEN, 1000, max(vocabulary_size(old), 1000)))
    return train_tokenizer(old, texts, size, keep_pipeline=keep_pipeline)


def survives_saving(tokenizer: Tokenizer, config: Any, texts: Sequence[str]) -> bool:
    """Return whether the tokenizer encodes `texts` as before when it is loaded from the folder of a model.

    For some architectures, such as Qwen2, transformers ignores the saved normaliser and pre-tokenizer.
    """
    from transformers import AutoTokenizer

    with tempfile.TemporaryDirectory() as folder, quiet_transformers():
        config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        try:
            loaded = AutoTokenizer.from_pretrained(folder)
        except Exception:  # the architecture's own class can't read this kind of vocabulary
            return False
        return bool(loaded(list(texts))["input_ids"] == tokenizer(list(texts))["input_ids"])


def tokenizer_quality(tokenizer: Tokenizer, texts: Sequence[str]) -> dict[str, float]:
    """Return statistics of the tokenised lengths, and the share of words that encoding and then decoding alters."""
    words = [word[0].strip() for text in texts for word in word_spans(unicodedata.normalize("NFC", text))]
    decoded = tokenizer.batch_decode(tokenizer(words, add_special_tokens=False)["input_ids"])
    results = (unicodedata.normalize("NFC", "".join(result.split())) for result in decoded)
    altered = np.mean([word != result for word, result in zip(words, results, strict=True)])
    return measure_lengths(tokenizer, texts, 128) | {"altered_share": float(altered)}
