"""Split long texts into overlapping windows of tokens, and keep each token's character offsets."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from oolong.common.iteration import batched
from oolong.data.text.words import GLUED_CHARACTER
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens

OffsetTokens = list[tuple[int, int, int]]  # each token's id, first character and end character
Row = tuple[int, int, int, int]  # a token in a window: its id, token type id, first character and end character

SPACE_TOKENS = ("▁", "Ġ")  # a space alone, in SentencePiece and in byte-level BPE


@dataclass(frozen=True)
class Windows(Tokens):
    """`Tokens` whose entries are windows. Each holds part of an example's last field, after the question if any."""

    spans: np.ndarray  # (tokens, 2): character offsets in the last field, or -1 for any other token
    first_windows: np.ndarray  # example i has the windows [first_windows[i], first_windows[i + 1])

    running_totals = ("offsets", "first_windows")

    @property
    def examples(self) -> int:
        return len(self.first_windows) - 1

    def of_example(self, row: int) -> range:
        """Return the indices of an example's windows."""
        return range(self.first_windows[row], self.first_windows[row + 1])

    def ends_text(self, i: int) -> bool:
        """Return whether window i is the last of its example."""
        return bool(self.first_windows[np.searchsorted(self.first_windows, i + 1)] == i + 1)

    def lost_tokens(self) -> np.ndarray:
        return np.asarray(super().lost_tokens()[self.first_windows[:-1]])

    def text_positions(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions (n,) of the last field's tokens in a window, and their character spans (n, 2)."""
        spans = self.spans[self.offsets[window] : self.offsets[window + 1]]
        positions = np.flatnonzero(spans[:, 0] >= 0)
        return positions, spans[positions]


def tokenize_windows(
    tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int, overlap: int, segmented: bool = False
) -> Windows:
    """Tokenise texts, or (question, passage) pairs, into windows of at most `max_length` tokens.

    Adjacent windows share `overlap` tokens, but at most half of the space left for the text. The only thing that is
    ever truncated is a question longer than half a window. If `segmented`, each text is a list of words that
    were joined by spaces.
    """
    parts = [np.zeros((0, 4), np.int32)]
    full_lengths = []
    first_windows = [0]
    templates = functools.cache(lambda count: _template(tokenizer, count))
    for batch in batched(examples, 1000):
        columns = [tokenize_with_offsets(tokenizer, column) for column in zip(*batch, strict=True)]
        if segmented:
            pairs = zip(batch, columns[-1], strict=True)
            columns[-1] = [without_added_spaces(tokenizer, fields[-1], tokens) for fields, tokens in pairs]
        specials, segments = templates(len(columns))
        for *leading, text in zip(*columns, strict=True):
            free = max_length - sum(map(len, specials))
            question = leading[0] if leading else []
            before = specials[0] + [(id, segments[0], -1, -1) for id, _, _ in question[: free // 2]]
            before += specials[1] if leading else []
            capacity = max_length - len(before) - len(specials[-1])
            shared = min(overlap, capacity // 2)
            for start in range(0, max(len(text) - shared, 1), capacity - shared):
                text_rows = [(id, segments[-1], first, last) for id, first, last in text[start : start + capacity]]
                parts.append(np.array(before + text_rows + specials[-1], np.int32))
                full_lengths.append(len(parts[-1]) + len(question[free // 2 :]))
            first_windows.append(len(full_lengths))
    table = np.concatenate(parts)
    offsets = np.cumsum([*map(len, parts)], dtype=np.int64)
    arrays = (table[:, 0].copy(), table[:, 1].astype(np.uint8), offsets, np.array(full_lengths, np.int32))
    return Windows(*arrays, table[:, 2:].copy(), np.array(first_windows, np.int64))


def tokenize_with_offsets(tokenizer: Tokenizer, texts: Sequence[str]) -> list[OffsetTokens]:
    """Tokenise each text without special tokens, and return every token with its character offsets."""
    with quiet_transformers():
        if tokenizer.is_fast:
            encoded = tokenizer(list(texts), add_special_tokens=False, return_offsets_mapping=True)
            rows = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
            return [[(id, *span) for id, span in zip(*row, strict=True)] for row in rows]
        # A slow tokenizer gives no offsets, so each subword gets the offsets of its whole word.
        encode = functools.cache(functools.partial(tokenizer.encode, add_special_tokens=False))
        found = (re.finditer(r"\S+", text) for text in texts)
        spaced = ([(word, f" {word[0]}" if word.start() else word[0]) for word in words] for words in found)
        return [[(id, *word.span()) for word, form in row for id in encode(form)] for row in spaced]


def without_added_spaces(tokenizer: Tokenizer, text: str, tokens: OffsetTokens) -> OffsetTokens:
    """Drop each token that is only the space before a word of a script that is written without spaces.

    It would be the word's first piece, and a tagger that was trained on English takes such a piece for punctuation.
    """
    return [
        token
        for token, following in itertools.zip_longest(tokens, tokens[1:])
        if not (following and GLUED_CHARACTER.match(text, following[1]))
        or tokenizer.convert_ids_to_tokens(token[0]) not in SPACE_TOKENS
    ]


def _template(tokenizer: Tokenizer, fields: int) -> tuple[list[list[Row]], list[int]]:
    """Return the special tokens before, between and after the fields, and each field's token type id."""
    probe = tokenizer(*["a"] * fields, return_special_tokens_mask=True, return_token_type_ids=True)
    rows = zip(probe["special_tokens_mask"], probe["input_ids"], probe["token_type_ids"], strict=True)
    specials: list[list[Row]] = [[]]
    segments = []
    for is_special, run in itertools.groupby(rows, lambda row: row[0]):
        if is_special:
            specials[-1] += [(id, segment, -1, -1) for _, id, segment in run]
        else:
            segments.append(next(run)[2])
            specials.append([])
    return specials, segments
