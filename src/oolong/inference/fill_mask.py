"""Fills in blanks with a masked language model, after applying a condition's shifts."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from oolong.common.errors import InputError
from oolong.data.examples import Example
from oolong.data.parsing.parsers import Parser
from oolong.data.parsing.trees import with_trees
from oolong.models.execution.forward import ForwardPass
from oolong.models.source import ModelSource
from oolong.models.tokenization.tokens import NO_LIMIT, tokenize
from oolong.shifts.base import ShiftContext
from oolong.shifts.condition import Condition, Rewriter, shift_model
from oolong.training.hardware import choose_hardware
from oolong.training.objective import Instance
from oolong.training.runner import MicroBatchRunner

BLANK = "[MASK]"
_BLANKS = re.compile(r"\[MASK\]|<mask>|_{3,}")
_PLACEHOLDER = "something"  # replaces each blank while the text is parsed and shifted

# The built-in sentences, by the skill that each one tests.
PROBES = {
    "facts": ["Lisbon is the capital of [MASK].", "Bees make wax and [MASK]."],
    "syntax": ["The keys that my sister lost [MASK] still missing.", "She is very proud [MASK] her garden."],
    "coreference": ["The twins said that [MASK] were both hungry.", "My uncle cut [MASK] while he was shaving."],
    "word meaning": ["A puppy is a young [MASK].", "The tea was not hot, it was [MASK]."],
    "sentiment": [
        "I fell asleep twice and left early. The play was [MASK].",
        "We cheered until our throats hurt. The concert was [MASK].",
    ],
    "reasoning": [
        "It had rained all night, so the grass was [MASK].",
        "The piano would not go through the door, because the door was too [MASK].",
    ],
    "arithmetic": ["I had three pears and ate one, so I had [MASK] left.", "The next number in 2, 4, 6, 8 is [MASK]."],
}


def fill_masks(
    source: ModelSource, texts: Sequence[str], condition: Condition, seed: int, top: int, parser: Parser | None
) -> list[dict[str, Any]]:
    """Return a row for each text, with what the model read and the `top` most probable tokens for each blank.

    The blanks are listed in their original order, even if a shift moves them.
    """
    model = shift_model(source.load(), condition.model_shifts, seed)
    tokenizer = model.tokenizer
    examples = [_with_placeholders(row, text) for row, text in enumerate(texts)]
    word_counts = Counter(word for example in examples for word in example.fields[0].split())
    rewriter = Rewriter(condition.text_shifts, ShiftContext(seed, lambda: word_counts, source.tokenizer))
    shifted = []
    orders = []  # orders[row][i] is the rank of blank i among the blanks of the shifted text
    for example, trees in with_trees(examples, parser, check=False, place="the text"):
        aligned = rewriter.rewrite_with_offsets(example.fields, trees).last_field
        spans = [aligned.fragments(span)[:1] for span in example.label]
        if not all(spans):
            raise InputError(f"{condition.label} removes a blank from '{texts[example.row]:.60}'")
        text = aligned.text
        for ((start, end),) in sorted(spans, reverse=True):
            text = text[:start] + BLANK + text[end:]
        shifted.append(text)
        orders.append(np.argsort(np.argsort([start for ((start, _),) in spans])))

    masked = ([text.replace(BLANK, tokenizer.mask_token)] for text in shifted)
    tokens = tokenize(tokenizer, masked, source.info.max_length or NO_LIMIT)
    items = []
    for row, order in enumerate(orders):
        positions = np.flatnonzero(tokens[row].ids == tokenizer.mask_token_id)
        if len(positions) != len(order) or not tokens.ends_text(row):
            raise InputError(f"'{texts[row]:.60}' is too long for the model to read whole; shorten it")
        items.append(Instance(tokens[row], order, positions[order]))
    forward = ForwardPass(model.language_model(seed), segments=model.uses_segments, pad_id=model.pad_id)

    def top_tokens(batch: list[Instance]) -> list[list[Any]]:
        # [blanks in the batch, vocabulary]
        logits = forward.token_logits([item.inputs for item in batch], [item.positions for item in batch])
        probabilities, ids = logits.float().softmax(-1).topk(min(top, logits.shape[1]))
        rows = zip(ids.tolist(), probabilities.tolist(), strict=True)
        blanks = ([[tokenizer.decode([id]).strip(), p] for id, p in zip(*row, strict=True)] for row in rows)
        return [[next(blanks) for _ in item.positions] for item in batch]

    filled = MicroBatchRunner(forward, choose_hardware()).map(items, top_tokens)
    return [
        {"text": text, "condition": condition.label, "read": read, "prediction": prediction}
        for text, read, prediction in zip(texts, shifted, filled, strict=True)
    ]


def _with_placeholders(row: int, text: str) -> Example:
    """Replace each blank by a placeholder word. The example's label holds the placeholders' character spans."""
    filled, *parts = _BLANKS.split(text)
    if not parts:
        raise InputError(f"'{text:.60}' has no blank; write one as {BLANK} or ___")
    spans = []
    for part in parts:
        spans.append((len(filled), len(filled) + len(_PLACEHOLDER)))
        filled += _PLACEHOLDER + part
    return Example(row, (filled,), spans)
