"""Making words mean what a speaker says, in an extended model.

A corrected word gets a token of its own, which matches only the whole word. Its embedding is the one that the base
model has for the meaning. No other row changes, so the words that share its pieces are read as before.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import regex
import torch

from oolong.adaptation.base import Candidate
from oolong.adaptation.extension.evidence import BASE, CORRECTION, TokenEvidence
from oolong.adaptation.lexicon.base_model import BaseModel
from oolong.adaptation.lexicon.table import read_corrections, store_corrections
from oolong.adaptation.states import encode
from oolong.common.errors import InputError
from oolong.data.formats.pairs.base import Pair, PairFile
from oolong.models.pretrained import Pretrained
from oolong.models.surgery import extend_rows
from oolong.models.tokenization.tokenizer import vocabulary_size
from oolong.models.tokenization.whole_words import with_words

SHOWN_WORDS = 5
# Punctuation around a word, as in `hello!` or the stem `-soma`. An apostrophe may be a letter.
_EDGES = regex.compile(r"^[[\p{P}\s]--['’]]+|[[\p{P}\s]--['’]]+$", regex.V1)


class Corrections:
    """The senses of each corrected word. A later file replaces all that an earlier one said of a word."""

    def __init__(self, model: Pretrained, evidence: TokenEvidence, stored: Sequence[Pair]) -> None:
        self.model = model
        self.evidence = evidence
        self.base = BaseModel(model, evidence)
        self.senses: dict[str, list[str]] = {}
        normaliser = model.tokenizer.backend_tokenizer.normalizer
        self._normalise = normaliser.normalize_str if normaliser else str
        self._spellings: dict[str, str] = {}  # the key in `senses` of each normalised word
        self._add(stored)

    def read(self, file: PairFile, notes: list[str]) -> None:
        """Add a file's corrections, and note what its author may not expect."""
        entries = read_corrections(file, self._familiarity)
        readable = [(meaning, word) for meaning, word in entries if self._can_spell(meaning)]
        if not readable:
            raise InputError(f"{file.path}: the model can't spell `{entries[0][0]}`; write meanings in its language")
        if unreadable := {word for _, word in entries} - {word for _, word in readable}:
            problem = "words whose meanings the model can't spell are left out"
            notes.append(f"{file.path.name}: {problem}: {_listed(sorted(unreadable))}.")
        words = self._add(readable)
        own = {piece[1:] for piece in self.base.pieces if piece.startswith(" ")}
        if shared := [word for word in words if self._normalise(word).strip() in own]:
            effect = "the base model has these words too, and now reads them as corrected in every language"
            notes.append(f"{file.path.name}: {effect}: {_listed(shared)}.")

    def applied_to(self, candidate: Candidate) -> Candidate:
        """Return the candidate, whose model and evidence these corrections were made for, with them in force."""
        forms = self.forms()
        tokenizer, ids = with_words(self.model.tokenizer, list(forms))
        old = self.model.embeddings[: vocabulary_size(self.model.tokenizer)]
        table = torch.cat([old, old.new_zeros(vocabulary_size(tokenizer) - len(old), old.shape[1])])
        is_corrected = np.zeros(len(table), np.float32)
        for senses, its_ids in zip(forms.values(), ids, strict=True):
            table[its_ids] = torch.from_numpy(self.base.embedding(senses))
            is_corrected[its_ids] = 1
        model = extend_rows(self.model, tokenizer, table)
        evidence = self.evidence.followed_by(self.model, {CORRECTION: is_corrected}, {}, is_corrected)

        def save_more(folder: Path) -> None:
            if candidate.save_more:
                candidate.save_more(folder)
            store_corrections(self.senses, folder)

        return replace(candidate, model=model, evidence=evidence, save_more=save_more)

    def forms(self) -> dict[str, list[str]]:
        """Return the senses of each word, and of its other spellings that the tokenizer tells from it."""
        forms = {self._normalise(word): (word, senses) for word, senses in self.senses.items()}
        for word, senses in self.senses.items():
            plain = word if self._is_name(senses[0]) else _lower(word)
            for spelling in (each.replace(*marks) for each in (word, plain) for marks in ("’'", "'’")):
                forms.setdefault(self._normalise(spelling), (spelling, senses))
                for form in _with_capitals(spelling):
                    if self._normalise(form) not in forms:
                        forms[self._normalise(form)] = (form, list(self._as_capitalised(senses)))
        return dict(forms.values())

    def _add(self, entries: Iterable[Pair]) -> list[str]:
        """Return the words of these entries, as they are stored."""
        added: dict[str, list[str]] = {}
        for meaning, written in entries:
            word = _EDGES.sub("", written)
            # People capitalise any cell of a list, but a capital would make a cased model read a name.
            is_name = self._is_name(meaning)
            meaning = meaning if is_name else meaning.lower()
            # Other capitals, as in Zulu's `uMongameli`, stay, since `forms` couldn't put them back.
            if (not is_name or meaning.split()[0] == "I") and word in _with_capitals(_lower(word)):
                word = _lower(word)
            if key := self._normalise(word).strip():
                added.setdefault(self._spellings.setdefault(key, word), []).append(meaning)
        self.senses |= {word: list(dict.fromkeys(senses)) for word, senses in added.items()}
        return list(added)

    def _can_spell(self, meaning: str) -> bool:
        return self.base.embedding([meaning if self._is_name(meaning) else meaning.lower()]) is not None

    def _is_name(self, meaning: str) -> bool:
        """A vocabulary lists common words first, so `book` comes before `Book`, and `Kenya` before any `kenya`."""
        written, lower = self.base.ids(meaning), self.base.ids(meaning.lower())
        return meaning != meaning.lower() and (len(written) or np.inf, written) <= (len(lower) or np.inf, lower)

    def _as_capitalised(self, senses: Iterable[str]) -> Iterator[str]:
        """Capitalise the senses that it doesn't break into more tokens."""
        for sense in senses:
            yield min(_capitalised(sense), sense, key=lambda text: len(self.base.ids(text)) or np.inf)

    def _familiarity(self, texts: Iterable[str]) -> float:
        """Return 1 if every word is a whole token of the base model that adapting has left alone."""
        words = [f" {word}" for text in texts for word in text.split()]
        shares = self.evidence.shares[BASE]
        splits = encode(self.model.tokenizer, words)
        unknown = self.model.tokenizer.unk_token_id
        scores = [shares[ids].mean() / len(ids) if len(ids) and unknown not in ids else 0 for ids in splits]
        return float(np.mean(scores or [0]))


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()


def _with_capitals(text: str) -> tuple[str, str]:
    return _capitalised(text), text.upper()


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _listed(words: Sequence[str]) -> str:
    more = f" and {len(words) - SHOWN_WORDS:,} more" if len(words) > SHOWN_WORDS else ""
    return ", ".join(words[:SHOWN_WORDS]) + more
