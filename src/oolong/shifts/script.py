"""Writing the same words in another alphabet."""

import random
import string
import unicodedata
from typing import Literal

from oolong.common.hashing import derive_seed
from oolong.data.words import Word
from oolong.shifts.base import Rewrite, ShiftContext, Strength, TextShift

# For a to z. Each is one to one, so no information is lost; none is a real transliteration.
ALPHABETS = {
    "cyrillic": "абцдефгхийклмнопщрстувшжыз",
    "greek": "αβψδεφγηιξκλμνοπϙρστυϝωχθζ",
    "armenian": "աբցդեֆգհիջկլմնոպքրստըվւխյզ",
    "georgian": "აბცდეფგჰიჯკლმნოპქრსტუვწხყზ",
}


class Script(TextShift):
    """Write Latin letters in another alphabet: cyrillic, greek, armenian or georgian."""

    name = "script"
    factor = "the script"
    argument = "alphabet"
    changes_length = True
    alphabet: Literal["cyrillic", "greek", "armenian", "georgian"] = "cyrillic"
    strength: Strength = 1.0

    @property
    def needs(self) -> set[str]:
        return {"seed"} if self.strength < 1 else set()

    def prepare(self, setting: ShiftContext) -> Rewrite:
        letters = ALPHABETS[self.alphabet]
        table = str.maketrans(string.ascii_letters, letters + letters.upper())

        def written(word: Word) -> Word:
            if self.strength < 1 and random.Random(derive_seed(setting.seed, word.lower())).random() >= self.strength:
                return word
            plain = unicodedata.normalize("NFD", word)  # so that é is an e too
            return word if (new := plain.translate(table)) == plain else word.respell(new)

        return lambda words, _: [written(word) for word in words]
