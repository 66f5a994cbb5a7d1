"""Reading a checkpoint, and refusing one that is damaged or incomplete."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor

from oolong.common.errors import InputError, first_line
from oolong.models.architecture import (
    Config,
    Network,
    family_of,
    head_class,
    lm_class,
    named_parameters,
)
from oolong.models.location import Location
from oolong.models.quiet import quiet_transformers

# By default transformers keeps a checkpoint's dtype, and on a GPU fetches kernels from the hub and runs them.
PLAIN = {"dtype": torch.float32, "use_kernels": False}
ANSWER_HEAD = "qa_outputs."


def stored_tensors(model: Network) -> dict[str, Tensor]:
    stored = model.state_dict()
    return {name: stored[name] for name in (*named_parameters(model), *dict(model.named_buffers())) if name in stored}


def read_tensors(location: Location, config: Config) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors, and the names of those that the LM head lacks."""
    return (_whole if family_of(config) == "seq2seq" else _body_and_heads)(location, config)


def load_task_model(location: Location, head: str) -> Network:
    """A fine-tuned network, with its head."""
    network, missing = _from_pretrained(head_class(read_config(location), head), location)
    _require_whole(location, missing)
    return network


def _whole(location: Location, config: Config) -> tuple[dict[str, Tensor], list[str]]:
    network, missing = _from_pretrained(lm_class(config), location)
    _require_whole(location, missing)
    return stored_tensors(network), []


def _body_and_heads(location: Location, config: Config) -> tuple[dict[str, Tensor], list[str]]:
    body, missing = _from_pretrained(transformers.AutoModel, location)
    prefix, missing_head = f"{body.base_model_prefix}.", []
    tensors = {prefix + name: value for name, value in stored_tensors(body).items() if name not in missing}
    # A pooler is drawn with the task's head if the checkpoint has none.
    _require_whole(location, {name for name in missing if not name.startswith("pooler")})
    if kind := lm_class(config):
        whole, missing = _from_pretrained(kind, location)
        head = {name: value for name, value in stored_tensors(whole).items() if not name.startswith(prefix)}
        missing_head = sorted(name for name in head if name in missing)
        tensors |= {name: value for name, value in head.items() if name not in missing}
    # Unlike a classifier's, this head means the same in every task.
    if any(name.endswith("ForQuestionAnswering") for name in config.architectures or ()):
        reader, missing = _from_pretrained(transformers.AutoModelForQuestionAnswering, location)
        tensors |= {
            n: value for n, value in stored_tensors(reader).items() if n.startswith(ANSWER_HEAD) and n not in missing
        }
    return tensors, missing_head


def _require_whole(location: Location, missing: set[str]) -> None:
    if missing:
        raise InputError(f"{location.name}: the checkpoint lacks {min(missing)} and {len(missing) - 1} more")


@contextmanager
def _loading(location: Location) -> Iterator[None]:
    if location.is_local and not any(location.folder.glob("*.safetensors")):
        raise InputError(f"{location.name}: no safetensors weights here; write them with `save_pretrained`")
    try:
        with quiet_transformers():
            yield
    except Exception as error:  # damaged weights, configs and downloads each fail in a way of their own
        raise InputError(f"{location.name}: no model loads from here ({first_line(error)})") from None


def _from_pretrained(auto_class: Any, location: Location) -> tuple[Network, set[str]]:
    with _loading(location):
        options = PLAIN | location.arguments()
        model, report = auto_class.from_pretrained(location.name, output_loading_info=True, **options)
    return model, set(report["missing_keys"])


def read_config(location: Location) -> Config:
    with _loading(location):
        config = transformers.AutoConfig.from_pretrained(location.name, **location.arguments())
    if family_of(config) == "encoder":
        if getattr(config, "is_encoder_decoder", False) or getattr(config, "is_decoder", False):
            raise InputError(
                f"{location.name} is a {config.model_type}; of the models with an encoder and a decoder, use T5"
            )
        if head_class(config, "sequence") is None:
            raise InputError(f"{location.name}: transformers has no text classifier for {config.model_type}")
    config.dtype = torch.float32
    return config
