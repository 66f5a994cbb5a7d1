"""Words that a shift has joined from a stem and affixes. Each morpheme stays a `Word`, with its tags and offsets."""

from collections.abc import Callable, Sequence

from oolong.data.text.words import NO_OFFSETS, Word


def morphemes_of(word: Word) -> tuple[Word, ...]:
    return word.morphemes or (word,)


def all_morphemes(words: Sequence[Word]) -> list[Word]:
    return [morpheme for word in words for morpheme in word.morphemes or (word,)]


def added_word(form: str, host: Word) -> Word:
    """Return a dependent of `host` that the unshifted text lacks, such as a case suffix. No label points at it."""
    word = Word(form)
    word.sentence = host.sentence
    word.head = host.position
    if host.origins:
        word.origins = [NO_OFFSETS] * len(form)
        word.home = host.extent
    return word


def with_morphemes(word: Word, morphemes: Sequence[Word]) -> Word:
    """Return the word made of these morphemes, in the same place in the tree. The stem is the one with its position."""
    stem = None
    parts: list[str] = []
    for morpheme in morphemes:
        if morpheme.position == word.position:
            stem = morpheme
        parts += (morpheme, morpheme.joiner) if stem is None else (morpheme.joiner, morpheme)
    joined = Word("".join(parts))
    joined.__dict__ = dict(word.__dict__, _unshifted=word.unshifted, morphemes=tuple(morphemes))
    if stem and word.origins:
        joined.origins = [each for part in parts for each in getattr(part, "origins", [NO_OFFSETS] * len(part))]
        joined.home = stem.extent
    return joined


def by_morpheme(respell: Callable[[Word], Word], word: Word) -> Word:
    """Respell a word or, if it was joined, its stem and each affix as the words that they were."""
    return with_morphemes(word, [*map(respell, word.morphemes)]) if word.morphemes else respell(word)


def affixed_text(word: Word) -> list[str]:
    """Return the text of a joined word, cut where each of its morphemes begins."""
    starts = []
    end = 0
    for morpheme in word.morphemes:
        starts.append(word.index(morpheme, end))
        end = starts[-1] + len(morpheme)
    return [word[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
