"""Decides at what length a run's text is cut, and whether any of it is that long."""

from dataclasses import replace

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.config.settings import Finetune
from oolong.config.study import Continued
from oolong.jobs.adapt import AdaptedSets
from oolong.jobs.dataset import Dataset
from oolong.jobs.length_limit import LengthLimit, Prompt
from oolong.models.heads.base import Head
from oolong.models.tokenization.tokens import NO_LIMIT
from oolong.planning.models import ResolvedModel
from oolong.store.folder import Store
from oolong.tasks.cutting import may_be_too_long
from oolong.tasks.kinds.base import TaskFormat


def max_length_of(model: ResolvedModel, stage: str, settings: Finetune | Continued) -> int:
    """Return the stage's `max_length`. The default is the model's limit, and a stated one above that is refused."""
    limit = model.max_length or NO_LIMIT
    length = settings.max_length or limit
    if length > limit and "max_length" in settings.model_fields_set:
        raise InputError(f"{stage}.max_length: {model.title} takes at most {limit} tokens, not {length}")
    return min(length, limit)


def limit_of(
    model: ResolvedModel,
    data: Dataset,
    max_length: int,
    head: Head,
    task_format: TaskFormat | None,
    adapted: AdaptedSets | None,
    seed: int,
) -> LengthLimit:
    """Return the limit of a run. `model` must be the unshifted one."""
    limit = LengthLimit(model.provider.tokenizer, head, max_length, adapted=adapted)
    is_causal = model.family == "causal"
    if not (task_format and head.generates and data.task):
        return limit
    if data.task.shift_target and task_format.shots is None:
        limit = replace(limit, answer_length=task_format.max_answer_length)
    if model.max_length is None:
        return limit
    shots = task_format.shots
    prompt = Prompt(task_format, model.max_length, is_causal, data if shots else None, seed if shots else None)
    if (source := limit.tokenizer.source) is None:  # a job has yet to make it
        return replace(limit, prompt=prompt)
    key = ["room in a prompt", prompt.key_fields(), limit.key_fields()]
    with error_prefix(f"{model.title}, {data.source.name}"):
        return replace(limit, max_length=disk_cached(key, lambda: prompt.text_length(source.load(), max_length)))


def may_cut(limit: LengthLimit, data: Dataset, store: Store) -> bool:
    """Return False if no text is too long. Its shift jobs then need no limit, so all models can share them."""
    shortest = min(limit.max_length, limit.answer_length or NO_LIMIT)
    if limit.prompt or shortest == NO_LIMIT or limit.head.scores_texts:
        return bool(limit.prompt)

    def has_long_text(split: str) -> bool:
        examples = data.examples(split, "measuring")
        long = (each for each in examples if may_be_too_long(limit.head, each.fields, shortest))
        if limit.jobs:  # without its tokenizers, only bytes can be counted
            return any(long)
        return limit.cutter(store, data, split).cuts_any(long)

    key = ["has long text", data.key_fields(), limit.key_fields()]
    return bool(disk_cached(key, lambda: any(map(has_long_text, data.sizes))))
