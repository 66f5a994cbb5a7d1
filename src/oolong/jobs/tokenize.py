"""The job that tokenises shifted text."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oolong.common.cache import disk_cached
from oolong.common.files import write_json
from oolong.common.progress import track
from oolong.jobs.base import Job, JobContext
from oolong.jobs.cost import Cost, text_cost
from oolong.jobs.providers import TokenizerProvider
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.text_fixes import word_token_fixes
from oolong.models.head_inputs import WINDOWED_HEADS, tokenize_for_head
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Tokens
from oolong.models.windows import Windows, tokenize_with_offsets
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, build_vocabulary, word_tokenizer
from oolong.shifts.base import ShiftContext
from oolong.shifts.condition import Rewriter, needs_parse
from oolong.store.folder import Store
from oolong.training.hardware import Hardware

PERCENTILES = [5, 25, 50, 75, 95]


@dataclass(frozen=True, eq=False)
class TokenizeJob(Job):
    """Writes one safetensors file for each split. For a word-level model it also writes the vocabulary."""

    kind = "tokenize"
    versioned_parts = ("tokens",)

    text: ShiftTextJob
    tokenizer: TokenizerProvider
    max_length: int
    head: str
    word_repair: Job | None = None  # a RepairWordsJob, whose map is applied to the text first

    @property
    def needs(self) -> tuple[Job, ...]:
        return tuple(job for job in (self.text, self.word_repair, self.tokenizer.job) if job)

    def extra_versions(self) -> dict[str, int]:
        if self.tokenizer.source or self.tokenizer.job:
            return {}
        # A word swap may bring in words from another text.
        word_list = word_token_fixes(self.text.words.data) if self.text.words else {}
        return word_token_fixes(self.text.data) | word_list

    def key_fields(self) -> dict[str, Any]:
        return {"tokenizer": self.tokenizer.fingerprint, "max_length": self.max_length, "head": self.head}

    def cost(self, hardware: Hardware) -> Cost:
        return text_cost("tokenize", self.text.data.words, bytes_per_word=7)

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        store, data = context.store, self.text.data
        if self.tokenizer.resolve(store) is None:
            texts = (text for split in data.sizes for fields in self.texts(store, split) for text in fields)
            write_json(out / "words.json", build_vocabulary(texts), indent=None)
        tokenizer, record = self.load_tokenizer(store, out), dict[str, Any](splits={})
        for i, (split, size) in enumerate(data.sizes.items()):
            examples = track(self.texts(store, split), f"tokenising {split}", size)
            tokens = tokenize_for_head(self.head, tokenizer, examples, self.max_length)
            tokens.save(out / f"{i}.safetensors")
            record["splits"][split] = tokens.statistics(tokenizer) | {"examples": size}
            if split == "train" and self.head not in WINDOWED_HEADS:  # the report compares lengths in subwords
                special = tokenizer.num_special_tokens_to_add(pair=len(data.stats.samples[split][0]) == 2)
                lengths = tokens.full_lengths - (special if self.head == "sequence" else 0)
                record["pieces"] = {"mean": lengths.mean(), "quantiles": np.percentile(lengths, PERCENTILES).tolist()}
        if sample := (store.record(self.text.key) or {}).get("sample"):  # the example that the report shows
            ids = [id for field in tokenize_with_offsets(tokenizer, sample["text"]) for id, _, _ in field]
            record["sample"] = [tokenizer.decode([id]).strip().removeprefix("##") or "_" for id in ids]
        return record

    def texts(self, store: Store, split: str) -> Iterator[list[str]]:
        """The text fields of each example, as they are tokenised."""
        texts = self.text.column(store, split, "text")
        if self.word_repair is None:
            return texts
        word_map = json.loads((store.folder(self.word_repair.key) / "words.json").read_bytes())
        return (apply_word_map(fields, word_map) for fields in texts)

    def tokens(self, store: Store, split: str) -> Tokens:
        path = store.folder(self.key) / f"{list(self.text.data.sizes).index(split)}.safetensors"
        return (Windows if self.head in WINDOWED_HEADS else Tokens).open(path)

    def load_tokenizer(self, store: Store, folder: Path | None = None) -> Tokenizer:
        if source := self.tokenizer.resolve(store):
            return source.load()
        return word_tokenizer(json.loads(((folder or store.folder(self.key)) / "words.json").read_bytes()))

    @cached_property
    def token_sums(self) -> dict[str, list[float]]:
        """Estimate, for each split, the number of examples, the sum of their lengths, and the sum of their squares."""
        data, source = self.text.data, self.tokenizer.source
        pairs = zip(self.text.shifts, self.text.identities, strict=True)
        lengthening = [(shift, key) for shift, key in pairs if shift.changes_length and not needs_parse([shift])]

        def sample_moments() -> dict[str, list[float]]:
            samples = data.stats.samples
            words = Counter(word for rows in samples.values() for fields in rows for word in " ".join(fields).split())
            rewriter = Rewriter([shift for shift, _ in lengthening], ShiftContext(0, lambda: words, source))
            tokenizer, moments = source.load() if source else word_tokenizer(list(SPECIAL_TOKENS)), {}
            for split, rows in samples.items():
                tokens = tokenize_for_head(self.head, tokenizer, map(rewriter.fields, rows), self.max_length)
                moments[split] = [float((np.diff(tokens.offsets) ** n).sum()) / max(len(rows), 1) for n in (1, 2)]
            return moments

        key = ["lengths", data.fingerprint, self.key_fields(), [key for _, key in lengthening]]
        moments = disk_cached(key, sample_moments)
        return {split: [size * value for value in (1, *moments[split])] for split, size in data.sizes.items()}


def apply_word_map(fields: list[str], word_map: dict[str, str]) -> list[str]:
    """Replace each word by its entry in a repair's map. Words that the repair never saw stay as they are."""
    return [" ".join(word_map.get(word, word) for word in text.split()) for text in fields]
