"""Tokens in one spelling for all tokenizers: their raw bytes, after a space if they start a word."""

import json
import re
import unicodedata

from oolong.models.tokenizer import Tokenizer

# Byte-level BPE writes printable bytes as themselves, and the others as the characters from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + i): byte for i, byte in enumerate(_UNPRINTABLE)}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


def token_bytes(tokenizer: Tokenizer) -> dict[int, bytes]:
    """By id, for every ordinary token. Byte fall-backs come first: where two are spelt alike, the later is in use."""
    vocabulary, special = tokenizer.get_vocab(), set(tokenizer.all_special_ids)
    if tokenizer.is_fast:
        layout = json.loads(tokenizer.backend_tokenizer.to_str())
        steps = json.dumps([layout[step] for step in ("normalizer", "pre_tokenizer", "decoder")], ensure_ascii=False)
        prefix, suffix = (layout["model"].get(key) for key in ("continuing_subword_prefix", "end_of_word_suffix"))
    else:  # as FlauBERT's: only its tokens tell its marks
        marks = [mark for mark in ("Ġ", "▁", "##", "</w>") if sum(mark in t for t in vocabulary) > len(vocabulary) / 20]
        steps = "ByteLevel" if "Ġ" in marks else "".join(marks)
        prefix, suffix = (mark if mark in marks else None for mark in ("##", "</w>"))
    added = set(tokenizer.get_added_vocab())

    def spell(token: str) -> bytes:
        if byte := _BYTE_TOKEN.fullmatch(token):
            return bytes.fromhex(byte[1])
        if "ByteLevel" in steps:
            raw = token not in added and all(character in _BYTE_OF for character in token)
            return bytes(map(_BYTE_OF.__getitem__, token)) if raw else token.encode()
        if "▁" in steps:
            return token.replace("▁", " ").encode()
        if prefix and token.startswith(prefix) and token != prefix:
            return token.removeprefix(prefix).encode()
        if suffix:  # it marks ends, so take a last piece for a whole word
            return (f" {token.removesuffix(suffix)}" if token.endswith(suffix) else token).encode()
        # These tokenizers drop all spaces, and most marks are written without one.
        return (token if unicodedata.category(token[:1] or " ") in ("Po", "Pe", "Pd") else f" {token}").encode()

    tokens = sorted(vocabulary, key=lambda token: (not _BYTE_TOKEN.fullmatch(token), token))
    return {vocabulary[token]: spell(token) for token in tokens if vocabulary[token] not in special}
