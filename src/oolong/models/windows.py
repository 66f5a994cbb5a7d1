"""Long texts in overlapping windows, with the characters behind each token."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from oolong.common.iteration import batched
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Tokens

Pieces = list[tuple[int, int, int]]  # an id, and the start and end of its characters


@dataclass(frozen=True)
class Windows(Tokens):
    """Each of its entries is a window. It holds a stretch of an example's last field, and all of any other."""

    spans: np.ndarray  # (tokens, 2): characters of the last field, or -1
    first_windows: np.ndarray  # example i has the windows [first_windows[i], first_windows[i + 1])

    @property
    def examples(self) -> int:
        return len(self.first_windows) - 1

    def of_example(self, row: int) -> range:
        return range(self.first_windows[row], self.first_windows[row + 1])

    def ends_text(self, i: int) -> bool:
        return bool(self.first_windows[np.searchsorted(self.first_windows, i + 1)] == i + 1)

    def body(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the last field's tokens in a window, and their spans."""
        spans = self.spans[self.offsets[window] : self.offsets[window + 1]]
        positions = np.flatnonzero(spans[:, 0] >= 0)
        return positions, spans[positions]


def tokenize_windows(tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int, overlap: int) -> Windows:
    """Neighbours share `overlap` tokens, or half their room. Only a question longer than half a window is cut."""
    parts, full_lengths, first_windows = [np.zeros((0, 4), np.int32)], [], [0]
    frames = functools.cache(lambda count: _frame(tokenizer, count))
    for batch in batched(examples, 1000):
        columns = [tokenize_with_offsets(tokenizer, column) for column in zip(*batch, strict=True)]
        specials, segments = frames(len(columns))
        for *asked, body in zip(*columns, strict=True):
            free, question = max_length - sum(map(len, specials)), asked[0] if asked else []
            before = specials[0] + [(id, segments[0], -1, -1) for id, _, _ in question[: free // 2]]
            before += specials[1] if asked else []
            room = max_length - len(before) - len(specials[-1])
            shared = min(overlap, room // 2)
            for start in range(0, max(len(body) - shared, 1), room - shared):
                own = [(id, segments[-1], first, last) for id, first, last in body[start : start + room]]
                parts.append(np.array(before + own + specials[-1], np.int32))
                full_lengths.append(len(parts[-1]) + len(question[free // 2 :]))
            first_windows.append(len(full_lengths))
    table, offsets = np.concatenate(parts), np.cumsum([*map(len, parts)], dtype=np.int64)
    arrays = (table[:, 0].copy(), table[:, 1].astype(np.uint8), offsets, np.array(full_lengths, np.int32))
    return Windows(*arrays, table[:, 2:].copy(), np.array(first_windows, np.int64))


def tokenize_with_offsets(tokenizer: Tokenizer, texts: Sequence[str]) -> list[Pieces]:
    with quiet_transformers():
        if tokenizer.is_fast:
            found = tokenizer(list(texts), add_special_tokens=False, return_offsets_mapping=True)
            rows = zip(found["input_ids"], found["offset_mapping"], strict=True)
            return [[(id, *span) for id, span in zip(*row, strict=True)] for row in rows]
        # A tokenizer written in Python gives no offsets, so each piece stands for its whole word.
        encode = functools.cache(functools.partial(tokenizer.encode, add_special_tokens=False))
        words = ([(word, " " * (word.start() > 0) + word[0]) for word in re.finditer(r"\S+", text)] for text in texts)
        return [[(id, *word.span()) for word, written in each for id in encode(written)] for each in words]


def _frame(tokenizer: Tokenizer, fields: int) -> tuple[list[list[tuple[int, int, int, int]]], list[int]]:
    """The special tokens before, between and after the fields, as rows of a window, and each field's segment."""
    probe = tokenizer(*["a"] * fields, return_special_tokens_mask=True, return_token_type_ids=True)
    rows = zip(probe["special_tokens_mask"], probe["input_ids"], probe["token_type_ids"], strict=True)
    specials: list[list[tuple[int, int, int, int]]] = [[]]
    segments = []
    for is_special, run in itertools.groupby(rows, lambda row: row[0]):
        if is_special:
            specials[-1] += [(id, segment, -1, -1) for _, id, segment in run]
        else:
            segments.append(next(run)[2])
            specials.append([])
    return specials, segments
