"""Which models can take which tasks, regimes, shifts and repairs. A misfit is the reason why not, or None."""

from collections.abc import Iterator, Sequence

from oolong.config.entries import TaskEntry
from oolong.config.settings import Finetune
from oolong.config.study import Continued
from oolong.models.head_inputs import WINDOWED_HEADS
from oolong.models.source import ModelSource
from oolong.planning.models import ResolvedModel
from oolong.planning.repairs import ResolvedRepair
from oolong.shifts.condition import Condition, needs_of
from oolong.shifts.order import FixedPermutation
from oolong.shifts.vocabulary import BorrowTokenizer
from oolong.shifts.word_swap import WordSwap
from oolong.tasks.kinds.base import TaskKind

_FAMILIES = {
    "encoder": "an encoder",
    "causal": "a causal model",
    "seq2seq": "an encoder-decoder",
    "words": "a word-level model",
}


def answers_in_text(model: ResolvedModel, kind: TaskKind, regime: str, settings: Finetune) -> bool:
    untrained = regime == "in-context" or settings.epochs == 0
    return kind.head == "text" or model.family == "seq2seq" or (model.family == "causal" and untrained)


def task_incompatibility(model: ResolvedModel, task: TaskEntry, regime: str, settings: Finetune) -> str | None:
    kind, family, info = task.task_kind, model.family, model.info
    writes = family in ("causal", "seq2seq") and not model.transfer.has_task_network
    what = _FAMILIES[family] + (" under a task network" if model.transfer.method == "frozen" else "")
    if (kind.head == "text" or regime == "in-context") and not writes:
        return f"it is {what}, which can't generate text; that takes a model such as GPT-2 or T5"
    if info and answers_in_text(model, kind, regime, settings) and writes:
        if not kind.text_to_text:
            how = "answers in text" if family == "seq2seq" else "answers in text when it is not trained"
            return f"{what} {how}, which suits classification and generation, not {kind.name}"
        if info.missing_lm_head and regime != "continued":
            return "its checkpoint has no language-model head to write with"
        if regime == "in-context" and model.transfer.method == "lora":
            return "nothing is trained in context, so LoRA has no meaning"
        return None if settings.train == "all" or model.transfer.method == "finetune" else _ONLY_EMBEDDINGS
    if kind.head == "span" and family == "causal":
        return "a causal model can't know where an answer starts before it has read it; use an encoder"
    if info and not model.transfer.has_task_network and kind.head not in info.heads:
        return f"transformers has no {kind.name} head for its architecture; use the method frozen"
    has_head = kind.head == "span" and info and info.answers_questions and model.transfer.method == "finetune"
    if settings.epochs == 0 and not (has_head and regime == "direct"):
        return "with `epochs: 0` its new head would stay random"
    return None if settings.train == "all" or model.transfer.method == "finetune" else _ONLY_EMBEDDINGS


_ONLY_EMBEDDINGS = "`train: embeddings` goes with the method finetune"


def pretraining_incompatibility(model: ResolvedModel, settings: Continued) -> str | None:
    if model.info is None:
        return "a word-level model is not pretrained further; pretrain one on shifted text with `oolong pretrain`"
    info = model.info
    if not info.has_lm_class:
        return "transformers has no masked LM for it; use the direct regime"
    if info.missing_lm_head and not settings.new_head and model.transfer.method != "random":
        return (
            f"its checkpoint lacks a language-model head ({info.missing_lm_head[0]}); to continue pretraining with "
            "a newly drawn one, set `continued: {new_head: true}`"
        )
    return None


def condition_incompatibility(
    model: ResolvedModel, task: TaskEntry, condition: Condition, repair: ResolvedRepair | None
) -> str | None:
    borrows = any(isinstance(shift, BorrowTokenizer) for shift in condition.shifts)
    if model.info is None and (borrows or "tokenizer" in needs_of(condition.text_shifts)):
        return "it reads whole words, and has no tokenizer"
    if repair is None:
        return None
    source = model.provider.origin
    if not isinstance(source, ModelSource) or model.family == "seq2seq" or model.transfer.method == "random":
        return "a repair needs a pretrained encoder or causal model"
    if repair.stages.steps and (source.info.missing_lm_head or not source.info.has_lm_class):
        return "it has no language-model head for a repair to train with; leave out `train`"
    if not condition.model_shifts and (task.task_kind.head in WINDOWED_HEADS or task.shift_target):
        return "a word swap is repaired on the text alone, and this task's labels are tied to the swapped text"
    return None


def confound_warnings(model: ResolvedModel, condition: Condition, seeds: Sequence[int]) -> Iterator[str]:
    """Pairings that run, but don't measure what they seem to."""
    if model.transfer.method == "scratch" and condition.model_shifts:
        yield f"{model.title} has no pretrained embeddings, so {condition.model_shifts[0].name} changes nothing for it."
    record = model.pretraining or {}
    for shift in (each for each in condition.text_shifts if isinstance(each, WordSwap | FixedPermutation)):
        if earlier := [each for each in record.get("shifts", []) if each["shift"] == shift.name]:
            seed, has_list = record["recipe"]["seed"], not isinstance(shift, WordSwap) or shift.vocabulary
            if not has_list or shift.identity() not in earlier or list(seeds) != [seed]:
                yield (
                    f"{model.title} was pretrained under another {shift.name} than that of {condition.label}, so on "
                    f"another language. For the same one, set `seeds: [{seed}]`, and give both the same options"
                    + (", with a `vocabulary` file." if isinstance(shift, WordSwap) else ".")
                )
