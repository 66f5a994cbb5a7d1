"""The settings for training a model after a vocabulary map."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from oolong.common.options import Options

OUTER_LAYERS = 2  # how many of the lowest layers, and of the highest, the `outer` stage trains


class Stages(Options):
    """The number of steps for each stage, in order. Each stage unfreezes more of the model than the one before."""

    embeddings: NonNegativeInt = 0
    """Steps that train the embeddings and the output bias."""
    outer: NonNegativeInt = 0
    """Steps that also train the two lowest and the two highest layers."""
    all: NonNegativeInt = 0
    """Steps that train everything, including the special tokens' rows."""
    embedding_rate: PositiveFloat = 3e-3
    """The learning rate of the `embeddings` stage."""
    learning_rate: PositiveFloat = 2e-4
    """The learning rate of the other two stages."""
    batch_size: PositiveInt = 16
    """The passages in each step."""
    max_length: Annotated[int, Field(ge=8)] = 128
    """The most tokens in a passage."""

    @property
    def steps(self) -> dict[str, int]:
        """The steps of each stage that has any."""
        return {stage: steps for stage in ("embeddings", "outer", "all") if (steps := getattr(self, stage))}
