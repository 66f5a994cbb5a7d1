"""The base class for validated options, which turns pydantic's errors into one-line messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from oolong.common.errors import InputError, unknown_name


class Options(BaseModel):
    """An immutable pydantic model that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                if not cls.model_fields:
                    raise ValueError(f"takes no options, but was given '{key}'")
                raise ValueError(str(unknown_name("key", key, cls.model_fields)))
        return values

    @classmethod
    def parse(cls, values: object) -> Self:
        """Validate `values`, and raise an `InputError` that lists every problem."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError("; ".join(_describe_problem(problem) for problem in error.errors())) from None


def _describe_problem(problem: Any) -> str:
    """Format one pydantic error as `key.path[0]: cause`."""
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    if problem["type"] == "value_error":
        cause = problem["msg"].removeprefix("Value error, ")
    elif problem["type"] == "missing":
        cause = "this key is required"
    elif problem["type"] == "model_type":
        cause = f"expected keys and values, not {problem['input']!r:.60}"
    else:
        cause = problem["msg"].replace("Input should", "should").replace("tuple", "list")
        cause += f" (got {problem['input']!r:.60})"
    return f"{place.lstrip('.')}: {cause}" if place else str(cause)


@contextmanager
def error_prefix(place: object) -> Iterator[None]:
    """Prefix `place` to the message of any `InputError` raised in the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
