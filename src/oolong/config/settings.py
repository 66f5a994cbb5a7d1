"""The value types that the sections of a study file share, and the `finetune` section."""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from oolong.common.options import Options


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _check_distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("give at least one")
    if len(set(values)) < len(values):
        raise ValueError(f"{Counter(values).most_common(1)[0][0]} is listed twice")
    return values


# `OneOrMore` accepts a single value in place of a list. `Distinct` refuses duplicates and an empty list.
OneOrMore = BeforeValidator(as_list)
Distinct = AfterValidator(_check_distinct)
Fraction = Annotated[float, Field(ge=0, lt=1)]
MaxLength = Annotated[int, Field(ge=8)]
PositiveInts = Annotated[tuple[PositiveInt, ...], OneOrMore, Distinct]
Strings = Annotated[tuple[str, ...], OneOrMore]
Scheduler = Literal["linear", "cosine", "constant"]
Regimes = Annotated[tuple[Literal["direct", "continued", "in-context"], ...], OneOrMore, Distinct]


class Finetune(Options):
    """The `finetune` section. Some methods and task kinds have defaults of their own."""

    learning_rates: Annotated[tuple[PositiveFloat, ...], OneOrMore, Distinct] = (2e-5, 4e-5)
    """Each is a separate run."""
    select: Literal["published", "held-out"] = "held-out"
    """How each seed's learning rate is chosen: on `held-out` training rows, or as `published`, on the main evaluation
    set, which biases the score upwards."""
    epochs: NonNegativeFloat | None = None
    """By default 3, or 5 for MRPC and WNLI. 0 scores the model as it is."""
    min_steps: PositiveInt | None = 200
    """A small training set is repeated until there are this many steps. There is no minimum with `null`, nor by default
    if `epochs` is given, or for `lm` and minimal pairs."""
    batch_size: PositiveInt = 32
    """The examples in each step."""
    max_length: MaxLength | None = None
    """In tokens. A longer text is cut before any shift. The default is the model's limit, and at most 1,024 for `lm`
    and minimal pairs, which are read in windows."""
    max_answer_length: PositiveInt = 30
    """In tokens. The default is 128 for generation."""
    beams: PositiveInt = 1
    """The beam width, for generation."""
    max_train: PositiveInt | None = None
    """Train on a sample of this many rows. It depends on the seed and not on the condition, and a smaller sample is
    part of a larger one."""
    max_eval: PositiveInt | None = None
    """Score a sample of this many rows, which is the same for every condition and seed."""
    warmup: Fraction = 0.0
    """The share of the steps over which the learning rate rises from zero."""
    weight_decay: NonNegativeFloat = 0
    """AdamW's weight decay. Biases and layer norms have none."""
    scheduler: Scheduler = "linear"
    """How the learning rate changes after the warm-up."""
    train: Literal["all", "embeddings"] = "all"
    """`embeddings` trains only the word embeddings and the new head. The report's `method` is then `embeddings`."""
    gradient_checkpointing: bool = False
    """Recompute each layer in the backward pass, to save memory."""
    keep_models: bool = False
    """Save each fine-tuned model in its job's `model/` folder, for `oolong predict`."""
    drop_rates_after: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Train every learning rate for this share of the steps, and then only the one with the lowest held-out loss."""
    stop_early: PositiveInt | None = None
    """Check the held-out loss at each tenth of the run, and stop after this many checks in a row with no gain."""
    held_out: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    """The share of the training rows, at most 1,000, that `drop_rates_after`, `stop_early` and `select: held-out` set
    aside. With one learning rate and no `stop_early`, no row is held out."""

    @property
    def prunes_learning_rates(self) -> bool:
        return self.drop_rates_after is not None and len(self.learning_rates) > 1

    @property
    def selects_on_held_out(self) -> bool:
        return self.select == "held-out" and len(self.learning_rates) > 1 and not self.prunes_learning_rates

    def overridden(self, *others: "Finetune") -> "Finetune":
        """Return a copy with the keys that `others` set explicitly. Later ones take precedence."""
        given = (other.model_dump(exclude_unset=True) for other in others)
        return self.model_copy(update={key: value for values in given for key, value in values.items()})
