"""`Tokens`: tokenised text in flat arrays, which are memory-mapped when read from a file."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from safetensors.numpy import save_file

from oolong.common.iteration import batched
from oolong.common.progress import track
from oolong.models.quiet import quiet_transformers

if TYPE_CHECKING:
    from oolong.models.tokenization.tokenizer import Tokenizer

NO_LIMIT = 2**31 - 1  # as a `max_length`
_DTYPES = {"I32": np.int32, "I64": np.int64, "U8": np.uint8}


class Encoded(NamedTuple):
    """One example's token ids and token type ids, each of shape (length,)."""

    ids: np.ndarray
    segments: np.ndarray


@dataclass(frozen=True)
class Tokens:
    """The token ids and token type ids (`segments`) of many passages, concatenated."""

    ids: np.ndarray
    segments: np.ndarray
    offsets: np.ndarray  # passage i is [offsets[i], offsets[i + 1])
    full_lengths: np.ndarray  # each passage's length before truncation

    running_totals: ClassVar[tuple[str, ...]] = ("offsets",)

    @staticmethod
    def of(passages: Iterable[Sequence[int] | np.ndarray]) -> "Tokens":
        """Concatenate lists of ids, dropping the empty ones."""
        arrays = [np.asarray(ids, np.int64) for ids in passages if len(ids)]
        return Tokens.split_at(np.concatenate([np.zeros(0, np.int64), *arrays]), np.cumsum([0, *map(len, arrays)]))

    @staticmethod
    def split_at(ids: np.ndarray, offsets: np.ndarray) -> "Tokens":
        """Divide `ids` into whole passages, each of one segment."""
        return Tokens(ids, np.zeros(len(ids), np.uint8), offsets, np.diff(offsets))

    @staticmethod
    def encode(tokenizer: "Tokenizer", texts: Iterable[str]) -> "Tokens":
        """Tokenise whole texts, without start or end tokens. A text that has no tokens is dropped."""

        def encoded() -> Iterator[list[int]]:
            for batch in batched(track(texts, "tokenising", None), 1000):
                with quiet_transformers():
                    yield from tokenizer(batch, add_special_tokens=False, return_attention_mask=False)["input_ids"]

        return Tokens.of(encoded())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the passages of all the parts, in order."""
        arrays = {}
        for name in (field.name for field in fields(cls)):
            columns = [getattr(part, name) for part in parts]
            if name in cls.running_totals:
                arrays[name] = np.cumsum(np.concatenate([[0], *map(np.diff, columns)]), dtype=np.int64)
            else:
                arrays[name] = np.concatenate(columns)
        return cls(**arrays)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> Encoded:
        span = slice(self.offsets[i], self.offsets[i + 1])
        return Encoded(self.ids[span].astype(np.int64), self.segments[span].astype(np.int64))

    def passages(self) -> Iterator[np.ndarray]:
        """Yield the ids of each passage."""
        return (self.ids[start:end] for start, end in pairwise(self.offsets))

    def with_ids(self, ids: np.ndarray) -> "Tokens":
        """Return the same passages, with another id for each token."""
        return replace(self, ids=ids)

    @functools.cached_property
    def passage_of(self) -> np.ndarray:
        """For each token, the index of its passage."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def counts(self, size: int = 0) -> np.ndarray:
        """Return how often each id occurs, in an array of at least `size` entries."""
        return np.bincount(self.ids, minlength=size)

    def neighbours(self, distance: int, edge: int = -1) -> np.ndarray:
        """Return the id `distance` to the right of each token (left, if negative), or `edge` outside its passage."""
        positions = np.arange(len(self.ids)) + distance
        inside = (positions >= self.offsets[self.passage_of]) & (positions < self.offsets[self.passage_of + 1])
        return np.where(inside, np.roll(self.ids, -distance), edge)

    def ranked(self) -> tuple["Tokens", np.ndarray]:
        """Return the text renumbered 0, 1, 2... by falling frequency, and the original id of each rank.

        Ties are broken by first occurrence, so every numbering of one text gives the same result.
        """
        types, first, inverse, counts = np.unique(self.ids, return_index=True, return_inverse=True, return_counts=True)
        order = np.lexsort((first, -counts))
        return self.with_ids(np.argsort(order)[inverse]), types[order]

    def chunked(self, length: int) -> "Tokens":
        """Split each passage into chunks of nearly equal size, with at most `length` tokens."""
        lengths = np.diff(self.offsets)
        chunk_counts = -(-lengths // length)
        passage = np.repeat(np.arange(len(self)), chunk_counts)  # for each chunk
        index = np.arange(len(passage)) - (np.cumsum(chunk_counts) - chunk_counts)[passage]  # within its passage
        starts = self.offsets[passage] + index * lengths[passage] // chunk_counts[passage]
        return Tokens.split_at(self.ids, np.append(starts, self.offsets[-1]))

    def ends_text(self, i: int) -> bool:
        """Return whether entry i reaches the end of its text, that is, was not truncated."""
        return bool(self.full_lengths[i] == self.offsets[i + 1] - self.offsets[i])

    def lost_tokens(self) -> np.ndarray:
        """Return how many tokens truncation took from each example."""
        return np.asarray(self.full_lengths - np.diff(self.offsets))

    def statistics(self, tokenizer: "Tokenizer") -> dict[str, int]:
        return {
            "examples": len(self),
            "tokens": len(self.ids),
            "truncated_examples": int((self.full_lengths > np.diff(self.offsets)).sum()),
            "truncated_tokens": int(self.full_lengths.sum()) - len(self.ids),
            "unknown_tokens": self._count_unknown(tokenizer),
        }

    def _count_unknown(self, tokenizer: "Tokenizer") -> int:
        """Count the unknown tokens of the text. In GPT-2, that token also starts, separates and ends texts."""
        unknown = tokenizer.unk_token_id
        count = int((self.ids == unknown).sum())
        if not count or unknown not in (tokenizer.bos_token_id, tokenizer.eos_token_id):
            return count
        if tokenizer.is_fast and getattr(tokenizer.backend_tokenizer.model, "unk_token", "") is None:
            return 0  # a byte-level vocabulary covers every text
        template = tokenizer(*["a"] * (2 if self.segments.any() else 1), return_special_tokens_mask=True)
        added = sum(id == unknown for id in compress(template["input_ids"], template["special_tokens_mask"]))
        return max(count - added * len(self), 0)

    def save(self, path: Path) -> None:
        save_file({field.name: getattr(self, field.name) for field in fields(self)}, path)

    @classmethod
    def open(cls, path: Path) -> "Tokens":
        # safetensors' NumPy loader copies the data, so read the file's header and map the arrays directly.
        content = np.asarray(np.memmap(path, np.uint8, "r"))
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        arrays = {
            name: content[start:][slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in json.loads(content[8:start].tobytes()).items()
        }
        return cls(**arrays)


def tokenize(tokenizer: "Tokenizer", examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
    """Tokenise single texts or pairs as transformers does with `truncation=True`, and record their full lengths."""
    ids = [np.zeros(0, np.int32)]
    segments = [np.zeros(0, np.uint8)]
    lengths = [0]
    full_lengths = []

    def encode(batch: list[Sequence[str]], **options: object) -> list[tuple[list[int], list[int]]]:
        columns = map(list, zip(*batch, strict=True))
        with quiet_transformers():
            encoded = tokenizer(*columns, return_token_type_ids=True, return_attention_mask=False, **options)
        return list(zip(encoded["input_ids"], encoded["token_type_ids"], strict=True))

    for batch in batched(examples, 1000):
        pairs = encode(batch)
        full_lengths += [len(tokens) for tokens, _ in pairs]
        if too_long := [i for i, (tokens, _) in enumerate(pairs) if len(tokens) > max_length]:
            truncated = encode([batch[i] for i in too_long], truncation=True, max_length=max_length)
            for i, pair in zip(too_long, truncated, strict=True):
                pairs[i] = pair
        lengths += [len(tokens) for tokens, _ in pairs]
        ids.append(np.array([token for tokens, _ in pairs for token in tokens], np.int32))
        segments.append(np.array([type_id for _, type_ids in pairs for type_id in type_ids], np.uint8))
    offsets = np.cumsum(lengths, dtype=np.int64)
    return Tokens(np.concatenate(ids), np.concatenate(segments), offsets, np.array(full_lengths, np.int32))
