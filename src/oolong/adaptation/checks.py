"""Judging an adapted model without labels, on what was held out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from torch.nn import functional

from oolong.adaptation.base import Problem
from oolong.adaptation.bits_per_byte import bits_per_byte
from oolong.adaptation.extension import calibration
from oolong.adaptation.held_out import HeldOut
from oolong.adaptation.record import Record
from oolong.adaptation.sources.text import STEPS
from oolong.adaptation.states import FrozenBody
from oolong.align import vectors
from oolong.common.errors import AdaptationFailed, InputError
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.token_bytes import token_bytes
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel.corpus import Pair
from oolong.training.hardware import Hardware

MIN_FOUND = 6  # guessing finds one original, however many there are, and six or more once in 1,700 times
MIN_RETRIEVAL = 0.1  # length and punctuation alone find a few
WEAK_RETRIEVAL = 0.3
MIN_GAIN = 0.1  # in similarity, from a donor alone
# A model that knew the language already has nothing to gain, so a small loss is allowed.
ALLOWED_RETRIEVAL_LOSS = 0.05
ALLOWED_BITS_RATIO = 1.05
COMPARABLE_ALTERED = 0.01  # the most by which the original tokenizer's share of altered words may exceed the new one's
SHOWN_WORDS = 12
NEIGHBOURS = 3
SKIPPED_WORDS = 60  # the very commonest words are grammatical, and say little
COUNTED_TEXTS = 5000  # in which the common words are found
Scores = Mapping[str, float]


class Check:
    """Scores models. This base class is for when nothing is held out: it keeps the first start, and all training."""

    def measure(self, model: Pretrained) -> dict[str, float]:
        return {}

    def quality(self, scores: Scores) -> float:
        """Return the number by which models are chosen. Higher is better."""
        return 0

    def verdict(self, scores: Scores, record: Record) -> str | None:
        """Raise `AdaptationFailed` if the model with these scores must not be saved. Otherwise return any warning."""
        return None


class Agreement(Check):
    """How close a translation's mean state is to its original's, by cosine around the originals' mean.

    `similarity` is that cosine: 0 for unrelated sentences, and 1 for identical states. `retrieval`, the
    share of translations whose nearest original is their own, reaches 1 much sooner, so it only detects a failure.
    """

    def __init__(self, model: Pretrained, pairs: Sequence[Pair], hardware: Hardware) -> None:
        sources, self.translations = zip(*pairs, strict=True)
        self.hardware = hardware
        self.originals = FrozenBody(model, hardware).mean_states(sources)

    def measure(self, model: Pretrained) -> dict[str, float]:
        translations = FrozenBody(model, self.hardware).mean_states(self.translations)
        centre = self.originals.mean(0)
        cosines = functional.normalize(translations - centre) @ functional.normalize(self.originals - centre).T
        found = cosines.argmax(1).numpy() == np.arange(len(translations))
        return {"similarity": float(cosines.diagonal().mean()), "retrieval": float(found.mean())}

    def quality(self, scores: Scores) -> float:
        return scores["similarity"]

    def verdict(self, scores: Scores, record: Record) -> str | None:
        if scores["similarity"] < record.unadapted["similarity"] + MIN_GAIN:
            return "the donor added little in the 33 languages that it is checked on; test the model on your own"
        return None


class Retrieval(Agreement):
    """Agreement on the user's held-out pairs, which can show that adapting failed."""

    def _retrieval_noise(self, scores: Scores) -> float:
        """Two standard errors."""
        pairs = len(self.translations)
        variance = max(scores["retrieval"] * (1 - scores["retrieval"]), 1 / pairs)
        return 2 * math.sqrt(variance / pairs)

    def verdict(self, scores: Scores, record: Record) -> str | None:
        after = scores["retrieval"]
        before = record.unadapted["retrieval"]
        pairs = len(self.translations)
        found = f"{after:.0%} of {pairs} held-out translations find their original"
        if round(after * pairs) < MIN_FOUND or after < MIN_RETRIEVAL:
            raise AdaptationFailed(
                f"adapting failed, and no model was saved: only {found}, which is about chance; "
                "check that each row pairs a sentence with its own translation, or add more pairs"
            )
        noise = math.hypot(self._retrieval_noise(scores), self._retrieval_noise(record.unadapted))
        if before - after > max(noise, ALLOWED_RETRIEVAL_LOSS):
            raise AdaptationFailed(
                f"adapting made the model worse, so it was not saved: {found}, against {before:.0%} before; "
                "the model probably knows the language, so use it as it is, or add more pairs"
            )
        if scores["similarity"] <= record.unadapted["similarity"]:
            return "adapting brought translations no closer to their originals; the model may know the language already"
        if after < WEAK_RETRIEVAL:
            return f"the adapted model is weak: only {found}; add more pairs"
        return None


class BitsPerByte(Check):
    """The language-model loss on the two parts of plain text."""

    def __init__(self, problem: Problem, held_out: HeldOut) -> None:
        if problem.model.causal and not replace(problem.model, tokenizer=problem.tokenizer).boundary_ids[0]:
            raise InputError("a causal model needs a start or end token to predict from; choose another --tokenizer")
        self.hardware = problem.hardware
        self.parts = {"selection": held_out.selection, "test": held_out.test}

    def measure(self, model: Pretrained) -> dict[str, float]:
        return {name: bits_per_byte(model, texts, self.hardware) for name, texts in self.parts.items()}

    def quality(self, scores: Scores) -> float:
        return -scores["selection"]

    def verdict(self, scores: Scores, record: Record) -> str | None:
        after = scores["selection"]
        before = record.unadapted["selection"]
        altered = {name: each["altered_share"] for name, each in record.tokenizers.items()}
        # A tokenizer that can't spell the text has little to predict, so its few bits are no standard to meet.
        if after < before or altered["original"] > altered["new"] + COMPARABLE_ALTERED:
            return None
        # Fewer steps than the default ask for a trial, or for a start to train elsewhere, which is not expected to win.
        if record.steps >= STEPS and after > before * ALLOWED_BITS_RATIO:
            raise AdaptationFailed(
                f"adapting made the model worse, so it was not saved: it needs {after:.3f} bits per byte of held-out "
                f"text, against {before:.3f} before; give more --steps or more text, or use the model as it is"
            )
        return "the unadapted model is still the best; try more text or more training steps"


def choose_check(problem: Problem, held_out: HeldOut) -> Check:
    if held_out.pairs:
        return Retrieval(problem.model, held_out.pairs, problem.hardware)
    if problem.is_extended and not problem.corpus.new_texts:
        return Agreement(problem.model, calibration.held_out_pairs(), problem.hardware)
    return BitsPerByte(problem, held_out) if held_out.test else Check()


def kept_english(new: Pretrained, old: Pretrained, hardware: Hardware) -> float:
    """Return the similarity of the two models' states on built-in English sentences."""
    same = [(english, english) for english, _ in calibration.held_out_pairs()]
    return Agreement(old, same, hardware).measure(new)["similarity"]


def nearest_words(new: Pretrained, old: Pretrained, texts: Sequence[str]) -> dict[str, list[str]]:
    """Return the old words whose embeddings are nearest to those of some common words in `texts`."""
    sample = texts[:: len(texts) // COUNTED_TEXTS + 1]
    counts = Tokens.encode(new.tokenizer, (f" {text}" for text in sample)).counts(new.token_count)
    words = _words(new.tokenizer)
    frequent = sorted((id for id in words if counts[id] and len(words[id].encode()) > 2), key=lambda id: -counts[id])
    shown = frequent[: SKIPPED_WORDS + SHOWN_WORDS][-SHOWN_WORDS:]
    old_words = _words(old.tokenizer)
    spellings = list(old_words.values())
    rows = old.embeddings[list(old_words)].numpy()
    centre = rows.mean(0)  # or tokens that were never trained, which lie near it, would be close to every word
    _, nearest = vectors.nearest(new.embeddings[shown].numpy() - centre, vectors.unit(rows - centre), NEIGHBOURS)
    return {words[id]: [spellings[i] for i in row] for id, row in zip(shown, nearest.tolist(), strict=True)}


def _words(tokenizer: Tokenizer) -> dict[int, str]:
    """Return, by id, the tokens that start a word with a letter."""
    spellings = {id: spelling.decode(errors="replace") for id, spelling in token_bytes(tokenizer).items()}
    return {id: text[1:] for id, text in spellings.items() if text[:1] == " " and text[1:2].isalpha()}
