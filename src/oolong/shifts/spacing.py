"""Control shifts that only split words, to measure the splitting that other shifts do as a side effect."""

import functools
from collections.abc import Callable

from tokenizers import PreTokenizedString
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from oolong.data.words import NO_OFFSETS, Span, Word, split_characters
from oolong.shifts.base import Rewrite, ShiftContext, TextShift

_NORMALIZERS = {lower: BertNormalizer(lowercase=lower, strip_accents=lower) for lower in (True, False)}
_PUNCTUATION = BertPreTokenizer()


@functools.lru_cache(maxsize=1 << 18)
def _split_punctuation(form: str, lowercase: bool) -> tuple[tuple[str, Span], ...]:
    """Normalise a word and split it as BERT's pre-tokenizer does. Return each part and its offsets in `form`."""
    text = PreTokenizedString(form)
    text.normalize(_NORMALIZERS[lowercase].normalize)
    _PUNCTUATION.pre_tokenize(text)
    return tuple((part, span) for part, span, _ in text.get_splits("original", "char"))


def basic_tokenize(form: str, lowercase: bool) -> tuple[str, ...]:
    """Split the punctuation off a word. With `lowercase`, also lower-case it and strip its accents."""
    return tuple(part for part, _ in _split_punctuation(form, lowercase))


def respell_parts(word: Word, lowercase: bool, spell: Callable[[str], str] = str) -> list[Word]:
    """Split a word as `basic_tokenize` does, and respell each part with `spell`.

    The parts of a parsed word are joined by spaces into one `Word`, so that a later shift can still move it as a node
    of the tree.
    """
    parts = [word.part(*span).respell(spell(part)) for part, span in _split_punctuation(str(word), lowercase)]
    if not parts and (word.sentence >= 0 or word.origins):
        return [word]
    if word.sentence < 0:
        return parts
    joined = word.respell(" ".join(parts))
    joined.origins = word.origins and [origin for part in parts for origin in (NO_OFFSETS, *(part.origins or ()))][1:]
    return [joined]


class Splitting(TextShift):
    """Base class of shifts that only split words, and so need no seed."""

    factor = "spacing"

    @property
    def needs(self) -> set[str]:
        return set()


class SplitPunctuation(Splitting):
    """Only split off punctuation, as word-swap does: a control."""

    name = "split-punctuation"
    lowercase: bool = False

    def prepare(self, context: ShiftContext) -> Rewrite:
        return lambda words, _: [part for word in words for part in respell_parts(word, self.lowercase)]


class SplitCharacters(Splitting):
    """Treat each Chinese, Japanese or Thai character as a word, and drop the spaces beside it."""

    name = "split-characters"

    def prepare(self, context: ShiftContext) -> Rewrite:
        return lambda words, _: split_characters(words)
