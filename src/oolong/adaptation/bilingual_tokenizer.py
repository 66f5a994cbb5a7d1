"""The tokenizer of an adapted encoder: the new language's subwords, and the model's own for names and loanwords."""

import math
from collections import Counter
from collections.abc import Sequence

import tokenizers
from tokenizers import Regex, decoders, normalizers, pre_tokenizers

from oolong.models.tokenization.token_bytes import token_bytes
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.training import unigram_scores, with_unigram_model

SPACE = "▁"
MIN_BORROWED_LETTERS = 4  # a shorter subword of the model's would mostly match the new language's words by chance
BORROWED_SCORE = -14.0  # the log probability of a borrowed subword: about that of two learned ones
SIZE_FACTOR = 40  # the default vocabulary is this many times the square root of the number of words
MIN_STEM_LETTERS = 3
WORD_SCORE = -12.0  # the lowest log probability of a dictionary's word, which keeps it whole


def bilingual_tokenizer(old: Tokenizer, texts: Sequence[str], entries: Sequence[str], size: int | None) -> Tokenizer:
    """Train a unigram tokenizer on `texts`, and add the words of a dictionary's `entries` and the old subwords."""
    pipeline = _pipeline(lowercase=old.tokenize("Cat") == old.tokenize("cat"))
    listed = Counter(word for text in entries for word in _split(pipeline, text))
    words = Counter(word for text in texts for word in _split(pipeline, text)) + listed
    size = size or int(SIZE_FACTOR * math.sqrt(words.total()))
    learned = unigram_scores(words, sorted({character for word in words for character in word}), size)
    scores = dict.fromkeys(_borrowed(old), BORROWED_SCORE) | learned
    scores |= {word: max(WORD_SCORE, scores.get(word, WORD_SCORE)) for word in listed}
    # A word may also follow a prefix, or be part of a compound.
    stems = [piece for piece in (*listed, *learned) if piece.startswith(SPACE) and len(piece) > MIN_STEM_LETTERS]
    for piece in stems:
        scores[piece[1:]] = max(scores.get(piece[1:], -math.inf), min(scores[piece], WORD_SCORE) - 1)
    return with_unigram_model(old, pipeline, scores)


def _pipeline(lowercase: bool) -> tokenizers.Tokenizer:
    """Return a tokenizer with no vocabulary yet, which splits text at spaces, punctuation and numbers."""
    pipeline = tokenizers.Tokenizer(tokenizers.models.Unigram())
    # Lower-casing turns İ into i and a combining dot, which would make İki and iki different words.
    casing = [normalizers.Replace("İ", "i"), normalizers.Lowercase()] if lowercase else []
    pipeline.normalizer = normalizers.Sequence([normalizers.NFKC(), *casing])
    splitters = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Split(Regex(r"[\p{P}\p{S}]|\p{N}+"), "isolated")]
    pipeline.pre_tokenizer = pre_tokenizers.Sequence([*splitters, pre_tokenizers.Metaspace(SPACE)])
    pipeline.decoder = decoders.Metaspace(SPACE)
    return pipeline


def _split(pipeline: tokenizers.Tokenizer, text: str) -> list[str]:
    return [word for word, _ in pipeline.pre_tokenizer.pre_tokenize_str(pipeline.normalizer.normalize_str(text))]


def _borrowed(old: Tokenizer) -> list[str]:
    """Return the old subwords that the new vocabulary keeps: long ones, numbers and single characters."""
    kept = []
    for spelling in token_bytes(old).values():
        piece = spelling.decode(errors="replace").replace(" ", SPACE)
        body = piece.removeprefix(SPACE)
        if len(body) == 1 and body.isprintable() and body != "\ufffd":
            kept += [body, SPACE + body]
        elif body.isdigit() or (body.isalpha() and len(body) >= MIN_BORROWED_LETTERS):
            kept.append(piece)
    return kept
