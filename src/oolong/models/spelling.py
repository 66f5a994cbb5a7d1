"""Tokens in one spelling for all tokenizers: their raw bytes, after a space if they start a word."""

import json
import re
import unicodedata

from oolong.common.errors import InputError
from oolong.models.tokenizer import Tokenizer

# Byte-level BPE writes printable bytes as themselves, and the others as the characters from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + i): byte for i, byte in enumerate(_UNPRINTABLE)}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


def spellings(tokenizer: Tokenizer) -> dict[int, bytes]:
    """By id, for every ordinary token."""
    if not tokenizer.is_fast:
        raise InputError(f"{tokenizer.name_or_path}: its tokens' spelling can't be read; use a blind method")
    layout = json.loads(tokenizer.backend_tokenizer.to_str())
    model, special = layout["model"], set(tokenizer.all_special_ids)
    steps = json.dumps([layout[step] for step in ("normalizer", "pre_tokenizer", "decoder")], ensure_ascii=False)
    prefix, suffix = model.get("continuing_subword_prefix"), model.get("end_of_word_suffix")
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

    return {id: spell(token) for token, id in sorted(tokenizer.get_vocab().items()) if id not in special}
