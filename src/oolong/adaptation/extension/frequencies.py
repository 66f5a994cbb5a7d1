"""How often each token occurs in the languages that a model already reads, which decides how far it may change."""

import re
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from oolong.models.location import Location
from oolong.models.pretrained import Pretrained
from oolong.models.sentence_files import model_file

FILE = "oolong-frequencies.safetensors"
ORIGINAL_SIZE = "original_vocab_size"  # in the config of an extended model
PRECEDENCE = 3  # how much more an occurrence counts in an earlier language than in the new one
TOKENS_PER_LANGUAGE = 50_000  # a larger vocabulary is taken to serve several languages
CHARACTER_FREQUENCY = 1e-3
ADDED_FREQUENCY = 2e-6  # of a token that an adaptation added, but did not see in its files
_WESTERN = re.compile("[\0-\u024f\u2000-\u2bff]*")  # Latin letters, with their punctuation and symbols


def ranks(pieces: list[str]) -> np.ndarray:
    """Return each token's rank by frequency. Vocabularies list tokens in that order, after their single characters."""
    return np.cumsum([len(piece.strip()) > 1 for piece in pieces]).clip(1)


def original_size(model: Pretrained) -> int:
    """Return the number of tokens that a model had before any extension."""
    return int(getattr(model.config, ORIGINAL_SIZE, model.token_count))


def known_frequencies(model: Pretrained, location: Location, pieces: list[str]) -> np.ndarray:
    """Return those that an earlier adaptation saved, or else an estimate by Zipf's law."""
    if hasattr(model.config, ORIGINAL_SIZE) and (path := model_file(location, FILE)):
        saved: np.ndarray = load_file(path)["frequencies"]
        return np.pad(saved, (0, max(len(pieces) - len(saved), 0)), constant_values=1)
    languages = max(len(pieces) / TOKENS_PER_LANGUAGE, 1)
    frequencies = 0.1 / (ranks(pieces) / languages + 10)
    is_character = np.array([len(piece.strip()) == 1 for piece in pieces])
    is_western = np.array([bool(_WESTERN.fullmatch(piece)) for piece in pieces])
    is_letters = np.array([any(map(str.isalpha, piece)) for piece in pieces])
    frequencies[is_character] = CHARACTER_FREQUENCY
    if languages < 2:
        frequencies[is_character & ~is_western] = 0  # the model has hardly seen other scripts
    frequencies[is_western & ~is_letters] = np.inf  # special tokens, punctuation and numbers mean the same everywhere
    return frequencies


def plasticity(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return the share of each token's use that is the new language's. Tokens past the `known` ones are all its own."""
    shared = new[: len(known)]
    return np.r_[shared / (shared + PRECEDENCE * known + 1e-12), np.ones(len(new) - len(known))]


def save_frequencies(known: np.ndarray, new: np.ndarray, folder: Path) -> None:
    before = np.pad(known, (0, len(new) - len(known)), constant_values=ADDED_FREQUENCY)
    save_file({"frequencies": np.maximum(before, new).astype(np.float32)}, folder / FILE)
