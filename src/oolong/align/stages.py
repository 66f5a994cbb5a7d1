"""How much to train after a map."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from oolong.common.options import Options

OUTER_LAYERS = 2  # at each end


class Stages(Options):
    """Steps for each stage, in this order. Each trains what the earlier ones did, and more."""

    embeddings: NonNegativeInt = 0
    outer: NonNegativeInt = 0
    all: NonNegativeInt = 0
    embedding_rate: PositiveFloat = 3e-3
    learning_rate: PositiveFloat = 2e-4
    batch_size: PositiveInt = 16
    max_length: Annotated[int, Field(ge=8)] = 128

    def key_fields(self) -> dict[str, float]:
        steps = {"embeddings": self.embeddings, "outer": self.outer, "all": self.all}
        rates = {"embedding_rate": self.embedding_rate, "learning_rate": self.learning_rate}
        return {**steps, **rates, "batch_size": self.batch_size, "max_length": self.max_length}

    @property
    def steps(self) -> dict[str, int]:
        return {stage: steps for stage in ("embeddings", "outer", "all") if (steps := getattr(self, stage))}
