"""The job that tokenises shifted text."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oolong.common.files import write_json
from oolong.common.progress import track
from oolong.jobs.base import Job, JobContext
from oolong.jobs.shift_text import ShiftTextJob
from oolong.models.head_inputs import WINDOWED_HEADS, tokenize_for_head
from oolong.models.tokenizer import Tokenizer, TokenizerSource
from oolong.models.tokens import Tokens
from oolong.models.windows import Windows, tokenize_with_offsets
from oolong.models.wordlevel.vocabulary import build_vocabulary, word_tokenizer
from oolong.store.folder import Store

PERCENTILES = [5, 25, 50, 75, 95]


@dataclass(frozen=True, eq=False)
class TokenizeJob(Job):
    kind = "tokenize"
    parts = ("tokens",)

    text: ShiftTextJob
    tokenizer: TokenizerSource | None  # None for a model that reads whole words
    max_length: int
    head: str

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.text,)

    def settings(self) -> dict[str, Any]:
        fingerprint = self.tokenizer.info["fingerprint"] if self.tokenizer else "words"
        return {"tokenizer": fingerprint, "max_length": self.max_length, "head": self.head}

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        sizes, statistics, shown = self.text.data.sizes, {}, dict[str, Any]()
        if self.tokenizer is None:
            texts = (text for split in sizes for fields in self.texts(context.store, split) for text in fields)
            write_json(out / "words.json", build_vocabulary(texts), indent=None)
        tokenizer = self._tokenizer_in(out)
        for i, (split, size) in enumerate(sizes.items()):
            examples = track(self.texts(context.store, split), f"tokenising {split}", size)
            tokens = tokenize_for_head(self.head, tokenizer, examples, self.max_length)
            tokens.save(out / f"{i}.safetensors")
            statistics[split] = tokens.statistics(tokenizer) | {"examples": size}
            if i == 0 and self.head not in WINDOWED_HEADS:
                frame = tokenizer.num_special_tokens_to_add(len(self.text.data.stats.samples[split][0]) == 2)
                pieces = tokens.full_lengths - frame * (self.head == "sequence")
                shown["pieces"] = {
                    "mean": float(pieces.mean()),
                    "quantiles": np.percentile(pieces, PERCENTILES).tolist(),
                }
        if sample := (context.store.record(self.text.key) or {}).get("sample"):
            ids = [id for pieces in tokenize_with_offsets(tokenizer, sample["text"]) for id, _, _ in pieces]
            shown["sample"] = [tokenizer.decode([id]).strip().removeprefix("##") or "_" for id in ids]
        return {"splits": statistics} | shown

    def texts(self, store: Store, split: str) -> Iterator[list[str]]:
        return self.text.column(store, split, "text")

    def tokens(self, store: Store, split: str) -> Tokens:
        path = store.folder(self.key) / f"{list(self.text.data.sizes).index(split)}.safetensors"
        return (Windows if self.head in WINDOWED_HEADS else Tokens).open(path)

    def load_tokenizer(self, store: Store) -> Tokenizer:
        return self._tokenizer_in(store.folder(self.key))

    def _tokenizer_in(self, folder: Path) -> Tokenizer:
        return (
            self.tokenizer.load()
            if self.tokenizer
            else word_tokenizer(json.loads((folder / "words.json").read_bytes()))
        )
