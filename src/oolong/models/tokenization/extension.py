"""Add tokens to a tokenizer, whose own tokens keep their ids.

Tokens are handled as pieces: plain text, with a space in front if it starts a word.
"""

import functools
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping

import regex
import tokenizers

from oolong.common.errors import InputError
from oolong.models.tokenization.pipeline import Step, keeping_marks, split_step, steps_of
from oolong.models.tokenization.token_bytes import BYTE_OF
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.training import Spec, build_tokenizer

# Format characters such as joiners and soft hyphens, variation selectors, and the Arabic tatweel.
INVISIBLE = r"[\p{Cf}\x{034F}\x{0640}\x{FE00}-\x{FE0F}]"
# In a unigram model. Two added pieces then always score less than any whole token, so they never split one.
HIGHEST_SCORE = -10.0
LONGEST_WORD = 100  # characters; WordPiece would make a longer run one unknown token, so it is split
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_UNUSED = re.compile(r"[\[<]unused ?\d+[\]>]")
_OTHER_MARKS = r"[\p{Mn}&&[^\x{034F}"  # the marks to keep follow, and then "]]"
_CHARACTER_OF = {byte: character for character, byte in BYTE_OF.items()}


class Spelling:
    """How a tokenizer's description writes pieces as tokens."""

    def __init__(self, spec: Spec) -> None:
        has_whole_words = spec["model"]["type"] == "WordLevel"  # it becomes WordPiece
        self.prefix = "##" if has_whole_words else spec["model"].get("continuing_subword_prefix") or ""
        self.suffix = spec["model"].get("end_of_word_suffix") or ""
        self.is_byte_level = any(step["type"] == "ByteLevel" for step in steps_of(spec["pre_tokenizer"]))

    def piece(self, token: str) -> str:
        """A fragment of a character becomes U+FFFD."""
        if self.is_byte_level and all(character in BYTE_OF for character in token):
            return bytes(map(BYTE_OF.__getitem__, token)).decode(errors="replace")
        if self.prefix:
            return token.removeprefix(self.prefix) if token.startswith(self.prefix) else f" {token}"
        if self.suffix:  # only word ends are marked, so treat a word-final subword as a whole word
            return f" {token.removesuffix(self.suffix)}" if token.endswith(self.suffix) else token
        return token.replace("▁", " ")

    def token(self, piece: str) -> str:
        if self.is_byte_level:
            return "".join(map(_CHARACTER_OF.__getitem__, piece.encode()))
        if self.prefix:
            return piece[1:] if piece.startswith(" ") else self.prefix + piece
        return piece.replace(" ", "▁")


def description(tokenizer: Tokenizer) -> Spec:
    """Return the content of a tokenizer's tokenizer.json, without its padding and truncation."""
    if not tokenizer.is_fast:
        raise InputError(f"{tokenizer.name_or_path}: its tokenizer has no tokenizer.json; choose another model")
    spec: Spec = json.loads(tokenizer.backend_tokenizer.to_str())
    return spec | {"padding": None, "truncation": None}


def pieces_of(tokenizer: Tokenizer) -> list[str]:
    """Return each id's piece. That of a special or an unused id is empty."""
    spelling = Spelling(description(tokenizer))
    vocabulary = tokenizer.get_vocab()
    pieces = [""] * (max(vocabulary.values()) + 1)
    for token, id in vocabulary.items():
        if not _UNUSED.fullmatch(token):
            pieces[id] = spelling.piece(token)
    for id in (*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder):
        pieces[id] = ""
    return pieces


class Extender:
    """Splits text into words as the extended tokenizer will, and then builds that tokenizer.

    If the original strips combining marks, the new one still strips all but `marks`.
    """

    def __init__(self, original: Tokenizer, marks: Iterable[str]) -> None:
        self.original = original
        self.spec = description(original)
        self.spelling = Spelling(self.spec)
        self.marks = marks = sorted(marks)
        self.spec["normalizer"] = {"type": "Sequence", "normalizers": _normalizers(self.spec["normalizer"], marks)}
        splitters = _splitters(self.spec, bool(marks))
        if splitters != list(steps_of(self.spec["pre_tokenizer"])):  # `add_prefix_space` doesn't reach into a sequence
            self.spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": splitters}
        empty: Spec = {"model": {"type": "BPE", "vocab": {}, "merges": []}, "added_tokens": [], "post_processor": None}
        pipeline = tokenizers.Tokenizer.from_str(json.dumps(self.spec | empty))
        self._normalise = pipeline.normalizer.normalize_str
        self._split = pipeline.pre_tokenizer.pre_tokenize_str

    def words(self, text: str) -> list[str]:
        """Return the normalised words, as pieces. The text is read as if a space came before it."""
        words = (self.spelling.piece(word) for word, _ in self._split(self._normalise(f" {text}")))
        return [word for word in words if word.strip()]

    def normalised(self, piece: str) -> str | None:
        """Return another tokenizer's piece as this one would see it, or None if it is not part of one word."""
        starts_word = piece.startswith(" ")
        words = self.words(piece.strip())
        if len(words) != 1 or "\ufffd" in piece:
            return None
        # WordPiece makes some characters, such as Han, words of their own wherever they stand.
        stands_alone = self.spelling.prefix and len(piece) == 1 and len(self.words(f"a{piece}")) > 1
        return words[0] if starts_word or stands_alone else words[0].lstrip()

    def extended(self, scores: Mapping[str, float], limit: int | None = None) -> Tokenizer:
        """Return the tokenizer with all the characters of these pieces, and then the best of them, up to `limit`.

        The scores are log probabilities.
        """
        vocabulary = self.original.get_vocab()
        by_id = {id: token for token, id in vocabulary.items()}
        tokens = [by_id.get(id, f"<unused {id}>") for id in range(max(by_id) + 1)]
        characters: dict[str, float] = {}
        if not self.spelling.is_byte_level:
            needed = sorted({*"".join(scores), *self.marks, *self._characters_read_before()} - {" "})
            lowest = min([HIGHEST_SCORE, *scores.values()])
            characters = {form: scores.get(form, lowest) for each in needed for form in (each, f" {each}")}
        best = sorted(self._useful(scores).items(), key=lambda item: -item[1])
        spelt = ((self.spelling.token(piece), score) for piece, score in (characters | dict(best)).items())
        added = {token: min(score, HIGHEST_SCORE) for token, score in spelt if token not in vocabulary}
        if limit is not None:
            added = dict(itertools.islice(added.items(), max(limit, len(characters))))

        model = self.spec["model"]
        if self.spelling.prefix:
            settings = {"continuing_subword_prefix": self.spelling.prefix, "max_input_chars_per_word": LONGEST_WORD}
            ids = {token: id for id, token in enumerate([*tokens, *added])}
            model = {"type": "WordPiece", "vocab": ids, "unk_token": self.original.unk_token, **settings}
        else:  # a BPE token can be reached only through merges, so BPE becomes a unigram model, scored by rank
            known = dict(model["vocab"]) if model["type"] == "Unigram" else {}
            own = [(token, known.get(token, HIGHEST_SCORE - math.log(id + 1) / 3)) for id, token in enumerate(tokens)]
            fallback = {"unk_id": self.original.unk_token_id, "byte_fallback": model.get("byte_fallback", False)}
            model = {"type": "Unigram", "vocab": [*own, *added.items()], **fallback}
        return build_tokenizer(self.original, self.spec | {"model": model})

    def _useful(self, scores: Mapping[str, float]) -> dict[str, float]:
        """Leave numbers and punctuation to the original's tokens, and add the forms that start a text."""
        useful = {piece: score for piece, score in scores.items() if _LETTER.search(piece)}
        if not self.spelling.is_byte_level:
            return useful
        capitalised = {
            piece[1:]: score - 1 for piece, score in useful.items() if piece[0] == " " and piece[1].isupper()
        }
        return capitalised | useful

    def _characters_read_before(self) -> set[str]:
        """Return the characters, as they are now normalised, that the original reads by decomposing or dropping."""
        texts = [f"a{character}" for character in _decomposed_or_dropped()]
        texts += [unicodedata.normalize("NFD", text) for text in texts]
        encoded = self.original(texts, add_special_tokens=False)["input_ids"]
        unknown = self.original.unk_token_id
        before = self.original.backend_tokenizer.normalizer
        read = (text for text, ids in zip(texts, encoded, strict=True) if before and unknown not in ids)
        changed = (now for text in read if (now := self._normalise(text)) != before.normalize_str(text))
        return {character for text in changed for character in text if character != "▁"}


@functools.cache
def _decomposed_or_dropped() -> list[str]:
    characters = map(chr, range(0x20000))
    return [c for c in characters if unicodedata.category(c) == "Mn" or not unicodedata.is_normalized("NFD", c)]


def _normalizers(normalizer: Step | None, marks: list[str]) -> list[Step]:
    """Return the original's steps, changed to drop what is invisible, and to keep `marks` on their letters."""
    kept = []
    strips_marks = False
    for step in steps_of(normalizer):
        pattern = step.get("pattern", {}).get("Regex", "")
        if step["type"] == "StripAccents":
            strips_marks = True
        elif pattern.startswith(_OTHER_MARKS):  # from an earlier extension, whose marks stay
            strips_marks = True
            marks = sorted({*marks, *pattern.removeprefix(_OTHER_MARKS).removesuffix("]]")})
        elif step["type"] == "BertNormalizer":
            strips_marks |= step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]
            kept.append(step | {"strip_accents": False})
        else:
            kept.append(step)
    invisible = _replacing(INVISIBLE, "")
    # SentencePiece's own rules turn some invisible characters into spaces, and the model has learnt its words that way.
    has_own_rules = any(step["type"] == "Precompiled" for step in kept)
    steps = [*kept, invisible] if has_own_rules else [invisible, {"type": "NFC"}, *kept]
    if not strips_marks:
        return steps
    # Lower-casing turns İ into i and a combining dot, which would make İki and iki different words.
    dotted = _replacing("İ", "I")
    return [dotted, *steps, {"type": "NFD"}, _replacing(f"{_OTHER_MARKS}{''.join(marks)}]]", ""), {"type": "NFC"}]


def _splitters(spec: Spec, has_marks: bool) -> list[Step]:
    steps = list(steps_of(spec["pre_tokenizer"]))
    if has_marks:
        steps = [new for step in steps for new in keeping_marks(step)]
    if Spelling(spec).prefix:
        return [*steps, split_step(f".{{1,{LONGEST_WORD}}}")]
    if not steps or spec["model"].get("byte_fallback"):  # Llama's kind of tokenizer doesn't split at spaces
        steps.append(split_step("▁", "MergedWithNext"))
    return steps


def _replacing(pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}
