"""Loading tokenizers, a model's own or one borrowed from another model."""

import copy
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from oolong.common.cache import cache_folder, file_digest
from oolong.common.errors import InputError, first_line
from oolong.common.files import atomic_folder
from oolong.common.hashing import digest
from oolong.data.corpus import read_raw_text
from oolong.data.text import format_suffix, require_file
from oolong.models.location import Location, locate
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenizer_training import train_tokenizer

Tokenizer = Any  # transformers' PreTrainedTokenizerBase, which is slow to import

SHORT_NAMES = {
    "bert": "google-bert/bert-base-cased",
    "albert": "albert/albert-base-v2",
    "flaubert": "flaubert/flaubert_base_cased",
    "dutchbert": "GroNLP/bert-base-dutch-cased",
    "roberta": "FacebookAI/roberta-base",
}
TRAINED_SIZE = 32_000
ROLES = {
    "pad": ("<pad>", "[PAD]"),
    "mask": ("<mask>", "[MASK]"),
    "cls": ("<s>", "[CLS]"),
    "sep": ("</s>", "[SEP]"),
    "unk": ("<unk>", "[UNK]"),
}


@dataclass(frozen=True)
class TokenizerSource:
    location: Location
    borrowed: bool = False
    causal: bool = False  # it serves a causal model on a task

    @classmethod
    def borrow(cls, name: str, base: Path) -> "TokenizerSource":
        """A short name, a hub name, a folder, or a text to train one on."""
        if (base / name).is_file():
            if format_suffix(base / name) in (".json", ".model"):
                raise InputError(f"{name}: name the tokenizer's folder, or a text file to train one on")
            name = str(_trained_on(base / name))
        elif format_suffix(Path(name)) == ".txt":
            require_file(base / name)
        name = name if (base / name).is_dir() else SHORT_NAMES.get(name, name)
        return cls(locate(name, base), borrowed=True)

    def load(self) -> Tokenizer:
        return _load(self)

    @functools.cached_property
    def info(self) -> dict[str, Any]:
        """Its `fingerprint`, equal for models that share a tokenizer, and its `size`."""

        def compute() -> dict[str, Any]:
            tokenizer = self.load()
            content = self.location.revision
            if tokenizer.is_fast:
                content = json.loads(tokenizer.backend_tokenizer.to_str()) | {
                    "truncation": None,
                    "padding": None,
                }
            fingerprint = digest(content, sorted(tokenizer.all_special_ids), role_ids(tokenizer))
            return {"fingerprint": fingerprint, "size": vocabulary_size(tokenizer)}

        return self.location.cached_info(f"tokenizer {self.borrowed} {self.causal}", compute)


def _trained_on(text: Path) -> Path:
    """The folder of a byte-level BPE tokenizer, as large as the text can fill. Training it again gives the same."""
    folder = cache_folder() / "tokenizers" / digest(file_digest(text), TRAINED_SIZE)
    if not folder.exists():
        from transformers import RobertaTokenizer

        if not any(lines := list(read_raw_text(text))):
            raise InputError(f"{text}: the file has no text to train a tokenizer on")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")), quiet_transformers():
            if not folder.exists():  # another run may have been first
                trained = train_tokenizer(RobertaTokenizer(), lines, TRAINED_SIZE)
                with atomic_folder(folder) as scratch:
                    trained.save_pretrained(scratch)
    return folder


@functools.lru_cache(maxsize=4)
def _load(source: TokenizerSource) -> Tokenizer:
    from transformers import AutoTokenizer

    location = source.location
    location.check_unchanged()
    try:
        with quiet_transformers():
            tokenizer = AutoTokenizer.from_pretrained(location.name, **location.arguments())
    except Exception as error:  # each tokenizer format fails in a way of its own
        raise InputError(f"{location.name}: no tokenizer loads from here ({first_line(error)})") from None
    # Given a config and no vocabulary, transformers builds a tokenizer that knows no words.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise InputError(f"{location.name}: the tokenizer's files are missing; save the tokenizer there too")
    tokenizer.truncation_side = "right"
    if source.borrowed:
        return _fit_for_encoders(tokenizer, location.name)
    return with_causal_template(tokenizer, location.name) if source.causal else tokenizer


def with_causal_template(tokenizer: Tokenizer, name: str) -> Tokenizer:
    """A causal model's tokenizer that opens each text with a start token, separates a pair, and can pad."""
    ends = special_token_ids(tokenizer)
    if "eos" not in ends:
        raise InputError(f"{name}: the tokenizer has no end token; save it with one")
    tokenizer, ids = copy.deepcopy(tokenizer), [ends.get("bos", ends["eos"]), ends["eos"]]
    start, end = tokenizer.convert_ids_to_tokens(ids)
    tokenizer.pad_token = tokenizer.pad_token or end
    if tokenizer.cls_token is not None and tokenizer.num_special_tokens_to_add():  # it was borrowed from an encoder
        return tokenizer
    if not tokenizer.is_fast:
        raise InputError(f"{name}: a causal model needs a tokenizer with a tokenizer.json; save it with one")

    from tokenizers.processors import TemplateProcessing

    special = list(dict(zip((start, end), ids, strict=True)).items())
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing([start, "$A"], [start, "$A", end, "$B:1"], special)
    return tokenizer


def _fit_for_encoders(tokenizer: Tokenizer, name: str) -> Tokenizer:
    """Give a tokenizer such as GPT-2's the start, separator, padding and mask tokens that it lacks."""
    ids = role_ids(tokenizer)
    needed = [ids.get(role) for role in ("pad", "mask", "cls", "sep")]
    if None not in needed and needed.count(ids["pad"]) == 1 and tokenizer.num_special_tokens_to_add() >= 2:
        return tokenizer
    if not tokenizer.is_fast:
        raise InputError(f"{name}: this tokenizer lacks start, separator, padding or mask tokens; add them")

    from tokenizers.processors import TemplateProcessing
    from transformers import PreTrainedTokenizerFast

    vocabulary = tokenizer.get_vocab()
    tokens = {}
    for role, spellings in ROLES.items():
        present = [spelling for spelling in spellings if spelling in vocabulary]
        if role in ids and list(ids.values()).count(ids[role]) == 1:
            tokens[f"{role}_token"] = getattr(tokenizer, f"{role}_token")
        elif present or role != "unk":
            tokens[f"{role}_token"] = (present or spellings)[0]
    fitted = PreTrainedTokenizerFast(tokenizer_object=tokenizer.backend_tokenizer, **tokens)
    start, end = fitted.cls_token, fitted.sep_token
    fitted.backend_tokenizer.post_processor = TemplateProcessing(
        single=f"{start} $A {end}",
        pair=f"{start} $A {end} $B:1 {end}:1",
        special_tokens=[(start, fitted.cls_token_id), (end, fitted.sep_token_id)],
    )
    return fitted


def role_ids(tokenizer: Tokenizer) -> dict[str, int]:
    ids = {role: getattr(tokenizer, f"{role}_token_id") for role in ROLES}
    return {role: token for role, token in ids.items() if token is not None}


def special_token_ids(tokenizer: Tokenizer) -> dict[str, int]:
    """Ids by role, with the start and end of a text under the names that causal models use."""
    ids = role_ids(tokenizer)
    ends = {"bos": ids.get("cls", tokenizer.bos_token_id), "eos": ids.get("sep", tokenizer.eos_token_id)}
    return ids | {role: token for role, token in ends.items() if token is not None}


def vocabulary_size(tokenizer: Tokenizer) -> int:
    """By the largest id, which `len` and `vocab_size` can both miss."""
    return int(max(tokenizer.get_vocab().values())) + 1


def segment_count(tokenizer: Tokenizer) -> int:
    return int(max(tokenizer("a", "b", return_token_type_ids=True)["token_type_ids"])) + 1
