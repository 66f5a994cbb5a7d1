"""Aligning a file of token ids, and writing the map as a table."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oolong.align.base import AlignmentMethod
from oolong.align.fit_score import fit_warning
from oolong.align.mapping import UNMAPPED
from oolong.align.problem import AlignmentProblem
from oolong.common.errors import InputError
from oolong.common.files import write_text
from oolong.data.formats.text_files import read_lines
from oolong.models.pretrained import Pretrained
from oolong.models.surgery import match_special_tokens
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.training.hardware import choose_hardware

_ID = re.compile(r"[0-9]{1,18}")
MIN_PASSAGES = 20  # to detect start and end tokens; with fewer, an ordinary token could start them all


@dataclass(frozen=True)
class Alignment:
    """The result of `align_ids`. `pairs` maps each target id to the model's id and a confidence from 0 to 1."""

    pairs: dict[int, tuple[int, float]] = field(repr=False)
    expected_accuracy: float  # the mean confidence over all token occurrences
    blind: bool
    fit: float | None  # for a blind method: how closely the mapped text's bigrams follow the source's, at most 1
    warning: str | None  # set if the fit shows that alignment failed

    def write(self, path: Path) -> None:
        """Write the pairs as a TSV file."""
        rows = (f"{new}\t{old}\t{confidence:.4f}\n" for new, (old, confidence) in sorted(self.pairs.items()))
        write_text(path, "target_id\tsource_id\tconfidence\n" + "".join(rows))


def read_ids(path: Path, encoding: str | None = None) -> Tokens:
    """Read a file that has one passage on each line, as integers separated by spaces."""

    def parse(number: int, line: str) -> list[int]:
        if word := next((word for word in line.split() if not _ID.fullmatch(word)), None):
            raise InputError(f"{path}, line {number}: '{word:.30}' is not a token id; write integers split by spaces")
        return [*map(int, line.split())]

    text = Tokens.of(parse(number, line) for number, line in enumerate(read_lines(path, encoding), 1))
    if not len(text):
        raise InputError(f"{path}: the file has no ids; write one passage on each line")
    return text


def align_ids(
    model: Pretrained, ids: Tokens, method: AlignmentMethod, source: list[str], tokenizer: Tokenizer | None, seed: int
) -> Alignment:
    """Map the target `ids` to the model's. `tokenizer` is the one that produced them, if it is known."""
    types, counts = np.unique(ids.ids, return_counts=True)
    target, special = _strip_start_and_end(ids, model)
    if tokenizer is None:  # ids may be any numbers, so make them consecutive
        rows = np.arange(len(types))
        size = len(types)
        target_text = []
        target = target.with_ids(np.searchsorted(types, target.ids))
    else:
        size = vocabulary_size(tokenizer)
        if types[-1] >= size:
            raise InputError(f"the id {types[-1]} is beyond the tokenizer's {size:,} tokens; name the one that made it")
        rows = types
        special = match_special_tokens(model.tokenizer, tokenizer)
        target_text = tokenizer.batch_decode([each.tolist() for each in target.passages()], skip_special_tokens=True)
    problem = AlignmentProblem(model, size, target, source, choose_hardware(), seed, tokenizer, target_text)
    mapping = method.align(problem)

    matches = zip(types.tolist(), mapping.best()[rows].tolist(), mapping.confidences()[rows].tolist(), strict=True)
    pairs = {new: (special[new], 1.0) if new in special else (old, confidence) for new, old, confidence in matches}
    expected_accuracy = float(np.average([confidence for _, confidence in pairs.values()], weights=counts))
    mapped = {new: pair for new, pair in pairs.items() if pair[0] != UNMAPPED}
    return Alignment(mapped, expected_accuracy, method.blind, mapping.fit, fit_warning(mapping.fit))


def _strip_start_and_end(text: Tokens, model: Pretrained) -> tuple[Tokens, dict[int, int]]:
    """Return the text without its start and end tokens, and the model's id for each of those.

    An id that starts every passage and occurs nowhere else is taken as the start token. If there is one, the end
    token is detected in the same way.
    """
    special: dict[int, int] = {}
    if len(text) < MIN_PASSAGES:
        return text, special
    for edges, boundary_ids in zip((text.offsets[:-1], text.offsets[1:] - 1), model.boundary_ids, strict=True):
        id = text.ids[edges[0]]
        if len(boundary_ids) != 1 or not np.array_equal(np.flatnonzero(text.ids == id), edges):
            break
        special[int(id)] = boundary_ids[0]
    return Tokens.of(ids[~np.isin(ids, list(special))] for ids in text.passages()), special
