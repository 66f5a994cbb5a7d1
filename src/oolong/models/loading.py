"""Read a checkpoint, and refuse one that is damaged or incomplete."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor

from oolong.common.errors import InputError, first_line
from oolong.common.hub_errors import access_remedy
from oolong.models.architecture import (
    Config,
    Network,
    empty_model,
    family_of,
    lm_class,
    stored_tensors,
    text_config,
    unsupported_reason,
)
from oolong.models.location import Location
from oolong.models.quiet import quiet_transformers

# By default transformers keeps a checkpoint's dtype, and on a GPU fetches kernels from the hub and runs them.
LOAD_OPTIONS = {"dtype": torch.float32, "use_kernels": False}


def read_config(location: Location) -> Config:
    """Read a model's config, or that of the text model inside it, and refuse an architecture that can't work."""
    saved = read_saved_config(location)
    if reason := unsupported_reason(saved):
        raise InputError(f"{location.name}: {saved.model_type} is not supported: {reason}")
    config = text_config(saved)
    config.dtype = torch.float32
    return config


def read_saved_config(location: Location) -> Config:
    with _loading(location):
        return transformers.AutoConfig.from_pretrained(location.name, **location.arguments())


def read_generation_settings(location: Location) -> dict[str, Any]:
    """Return the checkpoint's generation_config.json, if it has one. Reading its tensors has downloaded that."""
    path = location.folder / "generation_config.json"
    with _loading(location):
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def read_tensors(location: Location, config: Config, shapes_only: bool) -> tuple[dict[str, Tensor], list[str]]:
    """Return the checkpoint's tensors, and the names of the LM head's tensors that it lacks.

    The tensors keep their dtype, so that they stay memory-mapped. With `shapes_only`, they are on the meta device.
    """
    if shapes_only:
        return _read_tensors(location, config, {"device_map": "meta"})
    stored = file_tensors(location, "meta")
    dtype = main_dtype(stored)
    wider = {name for name, value in stored.items() if value.is_floating_point() and value.dtype != dtype}
    tensors, missing_head = _read_tensors(location, config, {"dtype": dtype})
    if not wider or dtype == torch.float32:
        return tensors, missing_head
    # transformers has rounded the few tensors that the checkpoint keeps in a wider dtype.
    exact = {name: value for name, value in file_tensors(location, "cpu").items() if name in wider}
    for name, value in exact.items():
        # The file's name for a tensor may have another prefix than the network's.
        without_prefix = (own for own in tensors if own.count(".") > 1 and f".{name}".endswith(own[own.index(".") :]))
        matches = [name] if name in tensors else list(without_prefix)
        if len(matches) == 1 and torch.equal(value.to(tensors[matches[0]].dtype), tensors[matches[0]]):
            tensors[matches[0]] = value
        elif not name.endswith(("inv_freq", "masked_bias")):  # buffers that older versions of transformers saved
            return _read_tensors(location, config, {})
    return tensors, missing_head


def file_tensors(location: Location, device: str) -> dict[str, Tensor]:
    """Return the tensors of the weight files, under their names in those files. On "meta", no values are read."""
    from transformers.modeling_utils import load_state_dict

    with _loading(location):
        parts = [load_state_dict(path, device, weights_only=True) for path in location.weight_files()]
    return {name: value for part in parts for name, value in part.items()}


def main_dtype(tensors: dict[str, Tensor]) -> torch.dtype:
    """Return bfloat16 or float16 if most of the weights have that dtype, and otherwise float32."""
    total = sum(value.numel() for value in tensors.values() if value.is_floating_point())
    for dtype in (torch.bfloat16, torch.float16):
        if 2 * sum(value.numel() for value in tensors.values() if value.dtype == dtype) > total:
            return dtype
    return torch.float32


def load_as_saved(location: Location) -> Network:
    """Load a network with the heads that it was saved with."""
    names = read_config(location).architectures or ["AutoModel"]
    return _from_pretrained(getattr(transformers, names[0], transformers.AutoModel), location, {})[0]


def _read_tensors(location: Location, config: Config, options: dict[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
    if family_of(config) == "seq2seq":
        return stored_tensors(load_complete(lm_class(config), location, options)), []
    if text_config(saved := read_saved_config(location)) is not saved:
        return _read_text_model(location, saved, config, options), []
    return _read_body_and_heads(location, config, options)


def load_complete(auto_class: Any, location: Location, options: dict[str, Any]) -> Network:
    """Load a network, and refuse a checkpoint that lacks any of its tensors."""
    network, missing = _from_pretrained(auto_class, location, options)
    _refuse_missing(location, missing)
    return network


def _read_text_model(location: Location, saved: Config, config: Config, options: dict[str, Any]) -> dict[str, Tensor]:
    """Return the tensors of a multimodal checkpoint's text model, under the names that it has on its own."""
    whole, missing = _from_pretrained(transformers.AutoModelForMultimodalLM, location, options)
    alone = empty_model(config)
    names = {id(module): name for name, module in whole.named_modules()}
    renamed = {names[id(whole.get_decoder())]: alone.base_model_prefix}
    output = next(name for name, module in alone.named_modules() if module is alone.get_output_embeddings())
    renamed[names[id(whole.get_output_embeddings())]] = output
    tensors = {}
    for name, value in stored_tensors(whole).items():
        if name not in missing and (old := next((old for old in renamed if name.startswith(f"{old}.")), None)):
            tensors[renamed[old] + name.removeprefix(old)] = value
    _refuse_missing(location, stored_tensors(alone).keys() - tensors.keys())
    if extra := tensors.keys() - stored_tensors(alone).keys():
        raise InputError(f"{location.name}: the text model of {saved.model_type} can't run without {min(extra)}")
    return tensors


def _read_body_and_heads(
    location: Location, config: Config, options: dict[str, Any]
) -> tuple[dict[str, Tensor], list[str]]:
    """Read an encoder or a causal model, whose pooler and heads may be missing."""
    tensors = {}
    missing_head = []
    if auto_class := lm_class(config):
        lm, missing = _from_pretrained(auto_class, location, options)
        prefix = f"{lm.base_model_prefix}."
        tensors = stored_tensors(lm)
        missing_head = sorted(name for name in tensors if name in missing and ".pooler" not in name)
        tensors = {name: value for name, value in tensors.items() if name not in missing}
        if family_of(config) != "encoder":
            _refuse_missing(location, {name for name in missing if name.startswith(prefix)})
    if family_of(config) == "encoder":  # its base model may have a pooler, which the language model leaves out
        body, missing = _from_pretrained(transformers.AutoModel, location, options)
        own = {name: value for name, value in stored_tensors(body).items() if name not in missing}
        own = {f"{body.base_model_prefix}.{name}": value for name, value in own.items()}
        tensors = own | {name: value for name, value in tensors.items() if name not in own}
        # A missing pooler is initialised later, together with the task head.
        _refuse_missing(location, {name for name in missing if not name.startswith("pooler")})
    return tensors, missing_head


def _refuse_missing(location: Location, missing: set[str]) -> None:
    if missing:
        raise InputError(f"{location.name}: the checkpoint lacks {min(missing)} and {len(missing) - 1} other tensors")


@contextmanager
def _loading(location: Location) -> Iterator[None]:
    """Check that a local folder has weights, and turn any error inside the block into an InputError."""
    if location.is_local and not location.weight_files():
        raise InputError(f"{location.name}: no weights here; write them with `save_pretrained`")
    # Otherwise, loading .bin weights starts a thread that asks the hub to convert them.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    try:
        with quiet_transformers():
            yield
    except Exception as error:  # damaged weights, configs and downloads all raise different exceptions
        cause = access_remedy(error, location.name) or f"can't load a model ({first_line(error)})"
        raise InputError(f"{location.name}: {cause}") from None


def _from_pretrained(auto_class: Any, location: Location, options: dict[str, Any]) -> tuple[Network, set[str]]:
    """Return the network, and the names of its tensors that the checkpoint lacks."""
    with _loading(location):
        options = LOAD_OPTIONS | location.arguments() | {"weights_only": True} | options
        model, report = auto_class.from_pretrained(location.name, output_loading_info=True, **options)
    return model, set(report["missing_keys"])
