"""The job that tokenises shifted text."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from oolong.common.cache import disk_cached
from oolong.common.files import write_json
from oolong.common.progress import track
from oolong.jobs.adapt import AdaptedSets
from oolong.jobs.base import WORDS, Job, JobContext
from oolong.jobs.cost import Cost, text_cost
from oolong.jobs.length_limit import LengthLimit
from oolong.jobs.providers import TokenizerProvider
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.text import TextJob
from oolong.models.heads.base import Head
from oolong.models.tokenization.affixes import count_affixes
from oolong.models.tokenization.pieces import reading_pieces
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens
from oolong.models.tokenization.windows import Windows, tokenize_with_offsets
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, build_vocabulary, word_tokenizer
from oolong.shifts.base import ShiftContext
from oolong.shifts.condition import Rewriter
from oolong.store.folder import Store
from oolong.store.records import ShiftRecord, TokenizeRecord
from oolong.training.hardware import Hardware

PERCENTILES = [5, 25, 50, 75, 95]
Tokenizers = Callable[[str | None], Tokenizer]  # by language; None is the model's own


@dataclass(frozen=True, eq=False)
class TokenizeJob(Job):
    """Writes one safetensors file for each split. For a word-level model it also writes the vocabulary."""

    kind = "tokenize"

    text: ShiftTextJob
    tokenizer: TokenizerProvider
    max_length: int
    head: Head
    # For a kept model, whose new text may be long even if the task's is not. None if text is cut after the shifts.
    limit: LengthLimit | None
    word_repair: Job | None = None  # a RepairWordsJob, whose map is applied to the text first
    other_texts: tuple[TextJob, ...] = ()  # further versions of the evaluation sets, sorted by key
    adapted: AdaptedSets | None = None  # text in one of its languages is split by that language's tokenizer

    @cached_property
    def needs(self) -> tuple[Job, ...]:
        return (*super().needs, *(self.adapted.read_jobs if self.adapted else ()))

    def key_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"tokenizer": self.tokenizer.fingerprint, "max_length": self.max_length}
        fields["head"] = self.head.key
        if adapted := self.adapted:
            fields["adapted"] = adapted.key_fields()
            fields["glossed"] = adapted.jobs[adapted.glossed].key if adapted.glossed else None
        return fields

    def cost(self, hardware: Hardware) -> Cost:
        return text_cost("tokenize", self.text.data.words, bytes_per_word=7)

    def run(self, context: JobContext, out: Path) -> TokenizeRecord:
        store = context.store
        if source := self.tokenizer.resolve(store):
            tokenizer = source.load()
        else:
            splits = ((job, split) for job in (self.text, *self.other_texts) for split in self.splits_of(job))
            texts = (text for each in splits for fields in self.texts(store, *each) for text in fields)
            vocabulary = build_vocabulary(texts)
            write_json(out / WORDS, vocabulary, indent=None)
            tokenizer = word_tokenizer(vocabulary)
        tokenizers = self.tokenizers(store, tokenizer)
        record = self._tokenize(store, self.text, tokenizers, out)
        if self.other_texts:
            record["other_texts"] = {job.key: self._tokenize(store, job, tokenizers, out) for job in self.other_texts}
        return record

    def tokenizers(self, store: Store, own: Tokenizer) -> Tokenizers:
        """Return a function that loads each language's tokenizer once."""
        adapted = self.adapted
        return functools.cache(lambda language: adapted.tokenizer(store, language) if adapted and language else own)

    def language(self, text: TextJob, split: str) -> str | None:
        return self.adapted.of_set(text.data, split) if self.adapted else None

    def training_languages(self) -> list[str | None]:
        """Return the language of each training example, once it is shifted."""
        data = self.text.data
        if not (self.adapted and self.adapted.sources):
            return [self.adapted.glossed if self.adapted else None] * data.sizes["train"]
        return [self.adapted.of_row(data, row) for row in data.training_rows.tolist()]

    def by_language(
        self, tokenizers: Tokenizers, examples: Iterable[Sequence[str]], languages: Iterable[str | None]
    ) -> Iterator[tuple[str | None, Tokens]]:
        """Tokenise training examples, and yield each run of them that is in one language."""
        for language, run in itertools.groupby(zip(languages, examples, strict=True), lambda pair: pair[0]):
            yield language, self.tokenize(self.text, tokenizers(language), (example for _, example in run))

    def _tokenize(self, store: Store, text: TextJob, tokenizers: Tokenizers, out: Path) -> TokenizeRecord:
        """Write the tokens of one version of the text, and return their statistics."""
        data = text.data
        record = TokenizeRecord(splits={})
        for split in self.splits_of(text):
            examples = track(self.texts(store, text, split), f"tokenising {split}", data.sizes[split])
            tokenizer = tokenizers(self.language(text, split))
            if split == "train" and any(languages := self.training_languages()):
                parts = [part for _, part in self.by_language(tokenizers, examples, languages)]
                tokens = parts[0].joined(parts)
            else:
                tokens = self.tokenize(text, tokenizer, examples)
            tokens.save(out / self._file_name(text, split))
            record["splits"][split] = tokens.statistics(tokenizer) | {"examples": data.sizes[split]}
            if split == "train" and len(tokens) and not self.head.has_windows:  # the report compares these lengths
                special = tokenizer.num_special_tokens_to_add(pair=len(data.stats.samples[split][0]) > 1)
                lengths = tokens.full_lengths - (special if self.head.adds_special_tokens else 0)
                record["pieces"] = {"mean": lengths.mean(), "quantiles": np.percentile(lengths, PERCENTILES).tolist()}
        shifted = cast(ShiftRecord, store.record(text.key) or {})
        if (joined := shifted.get("joined")) and (tokenizer := tokenizers(None)).is_fast:
            record["affixes"] = count_affixes(tokenizer, joined)
        if sample := shifted.get("sample"):  # the example that the report shows
            tokenizer = tokenizers(self.language(text, text.evaluation_sets[0]))
            reader = reading_pieces(tokenizer) if text.in_pieces else tokenizer
            ids = [id for field in tokenize_with_offsets(reader, sample["text"]) for id, _, _ in field]
            record["sample"] = [tokenizer.decode([id]).strip().removeprefix("##") or "_" for id in ids]
        return record

    def tokenize(
        self, text: TextJob, tokenizer: Tokenizer, examples: Iterable[Sequence[str]], head: Head | None = None
    ) -> Tokens:
        tokenizer = reading_pieces(tokenizer) if text.in_pieces else tokenizer
        return text.task_kind.tokenize(head or self.head, tokenizer, examples, self.max_length)

    def splits_of(self, text: TextJob) -> list[str]:
        return list(text.data.sizes) if text is self.text else text.evaluation_sets

    def texts(self, store: Store, text: TextJob, split: str) -> Iterator[list[str]]:
        """The text fields of each example, as they are tokenised."""
        texts = text.column(store, split, "text")
        if self.word_repair is None:
            return texts
        word_map = self.word_repair.read_words(store)
        return (apply_word_map(fields, word_map) for fields in texts)

    def tokens(self, store: Store, split: str, text: TextJob | None = None) -> Tokens:
        path = store.folder(self.key) / self._file_name(text or self.text, split)
        return (Windows if self.head.has_windows else Tokens).open(path)

    def _file_name(self, text: TextJob, split: str) -> str:
        return f"{text.data.position(split)}{self.file_suffix(text)}.safetensors"

    def file_suffix(self, text: TextJob) -> str:
        """What tells the files of another version of the evaluation sets from those of the main one."""
        return "" if text is self.text else f"-{text.key}"

    def load_tokenizer(self, store: Store) -> Tokenizer:
        source = self.tokenizer.resolve(store)
        return source.load() if source else word_tokenizer(self.read_words(store))

    @cached_property
    def longest_estimate(self) -> int:
        """The tokens of a long example, taking each byte for one."""
        samples = self.text.data.stats.samples.values()
        return min(max(len(" ".join(fields).encode()) for rows in samples for fields in rows), self.max_length)

    @cached_property
    def token_sums(self) -> dict[str, list[float]]:
        """Estimate, for each split, the number of examples, the sum of their lengths, and the sum of their squares."""
        data = self.text.data
        source = self.tokenizer.source
        pairs = zip(self.text.shifts, self.text.identities, strict=True)
        unavailable = {"trees", "tags", "lexicon", "pieces"}  # before any job has run, or of no use here
        lengthening = [(shift, key) for shift, key in pairs if shift.changes_length and not shift.needs & unavailable]

        def sample_moments() -> dict[str, list[float]]:
            samples = data.stats.samples
            words = Counter(word for rows in samples.values() for fields in rows for word in " ".join(fields).split())
            rewriter = Rewriter([shift for shift, _ in lengthening], ShiftContext(0, lambda: words, source))
            tokenizer = source.load() if source else word_tokenizer(list(SPECIAL_TOKENS))
            moments = {}
            for split, rows in samples.items():
                tokens = self.text.task_kind.tokenize(self.head, tokenizer, map(rewriter.fields, rows), self.max_length)
                moments[split] = [float((np.diff(tokens.offsets) ** n).sum()) / max(len(rows), 1) for n in (1, 2)]
            return moments

        key = ["lengths", data.fingerprint, list(data.sizes), self.key_fields(), [key for _, key in lengthening]]
        moments = disk_cached(key, sample_moments)
        versions = Counter(split for text in (self.text, *self.other_texts) for split in self.splits_of(text))
        return {
            split: [data.sizes[split] * n * value for value in (1, *moments[split])] for split, n in versions.items()
        }


def apply_word_map(fields: list[str], word_map: dict[str, str]) -> list[str]:
    """Replace each word by its entry in a repair's map. Words that the repair never saw stay as they are."""
    return [" ".join(word_map.get(word, word) for word in text.split()) for text in fields]
