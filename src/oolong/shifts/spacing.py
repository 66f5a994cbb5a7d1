"""Controls that only cut words apart, as other shifts do on the way."""

import functools

from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from oolong.data.words import Word, split_characters
from oolong.shifts.base import Rewrite, Setting, TextShift

_NORMALIZERS = {lower: BertNormalizer(lowercase=lower, strip_accents=lower) for lower in (True, False)}
_PUNCTUATION = BertPreTokenizer()


@functools.lru_cache(maxsize=1 << 18)
def plain_pieces(form: str, lowercase: bool) -> tuple[str, ...]:
    """A word with its punctuation split off; with `lowercase`, also without capitals and accents."""
    return tuple(piece for piece, _ in _PUNCTUATION.pre_tokenize_str(_NORMALIZERS[lowercase].normalize_str(form)))


def respell_as(word: Word, pieces: list[str] | tuple[str, ...]) -> list[Word]:
    """A node of a tree stays one word, so that a later shift can still move it."""
    if word.sentence >= 0:
        return [word.respell(" ".join(pieces) or word)]
    return [word.respell(piece) for piece in pieces]


class SplitPunctuation(TextShift):
    """Only split off punctuation, as word-swap does: a control."""

    name = "split-punctuation"
    lowercase: bool = False

    @property
    def needs(self) -> set[str]:
        return set()

    def prepare(self, setting: Setting) -> Rewrite:
        return lambda words, _: [p for word in words for p in respell_as(word, plain_pieces(str(word), self.lowercase))]


class SplitCharacters(TextShift):
    """Treat each Chinese, Japanese or Thai character as a word, and drop the spaces beside it."""

    name = "split-characters"

    @property
    def needs(self) -> set[str]:
        return set()

    def prepare(self, setting: Setting) -> Rewrite:
        return lambda words, _: split_characters(words)
