"""Store tokenised text as flat arrays, which are memory-mapped when read."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from safetensors.numpy import save_file

from oolong.common.iteration import batched
from oolong.models.quiet import quiet_transformers

if TYPE_CHECKING:
    from oolong.models.tokenization.tokenizer import Tokenizer

_DTYPES = {"I32": np.int32, "I64": np.int64, "U8": np.uint8}


class Encoded(NamedTuple):
    """One example's token ids and token type ids, each of shape (length,)."""

    ids: np.ndarray
    segments: np.ndarray


@dataclass(frozen=True)
class Tokens:
    """The token ids and token type ids (`segments`) of many examples, concatenated."""

    ids: np.ndarray
    segments: np.ndarray
    offsets: np.ndarray  # example i is [offsets[i], offsets[i + 1])
    full_lengths: np.ndarray  # each example's length before truncation

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> Encoded:
        span = slice(self.offsets[i], self.offsets[i + 1])
        return Encoded(self.ids[span].astype(np.int64), self.segments[span].astype(np.int64))

    def ends_text(self, i: int) -> bool:
        """Return whether entry i reaches the end of its text, that is, was not truncated."""
        return bool(self.full_lengths[i] == self.offsets[i + 1] - self.offsets[i])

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
        save_file(vars(self), path)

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
    ids, segments = [np.zeros(0, np.int32)], [np.zeros(0, np.uint8)]
    lengths, full_lengths = [0], []
    options = {"return_token_type_ids": True, "return_attention_mask": False}
    for batch in batched(examples, 1000):
        with quiet_transformers():
            encoded = tokenizer(*map(list, zip(*batch, strict=True)), **options)
            pairs = list(zip(encoded["input_ids"], encoded["token_type_ids"], strict=True))
            full_lengths += [len(tokens) for tokens, _ in pairs]
            if too_long := [i for i, (tokens, _) in enumerate(pairs) if len(tokens) > max_length]:
                fields = map(list, zip(*(batch[i] for i in too_long), strict=True))
                truncated = tokenizer(*fields, truncation=True, max_length=max_length, **options)
                for i, *pair in zip(too_long, truncated["input_ids"], truncated["token_type_ids"], strict=True):
                    pairs[i] = tuple(pair)
        lengths += [len(tokens) for tokens, _ in pairs]
        ids.append(np.array([token for tokens, _ in pairs for token in tokens], np.int32))
        segments.append(np.array([type_id for _, type_ids in pairs for type_id in type_ids], np.uint8))
    offsets = np.cumsum(lengths, dtype=np.int64)
    return Tokens(np.concatenate(ids), np.concatenate(segments), offsets, np.array(full_lengths, np.int32))
