"""How a tokenizer reads words that a shift has joined from a stem and affixes."""

import itertools
from collections.abc import Sequence
from typing import TypedDict

from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.tokenizer import Tokenizer


class AffixCounts(TypedDict):
    """Counts of the boundaries between morphemes, in a sample of joined words."""

    boundaries: int
    merged: int  # one token spans the boundary
    split_off: int  # the tokenizer starts a new word there, as it would at a space
    unknown: int  # a token beside the boundary is the unknown one


def count_affixes(tokenizer: Tokenizer, words: Sequence[Sequence[str]]) -> AffixCounts:
    """Tokenise words, each given as its morphemes. The tokenizer must be a fast one, which knows offsets."""
    counts = AffixCounts(boundaries=0, merged=0, split_off=0, unknown=0)
    with quiet_transformers():
        # With a space before it, as a word has in running text.
        encodings = tokenizer([f" {''.join(word)}" for word in words], add_special_tokens=False).encodings
    for morphemes, encoding in zip(words, encodings, strict=True):
        for before_boundary in itertools.accumulate(morphemes[:-1]):
            last, first = 1 + len(before_boundary.rstrip()) - 1, 1 + len(before_boundary)
            left, right = encoding.char_to_token(last), encoding.char_to_token(first)
            counts["boundaries"] += 1
            if left is None or right is None:  # the tokenizer deleted the character
                continue
            if tokenizer.unk_token_id in (encoding.ids[left], encoding.ids[right]):
                counts["unknown"] += 1
            elif left == right:
                counts["merged"] += 1
            elif encoding.word_ids[left] != encoding.word_ids[right]:
                counts["split_off"] += 1
    return counts
