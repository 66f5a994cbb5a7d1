"""Checks that a model can be used with a task, a regime, a condition and a repair.

Each `*_incompatibility` function returns None if the combination works. Otherwise it returns the reason, as a clause
that the caller puts into an error message.
"""

from collections.abc import Sequence

from oolong.config.entries import TaskEntry
from oolong.config.settings import Finetune
from oolong.config.study import Continued
from oolong.models.source import ModelSource
from oolong.planning.models import ResolvedModel
from oolong.planning.repairs import ResolvedRepair, shifts_vocabulary
from oolong.shifts.condition import Condition, in_pieces, needs_of
from oolong.shifts.morphology.drop import Drop
from oolong.shifts.morphology.lemmatize import Lemmatize
from oolong.shifts.order import FixedPermutation
from oolong.shifts.vocabulary import BorrowTokenizer
from oolong.shifts.word_swap import WordSwap
from oolong.tasks.kinds.base import TaskKind

_FAMILY_DESCRIPTIONS = {
    "encoder": "an encoder",
    "causal": "a causal model",
    "seq2seq": "an encoder-decoder",
    "words": "a word-level model",
}


def answers_in_text(model: ResolvedModel, kind: TaskKind, regime: str, settings: Finetune) -> bool:
    """Return whether this run answers with the language-model head, rather than with a new task head."""
    if kind.head.generates or model.family == "seq2seq":
        return True
    lacks_head = settings.epochs == 0 and not model.works_untrained(kind.head)
    return model.family == "causal" and (regime == "in-context" or lacks_head)


def scores_by_likelihood(model: ResolvedModel, kind: TaskKind, settings: Finetune) -> bool:
    """Return whether this run scores texts with the language-model head."""
    return kind.by_likelihood and (kind.head.scores_texts or settings.epochs == 0 or model.family == "seq2seq")


def task_incompatibility(model: ResolvedModel, kind: TaskKind, regime: str, settings: Finetune) -> str | None:
    """Return why the model can't do this kind of task in this regime, or None."""
    method = model.transfer
    is_plain = method.tunes_checkpoint and regime == "direct" and settings.train == "all"
    if model.adapts and not (is_plain and model.family == "encoder"):
        return "`adapt` needs an encoder with the method finetune, the direct regime and `train: all`"
    if kind.by_likelihood and regime == "in-context":
        return f"a {kind.name} task has no prompt; without a `train`, the direct regime scores the model as it is"
    if scores_by_likelihood(model, kind, settings):
        return _likelihood_incompatibility(model, kind, regime)
    if method.probes_layers and not kind.head.can_probe:
        return "a probe predicts a class, a score or tags"
    if method.probes_layers and settings.keep_models:
        return "a probe is not saved; set `keep_models: false` in its entry's `finetune`"
    if reason := model.limit(*method.limits):
        return reason
    if (kind.head.generates or regime == "in-context") and not model.can_generate:
        wrapped = " under a task network" if model.info and method.has_task_network else ""
        description = _FAMILY_DESCRIPTIONS[model.family] + wrapped
        return f"it is {description}, which can't generate text; use a model such as GPT-2 or T5"
    if model.can_generate and answers_in_text(model, kind, regime, settings):
        reason = _text_incompatibility(model, kind, regime)
    else:
        reason = _head_incompatibility(model, kind, regime, settings)
    if reason is None and settings.train != "all" and not method.tunes_checkpoint:
        return "`train: embeddings` works only with the method finetune"
    return reason


def _likelihood_incompatibility(model: ResolvedModel, kind: TaskKind, regime: str) -> str | None:
    if model.adapts:
        return "`adapt` replaces the word embeddings, but not the language-model head that scores text"
    if model.info is None or model.transfer.has_task_network:
        return "it needs a transformer's language-model head, which this method doesn't have"
    lacks_head = model.info.missing_lm_head and regime != "continued" and model.transfer.is_pretrained
    if lacks_head or not model.info.has_lm_class:
        return "its checkpoint has no language-model head, which it needs to score text"
    return kind.head.incompatibility(model.family) or model.limit(*model.transfer.limits, "language model")


def _text_incompatibility(model: ResolvedModel, kind: TaskKind, regime: str) -> str | None:
    if reason := model.limit("language model", *(["generation"] if kind.head.generates else [])):
        return reason
    if not kind.text_to_text:
        how = "answers in text" if model.family == "seq2seq" else "answers in text when it is not trained"
        return f"{_FAMILY_DESCRIPTIONS[model.family]} {how}, which suits classification and generation, not {kind.name}"
    if model.info and model.info.missing_lm_head and regime != "continued":
        return "its checkpoint has no language-model head, which it needs to generate text"
    if regime == "in-context" and not model.transfer.trains_transformer:
        return "the in-context regime trains nothing, so LoRA would have no effect"
    return None


def _head_incompatibility(model: ResolvedModel, kind: TaskKind, regime: str, settings: Finetune) -> str | None:
    head = kind.head
    if reason := head.incompatibility(model.family):
        return reason
    if model.info is None or model.transfer.has_task_network:
        if not head.fits_task_network:
            return f"a task network can't learn a {kind.name} task; use a transformer with the method finetune or lora"
    elif reason := model.limit(head.name):
        return reason
    elif head.has_new_weights and head.auto_class not in model.info.auto_classes:
        return f"transformers has no {kind.name} head for its architecture; use the method frozen"
    if settings.epochs == 0 and not model.works_untrained(head):
        return "with no `train`, or with `epochs: 0`, its new head would stay random"
    if settings.epochs == 0 and regime != "direct" and head.has_new_weights:
        return "continued pretraining changes what its head reads, so the head needs a `train` file and some `epochs`"
    return None


def pretraining_incompatibility(model: ResolvedModel, settings: Continued) -> str | None:
    """Return why the model can't have continued pretraining, or None."""
    if (info := model.info) is None:
        return "a word-level model has no such stage; pretrain one on shifted text with `oolong pretrain`"
    if model.new:
        return "it is pretrained on each condition's corpus already; give it `regimes: [direct]`"
    if reason := model.limit("language model"):
        return reason
    if not info.has_lm_class:
        return "transformers has no language-model class for its architecture; use the direct regime"
    if info.missing_lm_head and not settings.new_head and model.transfer.is_pretrained:
        remedy = "to continue pretraining with a randomly initialised one, set `continued: {new_head: true}`"
        return f"its checkpoint lacks a language-model head ({info.missing_lm_head[0]}); {remedy}"
    return None


def condition_incompatibility(
    model: ResolvedModel, task: TaskEntry, condition: Condition, repair: ResolvedRepair | None
) -> str | None:
    """Return why the model can't be run on the task under this condition and repair, or None."""
    swaps_tokenizer = any(isinstance(shift, BorrowTokenizer) for shift in condition.shifts)
    if model.info is None and (swaps_tokenizer or "tokenizer" in needs_of(condition.text_shifts)):
        return "it is a word-level model, and has no tokenizer"
    if (model.new or not model.transfer.needs_model) and condition.model_shifts:
        cause = f"it starts from random weights, so {condition.model_shifts[0].name} has nothing to change"
        return f"{cause}; put it in a study without that condition"
    if task.task_kind.name == "lm" and any(isinstance(shift, Drop | Lemmatize) for shift in condition.shifts):
        return "it is scored in bits per byte of the unshifted text, so what the shift removes would count as a gain"
    if in_pieces(condition.text_shifts) and task.task_kind.by_likelihood and not task.task_kind.head.scores_texts:
        return "each choice would be split into subwords without the space before it, which alone changes its score"
    if in_pieces(condition.text_shifts) and model.own_head(task.task_kind.head).has_prompts:
        return "its prompts would be misread in front of text that is split into subwords"
    if in_pieces(condition.text_shifts) and (repair or task.shift_target):
        return "its text is split into subwords, which can't be repaired, nor be a target to generate"
    if model.adapts and (shifts_vocabulary(condition) or "tokenizer" in needs_of(condition.text_shifts)):
        return "`adapt` replaces its vocabulary, so a condition can't also change or use that"
    if (condition.model_shifts or model.adapts) and (reason := model.limit("vocabulary")):
        return f"its embeddings can't be changed, since {reason}"
    if repair is None:
        return None
    if repair.stages.steps and (reason := model.limit("language model")):
        return reason
    source = model.provider.origin
    if not isinstance(source, ModelSource) or model.family == "seq2seq" or not model.transfer.is_pretrained:
        return "a repair needs a pretrained encoder or causal model"
    if repair.stages.steps and not source.info.has_lm_head:
        return "it has no language-model head for a repair to train with; leave out `train`"
    if not condition.model_shifts and (task.task_kind.head.has_windows or task.shift_target):
        return "a word swap is repaired on the text alone, and this task's labels are tied to the swapped text"
    return None


def language_incompatibility(model: ResolvedModel, condition: Condition, seeds: Sequence[int]) -> str | None:
    """Return why a shift that the model was pretrained under would give another language in this study, or None."""
    record = model.pretraining_record or {}
    for shift in (shift for shift in condition.text_shifts if isinstance(shift, WordSwap | FixedPermutation)):
        if pretrained_with := [entry for entry in record.get("shifts", []) if entry["shift"] == shift.name]:
            # Without a `vocabulary` file, a word swap depends on the text that its words were counted in.
            seed = record["recipe"]["seed"]
            reproducible = not isinstance(shift, WordSwap) or shift.vocabulary
            if not reproducible or shift.identity() not in pretrained_with or list(seeds) != [seed]:
                options = "options, with a `vocabulary` file" if isinstance(shift, WordSwap) else "options"
                remedy = f"set `seeds: [{seed}]`, and give both the same {options}"
                return f"it was pretrained under another {shift.name}, so on another language; {remedy}"
    return None
