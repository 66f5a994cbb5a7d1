"""`Word`, a string that keeps its original position through shifts, and functions that split and join text."""

from collections.abc import Iterable, Sequence

import regex

ROOT = -1
Span = tuple[int, int]  # character offsets; the end is exclusive
NO_OFFSETS = (-1, -1)

# Scripts that are written without spaces between words.
_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_UNSPACED = regex.compile(f"[{_SCRIPTS}]")
_GLUED = rf"{_SCRIPTS}\u3001-\u303f\uff01-\uff0f\uff1a-\uff20"  # those scripts and their punctuation
_CHARACTER_OR_RUN = regex.compile(rf"([{_GLUED}]\p{{M}}*)|[^{_GLUED}]+")
_SPACED_WORD = regex.compile(rf"[\p{{L}}--[{_SCRIPTS}]]+", regex.V1)
_SPACED_ALNUM = rf"[[\p{{L}}\p{{N}}]--[{_SCRIPTS}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_SCRIPTS}]]*"
_SEGMENT = regex.compile(rf"{_SPACED_ALNUM}|.\p{{M}}*", regex.V1 | regex.S)  # an alphanumeric run, or one character
_SENTENCE_END = regex.compile(r"[.!?…。！？][\"'”’)\]」』]*$")
_CLOSING_PUNCTUATION = regex.compile(r"[\"”’)\]」』]+$")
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
    glued = False  # whether it is written without spaces around it, as in Chinese
    given = False  # whether the data set defines this word's boundaries, as in a tagging task
    origins: list[Span] | None = None  # each character's span in the unshifted text, if labels depend on offsets

    _unshifted: str | None = None

    @property
    def unshifted(self) -> str:
        """The word's spelling before any shift."""
        return self._unshifted or str(self)

    def respell(self, form: str) -> "Word":
        """Return a copy spelled `form`, which keeps this word's position, offsets and place in the tree."""
        word = Word(form)
        word.__dict__.update(self.__dict__, _unshifted=self.unshifted)
        if self.origins and len(form) != len(self):
            # Align the two spellings segment by segment, or as whole words if their numbers of segments differ.
            old, new = ([match.span() for match in _SEGMENT.finditer(text)] for text in (self, form))
            if len(old) != len(new):
                old, new = [(0, len(self))], [(0, len(form))]
            pairs = zip(old, new, strict=True)
            word.origins = [_extent(self.origins[i:j]) for (i, j), (start, end) in pairs for _ in range(start, end)]
        return word

    def part(self, start: int, end: int) -> "Word":
        """Return the characters from `start` to `end` as a word with the same attributes."""
        word = Word(self[start:end])
        word.__dict__.update(self.__dict__, _unshifted=self.unshifted)
        word.origins = self.origins and self.origins[start:end]
        return word

    @property
    def extent(self) -> Span:
        """The span of the unshifted text that this word covers."""
        return _extent(self.origins or [])


def _extent(origins: list[Span]) -> Span:
    known = [origin for origin in origins if origin != NO_OFFSETS] or [NO_OFFSETS]
    return min(known)[0], max(end for _, end in known)


def tree_word(form: str, position: int, sentence: int, head: int, upos: str, deprel: str) -> Word:
    """Create a word with its dependency annotation."""
    word = Word(form)
    word.position, word.sentence, word.head, word.upos, word.deprel = position, sentence, head, upos, deprel
    return word


def split_words(text: str) -> list[Word]:
    """Split a text at whitespace into words numbered by position."""
    words = [Word(form) for form in text.split()]
    for position, word in enumerate(words):
        word.position = position
    return words


def lacks_spaces(text: str) -> bool:
    """Return whether a text is mostly in a script such as Chinese or Japanese, and is not segmented into words."""
    if text.isascii():
        return False
    characters = len(_UNSPACED.findall(text))
    if characters < 2 or characters <= len(_SPACED_WORD.findall(text)):
        return False
    chunks = [chunk for chunk in text.split() if _UNSPACED.search(chunk)]
    # Text that has been segmented has short words, with spaces around punctuation and other scripts.
    attached = sum(len(chunk) > len(_UNSPACED.findall(chunk)) for chunk in chunks)
    return len(chunks) == 1 or characters / len(chunks) > 3.5 or attached >= len(chunks) / 3


def split_characters(words: Iterable[Word]) -> list[Word]:
    """Make each character of a script without spaces a separate word. Runs of other characters stay whole."""
    parts = []
    for word in words:
        for match in _CHARACTER_OR_RUN.finditer(word):
            parts.append(word.part(*match.span()))
            parts[-1].glued = match[1] is not None
    return parts


def separators(words: Sequence[Word]) -> list[str]:
    """Return the separator before each word: a space, or an empty string."""
    return ["" if i == 0 or word.glued or words[i - 1].glued else " " for i, word in enumerate(words)]


def join_words(words: Sequence[Word]) -> str:
    if not any(word.glued for word in words):
        return " ".join(words)
    return "".join(gap + word for gap, word in zip(separators(words), words, strict=True))


def split_sentences(words: Sequence[Word]) -> list[list[Word]]:
    """Group words into sentences: the parser's if the words have trees, or else by sentence-final punctuation."""
    groups: dict[int, list[Word]] = {}
    if all(word.sentence >= 0 for word in words):
        for word in words:
            groups.setdefault(word.sentence, []).append(word)
        return list(groups.values())
    number, ended = 0, False
    for word in words:
        if ended and not _CLOSING_PUNCTUATION.match(word):
            number, ended = number + 1, False
        groups.setdefault(number, []).append(word)
        ended = ended or bool(_SENTENCE_END.search(word) and not _ABBREVIATION.match(word))
    return list(groups.values())
