"""The `word-swap` shift, which consistently replaces each word with another."""

import random
import string
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.data.formats.text_files import Encoding, read_lines, require_file, text_digest
from oolong.data.text.words import Word, is_unsegmented, lacks_word_boundaries
from oolong.shifts.base import Rewrite, SearchPaths, ShiftContext, Strength, TextShift, is_selected
from oolong.shifts.spacing import basic_tokenize, respell_parts

FREQUENCY_BAND = 10  # under `match: frequency`, words swap within bands of this many consecutive ranks

# Events that the shift counts. The descriptions are stored in its job's record and shown in the report.
MERGED = "words merged with others that differ only in their accents (by `strip_accents`)"
UNSCRAMBLED = "words outside word-swap's list with letters or digits beyond ASCII, which `scramble` left unchanged"
UNSEGMENTED = "texts without spaces, where word-swap took each Han character and each other run of letters for a word"


class WordSwap(TextShift):
    """Replace each word with another, by one fixed permutation of a word list."""

    name = "word-swap"
    factor = "word identity"
    changes_length = True
    keeps_words = True
    vocabulary: Path | None = None
    encoding: Encoding | None = None  # of the `vocabulary` file
    lowercase: bool = True
    strip_accents: bool = False
    match: Literal["none", "frequency", "pieces"] = "none"
    unseen: Literal["keep", "scramble"] = "keep"
    strength: Strength = 1.0

    @property
    def needs(self) -> set[str]:
        words = set() if self.vocabulary else {"words"}
        return {"seed"} | words | ({"tokenizer"} if self.match == "pieces" else set())

    def located(self, paths: SearchPaths) -> Self:
        if self.vocabulary is None:
            if self.encoding:
                raise InputError("word-swap: `encoding` is that of the `vocabulary` file; name one, or remove the key")
            return self
        path = require_file(paths.base / self.vocabulary.expanduser()).resolve()
        if len(set(_read_words(path, self.encoding))) < 2:
            raise InputError(f"{path}: a word list needs at least two words")
        return self.model_copy(update={"vocabulary": path})

    def identity(self) -> dict[str, Any]:
        options = {key: value for key, value in super().identity().items() if key != "encoding"}
        return options | {"vocabulary": text_digest(self.vocabulary, self.encoding) if self.vocabulary else None}

    def why_unsuited(self, text: str) -> str | None:
        return (
            "whole phrases in place of words; put spaces between their words" if lacks_word_boundaries(text) else None
        )

    def word_map(self, context: ShiftContext) -> dict[str, str]:
        """Map each word of the list, or else of the training text, to its replacement."""
        return self._word_map(self._word_counts(context), context)

    def _word_counts(self, context: ShiftContext) -> Mapping[str, int]:
        return Counter(_read_words(self.vocabulary, self.encoding)) if self.vocabulary else context.word_counts()

    def _word_map(self, raw_counts: Mapping[str, int], context: ShiftContext) -> dict[str, str]:
        counts: Counter[str] = Counter()
        for form, count in raw_counts.items():
            for part in basic_tokenize(form, self.lowercase, self.strip_accents):
                counts[part] += count
        rng = random.Random(context.seed)
        selection_rng = random.Random(derive_seed(context.seed, "strength"))
        mapping: dict[str, str] = {}
        for group in self._groups(counts, context):
            moved = [word for word in group if is_selected(selection_rng, self.strength)]
            mapping |= dict(zip(moved, rng.sample(moved, len(moved)), strict=True))
        return {word: word for word in counts} | mapping

    def prepare(self, context: ShiftContext) -> Rewrite:
        raw_counts = self._word_counts(context)
        mapping = self._word_map(raw_counts, context)
        cipher = _letter_cipher(context.seed)
        merged = _merged_words(raw_counts, self.lowercase) if self.strip_accents else set()
        unseen = f"words outside word-swap's list ({'kept' if self.unseen == 'keep' else 'scrambled'})"

        def swap(part: str) -> str:
            if part in merged:
                context.counts[MERGED] += 1
            if part in mapping:
                return mapping[part]
            is_beyond_cipher = self.unseen == "scramble" and any(c.isalnum() and not c.isascii() for c in part)
            context.counts[UNSCRAMBLED if is_beyond_cipher else unseen] += 1
            return part if self.unseen == "keep" else part.translate(cipher)

        def rewrite(words: list[Word], rng: random.Random) -> list[Word]:
            if is_unsegmented(words):
                context.counts[UNSEGMENTED] += 1
            return [part for word in words for part in respell_parts(word, self.lowercase, self.strip_accents, swap)]

        return rewrite

    def _groups(self, counts: Counter[str], context: ShiftContext) -> list[list[str]]:
        """Return the groups within which words swap. Their order does not depend on Python's hash seed."""
        words = sorted(counts)
        if self.match == "frequency":
            # Where counts tie, a file's own order is taken as the ranking.
            ranked = sorted(counts if self.vocabulary else words, key=lambda word: -counts[word])
            return [ranked[i : i + FREQUENCY_BAND] for i in range(0, len(ranked), FREQUENCY_BAND)]
        if self.match == "pieces" and words:
            if context.tokenizer is None:
                raise InputError("word-swap with `match: pieces` needs a tokenizer; name one with --tokenizer")
            encoded = context.tokenizer.load()([f" {word}" for word in words], add_special_tokens=False)
            groups: dict[int, list[str]] = {}
            for word, ids in zip(words, encoded["input_ids"], strict=True):
                groups.setdefault(len(ids), []).append(word)
            return list(groups.values())
        return [words]


def _read_words(path: Path, encoding: str | None) -> list[str]:
    return [word for line in read_lines(path, encoding) for word in line.split()]


def _merged_words(forms: Mapping[str, int], lowercase: bool) -> set[str]:
    """Return the words without accents that stand for several words."""
    spellings = {unicodedata.normalize("NFC", part) for form in forms for part in basic_tokenize(form, lowercase)}
    counts = Counter(" ".join(basic_tokenize(spelling, lowercase, strip_accents=True)) for spelling in spellings)
    return {word for word, count in counts.items() if count > 1}


def _letter_cipher(seed: int) -> dict[int, int]:
    """Return a `str.translate` table that permutes the ASCII letters, and the digits."""
    rng = random.Random(seed)
    letters, digits = ("".join(rng.sample(s, len(s))) for s in (string.ascii_lowercase, string.digits))
    return str.maketrans(string.ascii_letters + string.digits, letters + letters.upper() + digits)
