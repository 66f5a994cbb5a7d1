"""The `case-marking` shift, which marks the arguments of each predicate with suffixes."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import StringConstraints

from oolong.data.text.morphemes import added_word, morphemes_of, with_morphemes
from oolong.data.text.words import Word
from oolong.shifts.morphology.base import MorphologyShift, Separator, base_relation

Suffix = Annotated[str, StringConstraints(pattern=r"^\S*$")]  # an empty one leaves the case unmarked

_OBJECTS = ("obj", "dobj")  # in UD v2 and v1
_SUBJECTS = ("nsubj", "nsubjpass")
_ARGUMENTS = (*_SUBJECTS, *_OBJECTS, "iobj")
_AGENTS = ("nsubj", "nsubj:caus")  # not the subject of a passive, nor of an outer clause


class CaseMarking(MorphologyShift):
    """Mark subjects and objects with a suffix, by nominative or ergative alignment."""

    name = "case-marking"
    argument = "alignment"
    changed = "words marked for case"
    alignment: Literal["nominative", "ergative"] = "nominative"
    # Few English tokens have a j inside them, so a tokenizer seldom merges these with the end of a stem.
    subject: Suffix = "ja"
    object: Suffix = "jo"
    indirect_object: Suffix = "ju"
    separator: Separator = ""

    @property
    def removes(self) -> str:
        return "nothing; it adds the tree's subject and object relations to the text"

    @property
    def why_idle(self) -> str:
        return "no subject or object to mark; it needs the relations nsubj, obj or iobj, and a suffix for them"

    def targets(self, words: list[Word]) -> list[Word]:
        suffixes = self._suffixes(words)
        return [word for word in words if word.position in suffixes]

    def change(self, words: list[Word], chosen: set[int], counts: Counter[str]) -> list[Word]:
        suffixes = self._suffixes(words)
        return [self._marked(word, suffixes[word.position]) if word.position in chosen else word for word in words]

    def _suffixes(self, words: list[Word]) -> dict[int, str]:
        """Map the position of each word to be marked to its suffix."""
        arguments = [(word, base_relation(word)) for word in words if word.deprel.startswith(_ARGUMENTS)]
        transitive = {word.head for word, relation in arguments if relation in _OBJECTS}
        suffixes = {}
        for word, relation in arguments:
            if relation in _SUBJECTS:
                is_agent = word.head in transitive and word.deprel in _AGENTS
                suffixes[word.position] = self.subject if is_agent or self.alignment == "nominative" else self.object
            elif relation in _OBJECTS:
                suffixes[word.position] = self.object
            elif relation == "iobj":
                suffixes[word.position] = self.indirect_object
        return {position: suffix for position, suffix in suffixes.items() if suffix}

    def _marked(self, word: Word, form: str) -> Word:
        suffix = added_word(form, word)
        suffix.joiner = self.separator
        return with_morphemes(word, [*morphemes_of(word), suffix])
