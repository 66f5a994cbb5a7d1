"""Control shifts that only split words, to measure the splitting that other shifts do as a side effect."""

import functools
import unicodedata
from collections.abc import Callable

import regex
from tokenizers import PreTokenizedString
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from oolong.data.text.morphemes import by_morpheme
from oolong.data.text.words import NO_OFFSETS, UNSPACED_ALPHABETS, Span, Word, split_characters
from oolong.shifts.base import Rewrite, ShiftContext, TextShift

Parts = tuple[tuple[str, Span], ...]  # the parts of a word, each with its offsets in the word

_SPACE_AROUND_HAN = BertNormalizer(clean_text=False, lowercase=False, strip_accents=False)
_PUNCTUATION = BertPreTokenizer()

# Invisible characters that belong to the spelling of a word or of an emoji.
_SPELLING = r"\p{Join_Control}\p{Emoji_Component}\p{Prepended_Concatenation_Mark}\p{Mongolian}"
_INVISIBLE = regex.compile(rf"[[\p{{Cc}}\p{{Cf}}\p{{Co}}\ufffd]--[{_SPELLING}]]", regex.V1)
_BEYOND_BERT = regex.compile(
    rf"[[\p{{L}}\p{{M}}]--[\p{{Latin}}\p{{Common}}\p{{Inherited}}]]|[\p{{Cf}}&&[{_SPELLING}]]", regex.V1
)
_ZERO_WIDTH_SPACE = regex.compile(rf"(?<=[{UNSPACED_ALPHABETS}])\u200b")  # there, it separates words
_LATIN_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")


def _split(form: str, normalizer: BertNormalizer) -> Parts:
    text = PreTokenizedString(form)
    text.normalize(normalizer.normalize)
    _PUNCTUATION.pre_tokenize(text)
    return tuple((part, span) for part, span, _ in text.get_splits("original", "char"))


@functools.lru_cache(maxsize=1 << 18)
def _split_punctuation(form: str, lowercase: bool, strip_accents: bool) -> Parts:
    """Normalise a word and split it as BERT does, but keep its joiners, and the marks of scripts other than Latin.

    BERT's normaliser would delete them, and so merge words that differ in a vowel sign.
    """
    if _BEYOND_BERT.search(form):
        spaced = _split(_ZERO_WIDTH_SPACE.sub(" ", form), _SPACE_AROUND_HAN)
        visible = ((_INVISIBLE.sub("", part), span) for part, span in spaced)
        parts = tuple((_plain(part, lowercase, strip_accents), span) for part, span in visible if part)
    else:
        parts = _split(form, _bert_normalizer(lowercase, strip_accents))
    if lowercase and not strip_accents:  # an accent is the same whether or not it is a character of its own
        return tuple((unicodedata.normalize("NFC", part), span) for part, span in parts)
    return parts


@functools.cache
def _bert_normalizer(lowercase: bool, strip_accents: bool) -> BertNormalizer:
    return BertNormalizer(lowercase=lowercase, strip_accents=strip_accents)


def _plain(form: str, lowercase: bool, strip_accents: bool) -> str:
    if lowercase:
        form = form.lower()
    if strip_accents:
        form = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", form)))
    return form


def basic_tokenize(form: str, lowercase: bool, strip_accents: bool = False) -> tuple[str, ...]:
    """Split the punctuation off a word. `strip_accents` removes those of Latin letters only."""
    return tuple(part for part, _ in _split_punctuation(form, lowercase, strip_accents))


def respell_parts(word: Word, lowercase: bool, strip_accents: bool, spell: Callable[[str], str] = str) -> list[Word]:
    """Split a word as `basic_tokenize` does, and respell each part with `spell`.

    The parts of a parsed word are joined by spaces into one `Word`, so that a later shift can still move it as a node
    of the tree.
    """
    if word.morphemes:
        return [by_morpheme(lambda morpheme: respell_parts(morpheme, lowercase, strip_accents, spell)[0], word)]
    split = _split_punctuation(str(word), lowercase, strip_accents)
    parts = [word.part(*span).respell(spell(part)) for part, span in split]
    if parts and word.is_separator:  # like any other punctuation, it becomes a word between spaces
        parts[0].is_separator = False
    if not parts and (word.sentence >= 0 or word.origins):
        return [word]
    if word.sentence < 0:
        return parts
    joined = word.respell(" ".join(parts))
    joined.origins = word.origins and [origin for part in parts for origin in (NO_OFFSETS, *(part.origins or ()))][1:]
    return [joined]


class SplitPunctuation(TextShift):
    """Only split off punctuation, as word-swap does: a control."""

    name = "split-punctuation"
    factor = "spacing"
    always_needs = ()
    lowercase: bool = False
    strip_accents: bool = False

    def prepare(self, context: ShiftContext) -> Rewrite:
        split = functools.partial(respell_parts, lowercase=self.lowercase, strip_accents=self.strip_accents)
        return lambda words, _: [part for word in words for part in split(word)]


class SplitCharacters(TextShift):
    """Treat each Chinese, Japanese or Thai character as a word, and drop the spaces beside it."""

    name = "split-characters"
    factor = "spacing"
    always_needs = ()

    def prepare(self, context: ShiftContext) -> Rewrite:
        return lambda words, _: split_characters(words)
