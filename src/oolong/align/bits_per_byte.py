"""Bits per byte: a loss that compares across tokenizers."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from oolong.common.hashing import derive_seed
from oolong.models.pretrained import Pretrained
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Encoded
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_runner
from oolong.training.objective import Instance
from oolong.training.objectives.language_modeling import TokenPrediction

WINDOW_BYTES = 250  # all tokenizers get the same windows, which fit even at a token a byte
MASKED_SHARE = 0.15
_WORD = re.compile(r"\s*\S+")


def bits_per_byte(model: Pretrained, texts: Sequence[str], hardware: Hardware) -> float:
    """A causal model predicts all the text. A masked one predicts a fixed choice of words from the rest."""
    limit, frame = min(WINDOW_BYTES, (model.info().max_length or WINDOW_BYTES + 4) - 4), model.frame
    scored = [
        _causal(model, frame, window) if model.causal else _masked(model, frame, window)
        for text in texts
        for window in _windows(text, limit)
    ]
    runner, items = lm_runner(model, hardware), [item for items, _ in scored for item in items]
    losses = runner.evaluate(items, lambda part: TokenPrediction.loss(runner.forward, part))
    return sum(float(loss) for _, loss in losses) / math.log(2) / sum(size for _, size in scored)


def _windows(text: str, limit: int) -> Iterator[str]:
    while text := text.strip():
        window = text[:limit].encode()[:limit].decode(errors="ignore")
        if len(window) < len(text) and " " in window:
            window = window[: window.rindex(" ")]
        yield window
        text = text[len(window) :]


def _item(ids: np.ndarray, targets: np.ndarray, positions: np.ndarray) -> Instance:
    return Instance(Encoded(ids, np.zeros(len(ids), np.int64)), targets, positions)


def _causal(model: Pretrained, frame: tuple[list[int], list[int]], window: str) -> tuple[list[Instance], int]:
    ids = np.array(frame[0] + model.tokenizer(window, add_special_tokens=False)["input_ids"])
    return [_item(ids[:-1], ids[1:], np.arange(len(ids) - 1))] if len(ids) > 1 else [], len(window.encode())


def _masked(model: Pretrained, frame: tuple[list[int], list[int]], window: str) -> tuple[list[Instance], int]:
    """Whole words are masked, and their pieces predicted and revealed from left to right: the chain rule."""
    words = list(_WORD.finditer(window))
    draws = np.random.default_rng(derive_seed(0, window)).permutation(len(words))
    chosen = np.flatnonzero(draws < math.ceil(MASKED_SHARE * len(words)))
    tokens, word_of = _tokens_by_word(model.tokenizer, words)
    piece = np.where(np.isin(word_of, chosen), np.arange(len(word_of)) - np.searchsorted(word_of, word_of), -1)
    ids = np.array(frame[0] + tokens + frame[1])
    piece = np.pad(piece, (len(frame[0]), len(frame[1])), constant_values=-1)
    items = [
        _item(np.where(piece >= i, model.tokenizer.mask_token_id, ids), ids[piece == i], np.flatnonzero(piece == i))
        for i in range(piece.max() + 1)
    ]
    return items, sum(len(words[i][0].encode()) for i in chosen)


def _tokens_by_word(tokenizer: Tokenizer, words: list[re.Match[str]]) -> tuple[list[int], np.ndarray]:
    """The ids, and the word that each belongs to."""
    if not tokenizer.is_fast:
        cut = tokenizer([word[0] for word in words], add_special_tokens=False)["input_ids"]
        return [id for ids in cut for id in ids], np.repeat(np.arange(len(cut)), [*map(len, cut)])
    encoded = tokenizer(words[0].string, add_special_tokens=False, return_offsets_mapping=True)
    # A token that is a bare space may have no width; it belongs to the word after it.
    last = [max(start, end - 1) for start, end in encoded["offset_mapping"]]
    return encoded["input_ids"], np.searchsorted([word.end() for word in words], last, "right")
