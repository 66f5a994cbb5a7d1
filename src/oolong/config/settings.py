"""What the parts of a study file share: kinds of value, and the settings of fine-tuning."""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from oolong.common.options import Options


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("give at least one")
    if len(set(values)) < len(values):
        raise ValueError(f"{Counter(values).most_common(1)[0][0]} is listed twice")
    return values


OneOrMore, Distinct = BeforeValidator(as_list), AfterValidator(_distinct)
Share = Annotated[float, Field(ge=0, lt=1)]
Length = Annotated[int, Field(ge=8)]
Amounts = Annotated[tuple[PositiveInt, ...], OneOrMore, Distinct]
Texts = Annotated[tuple[str, ...], OneOrMore]
Regimes = Annotated[tuple[Literal["direct", "continued", "in-context"], ...], OneOrMore, Distinct]


class Finetune(Options):
    """These defaults are the published protocol's. Other methods and kinds of task have their own."""

    learning_rates: Annotated[tuple[PositiveFloat, ...], OneOrMore, Distinct] = (2e-5, 4e-5)
    select: Literal["published", "held-out"] = "published"  # how a rate is chosen
    epochs: NonNegativeFloat | None = None  # the task's own: 3, or 5 for MRPC and WNLI
    min_steps: PositiveInt | None = None  # a small training set is gone through until there are this many
    batch_size: PositiveInt = 32
    max_length: Length = 128
    max_answer_length: PositiveInt = 30
    beams: PositiveInt = 1
    max_train: PositiveInt | None = None
    max_eval: PositiveInt | None = None
    warmup: Share = 0.0
    train: Literal["all", "embeddings"] = "all"
    keep_models: bool = False
    # Savings that change the protocol.
    drop_rates_after: Annotated[float, Field(gt=0, lt=1)] | None = None
    stop_early: PositiveInt | None = None
    held_out: Annotated[float, Field(gt=0, le=0.5)] = 0.1

    @property
    def prunes_learning_rates(self) -> bool:
        return self.drop_rates_after is not None and len(self.learning_rates) > 1

    @property
    def selects_on_held_out(self) -> bool:
        return self.select == "held-out" and len(self.learning_rates) > 1 and not self.prunes_learning_rates

    def overridden(self, *others: "Finetune") -> "Finetune":
        return self.model_copy(update={key: value for other in others for key, value in other.given().items()})
