"""Load a model's own tokenizer, or one borrowed from another model."""

import copy
import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from tokenizers.processors import TemplateProcessing

from oolong.common.cache import cache_folder
from oolong.common.errors import InputError, first_line
from oolong.common.files import atomic_folder
from oolong.common.hashing import Hash, digest, files_behind
from oolong.common.hub_errors import access_remedy
from oolong.data.corpus import read_raw_text
from oolong.data.formats.text_files import format_suffix, require_file, text_digest
from oolong.data.text.selection import without_rows
from oolong.models.location import Location, locate
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.training import TRAINER_VERSION, train_tokenizer

Tokenizer = Any  # transformers' PreTrainedTokenizerBase, which is slow to import

SHORT_NAMES = {
    "bert": "google-bert/bert-base-cased",
    "albert": "albert/albert-base-v2",
    "flaubert": "flaubert/flaubert_base_cased",
    "dutchbert": "GroNLP/bert-base-dutch-cased",
    "roberta": "FacebookAI/roberta-base",
}
TRAINED_SIZE = 32_000  # the largest vocabulary of a tokenizer that is trained on a text file
# The roles of special tokens, each with its common spellings.
ROLES = {
    "pad": ("<pad>", "[PAD]"),
    "mask": ("<mask>", "[MASK]"),
    "cls": ("<s>", "[CLS]"),
    "sep": ("</s>", "[SEP]"),
    "unk": ("<unk>", "[UNK]"),
}


class TokenizerInfo(NamedTuple):
    fingerprint: str  # equal for models that share a tokenizer
    size: int


@dataclass(frozen=True)
class TokenizerSource:
    """Where a tokenizer is stored, and how to adapt it after loading."""

    location: Location
    borrowed: bool = False  # it replaces another model's tokenizer, so it may need more special tokens
    causal: bool = False  # it prepares task inputs for a causal model; see `with_causal_template`
    trained_on: str = field(default="", compare=False)  # the hash of the text file, if it was trained on one

    @classmethod
    def borrow(
        cls,
        name: str,
        base: Path,
        encoding: str | None = None,
        find_left_out: Callable[[Path, str | None], frozenset[int]] | None = None,
    ) -> "TokenizerSource":
        """Find a tokenizer to use with another model.

        `name` is one of SHORT_NAMES, a hub name, a folder, or a text file to train a tokenizer on. Paths are relative
        to `base`. Given that file and its encoding, `find_left_out` returns the lines not to train on.
        """
        if (base / name).is_file():
            if format_suffix(base / name) in (".json", ".model"):
                raise InputError(f"{name}: name the tokenizer's folder, or a text file to train one on")
            left_out = find_left_out(base / name, encoding) if find_left_out else frozenset()
            location = locate(str(_train_cached(base / name, encoding, left_out)), base, has_model=False)
            return cls(location, borrowed=True, trained_on=text_digest(base / name, encoding))
        if format_suffix(Path(name)) == ".txt":
            require_file(base / name)
        name = name if (base / name).is_dir() else SHORT_NAMES.get(name, name)
        return cls(locate(name, base, has_model=False), borrowed=True)

    def load(self) -> Tokenizer:
        return _load(self, downloaded=self.location.is_local or bool(self.info))  # `info` downloads the files

    @functools.cached_property
    def info(self) -> TokenizerInfo:
        def compute() -> dict[str, Any]:
            tokenizer = _load(self, downloaded=self.location.is_local)
            content = self.location.revision
            if tokenizer.is_fast:
                content = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
            with quiet_transformers():  # a sample shows settings outside tokenizer.json, such as `split_special_tokens`
                sample = tokenizer(" ".join(["A Café, 12.5", *sorted(tokenizer.all_special_tokens)]))["input_ids"]
            fingerprint = digest(content, sorted(tokenizer.all_special_ids), role_ids(tokenizer), sample)
            return {"fingerprint": fingerprint, "size": vocabulary_size(tokenizer)}

        info = TokenizerInfo(**self.location.cached_info(f"tokenizer 3 {self.borrowed} {self.causal}", compute))
        files = files_behind(self.trained_on or self.location.revision)
        files = {path: content for path, content in files.items() if path.suffix not in (".safetensors", ".bin")}
        return info._replace(fingerprint=Hash.of_files(info.fingerprint, files))


def _train_cached(text: Path, encoding: str | None, left_out: frozenset[int]) -> Path:
    """Train a byte-level BPE tokenizer on a text file, unless it is cached, and return its folder.

    It has TRAINED_SIZE tokens, or fewer if the text is short. Training is deterministic.
    """
    key = digest(text_digest(text, encoding), TRAINED_SIZE, TRAINER_VERSION, *sorted(left_out))
    folder = cache_folder() / "tokenizers" / key
    if not folder.exists():
        from transformers import RobertaTokenizer

        lines = list(without_rows(read_raw_text(text, encoding), left_out))
        if not any(lines):
            detail = ", apart from evaluation text" if left_out else ""
            raise InputError(f"{text}: the file has no text to train a tokenizer on{detail}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")), quiet_transformers():
            if not folder.exists():  # another process may have trained it while we waited for the lock
                trained = train_tokenizer(RobertaTokenizer(), lines, TRAINED_SIZE)
                with atomic_folder(folder) as scratch:
                    trained.save_pretrained(scratch)
    return folder


@functools.lru_cache(maxsize=4)
def _load(source: TokenizerSource, downloaded: bool) -> Tokenizer:
    from transformers import AutoTokenizer

    location = replace(source.location, downloaded=downloaded and not source.location.is_local)
    location.check_unchanged()
    try:
        with quiet_transformers():
            tokenizer = AutoTokenizer.from_pretrained(location.name, **location.arguments())
    except Exception as error:  # each tokenizer format raises different exceptions
        cause = access_remedy(error, location.name) or f"can't load a tokenizer ({first_line(error)})"
        raise InputError(f"{location.name}: {cause}") from None
    tokenizer.init_kwargs["local_files_only"] = False  # it would be saved with the tokenizer
    # Given a config and no vocabulary, transformers builds a tokenizer that has only special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise InputError(f"{location.name}: the tokenizer's files are missing; save the tokenizer there too")
    tokenizer.truncation_side = "right"
    if source.borrowed:
        return _adapt_for_encoders(tokenizer, location.name)
    return with_causal_template(tokenizer, location.name) if source.causal else tokenizer


def with_causal_template(tokenizer: Tokenizer, name: str) -> Tokenizer:
    """Return a copy of a causal model's tokenizer that adds a start token, separates a pair of texts, and can pad."""
    special_ids = special_token_ids(tokenizer)
    if "eos" not in special_ids:
        raise InputError(f"{name}: the tokenizer has no end token; save it with one")
    tokenizer = copy.deepcopy(tokenizer)
    ids = [special_ids.get("bos", special_ids["eos"]), special_ids["eos"]]
    start, end = tokenizer.convert_ids_to_tokens(ids)
    tokenizer.pad_token = tokenizer.pad_token or end
    if tokenizer.cls_token == start and tokenizer.num_special_tokens_to_add():  # it was borrowed from an encoder
        return tokenizer
    if not tokenizer.is_fast:
        raise InputError(f"{name}: a causal model needs a tokenizer with a tokenizer.json; save it with one")

    special = list(dict(zip((start, end), ids, strict=True)).items())
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing([start, "$A"], [start, "$A", end, "$B:1"], special)
    return tokenizer


def _adapt_for_encoders(tokenizer: Tokenizer, name: str) -> Tokenizer:
    """Give a tokenizer such as GPT-2's the start, separator, padding and mask tokens that it lacks."""
    ids = role_ids(tokenizer)
    needed = [ids.get(role) for role in ("pad", "mask", "cls", "sep")]
    if None not in needed and needed.count(ids["pad"]) == 1 and tokenizer.num_special_tokens_to_add() >= 2:
        return tokenizer
    if not tokenizer.is_fast:
        raise InputError(f"{name}: this tokenizer lacks start, separator, padding or mask tokens; add them")

    from transformers import PreTrainedTokenizerFast

    vocabulary = tokenizer.get_vocab()
    tokens = {}
    for role, spellings in ROLES.items():
        present = [spelling for spelling in spellings if spelling in vocabulary]
        if role in ids and list(ids.values()).count(ids[role]) == 1:
            tokens[f"{role}_token"] = getattr(tokenizer, f"{role}_token")
        elif present or role != "unk":
            tokens[f"{role}_token"] = (present or spellings)[0]
    adapted = PreTrainedTokenizerFast(tokenizer_object=tokenizer.backend_tokenizer, **tokens)
    start, end = adapted.cls_token, adapted.sep_token
    adapted.backend_tokenizer.post_processor = encoder_template(start, adapted.cls_token_id, end, adapted.sep_token_id)
    return adapted


def encoder_template(start: str, start_id: int, end: str, end_id: int) -> Any:
    """Return a post-processor that adds special tokens as BERT does: `start A end`, or `start A end B end`."""
    single = f"{start} $A {end}"
    return TemplateProcessing(single, f"{single} $B:1 {end}:1", [(start, start_id), (end, end_id)])


def role_ids(tokenizer: Tokenizer) -> dict[str, int]:
    """Return the id of each special token in ROLES that the tokenizer has."""
    ids = {role: getattr(tokenizer, f"{role}_token_id") for role in ROLES}
    return {role: token for role, token in ids.items() if token is not None}


def special_token_ids(tokenizer: Tokenizer) -> dict[str, int]:
    """Return `role_ids` plus `bos` and `eos`, the tokens that start and end a text.

    They are `cls` and `sep` where the tokenizer adds those, as BERT's does, or has no others. A causal model's may have
    a `cls` token that the model was never trained to follow.
    """
    ids = role_ids(tokenizer)
    added = tokenizer("")["input_ids"]
    start = tokenizer.bos_token_id
    end = tokenizer.eos_token_id
    if ids.get("cls") in added[:1] or (start is None and end is None):
        start = ids.get("cls")
    if ids.get("sep") in added or end is None:
        end = ids.get("sep")
    return ids | {role: token for role, token in {"bos": start, "eos": end}.items() if token is not None}


def vocabulary_size(tokenizer: Tokenizer) -> int:
    """Return the largest token id plus one. Both `len` and `vocab_size` can be smaller than that."""
    return int(max(tokenizer.get_vocab().values())) + 1


def segment_count(tokenizer: Tokenizer) -> int:
    """Return how many token type ids the tokenizer uses for a pair of texts."""
    return int(max(tokenizer("a", "b", return_token_type_ids=True)["token_type_ids"])) + 1
