"""Swapping every word for another, throughout."""

import random
import string
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.data.text import read_lines, require_file
from oolong.shifts.base import Rewrite, SearchPaths, ShiftContext, Strength, TextShift, is_selected
from oolong.shifts.spacing import basic_tokenize, respell_pieces

FREQUENCY_BAND = 10  # words of neighbouring rank that swap among themselves


class WordSwap(TextShift):
    """Send each word through one permutation of a word list."""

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

    def word_map(self, setting: ShiftContext) -> dict[str, str]:
        raw: Mapping[str, int] = Counter(_read_words(self.vocabulary)) if self.vocabulary else setting.word_counts()
        counts: Counter[str] = Counter()
        for form, count in raw.items():
            for piece in basic_tokenize(form, self.lowercase):
                counts[piece] += count
        rng, choice = random.Random(setting.seed), random.Random(derive_seed(setting.seed, "strength"))
        mapping: dict[str, str] = {}
        for group in self._groups(counts, setting):
            moved = [word for word in group if is_selected(choice, self.strength)]
            mapping |= dict(zip(moved, rng.sample(moved, len(moved)), strict=True))
        return {word: word for word in counts} | mapping

    def prepare(self, setting: ShiftContext) -> Rewrite:
        mapping, cipher = self.word_map(setting), _letter_cipher(setting.seed)
        unseen = f"words outside word-swap's list ({'kept' if self.unseen == 'keep' else 'scrambled'})"

        def swap(piece: str) -> str:
            if piece in mapping:
                return mapping[piece]
            setting.counts[unseen] += 1
            return piece if self.unseen == "keep" else piece.translate(cipher)

        return lambda words, _: [piece for word in words for piece in respell_pieces(word, self.lowercase, swap)]

    def _groups(self, counts: Counter[str], setting: ShiftContext) -> list[list[str]]:
        """Words swap only within their group. All is sorted, so no hash seed shows."""
        words = sorted(counts)
        if self.match == "frequency":
            # Where counts tie, a file's own order is taken as the ranking.
            ranked = sorted(counts if self.vocabulary else words, key=lambda word: -counts[word])
            return [ranked[i : i + FREQUENCY_BAND] for i in range(0, len(ranked), FREQUENCY_BAND)]
        if self.match == "pieces" and words:
            if setting.tokenizer is None:
                raise InputError("word-swap with `match: pieces` needs a tokenizer; name one with --tokenizer")
            pieces = setting.tokenizer.load()([f" {word}" for word in words], add_special_tokens=False)
            groups: dict[int, list[str]] = {}
            for word, ids in zip(words, pieces["input_ids"], strict=True):
                groups.setdefault(len(ids), []).append(word)
            return list(groups.values())
        return [words]


def _read_words(path: Path) -> list[str]:
    return [word for line in read_lines(path) for word in line.split()]


def _letter_cipher(seed: int) -> dict[int, int]:
    rng = random.Random(seed)
    letters, digits = ("".join(rng.sample(s, len(s))) for s in (string.ascii_lowercase, string.digits))
    return str.maketrans(string.ascii_letters + string.digits, letters + letters.upper() + digits)
