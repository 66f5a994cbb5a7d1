"""Controls that only cut words apart, as other shifts do on the way."""

import functools
from collections.abc import Callable

from tokenizers import PreTokenizedString
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from oolong.data.words import NO_SPAN, Span, Word, split_characters
from oolong.shifts.base import Rewrite, ShiftContext, TextShift

_NORMALIZERS = {lower: BertNormalizer(lowercase=lower, strip_accents=lower) for lower in (True, False)}
_PUNCTUATION = BertPreTokenizer()


@functools.lru_cache(maxsize=1 << 18)
def _cut(form: str, lowercase: bool) -> tuple[tuple[str, Span], ...]:
    text = PreTokenizedString(form)
    text.normalize(_NORMALIZERS[lowercase].normalize)
    _PUNCTUATION.pre_tokenize(text)
    return tuple((piece, span) for piece, span, _ in text.get_splits("original", "char"))


def basic_tokenize(form: str, lowercase: bool) -> tuple[str, ...]:
    """A word with its punctuation split off; with `lowercase`, also without capitals and accents."""
    return tuple(piece for piece, _ in _cut(form, lowercase))


def respell_pieces(word: Word, lowercase: bool, spell: Callable[[str], str] = str) -> list[Word]:
    """Its plain pieces, each spelt anew. A node of a tree stays one word, so that a later shift can still move it."""
    pieces = [word.part(*span).respell(spell(piece)) for piece, span in _cut(str(word), lowercase)]
    if not pieces and (word.sentence >= 0 or word.origins):
        return [word]
    if word.sentence < 0:
        return pieces
    joined = word.respell(" ".join(pieces))
    joined.origins = word.origins and [origin for piece in pieces for origin in (NO_SPAN, *(piece.origins or ()))][1:]
    return [joined]


class SplitPunctuation(TextShift):
    """Only split off punctuation, as word-swap does: a control."""

    name = "split-punctuation"
    factor = "spacing"
    lowercase: bool = False

    @property
    def needs(self) -> set[str]:
        return set()

    def prepare(self, setting: ShiftContext) -> Rewrite:
        return lambda words, _: [piece for word in words for piece in respell_pieces(word, self.lowercase)]


class SplitCharacters(TextShift):
    """Treat each Chinese, Japanese or Thai character as a word, and drop the spaces beside it."""

    name = "split-characters"
    factor = "spacing"

    @property
    def needs(self) -> set[str]:
        return set()

    def prepare(self, setting: ShiftContext) -> Rewrite:
        return lambda words, _: split_characters(words)
