"""The modules of sentence-transformers that follow the transformer: pooling, dense layers and normalisation."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from oolong.common.errors import InputError, first_line
from oolong.common.files import write_json
from oolong.models.sentence_files import MODULES, TRANSFORMER_SETTINGS, WEIGHTS, SentenceSettings

COSINE_SCALE = 20.0  # multiplies a cosine to give a logit, as in MultipleNegativesRankingLoss


class Dense(nn.Module):
    def __init__(self, config: dict[str, Any], weights: Path) -> None:
        super().__init__()
        activation = config.get("activation_function", "torch.nn.Tanh")
        try:
            self.activation = getattr(nn, activation.rpartition(".")[2] if activation.startswith("torch.") else "")()
            self.linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
            is_safetensors = weights.suffix == ".safetensors"
            self.load_state_dict(
                load_file(weights) if is_safetensors else torch.load(weights, "cpu", weights_only=True)
            )
        except Exception as error:  # each format of weights fails in its own way
            cause = f"this Dense module, with the activation {activation}, can't be read ({first_line(error):.100})"
            raise InputError(f"{weights.parent}: {cause}; save the model again") from None

    def forward(self, vectors: Tensor) -> Tensor:
        return self.activation(self.linear(vectors))


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors, dim=-1)


class SentencePooling(nn.Module):
    """Makes a vector of each text's states, and compares such vectors."""

    def __init__(self, settings: SentenceSettings) -> None:
        super().__init__()
        self.settings = settings
        self.layers = nn.Sequential()
        for kind, folder in settings.layers:
            if kind == "Dense":
                config = json.loads(settings.files[f"{folder}/config.json"].read_bytes())
                self.layers.append(Dense(config, settings.weights_of(folder)))
            else:
                self.layers.append(Normalize())

    @property
    def reads_first_token(self) -> bool:
        return self.settings.pooling == ("cls",)

    @property
    def scale(self) -> float:
        """Multiplies a similarity to give a logit. That of vectors of any length needs no scaling."""
        is_normalized = any(isinstance(layer, Normalize) for layer in list(self.layers)[-1:])
        return COSINE_SCALE if is_normalized or self.settings.similarity == "cosine" else 1.0

    def forward(self, texts: Sequence[Tensor], starts: Sequence[int]) -> Tensor:
        """Return (texts, width), in float32. Each text is the states of its tokens, from the position in `starts` on.

        For the cosine, the vectors have length 1.
        """
        with torch.autocast(texts[0].device.type, enabled=False):
            pooled = [
                torch.cat([_pool(mode, states.float(), start) for mode in self.settings.pooling])
                for states, start in zip(texts, starts, strict=True)
            ]
            vectors = self.layers(torch.stack(pooled))[:, : self.settings.width]
            return functional.normalize(vectors, dim=-1) if self.settings.similarity == "cosine" else vectors

    def similarities(self, queries: Tensor, documents: Tensor) -> Tensor:
        """Return (queries, documents). Higher is more similar."""
        with torch.autocast(queries.device.type, enabled=False):
            if self.settings.similarity in ("cosine", "dot"):
                return queries @ documents.T
            power = 1 if self.settings.similarity == "manhattan" else 2
            return -torch.cdist(queries, documents, power, "donot_use_mm_for_euclid_dist")

    def save(self, folder: Path) -> None:
        """Write the files of sentence-transformers beside a saved transformer, with the dense layers as trained."""
        settings = self.settings
        for name, path in settings.files.items():
            if not name.endswith(WEIGHTS):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / name)
        for (kind, name), layer in zip(settings.layers, self.layers, strict=True):
            if kind == "Dense":
                weights = {key: value.cpu().contiguous() for key, value in layer.state_dict().items()}
                save_file(weights, folder / name / WEIGHTS[0])
        if MODULES in settings.files and settings.max_length:  # it may have come from a tokenizer that was replaced
            lengths = {"max_seq_length": settings.max_length, "do_lower_case": settings.lowercases}
            write_json(folder / TRANSFORMER_SETTINGS, lengths)


def _pool(mode: str, states: Tensor, start: int) -> Tensor:
    """Pool one text's states, (tokens, width), the first of which is at the position `start`."""
    match mode:
        case "cls":
            return states[0]
        case "lasttoken":
            return states[-1]
        case "max":
            return states.amax(0)
        case "mean_sqrt_len_tokens":
            return states.sum(0) / len(states) ** 0.5
        case "weightedmean":
            weights = torch.arange(start + 1, start + 1 + len(states), dtype=states.dtype, device=states.device)
            return weights @ states / weights.sum()
    return states.mean(0)
