"""The files that make a model a sentence encoder in sentence-transformers. This module imports no torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, Unreachable, first_line
from oolong.common.hub_errors import is_not_found
from oolong.models.location import Location
from oolong.models.tokenization.tokens import NO_LIMIT

MODULES = "modules.json"
TRANSFORMER_SETTINGS = "sentence_bert_config.json"
MODEL_SETTINGS = "config_sentence_transformers.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that sentence-transformers prefers
# Each way to pool, with its key in older files. Several are concatenated in this order.
_POOLING = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_SIMILARITIES = ("cosine", "dot", "euclidean", "manhattan")
_UNSUPPORTED_SETTINGS = ("query_length", "document_length", "processing_kwargs", "use_residual")


@dataclass(frozen=True)
class SentenceSettings:
    """How sentence-transformers embeds texts with a model. The defaults are for one that has none of its files."""

    pooling: tuple[str, ...] = ("mean",)
    layers: tuple[tuple[str, str], ...] = ()  # the class and the folder of each module after the pooling
    prompts: tuple[str, str] = ("", "")  # for a query, and for a document
    pools_prompt: bool = True
    lowercases: bool = False
    similarity: str = "cosine"
    max_length: int | None = None
    width: int | None = None  # if set, the vectors are cut to this many dimensions
    files: dict[str, Path] = field(default_factory=dict, hash=False)  # as `sentence_files` returns them

    def key_fields(self) -> dict[str, Any]:
        return vars(self) | {"files": {name: file_digest(path) for name, path in self.files.items()}}

    def weights_of(self, folder: str) -> Path:
        for name in WEIGHTS:
            if path := self.files.get(f"{folder}/{name}"):
                return path
        raise InputError(f"{self.files[MODULES].parent / folder}: it has no weights; save the model again")

    def prompt_lengths(self, tokenizer: Any) -> tuple[int, int]:
        """Return how many tokens pooling skips at the start of a query, and of a document."""

        def length(prompt: str) -> int:
            if self.pools_prompt or not prompt:
                return 0
            ids = tokenizer(prompt.lower() if self.lowercases else prompt)["input_ids"]
            return len(ids) - (ids[-1] in tokenizer.all_special_ids)

        return length(self.prompts[0]), length(self.prompts[1])


def is_sentence_encoder(source: Location) -> bool:
    return model_file(source, MODULES) is not None


def read_sentence_settings(source: Location) -> SentenceSettings:
    """Read a model's settings, and refuse any that would give other vectors here than in sentence-transformers."""
    if not (files := sentence_files(source)):
        return SentenceSettings()
    modules = [(kind, str(folder)) for folder, kind in _modules(files[MODULES])]
    kinds = [kind for kind, _ in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}:
        raise InputError(
            f"{source.name}: its modules are {', '.join(kinds)}; choose a model that has a Transformer, a Pooling, "
            "and then only Dense and Normalize"
        )
    for kind, folder in modules:
        if kind in ("Pooling", "Dense") and f"{folder}/config.json" not in files:
            raise InputError(f"{source.name}: it lacks {folder}/config.json; copy the model with its subfolders")
    pooling, *layers = (_read_settings(files.get(f"{folder}/config.json")) for _, folder in modules[1:])
    transformer = _read_settings(files.get(TRANSFORMER_SETTINGS))
    model = _read_settings(files.get(MODEL_SETTINGS))
    modes = pooling.get("pooling_mode") or [mode for mode, key in _POOLING.items() if pooling.get(key)] or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    similarity = model.get("similarity_fn_name") or "cosine"
    unsupported = [key for each in (transformer, *layers) for key in _UNSUPPORTED_SETTINGS if each.get(key)]
    unsupported += [name for name in (*modes, similarity) if name not in (*_POOLING, *_SIMILARITIES)]
    if unsupported:
        raise InputError(f"{source.name}: its setting {unsupported[0]} is not supported; choose another model")
    prompts = model.get("prompts") or {}
    document_prompts = filter(None, map(prompts.get, ("document", "passage", "corpus")))
    tokenizer = _read_settings(model_file(source, "tokenizer_config.json"))  # newer releases keep the length there
    max_length = transformer.get("max_seq_length") or tokenizer.get("model_max_length")
    return SentenceSettings(
        pooling=tuple(modes),
        layers=tuple(modules[2:]),
        prompts=(prompts.get("query") or "", next(document_prompts, "")),
        pools_prompt=pooling.get("include_prompt", True),
        lowercases=bool(transformer.get("do_lower_case")),
        similarity=similarity,
        max_length=int(max_length) if max_length and max_length < NO_LIMIT else None,
        width=model.get("truncate_dim"),
        files=files,
    )


def _read_settings(path: Path | None) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (ValueError, TypeError):
        raise InputError(f"{path}: this is not a JSON object; save the model again") from None


def sentence_files(source: Location) -> dict[str, Path]:
    """Return, by name, the files that sentence-transformers reads beside the model itself. Most models have none.

    They are downloaded if need be. Without them it would pool by the mean, whatever the model was trained for.
    """
    found = {}

    def add(name: str) -> bool:
        if path := model_file(source, name):
            found[name] = path
        return path is not None

    if not add(MODULES):
        return {}
    for name in (TRANSFORMER_SETTINGS, MODEL_SETTINGS):
        add(name)
    for folder, kind in _modules(found[MODULES]):
        if folder.parts:  # the transformer itself is at the top
            add(f"{folder}/config.json")
            if kind not in ("Pooling", "Normalize"):  # which have no weights
                for name in WEIGHTS:
                    if add(f"{folder}/{name}"):
                        break
    return found


def _modules(path: Path) -> list[tuple[PurePosixPath, str]]:
    """Return the folder and the class of each module."""
    try:
        entries = json.loads(path.read_bytes())
        modules = [(PurePosixPath(each["path"]), each.get("type", "").rpartition(".")[2]) for each in entries]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path}: this is not a list of modules; save the model again") from None
    return [(folder, kind) for folder, kind in modules if not folder.is_absolute() and ".." not in folder.parts]


def model_file(source: Location, name: str) -> Path | None:
    """Return one of the model's files, or None if it certainly has no such file."""
    if source.is_local:
        return source.folder / name if (source.folder / name).is_file() else None

    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache

    if try_to_load_from_cache(source.name, name, revision=source.revision) is _CACHED_NO_EXIST:
        return None
    try:
        return Path(hf_hub_download(source.name, name, revision=source.revision))
    except Exception as error:  # the hub client passes on the errors of several HTTP libraries
        if is_not_found(error):
            return None
        raise Unreachable(
            f"{source.name}: the hub can't be asked for {name}, which would set how sentences are pooled "
            f"({first_line(error):.100}); run this once with a connection or, if the cached files are all that you "
            f"need, name their folder as the model: {source.folder}"
        ) from None
