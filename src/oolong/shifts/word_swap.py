"""The `word-swap` shift, which consistently replaces each word with another."""

import random
import string
from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.data.text import read_lines, require_file
from oolong.shifts.base import Rewrite, SearchPaths, ShiftContext, Strength, TextShift, is_selected
from oolong.shifts.spacing import basic_tokenize, respell_parts

FREQUENCY_BAND = 10  # under `match: frequency`, words swap within bands of this many consecutive ranks


class WordSwap(TextShift):
    """Replace each word with another, by one fixed permutation of a word list."""

    name = "word-swap"
    factor = "word identity"
    changes_length = True
    vocabulary: Path | None = None
    lowercase: bool = True
    match: Literal["none", "frequency", "pieces"] = "none"
    unseen: Literal["keep", "scramble"] = "keep"
    strength: Strength = 1.0

    @property
    def needs(self) -> set[str]:
        words = set() if self.vocabulary else {"words"}
        return {"seed"} | words | ({"tokenizer"} if self.match == "pieces" else set())

    def located(self, paths: SearchPaths) -> Self:
        if self.vocabulary is None:
            return self
        path = require_file(paths.base / self.vocabulary.expanduser()).resolve()
        if len(set(_read_words(path))) < 2:
            raise InputError(f"{path}: a word list needs at least two words")
        return self.model_copy(update={"vocabulary": path})

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"vocabulary": self.vocabulary and file_digest(self.vocabulary)}

    def word_map(self, context: ShiftContext) -> dict[str, str]:
        """Map each word of the list, or else of the training text, to its replacement."""
        raw_counts = Counter(_read_words(self.vocabulary)) if self.vocabulary else context.word_counts()
        counts: Counter[str] = Counter()
        for form, count in raw_counts.items():
            for part in basic_tokenize(form, self.lowercase):
                counts[part] += count
        rng, selection_rng = random.Random(context.seed), random.Random(derive_seed(context.seed, "strength"))
        mapping: dict[str, str] = {}
        for group in self._groups(counts, context):
            moved = [word for word in group if is_selected(selection_rng, self.strength)]
            mapping |= dict(zip(moved, rng.sample(moved, len(moved)), strict=True))
        return {word: word for word in counts} | mapping

    def prepare(self, context: ShiftContext) -> Rewrite:
        mapping, cipher = self.word_map(context), _letter_cipher(context.seed)
        unseen = f"words outside word-swap's list ({'kept' if self.unseen == 'keep' else 'scrambled'})"

        def swap(part: str) -> str:
            if part in mapping:
                return mapping[part]
            context.counts[unseen] += 1
            return part if self.unseen == "keep" else part.translate(cipher)

        return lambda words, _: [part for word in words for part in respell_parts(word, self.lowercase, swap)]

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


def _read_words(path: Path) -> list[str]:
    return [word for line in read_lines(path) for word in line.split()]


def _letter_cipher(seed: int) -> dict[int, int]:
    """Return a `str.translate` table that permutes the ASCII letters, and the digits."""
    rng = random.Random(seed)
    letters, digits = ("".join(rng.sample(s, len(s))) for s in (string.ascii_lowercase, string.digits))
    return str.maketrans(string.ascii_letters + string.digits, letters + letters.upper() + digits)
