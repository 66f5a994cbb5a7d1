"""`Word`, a string that keeps its original position through shifts, and the functions that split and join text.

Shifts move what stands between spaces (`split_words`). Texts are compared without punctuation (`plain_words`).
Dictionaries and translations need whole words (`WORD_OR_SIGN`), and word vectors runs of letters (`lexical_words`).
"""

import functools
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType

import regex

ROOT = -1
Span = tuple[int, int]  # character offsets; the end is exclusive
NO_OFFSETS = (-1, -1)
LONGEST_WORD = 20  # characters, for matching a script without spaces against a lexicon

# Scripts that are written without spaces between words. In the first group, such as Thai, a word has many characters.
UNSPACED_ALPHABETS = r"\p{Line_Break=SA}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Javanese}\p{Balinese}"
_SCRIPTS = rf"{UNSPACED_ALPHABETS}\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Yi}}ー"
GLUED = rf"{_SCRIPTS}\u3001-\u303f\uff01-\uff0f\uff1a-\uff20\uff61-\uff65"  # those scripts and their punctuation
# A zero-width joiner or non-joiner that is part of a word's spelling, as in Persian and Sinhala, and not of an emoji.
JOINER = r"(?<=[\p{L}\p{M}])(?<!\ufe0f)\p{Join_Control}"
# Unicode's sentence terminals, with the ellipsis, the Tibetan shad and the Greek question mark.
TERMINALS = r"\p{Sentence_Terminal}…།༎\u037e"
# For `regex.V1`: a run of letters in a script without spaces, and a word or a number in any other.
UNSPACED_RUN = rf"[[{_SCRIPTS}]&&\w][[[{_SCRIPTS}]&&\w]\p{{M}}]*"
_LETTERS = rf"[[\p{{L}}\p{{N}}]--[{_SCRIPTS}]][[\p{{L}}\p{{N}}\p{{M}}\p{{Join_Control}}]--[{_SCRIPTS}]]*"
WORD = rf"{_LETTERS}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTERS})*"

WORD_OR_SIGN = regex.compile(rf"(?P<unspaced>{UNSPACED_RUN})|{WORD}|(?=\S)\X", regex.V1)
WORD_WITH_LETTERS = regex.compile(rf"(?P<unspaced>{UNSPACED_RUN})|(?=\p{{L}}){WORD}", regex.V1)
GLUED_CHARACTER = regex.compile(f"[{GLUED}]")
_GRAPHEME = regex.compile(r"\X")
_LETTERS_DIGITS_OR_SIGN = regex.compile(r"[\p{L}\p{M}]+(?:\p{Join_Control}+[\p{L}\p{M}]+)*|\p{N}+|\S")
_UNSPACED = regex.compile(f"[{_SCRIPTS}]")
_UNSPACED_ALPHABET = regex.compile(f"[{UNSPACED_ALPHABETS}]")
_TIBETAN_LETTER = r"[\p{Tibetan}&&\w]"
_OPEN_SYLLABLE = regex.compile(rf"{_TIBETAN_LETTER}$", regex.V1)
_CLUSTER = r"\X(?:(?=[\p{M}\p{Cf}])\X)*"  # a grapheme cluster, with any further marks and invisible characters
_CHARACTER = rf"{_TIBETAN_LETTER}+[\p{{Tibetan}}&&\p{{P}}]*|(?=[{GLUED}]){_CLUSTER}"
_CHARACTER_OR_RUN = regex.compile(rf"({_CHARACTER})|(?:[^{GLUED}]|(?<=\d)\uff0e(?=\d))+", regex.V1)
# The marks that some scripts write in place of a space: Ethiopic, Runic, Avestan, the word separator middle dot,
# Aegean, Ugaritic, Old Persian, Phoenician, Khojki, Bhaiksuki and cuneiform.
_DIVIDERS = (
    r"\u1361\u16eb-\u16ed\u2e30\u2e31\U00010100\U00010101\U0001039f\U000103d0\U0001091f\U0001123a\U00011c43\U00012470"
)
_WORD_SEPARATOR = regex.compile(rf"[\u200b{_DIVIDERS}[\p{{Tibetan}}&&\p{{P}}]]", regex.V1)
_INNER_SEPARATOR = regex.compile(
    rf"(?<=[^{_DIVIDERS}])(?!(?<=\d).\d)[{_DIVIDERS}](?=[^{_DIVIDERS}])"  # not a doubled one, nor that of a time, 10:30
    rf"|(?<=[{GLUED}])\u200b(?=[^\u200b])"
    r"|(?<=[\u1362-\u1368]|\u1361\u1361)(?=\p{L})"  # Ethiopic punctuation needs no separator after it
)
_NOT_SPELLING = regex.compile(rf"(?:(?!{JOINER})[^\p{{L}}\p{{M}}\p{{N}}])+")
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[^\P{L}\p{Latin}]")
_SPACED_WORD = regex.compile(rf"[\p{{L}}--[{_SCRIPTS}]]+", regex.V1)
_SPACED_ALNUM = rf"[[\p{{L}}\p{{N}}]--[{_SCRIPTS}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_SCRIPTS}]]*"
_SEGMENT = regex.compile(rf"{_SPACED_ALNUM}|.\p{{M}}*", regex.V1 | regex.S)  # an alphanumeric run, or one character
_CLOSING = r"\"[[\p{Pe}\p{Pf}]--\}]"
# German closes a quotation with the mark that opens one in English. Amharic often has two word spaces for a full stop.
_SENTENCE_END = regex.compile(rf"(?:[{TERMINALS}]|\u1361\u1361)[{_CLOSING}'\p{{Pi}}\p{{Cf}}]*$", regex.V1)
_CLOSING_PUNCTUATION = regex.compile(rf"[{_CLOSING}]+$", regex.V1)
_ABBREVIATION = regex.compile(r"(Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|No|(\p{L}\.)*\p{Lu}|(\p{L}\.)+\p{L})\.$")


class Word(str):
    """A string with its `position` in the unshifted text and, after parsing, its place in a tree.

    `head` is the position of the word that this one depends on, or ROOT.
    """

    position = -1
    sentence = -1
    head = ROOT
    upos = ""
    deprel = ""
    lemma = ""
    feats: Mapping[str, str] = MappingProxyType({})  # morphological features, as in {"Number": "Plur"}
    is_piece = False  # whether it is one of a tokenizer's subword tokens
    glued = False  # whether it is written without spaces around it, as in Chinese
    is_separator = False  # whether it is a mark that stands in place of a space, as in Amharic
    given = False  # whether the data set defines this word's boundaries, as in a tagging task
    origins: list[Span] | None = None  # each character's span in the unshifted text, if labels depend on offsets
    home: Span | None = None  # if set, its `extent`: that of a joined word's stem, or of the word that it was added to
    morphemes: tuple["Word", ...] = ()  # its stem and affixes, if a shift has joined it from those
    joiner = ""  # what is written between an affix and the rest of its word

    _unshifted: str | None = None

    @property
    def unshifted(self) -> str:
        """The word's spelling before any shift."""
        return self._unshifted or str(self)

    def respell(self, form: str) -> "Word":
        """Return a copy spelled `form`, which keeps this word's position, offsets and place in the tree."""
        word = Word(form)
        word.__dict__ = dict(self.__dict__, _unshifted=self.unshifted)
        if self.morphemes and form != self:
            word.morphemes = ()
        if self.origins and len(form) != len(self):
            # Align the two spellings segment by segment, or as whole words if their numbers of segments differ.
            old = [match.span() for match in _SEGMENT.finditer(self)]
            new = [match.span() for match in _SEGMENT.finditer(form)]
            if len(old) != len(new):
                old = [(0, len(self))]
                new = [(0, len(form))]
            pairs = zip(old, new, strict=True)
            word.origins = [_extent(self.origins[i:j]) for (i, j), (start, end) in pairs for _ in range(start, end)]
        return word

    def part(self, start: int, end: int) -> "Word":
        """Return the characters from `start` to `end` as a word with the same attributes."""
        word = Word(self[start:end])
        word.__dict__.update(self.__dict__, _unshifted=self.unshifted, morphemes=())
        word.origins = self.origins and self.origins[start:end]
        return word

    @property
    def extent(self) -> Span:
        """The span of the unshifted text that this word covers."""
        return self.home or _extent(self.origins or [])


def _extent(origins: list[Span]) -> Span:
    known = [origin for origin in origins if origin != NO_OFFSETS] or [NO_OFFSETS]
    return min(known)[0], max(end for _, end in known)


def tree_word(
    form: str, position: int, sentence: int, head: int, upos: str, deprel: str, lemma: str = "", feats: str = ""
) -> Word:
    """Create a word with its dependency annotation. `lemma` and `feats` are written as in CoNLL-U."""
    word = Word(form)
    word.__dict__ = {"position": position, "sentence": sentence, "head": head, "upos": upos, "deprel": deprel}
    if lemma != "_" or form == "_":  # otherwise the underscore stands for a missing lemma
        word.lemma = lemma
    if "=" in feats:
        word.feats = _features(feats).copy()
    return word


@functools.lru_cache(maxsize=1 << 14)
def _features(feats: str) -> dict[str, str]:
    return {name: value for name, _, value in (feature.partition("=") for feature in feats.split("|"))}


def as_words(forms: Iterable[str]) -> list[Word]:
    return [form if isinstance(form, Word) else Word(form) for form in forms]


def split_words(text: str) -> list[Word]:
    """Split a text at whitespace into words numbered by position."""
    words = [Word(form) for form in text.split()]
    for position, word in enumerate(words):
        word.position = position
    return words


def is_latin(text: str) -> bool:
    """Return whether at least half of a text's letters are Latin."""
    return text.isascii() or len(_LATIN_LETTER.findall(text)) >= len(_OTHER_LETTER.findall(text))


def lacks_spaces(text: str) -> bool:
    """Return whether a text is mostly in a script such as Chinese or Thai, and is not segmented into words."""
    characters = 0 if text.isascii() else len(_UNSPACED.findall(text))
    if characters < 2 or characters <= len(_SPACED_WORD.findall(text)):
        return False
    chunks = [chunk for chunk in text.split() if _UNSPACED.search(chunk)]
    # Text that has been segmented has short words, with spaces around punctuation and other scripts.
    longest_mean = 8 if len(_UNSPACED_ALPHABET.findall(text)) > characters / 2 else 3.5
    attached = sum(len(chunk) > len(_UNSPACED.findall(chunk)) for chunk in chunks)
    return len(chunks) == 1 or characters / len(chunks) > longest_mean or attached >= len(chunks) / 3


def lacks_word_boundaries(text: str) -> bool:
    """Return whether a text is in an alphabet such as Thai, with neither spaces nor other marks between its words."""
    spaced = with_plain_spaces(text)
    return lacks_spaces(spaced) and len(_UNSPACED_ALPHABET.findall(text)) > len(_UNSPACED.findall(text)) / 2


def is_unsegmented(words: Sequence[Word]) -> bool:
    """Return whether the words form a text that lacks spaces. Those from a parser or a tagging task never do."""
    return bool(words) and words[0].sentence < 0 and not words[0].given and lacks_spaces(join_words(words))


def with_plain_spaces(text: str) -> str:
    """Write a space for each zero-width space, Ethiopic word space and Tibetan punctuation mark."""
    return str(_WORD_SEPARATOR.sub(" ", text))


def plain_words(text: str) -> list[str]:
    """Return a text's words in lower case, without punctuation. In a script without spaces, each character is one."""
    plain = _NOT_SPELLING.sub(" ", unicodedata.normalize("NFC", text.lower()))
    return plain.split() if plain.isascii() else character_tokens(plain)


def word_spans(text: str) -> list[regex.Match[str]]:
    """Split a text into words, each with the space before it. In a script without spaces, four characters make one."""
    return list(regex.finditer(r"\s*(?:(?!\s)\X){1,4}" if lacks_spaces(text) else r"\s*\S+", text))


def lexical_words(text: str, lexicon: Collection[str] = ()) -> Iterator[str]:
    """Yield the runs of letters, the numbers and the signs of a text. Without spaces, it is split by the `lexicon`."""
    is_unspaced = lacks_spaces(text)
    for word in _LETTERS_DIGITS_OR_SIGN.findall(text):
        if is_unspaced and lacks_spaces(word):
            yield from longest_words(word, lexicon.__contains__)
        else:
            yield word


def longest_words(text: str, is_known: Callable[[str], bool]) -> Iterator[str]:
    """Split a text without spaces from the left, into the longest known words, and otherwise into characters."""
    ends = [match.end() for match in _GRAPHEME.finditer(text)]
    start = 0
    for i, end in enumerate(ends):
        if end > start:
            candidates = (text[start:stop] for stop in reversed(ends[i + 1 : i + LONGEST_WORD]))
            word = next(filter(is_known, candidates), text[start:end])
            yield word
            start += len(word)


def character_tokens(text: str) -> list[str]:
    """Split a text at whitespace, and then as `split_characters` does."""
    return [match[0] for chunk in text.split() for match in _CHARACTER_OR_RUN.finditer(chunk)]


def split_characters(words: Iterable[Word]) -> list[Word]:
    """Make each character of a script without spaces a separate word. Runs of other characters stay whole.

    A character is a grapheme cluster, so it keeps its marks. In Tibetan it is a syllable, with the mark that ends it.
    """
    parts = []
    for word in words:
        for match in _CHARACTER_OR_RUN.finditer(word):
            parts.append(word.part(*match.span()))
            parts[-1].glued = match[1] is not None
    return parts


def split_at_separators(words: Iterable[Word]) -> tuple[list[Word], dict[int, Word]]:
    """Split words at the marks that their script writes in place of a space.

    Return the new words, and each mark by the number of words before it. The words of a parser, a tokenizer or a
    tagging task stay whole.
    """
    parts: list[Word] = []
    marks: dict[int, Word] = {}
    for word in words:
        if word.is_separator:  # an earlier shift has split it off
            marks[len(parts)] = word
            continue
        is_whole = word.isascii() or word.given or word.sentence >= 0
        start = 0
        for match in () if is_whole else _INNER_SEPARATOR.finditer(word):
            parts.append(word.part(start, match.start()))
            start = match.end()
            if match[0]:
                mark = word.part(*match.span())
                mark.is_separator = True
                mark.origins = mark.origins and [NO_OFFSETS]  # like a space, it is part of no labelled span
                marks[len(parts)] = mark
        parts.append(word.part(start, len(word)) if start else word)
    return parts, marks


def with_separators(words: Sequence[str], marks: Mapping[int, Word]) -> list[str]:
    """Put back the marks of `split_at_separators`, at the same places between words that may have moved."""
    return [each for i, word in enumerate(words) for each in ((marks[i], word) if i in marks else (word,))]


def separators(words: Sequence[Word]) -> list[str]:
    """Return the separator before each word: a space, or an empty string."""
    return ["" if i == 0 or _are_joined(words[i - 1], word) else " " for i, word in enumerate(words)]


def _are_joined(left: Word, right: Word) -> bool:
    """A Tibetan syllable that no mark ends needs a space, or it would merge with the next."""
    if left.is_separator or right.is_separator:
        return True
    return (left.glued or right.glued) and not _OPEN_SYLLABLE.search(left)


def join_words(words: Sequence[Word]) -> str:
    if not any(word.glued or word.is_separator for word in words):
        return " ".join(words)
    return "".join(gap + word for gap, word in zip(separators(words), words, strict=True))


def split_sentences(words: Sequence[Word]) -> list[list[Word]]:
    """Group words into sentences: the parser's if the words have trees, or else by sentence-final punctuation."""
    if all(word.sentence >= 0 for word in words):
        groups: dict[int, list[Word]] = {}
        for word in words:
            groups.setdefault(word.sentence, []).append(word)
        return list(groups.values())
    sentences: list[list[Word]] = [[]]
    has_ended = False
    for word in words:
        if has_ended and not _CLOSING_PUNCTUATION.match(word):
            sentences.append([])
            has_ended = False
        sentences[-1].append(word)
        if _SENTENCE_END.search(word) and not _ABBREVIATION.match(word):
            has_ended = True
    return sentences
