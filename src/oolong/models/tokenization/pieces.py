"""Reads text that is written as a tokenizer's own tokens, with spaces between them, as `split-pieces` writes it."""

import copy

import tokenizers

from oolong.models.tokenization.tokenizer import Tokenizer


def reading_pieces(tokenizer: Tokenizer) -> Tokenizer:
    """Return a tokenizer with the same ids and special tokens, which takes each word of a text for one token."""
    reader = copy.deepcopy(tokenizer)
    backend = reader.backend_tokenizer
    backend.model = tokenizers.models.WordLevel(tokenizer.get_vocab(), tokenizer.unk_token)
    backend.normalizer = tokenizers.normalizers.Sequence([])
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return reader
