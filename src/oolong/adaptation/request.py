"""What to adapt, and from what. This module imports no torch, so planning can use it."""

from dataclasses import dataclass, field
from typing import Any

from oolong.models.donor import Donor
from oolong.models.source import ModelSource
from oolong.parallel.files import LanguageFiles

BATCH_TOKENS = 600  # in a step of distillation
MAX_STEPS = 800  # the longest that distillation runs by default


@dataclass(frozen=True)
class Request:
    """Without `steps` or `minutes`, each kind of training has its own default length."""

    model: ModelSource
    files: LanguageFiles
    seed: int
    vocabulary_size: int | None = None
    steps: int | None = None
    minutes: float | None = None
    options: dict[str, Any] = field(default_factory=dict)  # the other arguments of `adapt`, which the sources take
    donor: Donor | None = None
    languages: tuple[str, ...] = ()  # their names, if the user gave any, for the model card
