"""Bits per byte: a language-model loss that is comparable across tokenizers."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from oolong.common.hashing import derive_seed
from oolong.data.text.words import word_spans
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Encoded, Tokens
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_runner
from oolong.training.objective import Instance, all_instances
from oolong.training.objectives.language_modeling import CausalLM, TokenPrediction

WINDOW_BYTES = 250  # all tokenizers get the same windows, which fit the model even at one token per byte
MASKED_SHARE = 0.15


def bits_per_byte(model: Pretrained, texts: Sequence[str], hardware: Hardware) -> float:
    """Return the model's loss on `texts`, in bits for each UTF-8 byte that it predicts.

    A causal model predicts all the text. A masked model predicts a fixed sample of the words from the rest.
    """
    limit = min(WINDOW_BYTES, (model.info().max_length or WINDOW_BYTES + 4) - 4)
    boundary_ids = model.boundary_ids
    windows = [window for text in texts for window in _windows(text, limit)]
    if model.causal:
        encoded = model.tokenizer(windows, add_special_tokens=False)["input_ids"]
        items = all_instances(CausalLM(Tokens.of(boundary_ids[0] + ids for ids in encoded)))
        size = len("".join(windows).encode())
    else:
        samples = [_masked(model, boundary_ids, window) for window in windows]
        items = [item for instances, _ in samples for item in instances]
        size = sum(size for _, size in samples)
    runner = lm_runner(model, hardware)
    losses = runner.evaluate(items, lambda batch: TokenPrediction.loss(runner.forward, batch))
    return sum(float(loss) for _, loss in losses) / math.log(2) / size


def _windows(text: str, limit: int) -> Iterator[str]:
    """Split the text into windows of at most `limit` bytes, at spaces or else between whole characters."""
    while text := text.strip():
        window = text[:limit].encode()[:limit].decode(errors="ignore")
        if len(window) < len(text) and " " in window:
            window = window[: window.rindex(" ")]
        elif len(window) < len(text):  # keep a letter with its combining marks
            window = "".join(regex.findall(r"\X", text[: len(window) + 1])[:-1]) or window
        yield window
        text = text[len(window) :]


def _masked(model: Pretrained, boundary_ids: tuple[list[int], list[int]], window: str) -> tuple[list[Instance], int]:
    """Return the instances that score a sample of the window's words, and the number of bytes in those words.

    Whole words are masked. Following the chain rule, instance i reveals their first i subwords and predicts the next.
    """
    words = word_spans(window)
    order = np.random.default_rng(derive_seed(0, window)).permutation(len(words))
    masked = np.flatnonzero(order < math.ceil(MASKED_SHARE * len(words)))
    tokens, word_of = _tokens_by_word(model.tokenizer, words)
    # A token's rank is its index within its word, or -1 if that word is not masked.
    rank = np.where(np.isin(word_of, masked), np.arange(len(word_of)) - np.searchsorted(word_of, word_of), -1)
    rank = np.pad(rank, (len(boundary_ids[0]), len(boundary_ids[1])), constant_values=-1)
    ids = np.array(boundary_ids[0] + tokens + boundary_ids[1])
    mask_id = model.tokenizer.mask_token_id
    inputs = [Encoded(np.where(rank >= i, mask_id, ids), np.zeros_like(ids)) for i in range(rank.max() + 1)]
    items = [Instance(row, ids[rank == i], np.flatnonzero(rank == i)) for i, row in enumerate(inputs)]
    return items, sum(len(words[i][0].encode()) for i in masked)


def _tokens_by_word(tokenizer: Tokenizer, words: list[regex.Match[str]]) -> tuple[list[int], np.ndarray]:
    """Return the window's token ids, and the index of the word that each belongs to."""
    if not tokenizer.is_fast:
        by_word = tokenizer([word[0] for word in words], add_special_tokens=False)["input_ids"]
        return [id for ids in by_word for id in ids], np.repeat(np.arange(len(by_word)), [*map(len, by_word)])
    encoded = tokenizer(words[0].string, add_special_tokens=False, return_offsets_mapping=True)
    # A token that is a bare space may have no width; it belongs to the word after it.
    last = [max(start, end - 1) for start, end in encoded["offset_mapping"]]
    return encoded["input_ids"], np.searchsorted([word.end() for word in words], last, "right")
