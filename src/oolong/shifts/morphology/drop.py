"""The `drop` shift, which leaves out a class of words."""

import functools
import re
from collections import Counter
from typing import NamedTuple

from pydantic import field_validator

from oolong.common.errors import unknown_name
from oolong.data.parsing.trees import UD_RELATIONS
from oolong.data.text.morphemes import all_morphemes, with_morphemes
from oolong.data.text.words import Word
from oolong.shifts.morphology.base import MorphologyShift, base_relation, reattached

_UPOS = (
    *("ADJ", "ADV", "INTJ", "NOUN", "PROPN", "VERB"),
    *("ADP", "AUX", "CCONJ", "DET", "NUM", "PART", "PRON", "SCONJ"),
    *("PUNCT", "SYM", "X"),
)
_V2_NAMES = {"CONJ": "CCONJ"}  # of a tag in UD v1
_NAMED_CLASSES = {"articles": "PronType=Art"}


class WordClass(NamedTuple):
    """The words that have all these tags, relations and features."""

    tags: list[str]
    relations: list[str]
    features: list[tuple[str, str]]

    @classmethod
    def parse(cls, text: str) -> "WordClass":
        word_class = cls([], [], [])
        for part in (_NAMED_CLASSES.get(part.strip(), part.strip()) for part in text.split(".")):
            if feature := re.fullmatch(r"([A-Z][\w\[\]]*)=(\w+)", part):
                word_class.features.append((feature[1], feature[2]))
            elif part in _UPOS:
                word_class.tags.append(part)
            elif part.partition(":")[0] in UD_RELATIONS:
                word_class.relations.append(part)
            else:
                error = unknown_name("class of words", part, [*_UPOS, *_NAMED_CLASSES])
                raise ValueError(f"{error}. Join classes with +, and narrow one as in PRON.nsubj or DET.PronType=Dem")
        return word_class

    def among(self, words: list[Word]) -> list[Word]:
        for tag in self.tags:
            words = [word for word in words if _V2_NAMES.get(word.upos, word.upos) == tag]
        for name, value in self.features:
            words = [word for word in words if name in word.feats and value in word.feats[name].split(",")]
        for relation in self.relations:
            words = [word for word in words if relation in (word.deprel, base_relation(word))]
        return words


@functools.cache
def _word_classes(text: str) -> list[WordClass]:
    return [*map(WordClass.parse, text.split("+"))]


class Drop(MorphologyShift):
    """Leave out a class of words: drop:PRON, drop:articles, drop:ADP+AUX or drop:PRON.nsubj."""

    name = "drop"
    argument = "upos"
    changed = "words dropped"
    upos: str

    @field_validator("upos")
    @classmethod
    def _check_classes(cls, text: str) -> str:
        _word_classes(text)
        return text

    @property
    def removes(self) -> str:
        return f"the words in the class {self.upos}, and all that they say"

    @property
    def why_idle(self) -> str:
        return f"no word in the class {self.upos}; name tags, features or relations that the trees have"

    def targets(self, words: list[Word]) -> list[Word]:
        morphemes = all_morphemes(words)
        found = {each.position: each for kind in _word_classes(self.upos) for each in kind.among(morphemes)}
        return list(found.values())

    def change(self, words: list[Word], chosen: set[int], counts: Counter[str]) -> list[Word]:
        kept = []
        gone = {}
        for word in words:
            rest = [each for each in word.morphemes if each.position not in chosen] if word.morphemes else []
            if word.position in chosen:
                gone[word.position] = word.head
                # Function words that were joined to it stand alone again. A case suffix is no word, and goes with it.
                kept += [_freed(affix) for affix in rest if affix.position >= 0]
            else:
                kept.append(with_morphemes(word, rest) if len(rest) < len(word.morphemes) else word)
        return reattached(kept, gone)


def _freed(affix: Word) -> Word:
    word = affix.respell(affix)
    word.joiner = ""
    return word
