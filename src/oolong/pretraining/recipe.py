"""The settings of a pretraining run, and their defaults. This module imports no torch."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from oolong.common.options import Options

FORMAT = 1  # the version of the record's format
RECORD = "pretraining.json"
WARMUP = 0.05  # as a fraction of the steps
KINDS = ("vectors", "elmo", "cove", "bert", "gpt")
_LSTM_DEFAULTS = {"layers": 2, "batch_size": 32, "learning_rate": 3e-3}
DEFAULTS: dict[str, dict[str, Any]] = {
    "vectors": {"width": 100, "vocabulary_size": 200_000, "epochs": 10, "learning_rate": 0.025},
    "elmo": {"width": 256, "vocabulary_size": 20_000, "epochs": 2, **_LSTM_DEFAULTS},
    "cove": {"width": 128, "vocabulary_size": 8000, "epochs": 8, **_LSTM_DEFAULTS},
    "bert": {"width": 256, "layers": 4, "vocabulary_size": 8000, "epochs": 5, "batch_size": 32, "learning_rate": 1e-3},
}
DEFAULTS["gpt"] = DEFAULTS["bert"]


class Sizes(Options):
    """The settings that a user gives. Any that is left out takes the default for the kind of model."""

    words: PositiveInt | None = None
    """How many words of the text to train on; all by default."""
    width: int | None = Field(default=None, ge=8)
    """The hidden size."""
    layers: PositiveInt | None = None
    """The number of layers."""
    vocabulary_size: int | None = Field(default=None, ge=300)
    """The most entries in the vocabulary."""
    epochs: PositiveFloat | None = None
    """The passes over the text."""
    batch_size: PositiveInt | None = None
    """The passages in each step; 32 by default."""
    learning_rate: PositiveFloat | None = None
    """The peak learning rate."""
    seed: int = 42
    """For vectors, CoVe and ELMo. A transformer is pretrained with each of the study's `seeds`."""


class Recipe(Options):
    """The complete settings of a pretraining run."""

    kind: Literal["vectors", "elmo", "cove", "bert", "gpt"]
    words: PositiveInt | None = None
    width: PositiveInt
    layers: int = 0
    vocabulary_size: PositiveInt
    epochs: PositiveFloat
    batch_size: int = 0
    learning_rate: PositiveFloat
    seed: int

    @classmethod
    def of(cls, kind: str, sizes: Sizes) -> "Recipe":
        """Complete `sizes` with the defaults for this kind of model."""
        given = sizes.model_dump(include=set(Sizes.model_fields), exclude_none=True)
        return cls.parse({"kind": kind} | DEFAULTS[kind] | given)

    @property
    def is_transformer(self) -> bool:
        return self.kind in ("bert", "gpt")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "vectors" and (self.layers or self.batch_size or self.epochs % 1):
            raise ValueError("word vectors need a whole number of `epochs`, and have no `layers` or `batch_size`")
        if self.is_transformer and self.width % 8:
            raise ValueError(f"a transformer's `width` must be a multiple of 8, not {self.width}")
        return self
