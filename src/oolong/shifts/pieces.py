"""The `split-pieces` shift, after which the words of a text are the model's subword tokens."""

import bisect
import itertools

from oolong.common.errors import InputError
from oolong.data.text.offsets import AlignedText
from oolong.data.text.words import NO_OFFSETS, Word, separators, split_sentences
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.windows import tokenize_with_offsets
from oolong.shifts.base import Rewrite, ShiftContext, TextShift


class SplitPieces(TextShift):
    """Split the text into the model's subword tokens, so that a later reordering moves those."""

    name = "split-pieces"
    factor = "spacing"
    always_needs = ("tokenizer", "pieces")

    def prepare(self, context: ShiftContext) -> Rewrite:
        tokenizer = piece_tokenizer(context)
        return lambda words, _: split_pieces(words, tokenizer)


def split_pieces(words: list[Word], tokenizer: Tokenizer) -> list[Word]:
    """Return the words' tokens, as the vocabulary spells them. Each keeps the offsets of its text."""
    if not words or words[0].is_piece:
        return words
    text = AlignedText.of(words, "")
    pieces = []
    # The words decide where sentences end, since a piece such as the dot of "3.5" looks like an end.
    sentence_of = {id(word): i for i, sentence in enumerate(split_sentences(words)) for word in sentence}
    word_ends = list(itertools.accumulate(len(gap + word) for gap, word in zip(separators(words), words, strict=True)))
    for position, (token, start, end) in enumerate(tokenize_with_offsets(tokenizer, [text.text])[0]):
        piece = Word(tokenizer.convert_ids_to_tokens(token))
        pieces.append(piece)
        if piece.split() != [piece]:
            raise InputError(f"the token {piece!r} has white space, so the text can't be split into pieces")
        piece.position = position
        piece.given = piece.is_piece = True
        piece.sentence = sentence_of[id(words[bisect.bisect_left(word_ends, end)])]
        if any(word.origins for word in words):
            known = [i for i in range(start, end) if text.starts[i] >= 0]
            extent = (int(text.starts[known].min()), int(text.ends[known].max())) if known else NO_OFFSETS
            piece.origins = [extent] * len(piece)
    return pieces


def piece_tokenizer(context: ShiftContext) -> Tokenizer:
    if context.tokenizer is None:
        raise InputError("a shift over subword pieces needs a tokenizer; name one with --tokenizer")
    tokenizer = context.tokenizer.load()
    if not tokenizer.is_fast:
        raise InputError("a shift over subword pieces needs a tokenizer with a tokenizer.json")
    return tokenizer
