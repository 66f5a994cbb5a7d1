"""Judging an adapted model without labels: does it find a translation's original, and what do its words resemble?"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from oolong.models.tokenization.token_bytes import token_bytes
from oolong.models.tokenization.tokenizer import Tokenizer

SHOWN_WORDS, NEIGHBOURS = 12, 3
SKIPPED_WORDS = 60  # the very commonest words are grammatical, and say little


def retrieval_accuracy(translations: Tensor, originals: Tensor) -> float:
    """Return the share of translations whose nearest original, by cosine around the originals' mean, is their own."""
    centre = originals.mean(0)
    similarities = (translations - centre) @ functional.normalize(originals - centre).T
    return float(np.mean(similarities.argmax(1).numpy() == np.arange(len(translations))))


def nearest_words(
    new: Tokenizer, table: Tensor, sentences: Sequence[np.ndarray], old: Tokenizer, old_table: Tensor
) -> dict[str, list[str]]:
    """Return the old words whose embeddings are nearest to those of some common new words in `sentences`."""
    counts, words, old_words = np.bincount(np.concatenate(sentences), minlength=len(table)), _words(new), _words(old)
    frequent = sorted((id for id in words if counts[id] and len(words[id].encode()) > 2), key=lambda id: -counts[id])
    shown, spellings = frequent[: SKIPPED_WORDS + SHOWN_WORDS][-SHOWN_WORDS:], list(old_words.values())
    similarities = table[shown] @ functional.normalize(old_table[list(old_words)]).T
    nearest = similarities.topk(min(NEIGHBOURS, len(spellings))).indices.tolist()
    return {words[id]: [spellings[i] for i in row] for id, row in zip(shown, nearest, strict=True)}


def _words(tokenizer: Tokenizer) -> dict[int, str]:
    """Return, by id, the tokens that start a word with a letter."""
    spellings = {id: spelling.decode(errors="replace") for id, spelling in token_bytes(tokenizer).items()}
    return {id: text[1:] for id, text in spellings.items() if text[:1] == " " and text[1:2].isalpha()}
