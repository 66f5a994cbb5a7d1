"""The settings that suit each way of using a model, and each kind of task. Any that a study gives come first."""

from typing import Any

from oolong.config.settings import Finetune
from oolong.planning.models import ResolvedModel
from oolong.tasks.kinds.base import TaskKind

FAR_OFF = 10  # times

_TASK_NETWORK = {"learning_rates": (1e-3, 3e-3), "epochs": 10, "min_steps": 300}
_BY_METHOD: dict[str, dict[str, Any]] = {
    "random": {"learning_rates": (1e-4, 3e-4), "epochs": 10, "min_steps": 300, "warmup": 0.1},
    "lora": {"learning_rates": (3e-4, 1e-3)},
}
_BY_FAMILY = {"causal": (5e-5, 1e-4), "seq2seq": (3e-4, 1e-3)}


def full_training_rates(model: ResolvedModel | None) -> tuple[float, ...]:
    """For training all of a pretrained transformer."""
    if model is None or model.info is None:
        return Finetune().learning_rates
    if model.pretraining:  # so small that it hardly moves at BERT's rates
        return (1e-4, 3e-4)
    return _BY_FAMILY.get(model.family, Finetune().learning_rates)


def default_settings(model: ResolvedModel | None, kind: TaskKind) -> Finetune:
    """`model` is None if it can't be reached."""
    usual: dict[str, Any] = {"learning_rates": full_training_rates(model), **kind.finetune_defaults}
    if model:
        usual |= _TASK_NETWORK if model.transfer.has_task_network else _BY_METHOD.get(model.transfer.method, {})
    return Finetune.model_construct(_fields_set=set(), **usual)


def settings_for(usual: Finetune, *given: Finetune) -> Finetune:
    """Epochs that were asked for are not stretched to a method's own `min_steps`."""
    settings = usual.overridden(*given)
    stretched = "min_steps" in settings.model_fields_set or "epochs" not in settings.model_fields_set
    return settings if stretched else settings.model_copy(update={"min_steps": None})


def rate_warning(model: ResolvedModel, usual: Finetune, settings: Finetune) -> str | None:
    """A study-wide rate that suits one rung can cripple another, and look like a finding."""
    rates, suited = settings.learning_rates, usual.learning_rates
    if max(rates) * FAR_OFF > min(suited) and min(rates) < max(suited) * FAR_OFF and max(rates) < 1:
        return None
    written = (" and ".join(f"{rate:g}" for rate in each) for each in (rates, suited))
    return f"{model.title} is trained at {next(written)}, far from the usual {next(written)} for such a model."
