"""`BaseModel`: the tokens and embeddings that an extended model had before it was adapted."""

import json
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import regex
import tokenizers

from oolong.adaptation.extension.evidence import TokenEvidence
from oolong.adaptation.extension.frequencies import original_size, ranks
from oolong.align import vectors
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.extension import description, pieces_of

COMMON_RANK = 50  # a token of this rank counts half in a phrase, so `to run` means nearly `run`
MEANINGS = 3
MIN_OWN_SHARE = 0.6  # of a text's longer words, that are whole tokens if it is in the base model's language
_LONG_WORD = regex.compile(r"\b[\p{Ll}\p{Lo}\p{M}]{4,}\b")  # without a capital, in any script
_WORD = regex.compile(r" ([\p{L}\p{N}].+|[A-Za-z0-9])")  # an English model hardly knows its lone foreign letters
_ACCENT = regex.compile("[\u0300-\u036f]")
_REMARK = regex.compile(r"\([^()]*\)|\[[^\[\]]*\]")


class BaseModel:
    def __init__(self, model: Pretrained, evidence: TokenEvidence) -> None:
        size = original_size(model)
        self.pieces = pieces_of(model.tokenizer)[:size]
        self.rows = evidence.base_rows(model)[: len(self.pieces)]
        self.centre = self.rows.mean(0)
        self.ranks = ranks(self.pieces)
        self._unknown = model.tokenizer.unk_token_id
        spec = description(model.tokenizer)
        vocabulary = spec["model"]["vocab"]
        if isinstance(vocabulary, dict):
            spec["model"]["vocab"] = {token: id for token, id in vocabulary.items() if id < size}
        else:
            spec["model"]["vocab"] = vocabulary[:size]
        spec["added_tokens"] = [token for token in spec["added_tokens"] if token["id"] < size]
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))

    def ids(self, text: str) -> list[int]:
        """Return the ids of a text inside a sentence, or none if the base model can't spell it."""
        ids: list[int] = self._tokenizer.encode(f" {text}", add_special_tokens=False).ids
        if self._unknown in ids:  # the base model may have stripped accents that the extended one keeps
            plain = _ACCENT.sub("", unicodedata.normalize("NFD", text))
            ids = self._tokenizer.encode(f" {plain}", add_special_tokens=False).ids
        return [] if self._unknown in ids else ids

    def embedding(self, senses: Sequence[str]) -> np.ndarray | None:
        """Return one row that stands for all these words or phrases, or None if it can spell none of them."""
        splits = [ids for sense in senses if (ids := self.ids(_REMARK.sub("", sense).strip() or sense))]
        if not splits:
            return None
        importance = [self.ranks[each] / (self.ranks[each] + COMMON_RANK) for each in splits]
        weights = np.concatenate([each / each.sum() for each in importance]) / len(splits)
        parts = self.rows[np.concatenate(splits)] - self.centre
        mean = weights @ parts
        # A mean is shorter than its parts, which the model would read as a token with little meaning.
        stretch = weights @ np.linalg.norm(parts, axis=1) / max(np.linalg.norm(mean), 1e-9)
        return np.asarray(self.centre + stretch * mean, np.float32)

    def nearest_words(self, rows: np.ndarray) -> list[list[str]]:
        """Return the words whose embeddings are nearest to each row, nearest first."""
        ids = [id for id, piece in enumerate(self.pieces) if _WORD.fullmatch(piece)]
        _, nearest = vectors.nearest(rows - self.centre, vectors.unit(self.rows[ids] - self.centre), 3 * MEANINGS)
        found = []
        for columns in nearest:
            distinct: dict[str, str] = {}  # a cased model has `dog` and `Dog`
            for column in columns:
                word = self.pieces[ids[column]].strip()
                distinct.setdefault(word.casefold(), word)
            found.append(list(distinct.values())[:MEANINGS])
        return found

    def is_language_of(self, texts: Iterable[str]) -> bool:
        """Short words are left out, since any language has some that are spelt like the base model's."""
        is_whole = [len(self.ids(word)) == 1 for text in texts for word in _LONG_WORD.findall(text)]
        return sum(is_whole) > MIN_OWN_SHARE * len(is_whole)
