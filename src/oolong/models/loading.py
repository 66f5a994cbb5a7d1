"""Read a checkpoint, and refuse one that is damaged or incomplete."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor

from oolong.common.errors import InputError, first_line
from oolong.models.architecture import Config, Network, family_of, head_class, lm_class, named_parameters
from oolong.models.location import Location
from oolong.models.quiet import quiet_transformers

# By default transformers keeps a checkpoint's dtype, and on a GPU fetches kernels from the hub and runs them.
LOAD_OPTIONS = {"dtype": torch.float32, "use_kernels": False}
QA_HEAD_PREFIX = "qa_outputs."


def stored_tensors(model: Network) -> dict[str, Tensor]:
    """Return the network's state dict, with each tied tensor once."""
    stored = model.state_dict()
    return {name: stored[name] for name in (*named_parameters(model), *dict(model.named_buffers())) if name in stored}


def read_tensors(location: Location, config: Config) -> tuple[dict[str, Tensor], list[str]]:
    """Return the checkpoint's tensors, and the names of the LM head's tensors that it lacks."""
    if family_of(config) == "seq2seq":
        return stored_tensors(_load_complete(lm_class(config), location)), []
    return _read_body_and_heads(location, config)


def load_task_model(location: Location, head: str) -> Network:
    """Load a fine-tuned network with its task head."""
    return _load_complete(head_class(read_config(location), head), location)


def load_as_saved(location: Location) -> Network:
    """Load a network with the heads that it was saved with."""
    names = read_config(location).architectures or ["AutoModel"]
    return _from_pretrained(getattr(transformers, names[0], transformers.AutoModel), location)[0]


def _load_complete(auto_class: Any, location: Location) -> Network:
    network, missing = _from_pretrained(auto_class, location)
    _refuse_missing(location, missing)
    return network


def _read_body_and_heads(location: Location, config: Config) -> tuple[dict[str, Tensor], list[str]]:
    """Do `read_tensors` for an encoder or a causal model, whose pooler and heads may be missing."""
    body, missing = _from_pretrained(transformers.AutoModel, location)
    prefix, missing_head = f"{body.base_model_prefix}.", []
    tensors = {prefix + name: value for name, value in stored_tensors(body).items() if name not in missing}
    # A missing pooler is initialised later, together with the task head.
    _refuse_missing(location, {name for name in missing if not name.startswith("pooler")})
    if auto_class := lm_class(config):
        lm, missing = _from_pretrained(auto_class, location)
        head = {name: value for name, value in stored_tensors(lm).items() if not name.startswith(prefix)}
        missing_head = sorted(name for name in head if name in missing)
        tensors |= {name: value for name, value in head.items() if name not in missing}
    # Keep an extractive QA head: unlike a classifier's, its outputs mean the same in every task.
    if any(name.endswith("ForQuestionAnswering") for name in config.architectures or ()):
        qa_model, missing = _from_pretrained(transformers.AutoModelForQuestionAnswering, location)
        stored = stored_tensors(qa_model)
        tensors |= {name: stored[name] for name in stored if name.startswith(QA_HEAD_PREFIX) and name not in missing}
    return tensors, missing_head


def _refuse_missing(location: Location, missing: set[str]) -> None:
    if missing:
        raise InputError(f"{location.name}: the checkpoint lacks {min(missing)} and {len(missing) - 1} other tensors")


@contextmanager
def _loading(location: Location) -> Iterator[None]:
    """Check that a local folder has weights, and turn any error inside the block into an InputError."""
    if location.is_local and not any(location.folder.glob("*.safetensors")):
        raise InputError(f"{location.name}: no safetensors weights here; write them with `save_pretrained`")
    try:
        with quiet_transformers():
            yield
    except Exception as error:  # damaged weights, configs and downloads all raise different exceptions
        raise InputError(f"{location.name}: can't load a model ({first_line(error)})") from None


def _from_pretrained(auto_class: Any, location: Location) -> tuple[Network, set[str]]:
    """Return the network, and the names of its tensors that the checkpoint lacks."""
    with _loading(location):
        options = LOAD_OPTIONS | location.arguments()
        model, report = auto_class.from_pretrained(location.name, output_loading_info=True, **options)
    return model, set(report["missing_keys"])


def read_config(location: Location) -> Config:
    """Read a model's config, and refuse an architecture that Oolong doesn't support."""
    with _loading(location):
        config = transformers.AutoConfig.from_pretrained(location.name, **location.arguments())
    if family_of(config) == "encoder":
        if getattr(config, "is_encoder_decoder", False) or getattr(config, "is_decoder", False):
            raise InputError(f"{location.name}: {config.model_type} is not supported; for an encoder-decoder, use T5")
        if head_class(config, "sequence") is None:
            raise InputError(f"{location.name}: transformers has no text classifier for {config.model_type}")
    config.dtype = torch.float32
    return config
