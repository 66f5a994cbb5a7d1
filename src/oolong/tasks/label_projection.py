"""Shifting text while tracking where each character goes, so that tags and answers can follow their words."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from oolong.data.examples import Example
from oolong.data.text.offsets import AlignedText, attach_offsets
from oolong.data.text.words import Span
from oolong.shifts.condition import Rewriter, Trees
from oolong.shifts.morphology.drop import Drop

# Events that a shift job counts. The descriptions are stored in its record and shown in the report.
SPANS = "spans in all"
GATHERED = "spans that the shift would have torn or reordered, each moved as one unit"
TORN = "spans torn apart, and scored by word"
LOST = "tagged words or answers dropped, which count as wrong"


@dataclass(frozen=True)
class LabelProjector:
    """Applies a condition's text shifts to examples, and counts what they do to labelled spans."""

    rewriter: Rewriter
    counts: Counter[str]
    has_spans: bool = False  # the labels mark entities or answers
    whole_spans: bool = False  # each such span moves as one unit
    unscored: Drop | None = None  # the words that some condition drops. For a fair comparison, none is scored on them.

    def shift(
        self, example: Example, trees: Trees, spans: list[Span], segmented: bool = False
    ) -> tuple[list[str], AlignedText]:
        """Return the shifted fields, and the last of them aligned to the original. `spans` lie in that field."""
        units = spans if self.whole_spans else ()
        fields, aligned, regrouped = self.rewriter.rewrite_with_offsets(example.fields, trees, units, segmented)
        if self.rewriter.steps and spans:
            self.counts[SPANS] += len(spans)
            if self.whole_spans:
                self.counts[GATHERED] += regrouped
            else:
                self.counts[TORN] += sum(len(aligned.fragments(span)) > 1 for span in spans)
        return fields, aligned

    def unscored_characters(self, example: Example, trees: Trees) -> np.ndarray:
        """Return, for each character of the last field, whether it belongs only to unscored words."""
        mask = np.zeros(len(example.fields[-1]), bool)
        if self.unscored and trees and (positions := {word.position for word in self.unscored.targets(trees[-1])}):
            words = attach_offsets(trees[-1], example.fields[-1])
            # The scored words come last, since a contraction such as French "du" may hold one of each.
            for word in sorted(words, key=lambda word: word.position not in positions):
                mask[slice(*word.extent)] = word.position in positions
        return mask

    def count_lost(self, labels: int) -> None:
        if labels:
            self.counts[LOST] += labels
