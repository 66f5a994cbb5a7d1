"""Train a new tokenizer, for `adapt`, `pretrain` and the `tokenizer:FILE` shift."""

import json
from collections.abc import Sequence
from typing import Any

import tokenizers

from oolong.common.errors import InputError
from oolong.models.quiet import quiet_transformers


def train_tokenizer(template: Any, texts: Sequence[str], size: int) -> Any:
    """Train a tokenizer of at most `size` tokens, with the algorithm and the special tokens of `template`."""
    if not template.is_fast:
        raise InputError(f"{template.name_or_path}: this kind of tokenizer can't be trained; name one with --tokenizer")
    byte_fallback = getattr(template.backend_tokenizer.model, "byte_fallback", False)
    if byte_fallback:  # Llama's tokenizer doesn't split at spaces, so its merges would cross words
        texts = [word for text in texts for word in text.split()]
    with quiet_transformers():
        new = template.train_new_from_iterator([texts], size, show_progress=False)
    if byte_fallback:  # training drops the byte tokens, and without them an unseen character would vanish
        spec, first = json.loads(new.backend_tokenizer.to_str()), max(new.get_vocab().values()) + 1
        spec["model"]["vocab"] |= {f"<0x{byte:02X}>": first + byte for byte in range(256)}
        spec["model"]["byte_fallback"] = True
        new.backend_tokenizer.model = tokenizers.Tokenizer.from_str(json.dumps(spec)).model
    return new
