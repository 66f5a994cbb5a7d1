"""`Lexicon`: what a model takes words to mean, on what evidence, and how well it knows them."""

import functools
import itertools
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oolong.adaptation.extension.evidence import BASE, CORRECTION, UNRECORDED, TokenEvidence
from oolong.adaptation.extension.frequencies import ORIGINAL_SIZE
from oolong.adaptation.lexicon.base_model import BaseModel
from oolong.adaptation.lexicon.corrections import Corrections
from oolong.adaptation.lexicon.table import stored_corrections
from oolong.adaptation.record import FORMAT, RECORD
from oolong.adaptation.states import encode
from oolong.common.errors import InputError
from oolong.common.files import read_versioned_json
from oolong.data.text.words import WORD_WITH_LETTERS
from oolong.models.location import Location, locate
from oolong.models.pretrained import Pretrained
from oolong.models.sentence_files import model_file
from oolong.models.tokenization.whole_words import MARK, UNSPACED_WORD

WELL_KNOWN = 0.5
# What a unit of each kind's weight is worth. A token is half known if they sum to 1. A link has the weight 2.
WORTH = {"pairs": 0.25, "dictionary": 0.75, "donor": 0.6, "similar words": 0.25, "text": 0.25}
PIECE_POWER = 2  # a piece explains its share of a word's letters, to this power
CHANCE_LETTERS = 4  # another language's word of this length may be spelt like the base model's by chance
CHANCE_KNOWN = 0.25  # how well such a word is known
DISTINCT_BYTES = 5  # the donor often has a shorter token from another language, with another meaning
MIN_SHARE = 0.05  # a smaller share of an embedding is not shown
SAMPLE_TEXTS = 500


class Lexicon:
    def __init__(self, location: Location) -> None:
        self.location = location
        self.model = Pretrained.load(location)
        record = model_file(location, RECORD)
        original = read_versioned_json(record, FORMAT).get("model") if record else None
        if original and not hasattr(self.model.config, ORIGINAL_SIZE):  # its vocabulary was replaced
            self.base = _original_of(location, original, self.model)
            shares = {UNRECORDED: np.ones(self.model.token_count, np.float32)}
            self.evidence = TokenEvidence(shares, {}, *[np.zeros(0)] * 3)
        else:
            self.evidence = TokenEvidence.read(self.model, location)
            self.base = BaseModel(self.model, self.evidence)
        self._decode = functools.cache(self._letters_of)

    def require_evidence(self) -> None:
        if UNRECORDED in self.evidence.shares:
            remedy = "adapt an encoder with --donor, --parallel or --dictionary, which records it"
            raise InputError(f"{self.location.name} has no record of how well it knows each word; {remedy}")

    def look_up(self, words: Sequence[str], is_base_language: bool = False) -> list[dict[str, Any]]:
        """Return a row for each word, as `oolong.lexicon` describes."""
        if not words:
            return []
        splits = self._splits(words)
        used = sorted({id for ids in splits for id in ids})
        rows = dict(zip(used, self.model.tensors[self.model.embedding_name][used].float().numpy(), strict=True))
        parts = [self._parts(ids) for ids in splits]
        means = [
            shares @ [rows[id] for id in ids] if ids else self.base.centre
            for ids, shares in zip(splits, parts, strict=True)
        ]
        nearest = self.base.nearest_words(np.array([*means, *rows.values()], np.float32))
        meanings_of = dict(zip(used, nearest[len(words) :], strict=True)) | self._corrected
        has_evidence = UNRECORDED not in self.evidence.shares
        hundredths = np.floor(100 * self.known(words, is_base_language) + 1e-6)  # so that 0.5 is always well known
        known = (hundredths / 100).tolist() if has_evidence else [None] * len(words)
        found = []
        for i, (word, ids) in enumerate(zip(words, splits, strict=True)):
            shares = {kind: float(parts[i] @ values[ids]) for kind, values in self.evidence.shares.items()}
            kinds = sorted((kind for kind in shares if shares[kind] >= MIN_SHARE), key=lambda kind: -shares[kind])
            evidence = {kind: round(shares[kind], 2) for kind in kinds}
            meanings = nearest[i] if len(ids) > 1 else [meaning for id in ids for meaning in meanings_of[id]]
            tokens = [{"token": self._decode(id), "meanings": meanings_of[id]} for id in ids]
            row = {"word": word, "meanings": meanings, "known": known[i], "evidence": evidence, "tokens": tokens}
            found.append(row)
        return found

    def known(self, words: Sequence[str], is_base_language: bool = False) -> np.ndarray:
        """Return how well each word is known, from 0 to 1. It measures the evidence, which may still be wrong."""
        splits = self._splits(words)
        zeros = np.zeros(self.model.token_count)
        sizes = zeros.copy()
        for id in set(itertools.chain.from_iterable(splits)):
            sizes[id] = len(self._decode(id).encode())
        rates = WORTH | {"donor": WORTH["donor"] * (sizes / DISTINCT_BYTES).clip(max=1) ** 2}
        worth = sum((rates.get(kind, 0) * weights for kind, weights in self.evidence.weights.items()), zeros)
        own = self.evidence.shares.get(BASE, zeros)
        learnt = np.maximum((1 - own) * worth / (1 + worth), self.evidence.shares.get(CORRECTION, zeros))
        known = np.zeros(len(words))
        for i, (word, ids) in enumerate(zip(words, splits, strict=True)):
            if len(ids) == 1:
                is_chance = len(word) <= CHANCE_LETTERS and not word[0].isupper() and not is_base_language
                known[i] = learnt[ids[0]] + own[ids[0]] * (CHANCE_KNOWN if is_chance else 1)
            elif is_base_language:
                known[i] = self._parts(ids) @ own[ids]
            else:
                known[i] = self._parts(ids) ** PIECE_POWER @ learnt[ids]
        return known

    def translated(self, words: Sequence[str]) -> np.ndarray:
        """Return how well the translations have covered each word of the base model's language, from 0 to 1."""
        links = np.array([min(self.evidence.translated[self.base.ids(word)], default=0) for word in words])
        return np.asarray(links / (links + 2))

    def is_base_language(self, texts: Sequence[str]) -> bool:
        return self.base.is_language_of(texts[:: len(texts) // SAMPLE_TEXTS + 1])

    def words_of(self, texts: Sequence[str]) -> tuple[list[str], list[list[int]]]:
        """Return the distinct words of the texts, whatever their case, and the numbers of each text's words."""
        split = [self._words(unicodedata.normalize("NFC", text)) for text in texts]
        counts = Counter(itertools.chain.from_iterable(split))
        # A word is shown in lower case unless it always has a capital, as a name does.
        shown: dict[str, str] = {}
        for form in sorted(counts, key=lambda form: (form != form.lower(), -counts[form])):
            shown.setdefault(form.lower(), form)
        numbers = {folded: number for number, folded in enumerate(shown)}
        return list(shown.values()), [[numbers[form.lower()] for form in forms] for forms in split]

    def _words(self, text: str) -> list[str]:
        words = []
        for match in WORD_WITH_LETTERS.finditer(text):
            if not (match["unspaced"] and UNSPACED_WORD.fullmatch(run := match[0])):
                words.append(match[0])
                continue
            # Without spaces, the model's own tokens are the words. A mark stays with its letter.
            offsets = self.model.tokenizer.backend_tokenizer.encode(run, add_special_tokens=False).offsets
            starts = sorted({0, *(start for start, _ in offsets if run[start : start + 1].isalpha())})
            words += (run[start:end] for start, end in itertools.pairwise([*starts, len(run)]))
        return words

    @functools.cached_property
    def _corrected(self) -> dict[int, list[str]]:
        """The senses of each corrected token."""
        if not (stored := stored_corrections(self.location)):
            return {}
        forms = Corrections(self.model, self.evidence, stored).forms()
        splits = zip(self._splits(list(forms)), forms.values(), strict=True)
        return {ids[0]: senses for ids, senses in splits if len(ids) == 1}

    def _splits(self, words: Sequence[str]) -> list[list[int]]:
        """Return the ids of each word inside a sentence, or none if the tokenizer can't spell it."""
        unknown = self.model.tokenizer.unk_token_id
        splits = encode(self.model.tokenizer, (f" {word}" for word in words))
        return [[] if unknown in ids else ids.tolist() for ids in splits]

    def _parts(self, ids: Sequence[int]) -> np.ndarray:
        """Return each token's share of a word's letters."""
        letters = np.array([max(len(self._decode(id)), 0.1) for id in ids])
        return np.asarray(letters / letters.sum())

    def _letters_of(self, id: int) -> str:
        text: str = self.model.tokenizer.decode([id])
        return text.replace(MARK, "").removeprefix("##").strip()


def _original_of(location: Location, name: str, adapted: Pretrained) -> BaseModel:
    """Load the model whose vocabulary was replaced, since only it has the words that meanings are given in."""
    try:
        source = locate(name, Path.cwd())
        model = Pretrained.load(source)
        if model.embeddings.shape[1] != adapted.embeddings.shape[1]:
            raise InputError("it is another model now")
    except InputError as error:
        problem = f"adapting replaced its vocabulary, so looking up a word needs the original model, {name}"
        raise InputError(f"{location.name}: {problem} ({error})") from None
    return BaseModel(model, TokenEvidence.read(model, source))
