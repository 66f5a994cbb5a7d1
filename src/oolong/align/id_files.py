"""Aligning a file of token ids, and writing the map as a table."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oolong.align.base import AlignmentMethod
from oolong.align.fit_score import fit_warning
from oolong.align.mapping import UNMAPPED
from oolong.align.passages import Passages
from oolong.align.problem import AlignmentProblem
from oolong.common.errors import InputError
from oolong.common.files import write_text
from oolong.data.text import read_lines
from oolong.models.pretrained import Pretrained
from oolong.models.surgery import match_special_tokens
from oolong.models.tokenizer import Tokenizer, vocabulary_size
from oolong.training.hardware import choose_hardware

_ID = re.compile(r"[0-9]{1,18}")
MIN_FRAMED = 20  # passages; with fewer, an ordinary token could start them all


@dataclass(frozen=True)
class Alignment:
    """For each id of the target text, the model's id and the confidence in it, from 0 to 1."""

    pairs: dict[int, tuple[int, float]] = field(repr=False)
    expected_accuracy: float  # the mean confidence over running tokens
    blind: bool
    fit: float | None
    warning: str | None

    def write(self, path: Path) -> None:
        rows = (f"{new}\t{old}\t{confidence:.4f}\n" for new, (old, confidence) in sorted(self.pairs.items()))
        write_text(path, "target_id\tsource_id\tconfidence\n" + "".join(rows))


def read_ids(path: Path) -> Passages:
    def parse(number: int, line: str) -> list[int]:
        for word in (word for word in line.split() if not _ID.fullmatch(word)):
            raise InputError(f"{path}, line {number}: '{word:.30}' is not a token id; write integers split by spaces")
        return [*map(int, line.split())]

    text = Passages.of(parse(number, line) for number, line in enumerate(read_lines(path), 1))
    if not len(text):
        raise InputError(f"{path}: the file has no ids; write one passage a line")
    return text


def align_ids(
    model: Pretrained,
    text: Passages,
    method: AlignmentMethod,
    source_text: list[str],
    tokenizer: Tokenizer | None,
    seed: int,
) -> Alignment:
    ids, counts = np.unique(text.ids, return_counts=True)
    text, special = _unframed(text, model)
    if tokenizer is None:  # ids may be any numbers, so make them consecutive
        rows, size, target_text = np.arange(len(ids)), len(ids), []
        text = Passages(np.searchsorted(ids, text.ids), text.offsets)
    elif ids[-1] >= (size := vocabulary_size(tokenizer)):
        raise InputError(f"the id {ids[-1]} is beyond the tokenizer's {size:,}; name the one that made these ids")
    else:
        rows, special = ids, match_special_tokens(model.tokenizer, tokenizer)
        target_text = tokenizer.batch_decode([passage.tolist() for passage in text], skip_special_tokens=True)
    found = method.align(
        AlignmentProblem(model, size, text, source_text, choose_hardware(), seed, tokenizer, target_text)
    )

    matched = zip(ids.tolist(), found.best()[rows].tolist(), found.certainty()[rows].tolist(), strict=True)
    pairs = {new: (special[new], 1.0) if new in special else (old, sure) for new, old, sure in matched}
    expected = float(np.average([sure for _, sure in pairs.values()], weights=counts))
    return Alignment(
        {new: pair for new, pair in pairs.items() if pair[0] != UNMAPPED},
        expected,
        method.blind,
        found.fit,
        fit_warning(found.fit),
    )


def _unframed(text: Passages, model: Pretrained) -> tuple[Passages, dict[int, int]]:
    """An id that starts every passage and occurs nowhere else is the start token. Then the same goes for the end."""
    special = {}
    for places, frame in zip((text.offsets[:-1], text.offsets[1:] - 1), model.frame, strict=True):
        id = text.ids[places[0]]
        if len(frame) != 1 or len(text) < MIN_FRAMED or not np.array_equal(np.flatnonzero(text.ids == id), places):
            break
        special[int(id)] = frame[0]
    return (Passages.of(ids[~np.isin(ids, list(special))] for ids in text) if special else text), special
