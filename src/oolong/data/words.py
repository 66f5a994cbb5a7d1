"""Words that remember where they came from, and how text is cut into them."""

from collections.abc import Iterable, Sequence

import regex

ROOT = -1
Span = tuple[int, int]  # of characters; the end is the first one after it
NO_SPAN = (-1, -1)

_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_UNSPACED = regex.compile(f"[{_SCRIPTS}]")
_GLUED = rf"{_SCRIPTS}\u3001-\u303f\uff01-\uff0f\uff1a-\uff20"  # with their punctuation
_PIECES = regex.compile(rf"([{_GLUED}]\p{{M}}*)|[^{_GLUED}]+")
_SPACED_WORD = regex.compile(rf"[\p{{L}}--[{_SCRIPTS}]]+", regex.V1)
_SEGMENT = regex.compile(
    rf"[[\p{{L}}\p{{N}}]--[{_SCRIPTS}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_SCRIPTS}]]*|.\p{{M}}*", regex.V1 | regex.S
)
_SENTENCE_END = regex.compile(r"[.!?…。！？][\"'”’)\]」』]*$")
_CLOSING = regex.compile(r"[\"”’)\]」』]+$")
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
    glued = False  # written with no space beside it, as in Chinese
    given = False  # a word of the task's own, as a tagged one is
    origins: list[Span] | None = None  # of each character in the unshifted text, if labels have to follow it

    _unshifted: str | None = None

    @property
    def unshifted(self) -> str:
        """How it was written before any shift."""
        return self._unshifted or str(self)

    def respell(self, form: str) -> "Word":
        """The same word, with its labels and its place in the tree, written another way."""
        word = Word(form)
        word.__dict__.update(self.__dict__, _unshifted=self.unshifted)
        if self.origins and len(form) != len(self):
            old, new = ([match.span() for match in _SEGMENT.finditer(text)] for text in (self, form))
            if len(old) != len(new):
                old, new = [(0, len(self))], [(0, len(form))]
            pairs = zip(old, new, strict=True)
            word.origins = [_extent(self.origins[i:j]) for (i, j), (start, end) in pairs for _ in range(start, end)]
        return word

    def part(self, start: int, end: int) -> "Word":
        """Some of its characters, as a word."""
        word = Word(self[start:end])
        word.__dict__.update(self.__dict__, _unshifted=self.unshifted)
        word.origins = self.origins and self.origins[start:end]
        return word

    @property
    def extent(self) -> Span:
        return _extent(self.origins or [])


def _extent(origins: list[Span]) -> Span:
    real = [origin for origin in origins if origin != NO_SPAN] or [NO_SPAN]
    return min(real)[0], max(end for _, end in real)


def tree_word(form: str, position: int, sentence: int, head: int, upos: str, deprel: str) -> Word:
    word = Word(form)
    word.position, word.sentence, word.head, word.upos, word.deprel = position, sentence, head, upos, deprel
    return word


def split_words(text: str) -> list[Word]:
    words = [Word(form) for form in text.split()]
    for position, word in enumerate(words):
        word.position = position
    return words


def lacks_spaces(text: str) -> bool:
    """Whether this is mostly Chinese, Japanese or the like, with its words not spaced out."""
    if text.isascii():
        return False
    characters = len(_UNSPACED.findall(text))
    if characters < 2 or characters <= len(_SPACED_WORD.findall(text)):
        return False
    chunks = [chunk for chunk in text.split() if _UNSPACED.search(chunk)]
    # A segmenter sets punctuation and other scripts apart, and leaves short words.
    attached = sum(len(chunk) > len(_UNSPACED.findall(chunk)) for chunk in chunks)
    return len(chunks) == 1 or characters / len(chunks) > 3.5 or attached >= len(chunks) / 3


def split_characters(words: Iterable[Word]) -> list[Word]:
    """Make each character of a script without spaces a word. Other runs stay whole."""
    pieces = []
    for word in words:
        for match in _PIECES.finditer(word):
            pieces.append(word.part(*match.span()))
            pieces[-1].glued = match[1] is not None
    return pieces


def separators(words: Sequence[Word]) -> list[str]:
    """What is written before each word."""
    return ["" if i == 0 or word.glued or words[i - 1].glued else " " for i, word in enumerate(words)]


def join_words(words: Sequence[Word]) -> str:
    if not any(word.glued for word in words):
        return " ".join(words)
    return "".join(gap + word for gap, word in zip(separators(words), words, strict=True))


def split_sentences(words: Sequence[Word]) -> list[list[Word]]:
    """The parser's sentences where there are trees; otherwise cut after final punctuation."""
    groups: dict[int, list[Word]] = {}
    if all(word.sentence >= 0 for word in words):
        for word in words:
            groups.setdefault(word.sentence, []).append(word)
        return list(groups.values())
    number, ended = 0, False
    for word in words:
        if ended and not _CLOSING.match(word):
            number, ended = number + 1, False
        groups.setdefault(number, []).append(word)
        ended = ended or bool(_SENTENCE_END.search(word) and not _ABBREVIATION.match(word))
    return list(groups.values())
