"""What to pretrain, and how. It imports no torch."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from oolong.common.options import Options

FORMAT = 1  # of the record
RECORD = "pretraining.json"
KINDS = ("vectors", "elmo", "cove", "bert", "gpt")
_TRANSFORMER = {
    "width": 256,
    "layers": 4,
    "vocabulary_size": 8000,
    "epochs": 5,
    "batch_size": 32,
    "learning_rate": 1e-3,
}
DEFAULTS: dict[str, dict[str, Any]] = {
    "vectors": {"width": 100, "vocabulary_size": 200_000, "epochs": 10, "learning_rate": 0.025},
    "elmo": {
        "width": 256,
        "layers": 2,
        "vocabulary_size": 20_000,
        "epochs": 2,
        "batch_size": 32,
        "learning_rate": 3e-3,
    },
    "cove": {"width": 128, "layers": 2, "vocabulary_size": 8000, "epochs": 8, "batch_size": 32, "learning_rate": 3e-3},
    "bert": _TRANSFORMER,
    "gpt": _TRANSFORMER,
}


class Sizes(Options):
    """What is left out is the kind's default."""

    words: PositiveInt | None = None  # of the text; all by default
    width: int | None = Field(default=None, ge=8)
    layers: PositiveInt | None = None
    vocabulary_size: int | None = Field(default=None, ge=300)
    epochs: PositiveFloat | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    seed: int = 42


class Recipe(Options):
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
        given = sizes.model_dump(include=set(Sizes.model_fields), exclude_none=True)
        return cls.parse({"kind": kind} | DEFAULTS[kind] | given)

    def key_fields(self) -> dict[str, Any]:
        sizes = {"width": self.width, "layers": self.layers, "vocabulary_size": self.vocabulary_size}
        training = {"epochs": self.epochs, "batch_size": self.batch_size, "learning_rate": self.learning_rate}
        return {"kind": self.kind, "words": self.words, **sizes, **training, "seed": self.seed}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "vectors" and (self.layers or self.batch_size or self.epochs % 1):
            raise ValueError("word vectors take whole `epochs`, and have no `layers` or `batch_size`")
        if self.kind in ("bert", "gpt") and self.width % 8:
            raise ValueError(f"a transformer's `width` is a multiple of 8, not {self.width}")
        return self
