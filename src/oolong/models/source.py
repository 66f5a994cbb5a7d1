"""`ModelSource`: what planning needs to know about a transformer. Once that is cached, it imports no torch."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from oolong.common.errors import InputError
from oolong.models.info import ModelInfo
from oolong.models.location import Location
from oolong.models.tokenization.tokenizer import TokenizerSource

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained


@dataclass(frozen=True)
class ModelSource:
    """A transformer's location, with its tokenizer and sizes, which are available without reading the weights."""

    location: Location

    @functools.cached_property
    def tokenizer(self) -> TokenizerSource:
        return TokenizerSource(self.location, causal=self.info.family == "causal")

    @functools.cached_property
    def info(self) -> ModelInfo:
        cache_key = f"model {list(ModelInfo.__annotations__)}"  # so an entry with other fields is never read
        return ModelInfo(**self.location.cached_info(cache_key, lambda: vars(_inspect(self.location))))

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def revision(self) -> str:
        return self.location.revision

    def load(self) -> "Pretrained":
        self.location.check_unchanged()
        downloaded = self.location.is_local or bool(self.info)  # `info` downloads the files
        return _load(replace(self.location, downloaded=downloaded))

    def with_trained_head(self, model: "Pretrained", rows: Sequence[int | None]) -> "Pretrained":
        """Return `model`, which was made from this checkpoint, with these rows of the checkpoint's task head."""
        from oolong.models.trained_head import TrainedHead

        head = TrainedHead.read(replace(self.location, downloaded=True), self.load().config, "cpu")
        assert head
        return head.put_on(model, rows)


def _inspect(location: Location) -> ModelInfo:
    """Describe a checkpoint from its config and the headers of its weight files, without reading the weights."""
    import torch

    from oolong.models.loading import file_tensors, main_dtype, read_saved_config
    from oolong.models.pretrained import Pretrained
    from oolong.models.support import limits_of
    from oolong.models.trained_head import TrainedHead, head_class

    model = Pretrained.load(location, shapes_only=True)
    model_type = read_saved_config(location).model_type
    limits = limits_of(model, lambda: _load(replace(location, downloaded=True)))
    if "any" in limits:
        raise InputError(f"{location.name}: {model_type} is not supported: {limits['any']}")
    head = TrainedHead.read(location, model.config, "meta")
    return replace(
        model.info(),
        is_bf16=main_dtype(file_tensors(location, "meta")) == torch.bfloat16,
        multimodal=model_type != model.config.model_type,
        head_class=head_class(model.config),
        head_labels=head.labels if head else [],
        limits=limits,
    )


@functools.lru_cache(maxsize=3)  # the weights are memory-mapped, and jobs train copies
def _load(location: Location) -> "Pretrained":
    from oolong.models.pretrained import Pretrained

    return Pretrained.load(location)
