"""Default fine-tuning settings for each transfer method and kind of task. A study's own settings override them."""

from typing import Any

from oolong.config.settings import Finetune
from oolong.planning.models import ResolvedModel
from oolong.tasks.kinds.base import TaskKind

WARNING_RATIO = 10  # warn about learning rates that differ from the defaults by this factor or more

_RATES_BY_FAMILY = {"causal": (5e-5, 1e-4), "seq2seq": (3e-4, 1e-3)}


def full_training_rates(model: ResolvedModel | None) -> tuple[float, ...]:
    """Return the default learning rates for training all the weights of a pretrained transformer."""
    if model is None or model.info is None:
        return Finetune().learning_rates
    if model.pretraining_record or model.new:  # Oolong pretrained it, so it is small and hardly learns at BERT's rates
        return (1e-4, 3e-4)
    return _RATES_BY_FAMILY.get(model.family, Finetune().learning_rates)


def default_settings(model: ResolvedModel | None, kind: TaskKind) -> Finetune:
    """Return the defaults for this model and kind of task. `model` is None if it is unreachable."""
    values: dict[str, Any] = {"learning_rates": full_training_rates(model), **kind.finetune_defaults}
    if kind.head.scores_texts:  # it has no new head to learn, and would only memorise a text that is repeated
        values["min_steps"] = None
    if model:
        values |= model.transfer.defaults
    return Finetune.model_construct(_fields_set=set(), **values)


def merge_settings(defaults: Finetune, *overrides: Finetune) -> Finetune:
    """Apply `overrides` to the defaults, in order.

    An explicit `epochs` switches off the default `min_steps`, so that training is no longer than was asked for.
    """
    settings = defaults.overridden(*overrides)
    keep_min_steps = "min_steps" in settings.model_fields_set or "epochs" not in settings.model_fields_set
    return settings if keep_min_steps else settings.model_copy(update={"min_steps": None})


def rate_warning(model: ResolvedModel, defaults: Finetune, settings: Finetune) -> str | None:
    """Return a warning if the learning rates are far from the model's defaults, or None.

    A study-wide rate that suits one model can cripple another, and the low score would look like a finding.
    """
    rates = settings.learning_rates
    low, high = min(defaults.learning_rates), max(defaults.learning_rates)
    if max(rates) * WARNING_RATIO > low and min(rates) < high * WARNING_RATIO and max(rates) < 1:
        return None
    actual, expected = (" and ".join(f"{rate:g}" for rate in group) for group in (rates, defaults.learning_rates))
    return f"{model.title} is trained at the learning rate {actual}, far from the default {expected} for such a model."
