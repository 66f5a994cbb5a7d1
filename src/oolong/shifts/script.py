"""The `script` shift, which writes the same words in another alphabet."""

import random
import string
import unicodedata
from typing import Literal

import regex

from oolong.common.hashing import derive_seed
from oolong.data.text.morphemes import by_morpheme
from oolong.data.text.words import Word
from oolong.shifts.base import Rewrite, ShiftContext, Strength, TextShift

# The replacements for a to z. Each mapping is one to one, so no information is lost. None is a real transliteration.
ALPHABETS = {
    "cyrillic": "абцдефгхийклмнопщрстувшжыз",
    "greek": "αβψδεφγηιξκλμνοπϙρστυϝωχθζ",
    "armenian": "աբցդեֆգհիջկլմնոպքրստըվւխյզ",
    "georgian": "აბცდეფგჰიჯკლმნოპქრსტუვწხყზ",
}
KEPT_LETTERS = "words with letters other than a to z, which `script` left unchanged"

_OTHER_LETTER = regex.compile(r"[\p{L}--\p{ASCII}]", regex.V1)
_LATIN_RUN = regex.compile(r"[\p{Latin}\p{Common}\p{Inherited}]+")


def decompose_latin(text: str) -> str:
    """Separate Latin letters from their accents. Other scripts, such as Hangul, stay as they are written."""
    return text if text.isascii() else str(_LATIN_RUN.sub(lambda run: unicodedata.normalize("NFD", run[0]), text))


class Script(TextShift):
    """Write Latin letters in another alphabet: cyrillic, greek, armenian or georgian."""

    name = "script"
    factor = "the script"
    argument = "alphabet"
    changes_length = True
    keeps_words = True
    always_needs = ()
    alphabet: Literal["cyrillic", "greek", "armenian", "georgian"] = "cyrillic"
    strength: Strength = 1.0

    def why_unsuited(self, text: str) -> str | None:
        has_latin = not set(string.ascii_letters).isdisjoint(decompose_latin(text))
        return None if has_latin else "no Latin letters; leave this shift out"

    def prepare(self, context: ShiftContext) -> Rewrite:
        letters = ALPHABETS[self.alphabet]
        table = str.maketrans(string.ascii_letters, letters + letters.upper())

        def transliterate(word: Word) -> Word:
            # Seeding by the word makes the same choice for all its occurrences.
            if self.strength < 1 and random.Random(derive_seed(context.seed, word.lower())).random() >= self.strength:
                return word
            decomposed = decompose_latin(word)  # so that the e in é is replaced too
            if _OTHER_LETTER.search(decomposed):
                context.counts[KEPT_LETTERS] += 1
            new = decomposed.translate(table)
            return word if new == decomposed else word.respell(new)

        return lambda words, _: [by_morpheme(transliterate, word) for word in words]
