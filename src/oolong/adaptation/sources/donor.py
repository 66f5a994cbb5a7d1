"""Adapting with a donor: a multilingual model whose embeddings place many languages' words beside their meanings."""

import functools
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import regex
from scipy import sparse, special

from oolong.adaptation.base import Contribution, Problem, Source
from oolong.adaptation.extension import calibration, frequencies
from oolong.adaptation.extension.anchors import Anchors
from oolong.adaptation.extension.estimates import Estimate
from oolong.adaptation.extension.links import Example
from oolong.adaptation.extension.pieces import COUNTED_TEXTS, marks_in
from oolong.adaptation.request import Request
from oolong.adaptation.states import encode, is_fine_tuned, sentences_of
from oolong.align.mapping import VocabularyMap
from oolong.common.errors import InputError
from oolong.data.corpus import count_words
from oolong.data.text.selection import take_budget
from oolong.models.donor import RECOMMENDED
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.extension import Extender, pieces_of
from oolong.models.tokenization.tokenizer import vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel.corpus import MAX_WORDS, BilingualCorpus

MIN_ANCHORS = 1000  # or half of a smaller vocabulary's words
MAX_ANCHORS = 20_000
FOREIGN_RATIO = 5  # a shared word that is this much commoner in the donor than is usual belongs to another language
COMMON_RANK = 150  # the model's commonest words are always its own
SHORT_LETTERS = 3  # without text of the language, only so short a token may lose its meaning
SEEN_SCORE = -12.0  # of a token that the language's texts have
LOWEST_SCORE = -16.0
WEIGHT = 0.3  # of each of the two estimates, for a typical token
# A task's head turns on single words, and links from a few pairs often join a word to its opposite, as when "not tasty"
# translates "unpleasant". Training hardly sees that, since opposites have similar states, so the donor counts for more.
HEAD_TRUST = 10
MIN_CALIBRATION_PAIRS = 100
MAX_LENGTH_RATIO = 3  # in tokens; a translation that is longer than this beside its original is being spelt out
PRIOR_LOG_ODDS = -3.0  # that a token belongs to a given language
TRIGRAM_WEIGHT = 0.6  # below 1, since trigrams overlap
MIN_TEXT_WORDS = 200  # from fewer, the tokens that a language needs can't be told
MIN_SCRIPT_SHARE = 0.02  # of the words' characters
_WORD = regex.compile(r" \p{L}{2,}")


class FromDonor(Source):
    """Without any text of the language, all the donor's tokens are added. Otherwise, those that it could need."""

    title = "a donor"
    extends = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        assert request.donor
        self.donor = request.donor
        if request.model.info.family == "causal":
            problem = "a causal model would write in all of a donor's languages at once"
            raise InputError(f"{request.model.name}: {problem}; adapt it with --parallel or --text, and no --donor")
        self.donor_pieces = pieces_of(self.donor.tokenizer)
        self.ranks = frequencies.ranks(self.donor_pieces)
        self.variants: dict[str, list[int]] = {}  # the donor's ids of each piece, once it is normalised

    @classmethod
    def is_given(cls, request: Request) -> bool:
        return request.donor is not None

    def inputs(self) -> dict[str, Any]:
        return {"donor": self.donor.location.name, "donor_revision": self.donor.location.revision}

    def read(self, model: Pretrained, corpus: BilingualCorpus) -> None:
        self._find_anchors(model)
        files = self.request.files
        if not files.has_translations:
            identity = files.identity()
            corpus.texts += take_budget(files.plain_texts(), MAX_WORDS, count_words)
            files.check_unchanged(identity)
            if files.texts and (count := sum(map(count_words, corpus.texts))) < MIN_TEXT_WORDS:
                remedy = f"give {MIN_TEXT_WORDS} or more, or leave out --text to add all the donor's tokens"
                raise InputError(f"{files.texts[0]}: the text has {count} words; {remedy}")

    def _find_anchors(self, model: Pretrained) -> None:
        """Find the whole words of the model's own language that the donor has too."""
        pieces = pieces_of(model.tokenizer)[: frequencies.original_size(model)]
        ranks = frequencies.ranks(pieces)
        words = {piece: id for id, piece in enumerate(pieces) if _WORD.fullmatch(piece)}
        is_uncased = model.tokenizer.tokenize("Cat") == model.tokenizer.tokenize("cat")
        shared: dict[str, list[int]] = {}
        for id, piece in enumerate(self.donor_pieces):
            if (word := piece.lower() if is_uncased else piece) in words:
                shared.setdefault(word, []).append(id)
        needed = max(min(MIN_ANCHORS, len(words) // 2), 1)
        if len(shared) < needed:
            raise InputError(
                f"{self.donor.location.name} shares {len(shared):,} whole words with the model, and a donor needs "
                f"{needed:,}; choose a multilingual donor that knows the model's language, such as {RECOMMENDED}"
            )
        ratios = {word: (self.ranks[ids[0]] + 50) / (ranks[words[word]] + 50) for word, ids in shared.items()}
        lowest = np.median(list(ratios.values())) / FOREIGN_RATIO
        own = (
            word for word, id in words.items() if word in shared and (ratios[word] > lowest or ranks[id] < COMMON_RANK)
        )
        self.anchor_variants = {word: shared[word] for word in list(own)[:MAX_ANCHORS]}
        self.anchor_ids = np.array([words[word] for word in self.anchor_variants])
        self.anchor_ranks = ranks[self.anchor_ids]

    def marks(self) -> set[str]:
        return marks_in(["".join(self.donor_pieces)], min_share=0)

    def pieces(self, extender: Extender, corpus: BilingualCorpus) -> dict[str, float]:
        texts = corpus.new_texts
        if not texts:
            self.variants = self._normalised(extender, range(len(self.donor_pieces)))
            return self._priors(self.variants)
        sample = texts[:: len(texts) // COUNTED_TEXTS + 1]
        words = {word.casefold() for text in sample for word in extender.words(text)}
        characters = self._characters_of_scripts("".join(words))
        alphabet = set("".join(words))
        folded = {id: piece.casefold() for id, piece in enumerate(self.donor_pieces)}
        spelt = [id for id, piece in folded.items() if alphabet.issuperset(piece)]
        odds = np.array(_log_odds([folded[id] for id in spelt], words))
        by_id = dict(zip(spelt, self._prior(spelt) + special.log_expit(odds), strict=True))
        by_id |= {id: max(by_id.get(id, SEEN_SCORE), SEEN_SCORE) for id in (*self._seen(sample), *characters)}
        self.variants = self._normalised(extender, sorted(id for id, score in by_id.items() if score > LOWEST_SCORE))
        return {piece: max(by_id[id] for id in ids) for piece, ids in self.variants.items()}

    def contribution(self, problem: Problem) -> Contribution:
        merge = self._merge(self.anchor_variants)
        old = problem.model.embeddings[: vocabulary_size(problem.model.tokenizer)]
        anchors = Anchors(self.donor.embeddings(), merge, old, self.anchor_ids, self.anchor_ranks, problem.hardware)
        contribution = self._contribution(problem, anchors, self.variants, is_for_all=not problem.corpus.new_texts)
        if problem.corpus.has_translations:  # which are better to learn from
            return contribution
        return replace(contribution, calibration=functools.partial(self._calibration, problem, anchors))

    def _contribution(
        self, problem: Problem, anchors: Anchors, variants: Mapping[str, list[int]], is_for_all: bool
    ) -> Contribution:
        """`is_for_all` the donor's languages, whose frequencies can then be known only from the donor."""
        columns: dict[str, int] = {}
        size = vocabulary_size(problem.model.tokenizer)
        # The regression is fitted on the first tokens, which should be the new language's commonest words.
        order = sorted(range(problem.size), key=lambda id: id < size or _letters(problem.pieces[id]) == 1)
        entries = [
            (id, columns.setdefault(part, len(columns)), share)
            for id in order
            for part, share in _parts(problem.pieces[id], variants, whole_only=id < size)
        ]
        if not entries:
            raise InputError(f"{self.donor.location.name} has no token of this language; leave out --donor")
        spelling = VocabularyMap.of((problem.size, len(columns)), *np.array(entries).T).weights
        merge = self._merge({piece: variants[piece] for piece in columns})
        mixture, weight = anchors.neighbours(merge)
        trust = HEAD_TRUST if is_fine_tuned(problem.model) and problem.corpus.has_translations else 1
        evidence = sparse.csr_array(spelling * (trust * WEIGHT * weight))
        regressed = Estimate.of("regression", evidence, anchors.regressed(merge, mixture, weight))
        estimates = [Estimate.of("neighbours", evidence @ mixture), regressed]

        used = np.zeros(problem.size)
        for id, piece in enumerate(problem.pieces[:size] if is_for_all else ()):
            is_english = piece in self.anchor_variants or (piece[:1] == " " and len(piece) == 2 and piece.isascii())
            if piece in variants and not is_english and _letters(piece) <= SHORT_LETTERS:
                used[id] = 0.3 / (self.ranks[variants[piece][0]] + 100)  # by Zipf's law
        return Contribution("the donor's embeddings", estimates, frequencies=used, trust=trust)

    def _calibration(self, problem: Problem, anchors: Anchors) -> tuple[Problem, Contribution] | None:
        """Return a small problem for the built-in pairs, unless the model or the donor can read too few of them."""
        model = problem.model
        originals, translations = zip(*calibration.training_pairs(), strict=True)
        extender = Extender(model.tokenizer, marks_in(translations, min_share=0))
        variants = self._normalised(extender, sorted(self._seen(translations)))
        tokenizer = extender.extended(self._priors(variants))
        old = sentences_of(model, model.tokenizer, originals)
        new = sentences_of(model, tokenizer, translations)
        examples = [
            Example(new_ids, old_ids)
            for new_ids, old_ids, text in zip(new, old, originals, strict=True)
            if tokenizer.unk_token_id not in (*new_ids, *old_ids)
            and len(new_ids) < MAX_LENGTH_RATIO * len(old_ids)
            and len(old_ids) < 2 * count_words(text)
        ]
        if len(examples) < MIN_CALIBRATION_PAIRS:
            return None
        small = replace(problem, tokenizer=tokenizer, size=vocabulary_size(tokenizer), target=Tokens.of([]))
        return small, replace(self._contribution(small, anchors, variants, is_for_all=True), examples=examples)

    def _characters_of_scripts(self, text: str) -> list[int]:
        """Return the donor's single letters of the scripts that `text` is in. A sample has few of Chinese's."""
        scripts = Counter[str]()
        for character, count in Counter(text).items():
            scripts[_script(character)] += count
        common = {script for script, count in scripts.items() if count >= MIN_SCRIPT_SHARE * len(text)}
        letters = ((id, piece.strip()) for id, piece in enumerate(self.donor_pieces) if _letters(piece) == 1)
        return [id for id, letter in letters if letter.isalpha() and _script(letter) in common]

    def _seen(self, texts: Sequence[str]) -> set[int]:
        return set(np.concatenate(encode(self.donor.tokenizer, texts)).tolist())

    def _normalised(self, extender: Extender, ids: Iterable[int]) -> dict[str, list[int]]:
        variants: dict[str, list[int]] = {}
        for id in ids:
            if piece := extender.normalised(self.donor_pieces[id]):
                variants.setdefault(piece, []).append(id)
                if _letters(piece) == 1 and not extender.spelling.prefix:  # Han has no space before it
                    variants.setdefault(piece.lstrip(), []).append(id)
        return variants

    def _prior(self, ids: list[int]) -> np.ndarray:
        """Return each token's log probability in its own language, by Zipf's law."""
        return np.asarray(np.log(3 / (self.ranks[ids] + 300)))

    def _priors(self, variants: Mapping[str, list[int]]) -> dict[str, float]:
        return dict(zip(variants, self._prior([ids[0] for ids in variants.values()]).tolist(), strict=True))

    def _merge(self, variants: Mapping[str, list[int]]) -> sparse.csr_array:
        """Weigh each piece's variants by their frequency."""
        ids = np.concatenate(list(variants.values()))
        rows = np.repeat(np.arange(len(variants)), [len(each) for each in variants.values()])
        return VocabularyMap.of((len(variants), len(self.donor_pieces)), rows, ids, 1 / (self.ranks[ids] + 100)).weights


def _letters(piece: str) -> int:
    return len(piece.strip())


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def _parts(piece: str, known: Mapping[str, object], whole_only: bool) -> Iterator[tuple[str, float]]:
    """Yield the donor's longest pieces that spell this one, each with a share that grows with its length."""
    if piece in known:
        yield piece, 1
    elif whole_only:
        return
    elif _letters(piece) > SHORT_LETTERS and f" {piece}" in known:
        yield f" {piece}", 1
    else:
        rest = piece
        while rest.strip():
            end = next((end for end in range(len(rest), 0, -1) if rest[:end] in known), 0)
            if end:
                yield rest[:end], (end / len(piece)) ** 1.5
            rest = rest[end or 1 :]


def _log_odds(pieces: Sequence[str], words: Iterable[str]) -> list[float]:
    """Return the log odds that each piece belongs to the language of `words`, by naive Bayes on character trigrams."""
    own = Counter(trigram for word in words for trigram in _trigrams(word))
    everyone = Counter(trigram for piece in pieces for trigram in _trigrams(piece))
    scale = everyone.total() / max(own.total(), 1)
    ratios = {trigram: math.log(0.1 + 0.9 * scale * own[trigram] / count) for trigram, count in everyone.items()}
    return [PRIOR_LOG_ODDS + TRIGRAM_WEIGHT * sum(map(ratios.__getitem__, _trigrams(piece))) for piece in pieces]


def _trigrams(piece: str) -> list[str]:
    return [piece[start : start + 3] for start in range(len(piece) - 2)]


SOURCES = [FromDonor]
