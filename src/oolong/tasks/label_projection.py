"""Shifting text while tracking where each character goes, so that tags and answers can follow their words."""

from collections import Counter
from dataclasses import dataclass

from oolong.data.examples import Example
from oolong.data.text.offsets import AlignedText
from oolong.data.text.words import Span
from oolong.shifts.condition import Rewriter, Trees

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

    def count_lost(self, labels: int) -> None:
        if labels:
            self.counts[LOST] += labels
