"""Training a tokenizer for a new language, and judging what it loses."""

import json
from collections.abc import Sequence

import numpy as np
import tokenizers

from oolong.common.errors import InputError
from oolong.data.corpus import count_words
from oolong.models.lengths import measure_lengths
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenizer import Tokenizer, vocabulary_size

WORDS_PER_TOKEN = 15  # of training text, for each entry of the vocabulary


def train_tokenizer(old: Tokenizer, texts: Sequence[str], size: int | None) -> Tokenizer:
    """Of the same kind as the model's, with its special tokens. By default as large as the text can fill."""
    if not old.is_fast:
        raise InputError(f"{old.name_or_path}: a tokenizer of this kind can't be trained; take one with --tokenizer")
    size = size or int(np.clip(sum(map(count_words, texts)) // WORDS_PER_TOKEN, 1000, max(vocabulary_size(old), 1000)))
    falls_back = getattr(old.backend_tokenizer.model, "byte_fallback", False)
    if falls_back:  # Llama's kind doesn't split at spaces, so its merges would cross words
        texts = [word for text in texts for word in text.split()]
    with quiet_transformers():
        new = old.train_new_from_iterator([texts], size, show_progress=False)
    if falls_back:  # training drops the byte tokens, and without them an unseen character vanishes
        layout = json.loads(new.backend_tokenizer.to_str())
        first = vocabulary_size(new)
        layout["model"]["vocab"] |= {f"<0x{byte:02X}>": first + byte for byte in range(256)}
        layout["model"]["byte_fallback"] = True
        new.backend_tokenizer.model = tokenizers.Tokenizer.from_str(json.dumps(layout)).model
    return new


def quality(tokenizer: Tokenizer, texts: Sequence[str]) -> dict[str, float]:
    """Its lengths, and the share of words that don't come back from it as written."""
    words = [word for text in texts for word in text.split()]
    back = tokenizer.batch_decode(tokenizer(words, add_special_tokens=False)["input_ids"])
    altered = np.mean([word != "".join(found.split()) for word, found in zip(words, back, strict=True)])
    return measure_lengths(tokenizer, texts, 128) | {"altered_share": float(altered)}
