"""The `lemmatize` shift, which removes inflection or writes it as separate particles."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

import regex
from pydantic import BeforeValidator, StringConstraints

from oolong.common.errors import InputError
from oolong.data.text.morphemes import added_word, all_morphemes, by_morpheme, morphemes_of
from oolong.data.text.words import Word
from oolong.shifts.morphology.base import MorphologyShift, has_letters

# Events that the shift counts. The descriptions are stored in its job's record and shown in the report.
PARTICLES = "particles added"
NO_LEMMA = "words without a lemma, left as they were"

Feature = Annotated[str, StringConstraints(pattern=r"^[A-Z][A-Za-z0-9]*$")]
Features = Annotated[tuple[Feature, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]

# The values that a lemma has by convention, which need no particle.
_UNMARKED = {
    "Case": "Nom", "Number": "Sing", "Mood": "Ind", "Voice": "Act", "VerbForm": "Fin", "Degree": "Pos",
    "Polarity": "Pos",
}  # fmt: skip
_VOWEL_POINTS = regex.compile(r"[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670]")  # Hebrew and Arabic


class Lemmatize(MorphologyShift):
    """Replace each word with its lemma; lemmatize:particles then writes its inflection as separate words."""

    name = "lemmatize"
    argument = "inflection"
    changed = "words replaced by their lemmas"
    inflection: Literal["remove", "particles"] = "remove"
    features: Features = ("Voice", "Aspect", "Tense", "Mood", "VerbForm", "Polarity", "Degree", "Number", "Case")

    @property
    def removes(self) -> str:
        if self.inflection == "remove":
            return "all inflection, such as number, tense and case"
        return f"irregular forms, and inflection other than {', '.join(self.features)}"

    @property
    def why_idle(self) -> str:
        if self.inflection == "remove":
            return "no word that differs from its lemma; it needs a parser that gives lemmas, or CoNLL-U that has them"
        return "no inflected word with a lemma and one of its `features`; it needs a parser or CoNLL-U that gives both"

    def finds_words_in(self, tree: list[Word]) -> bool:
        return any(self.inflection == "remove" or any(self._particle_forms(word)) for word in self.targets(tree))

    def targets(self, words: list[Word]) -> list[Word]:
        morphemes = all_morphemes(words)
        return [each for each in morphemes if each.lemma != each and written_lemma(str(each), each.lemma) != each]

    def change(self, words: list[Word], chosen: set[int], counts: Counter[str]) -> list[Word]:
        if missing := sum(word.upos != "PART" and has_letters(word) for word in words if not word.lemma):
            counts[NO_LEMMA] += missing

        def lemma_of(word: Word) -> Word:
            if word.position not in chosen:
                return word
            if word != word.unshifted and _letters(word) != _letters(word.unshifted):
                raise InputError(f"lemmatize would undo the shift that respelled '{word.unshifted}'; put it first")
            return word.respell(written_lemma(str(word), word.lemma))

        result = []
        positions = _unused_positions(words)
        for word in words:
            if word.position not in chosen and not word.morphemes:
                result.append(word)
                continue
            result.append(by_morpheme(lemma_of, word))
            if self.inflection == "particles":
                inflected = (each for each in morphemes_of(word) if each.position in chosen)
                forms = [form for each in inflected for form in self._particle_forms(each)]
                result += [_particle(form, word, next(positions)) for form in forms]
                counts[PARTICLES] += len(forms)
        return result

    def _particle_forms(self, word: Word) -> Iterator[str]:
        """Yield the word's marked values of the `features`, in their order: `past` for Tense=Past."""
        for feature in self.features:
            if (value := word.feats.get(feature)) and value != _UNMARKED.get(feature):
                yield value.replace(",", "").lower()


@functools.lru_cache(maxsize=1 << 16)
def written_lemma(form: str, lemma: str) -> str:
    """Return the lemma as the text would write it: with the form's capitals, and without a dictionary's notation."""
    if not has_letters(form):
        return form
    for mark in "+|":  # before a Korean word's further morphemes, and before alternatives
        lemma = lemma if mark in form else lemma.partition(mark)[0]
    for mark in "#_":  # between the parts of a compound
        lemma = lemma if mark in form else lemma.replace(mark, "")
    if not _VOWEL_POINTS.search(form):
        lemma = _VOWEL_POINTS.sub("", lemma).replace("ٱ", "ا")
    if not lemma:
        return form
    shared = sum(1 for _ in itertools.takewhile(lambda pair: _is_same_letter(*pair), zip(form, lemma, strict=False)))
    if not shared and form[0].isupper():
        return lemma[0].title() + lemma[1:]
    return form[:shared] + lemma[shared:]


def _is_same_letter(one: str, other: str) -> bool:
    """Both directions are needed for Turkish, where i goes with İ, and ı with I."""
    return one.lower()[0] == other.lower()[0] or one == other.upper()


def _letters(form: str) -> str:
    """Return what stays of a word when a shift only changes its case or splits off its punctuation."""
    return "".join(filter(str.isalnum, form.lower()))


def _unused_positions(words: list[Word]) -> Iterator[int]:
    used = [each.position for each in all_morphemes(words)] + [word.head for word in words]
    yield from itertools.count(1 + max(used))


def _particle(form: str, host: Word, position: int) -> Word:
    """Return a particle that later shifts take for one of the host's function words."""
    particle = added_word(form, host)
    particle.position = position
    particle.upos = "PART"
    particle.deprel = "aux" if host.upos in ("VERB", "AUX") else "case"
    return particle
