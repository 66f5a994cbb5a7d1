"""The tokenizer of an adapted model, and how well it suits a text."""

import tempfile
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoTokenizer

from oolong.common.errors import InputError
from oolong.common.progress import log
from oolong.data.corpus import count_words
from oolong.data.text.words import word_spans
from oolong.models.pretrained import Pretrained
from oolong.models.quiet import quiet_transformers
from oolong.models.saving import save_tokenizer
from oolong.models.tokenization.lengths import measure_lengths
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenization.training import train_tokenizer
from oolong.parallel.corpus import BilingualCorpus

WORDS_PER_TOKEN = 15  # the default vocabulary has one entry for this many words of training text
CHECKED_TEXTS = 1000  # on which a saved tokenizer must give the same ids


def new_tokenizer(
    model: Pretrained, corpus: BilingualCorpus, given: Tokenizer | None, extended: Tokenizer | None, size: int | None
) -> Tokenizer:
    """Return the `given` or the `extended` tokenizer, or train one. transformers will load it unchanged."""
    texts = corpus.new_texts
    sample = ["a", *texts[:: len(texts) // CHECKED_TEXTS + 1]]
    cause = f"transformers loads every {model.config.model_type} model with its own rules for splitting text"
    if given:
        if not survives_saving(given, model.config, sample):
            raise InputError(f"{cause}, which would change this tokenizer; leave out --tokenizer to train one")
        return given
    if extended and survives_saving(extended, model.config, sample):
        return extended
    if not texts:
        raise InputError(f"{cause}, which would change an extended tokenizer; choose another model")
    log("Training a tokenizer.")
    tokenizer = train_language_tokenizer(model.tokenizer, texts, size)
    if survives_saving(tokenizer, model.config, sample):
        return tokenizer
    tokenizer = train_language_tokenizer(model.tokenizer, texts, size, keep_pipeline=True)
    if not survives_saving(tokenizer, model.config, sample):
        raise InputError(f"{cause}, which would change a new tokenizer; choose another model")
    corpus.notes.append(f"{cause}, so the new tokenizer keeps them. They cut words at combining marks.")
    return tokenizer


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
    with tempfile.TemporaryDirectory() as folder, quiet_transformers():
        config.save_pretrained(folder)
        save_tokenizer(tokenizer, Path(folder))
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
