"""The `agglutinate` shift, which turns function words into affixes."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, field_validator

from oolong.common.errors import unknown_name
from oolong.data.parsing.trees import UD_RELATIONS
from oolong.data.text.morphemes import morphemes_of, with_morphemes
from oolong.data.text.words import Word
from oolong.shifts.morphology.base import (
    MorphologyShift,
    Separator,
    has_letters,
    reattached,
    surviving_head,
)

_FIXED = ("fixed", "mwe")  # in UD v2 and v1


class Agglutinate(MorphologyShift):
    """Join function words to their heads as affixes: "in the house" becomes "housethein"."""

    name = "agglutinate"
    changed = "words joined to their heads"
    relations: Annotated[tuple[str, ...], Field(min_length=1)] = ("aux", "case", "clf", "cop", "det", "mark")
    side: Literal["suffix", "prefix", "same"] = "suffix"
    separator: Separator = ""

    @field_validator("relations", mode="before")
    @classmethod
    def _check_relations(cls, given: object) -> object:
        relations = [given] if isinstance(given, str) else given
        for relation in relations if isinstance(relations, list | tuple) else ():
            if str(relation).partition(":")[0] not in UD_RELATIONS:
                raise ValueError(str(unknown_name("relation", relation, sorted(UD_RELATIONS))))
        return relations

    @property
    def removes(self) -> str:
        boundaries = "" if self.separator else ", and the boundaries between them and their heads"
        return f"the places and capitals of function words{boundaries}"

    @property
    def why_idle(self) -> str:
        return f"no word with the relation {' or '.join(self.relations)}; set `relations` to some that the trees have"

    def targets(self, words: list[Word]) -> list[Word]:
        present = {word.position for word in words}  # a text that was cut may have lost a word's head
        wanted = self.relations
        function_words = [word for word in words if _is_among(word.deprel, wanted)]
        return [word for word in function_words if word.head in present and has_letters(word.unshifted)]

    def change(self, words: list[Word], chosen: set[int], counts: Counter[str]) -> list[Word]:
        # The later words of a fixed expression, such as "because of", go with the first.
        later = {word.position for word in words if word.head in chosen and word.deprel in _FIXED} - chosen
        counts[self.changed] += len(later)
        gone = {word.position: word.head for word in words if word.position in chosen or word.position in later}
        before: dict[int, list[list[Word]]] = defaultdict(list)  # by host, its function words and expressions
        after: dict[int, list[list[Word]]] = defaultdict(list)
        passed = set()
        for word in words:
            passed.add(word.position)
            if word.position in chosen:
                host = surviving_head(word.head, gone)
                rest = (
                    [each for each in words if each.position in later and each.head == word.position] if later else []
                )
                (after if host in passed else before)[host].append([word, *rest])
        hosts = {*before, *after}
        return [
            self._joined(word, before[word.position], after[word.position]) if word.position in hosts else word
            for word in reattached((word for word in words if word.position not in gone), gone)
        ]

    def _joined(self, host: Word, before: list[list[Word]], after: list[list[Word]]) -> Word:
        """Words that change sides are mirrored, so that those nearest to the host stay nearest."""
        if self.side == "suffix":
            before, after = [], after + before[::-1]
        elif self.side == "prefix":
            before, after = after[::-1] + before, []
        return with_morphemes(host, [*self._affixes(before, host), *morphemes_of(host), *self._affixes(after, host)])

    def _affixes(self, expressions: list[list[Word]], host: Word) -> Iterator[Word]:
        for word in itertools.chain(*expressions):
            for morpheme in morphemes_of(word):
                affix = morpheme.respell(morpheme.replace("İ", "i").lower())  # Python gives that i a second dot
                affix.head = host.position
                affix.joiner = self.separator
                yield affix


@functools.lru_cache(maxsize=1024)
def _is_among(deprel: str, relations: tuple[str, ...]) -> bool:
    """A relation includes its subtypes, and UD v1's auxpass is one of aux."""
    return deprel in relations or deprel.replace("auxpass", "aux").partition(":")[0] in relations
