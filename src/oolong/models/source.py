"""`ModelSource`: what planning needs to know about a transformer. Once that is cached, it imports no torch."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oolong.models.info import ModelInfo
from oolong.models.location import Location
from oolong.models.tokenizer import TokenizerSource

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained


@dataclass(frozen=True)
class ModelSource:
    """A transformer's location, with its tokenizer and sizes, which are available without loading the weights again."""

    location: Location

    @functools.cached_property
    def tokenizer(self) -> TokenizerSource:
        return TokenizerSource(self.location, causal=self.info.family == "causal")

    @functools.cached_property
    def info(self) -> ModelInfo:
        cache_key = f"model {list(ModelInfo.__annotations__)}"  # so an entry with other fields is never read
        return ModelInfo(**self.location.cached_info(cache_key, lambda: vars(self.load().info())))

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def revision(self) -> str:
        return self.location.revision

    def load(self) -> "Pretrained":
        self.location.check_unchanged()
        return _load(self.location)


@functools.lru_cache(maxsize=3)  # the weights are memory-mapped, and jobs train copies
def _load(location: Location) -> "Pretrained":
    from oolong.models.pretrained import Pretrained

    return Pretrained.load(location)
