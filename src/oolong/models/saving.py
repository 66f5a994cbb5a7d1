"""Save networks and tokenizers so that transformers 4 reads them as transformers 5 does. This module imports no torch.

Version 5 renamed some settings. It still reads the old names, but version 4 fails on the new ones, or ignores them
and computes something else. So the old names are written too.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oolong.models.quiet import quiet_transformers

Settings = dict[str, Any]

# The old names of the base frequency of full attention and of sliding attention, where a model has both.
_THETA_NAMES = {
    "modernbert": ("global_rope_theta", "local_rope_theta"),
    "modernbert-decoder": ("global_rope_theta", "local_rope_theta"),
    "gemma3_text": ("rope_theta", "rope_local_base_freq"),
    "gemma3n_text": ("rope_theta", "rope_local_base_freq"),
    "olmo3": ("rope_theta", "rope_theta"),
}
_NEOX_NAMES = {"rope_theta": "rotary_emb_base", "partial_rotary_factor": "rotary_pct"}


def save_network(network: Any, folder: Path, state: Settings | None = None) -> None:
    """Write a transformers model's config and weights, or the tensors in `state` in place of its own."""
    # The weights get the names of published checkpoints, as Mixtral's experts have. Otherwise transformers would only
    # undo the renaming that it did on loading, and a network that is built from tensors has had none.
    network._weight_conversions = None
    with quiet_transformers():
        network.save_pretrained(folder, state_dict=state)
    with _editing(folder / "config.json") as config:
        config |= old_rope_settings(config)
        output = network.get_output_embeddings()
        if network.config.is_encoder_decoder and output and output.weight is not network.get_input_embeddings().weight:
            config["tie_word_embeddings"] = False  # version 5 says true of every T5, and unties what differs


def save_tokenizer(tokenizer: Any, folder: Path, input_names: list[str] | None = None) -> None:
    """Write a tokenizer. `input_names` replaces the list of what it returns."""
    with quiet_transformers():
        tokenizer.save_pretrained(folder)
    with _editing(folder / "tokenizer_config.json") as config:
        config["model_input_names"] = input_names or tokenizer.model_input_names  # the versions' defaults differ
        if config.get("tokenizer_class") == "TokenizersBackend":
            config["tokenizer_class"] = "PreTrainedTokenizerFast"
        if tokenizer.is_fast and getattr(tokenizer.backend_tokenizer.pre_tokenizer, "add_prefix_space", False):
            config["add_prefix_space"] = True  # version 4 overrides tokenizer.json with this
        if isinstance(config.get("extra_special_tokens"), list):
            config["additional_special_tokens"] = config.pop("extra_special_tokens")


def old_rope_settings(config: Settings) -> Settings:
    """Return a config's `rope_parameters`, which set its rotary positions, as version 4 names them."""
    parameters = config.get("rope_parameters") or {}
    kind = config["model_type"]
    if kind in _THETA_NAMES:
        full, sliding = _THETA_NAMES[kind]
        settings = {sliding: parameters["sliding_attention"]["rope_theta"]} if "sliding_attention" in parameters else {}
        parameters = parameters.get("full_attention", parameters)
        names = {"rope_theta": full}
    else:
        settings = {}
        names = _NEOX_NAMES if kind.startswith("gpt_neox") else {name: name for name in _NEOX_NAMES}
    settings |= {old: parameters[new] for new, old in names.items() if new in parameters}
    if parameters.get("rope_type", "default") != "default":
        settings["rope_scaling"] = {name: value for name, value in parameters.items() if name not in names}
    return settings


@contextmanager
def _editing(path: Path) -> Iterator[Settings]:
    settings = json.loads(path.read_bytes())
    yield settings
    path.write_text(json.dumps(settings, indent=2, sort_keys=True) + "\n", "utf-8")
