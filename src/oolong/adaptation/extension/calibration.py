"""Built-in sentences, for what a user's files don't supply: a sample of English, and of translations in 33 languages.

They are model-written, and nobody who speaks those languages has checked them. They set only weights that all tokens
share, so they teach no word's meaning.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from importlib import resources

import numpy as np
import regex

from oolong.data.text.words import lacks_spaces
from oolong.parallel.corpus import Pair

HELD_OUT_EVERY = 6
UNKNOWN_SHARE = 0.3  # of the words of a made-up translation
INFLECTED_SHARE = 0.3
ROUNDS = 3  # how many translations are made up for each sentence
_WORD = regex.compile(r"\p{L}+|[^\p{L}\s]+")


@functools.cache
def pairs() -> list[Pair]:
    lines = (resources.files(__package__) / "calibration.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines[1:])
    return [(english, translation) for _, english, translation in rows]


def english() -> list[str]:
    return [source for source, _ in pairs()]


def training_pairs() -> list[Pair]:
    return [pair for number, pair in enumerate(pairs()) if number % HELD_OUT_EVERY]


def held_out_pairs() -> list[Pair]:
    return pairs()[::HELD_OUT_EVERY]


def made_up_pairs(entries: Sequence[Pair], rng: np.random.Generator) -> list[Pair]:
    """Translate the English sentences word by word, with as many unknown forms as real text would have.

    An unknown word is the start of one of the dictionary's words and the end of another.
    """
    translations = defaultdict(list)
    for source, target in entries:
        translations[source.casefold()].append(target)
    words = [word for _, target in entries for word in target.split()]
    space = "" if sum(map(lacks_spaces, words)) > len(words) / 2 else " "

    def pick(options: Sequence[str]) -> str:
        return options[int(rng.integers(len(options)))]

    def translate(word: str) -> str:
        if not word.isalpha():
            return word
        known = translations.get(word.casefold()) or translations.get(word.casefold().removesuffix("s"))
        first = pick(words)
        second = pick(words)
        if not known or rng.random() < UNKNOWN_SHARE:
            return first[: len(first) // 2] + second[len(second) // 2 :]
        if rng.random() < INFLECTED_SHARE:
            return pick([first[:2] + pick(known), pick(known) + second[-2:]])
        return pick(known)

    def is_covered(sentence: str) -> bool:
        return sum(word.casefold() in translations for word in _WORD.findall(sentence)) >= 3

    sentences = [sentence for sentence, _ in training_pairs() if is_covered(sentence)] * ROUNDS
    return [(sentence, space.join(map(translate, _WORD.findall(sentence)))) for sentence in sentences]
