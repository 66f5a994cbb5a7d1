"""Spell tokens so that tokenizers can be compared: as raw bytes, with a leading space if they start a word."""

import json
import re
import unicodedata

from oolong.models.tokenization.tokenizer import Tokenizer

# Byte-level BPE writes printable bytes as themselves, and the others as the characters from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + i): byte for i, byte in enumerate(_UNPRINTABLE)}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


def token_bytes(tokenizer: Tokenizer) -> dict[int, bytes]:
    """Return the bytes of every token that is not special, by id.

    Byte-fallback tokens come first, so if two tokens have the same bytes, the later is the one that the tokenizer uses.
    """
    vocabulary = tokenizer.get_vocab()
    special = set(tokenizer.all_special_ids)
    pipeline, prefix, suffix = _markers(tokenizer)
    added = set(tokenizer.get_added_vocab())

    def spell(token: str) -> bytes:
        if byte := _BYTE_TOKEN.fullmatch(token):
            return bytes.fromhex(byte[1])
        if "ByteLevel" in pipeline:
            is_encoded = token not in added and all(character in BYTE_OF for character in token)
            return bytes(map(BYTE_OF.__getitem__, token)) if is_encoded else token.encode()
        if "▁" in pipeline:
            return token.replace("▁", " ").encode()
        if prefix and token.startswith(prefix) and token != prefix:
            return token.removeprefix(prefix).encode()
        if suffix:  # only word ends are marked, so treat a word-final subword as a whole word
            return (f" {token.removesuffix(suffix)}" if token.endswith(suffix) else token).encode()
        # These tokenizers drop all spaces, so assume one before every token but most punctuation.
        return (token if unicodedata.category(token[:1] or " ") in ("Po", "Pe", "Pd") else f" {token}").encode()

    tokens = sorted(vocabulary, key=lambda token: (not _BYTE_TOKEN.fullmatch(token), token))
    return {vocabulary[token]: spell(token) for token in tokens if vocabulary[token] not in special}


def standalone_tokens(tokenizer: Tokenizer) -> dict[str, int]:
    """Return the ids of the characters that a WordPiece tokenizer always splits off, such as punctuation and Han.

    Each has the same token with or without a space before it. The vocabulary's `##` form of it is never used.
    """
    _, prefix, _ = _markers(tokenizer)
    if not prefix:
        return {}
    characters = {token: id for token, id in tokenizer.get_vocab().items() if len(token) == 1}
    return {token: id for token, id in characters.items() if tokenizer.tokenize(f"a{token}")[1:] == [token]}


def _markers(tokenizer: Tokenizer) -> tuple[str, str | None, str | None]:
    """Return a description of the pipeline, the prefix of subwords inside a word, and the suffix of a word's last."""
    if tokenizer.is_fast:
        spec = json.loads(tokenizer.backend_tokenizer.to_str())
        pipeline = json.dumps([spec[step] for step in ("normalizer", "pre_tokenizer", "decoder")], ensure_ascii=False)
        prefix, suffix = (spec["model"].get(key) for key in ("continuing_subword_prefix", "end_of_word_suffix"))
    else:  # a slow tokenizer, such as FlauBERT's: infer its word-boundary markers from its tokens
        vocabulary = tokenizer.get_vocab()
        marks = [mark for mark in ("Ġ", "▁", "##", "</w>") if sum(mark in t for t in vocabulary) > len(vocabulary) / 20]
        pipeline = "ByteLevel" if "Ġ" in marks else "".join(marks)
        prefix, suffix = (mark if mark in marks else None for mark in ("##", "</w>"))
    return pipeline, prefix, suffix
