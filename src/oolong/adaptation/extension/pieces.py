"""Choosing the pieces that a language adds to a vocabulary. A piece's score is its log probability, roughly."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from oolong.models.tokenization.extension import Extender
from oolong.models.tokenization.training import unigram_scores

MAX_PIECES = 56_000  # that one language adds
SIZE_FACTOR = 40  # by default, this many times the square root of the number of words are learned
MIN_MARK_SHARE = 1e-4  # of all characters; a rarer combining mark is not the language's own
MIN_STEM_BYTES = 5
MIN_SHORTENED_LETTERS = 6
WORD_SCORE = -11.0  # of a dictionary's commonest word
VARIANT_PENALTY = 1.5
COUNTED_TEXTS = 20_000


def marks_in(texts: Sequence[str], min_share: float = MIN_MARK_SHARE) -> set[str]:
    """Return the combining marks that these texts use, whether or not they are composed with their letters."""
    counts = Counter(unicodedata.normalize("NFD", "".join(texts[:: len(texts) // COUNTED_TEXTS + 1])))
    least = min_share * counts.total()
    return {mark for mark, count in counts.items() if unicodedata.category(mark) == "Mn" and count >= least}


def learned_pieces(
    extender: Extender, texts: Iterable[str], listed: Sequence[str], size: int | None
) -> dict[str, float]:
    """Learn subwords from the texts, and add a dictionary's `listed` translations, which come commonest first."""
    entries = list(dict.fromkeys(word for text in listed for word in extender.words(text)))
    words = Counter(word for text in texts for word in extender.words(text)) + Counter(entries[:MAX_PIECES])
    spelt = Counter({word.replace(" ", "▁"): count for word, count in words.items()})
    alphabet = sorted({character for word in spelt for character in word})
    learned = unigram_scores(spelt, alphabet, size or int(SIZE_FACTOR * math.sqrt(words.total())))
    scores = {piece.replace("▁", " "): score for piece, score in learned.items() if piece != "▁"}

    def add(piece: str, score: float) -> None:
        scores[piece] = max(score, scores.get(piece, score))

    for rank, word in enumerate(entries):
        add(word, WORD_SCORE - math.log1p(rank / 2000))
    for word in entries:
        if len(word) > MIN_SHORTENED_LETTERS:  # an ending often replaces a word's last letter
            add(word[:-1], min(scores[word], WORD_SCORE) - VARIANT_PENALTY)
    for piece, score in list(scores.items()):
        stem = piece[1:]
        if piece.startswith(" ") and len(stem) > 2 and len(stem.encode()) >= MIN_STEM_BYTES:
            variant_score = min(score, WORD_SCORE) - VARIANT_PENALTY
            add(stem, variant_score)  # after a prefix, or inside a compound
            if capitalised := extender.normalised(f" {stem[0].upper()}{stem[1:]}"):
                add(capitalised, variant_score)
    return scores
