"""Shifting an example, with its labels carried along, into a row of the store."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from oolong.data.examples import Example
from oolong.shifts.condition import Rewriter, Trees
from oolong.tasks.tags import entities

SPANS = "spans in all"
GATHERED = "spans that the shift would have torn or reordered, each moved as one unit"
TORN = "spans torn apart, and scored by word"
LOST = "tagged words or answers dropped, which count as wrong"


@dataclass(frozen=True)
class Carrier:
    kind: str | None  # None for running text
    rewriter: Rewriter
    counts: Counter[str]
    has_spans: bool = False  # entities or answers
    whole_spans: bool = False

    def schema(self) -> Any:
        import pyarrow as pa

        texts, numbers = pa.list_(pa.string()), pa.list_(pa.int32())
        own = {
            "classification": {"label": pa.string()},
            "tagging": {"label": texts, "original": texts, "anchors": numbers},
            "qa": {"label": texts, "original": texts, "span": numbers, "starts": numbers, "ends": numbers},
            "generation": {"label": texts, "original": texts},
        }
        return pa.schema({"row": pa.int64(), "text": texts} | own.get(self.kind or "", {"label": pa.float64()}))

    def row(self, example: Example, trees: Trees) -> dict[str, Any]:
        if self.kind == "tagging":
            return {"row": example.row} | self._tagged(example, trees)
        if self.kind == "qa":
            return {"row": example.row} | self._answered(example, trees)
        text, label, original = self.rewriter.fields(example.fields, trees), example.label, example.fields
        if self.kind == "generation" and label is None:  # the references came as fields, to be shifted too
            text, label, original = text[:1], text[1:], (text[0],)
        return {"row": example.row, "text": text, "label": label, "original": original}

    def _tagged(self, example: Example, trees: Trees) -> dict[str, Any]:
        words, found = example.label.spans, entities(example.label.tags) if self.has_spans else []
        spans = [(words[start][0], words[end - 1][1]) for _, start, end in found]
        text, traced = self._follow(example, trees, spans)
        anchors = traced.anchors(words)
        self._count(LOST, anchors.count(-1))
        return {"text": text, "label": example.label.tags, "original": example.label.words, "anchors": anchors}

    def _answered(self, example: Example, trees: Trees) -> dict[str, Any]:
        span = example.label.span
        text, traced = self._follow(example, trees, [span] if span else [])
        # Of an answer that is torn apart, the longest stretch is the one to learn.
        moved = max(traced.fragments(span), key=lambda each: each[1] - each[0], default=None) if span else None
        self._count(LOST, bool(span and not moved))
        origins = {"starts": traced.starts, "ends": traced.ends}
        return {"text": text, "label": example.label.texts, "original": example.fields, "span": moved} | origins

    def _follow(self, example: Example, trees: Trees, spans: list[tuple[int, int]]) -> tuple[list[str], Any]:
        units = spans if self.whole_spans else ()
        text, traced, gathered = self.rewriter.rewrite_with_offsets(
            example.fields, trees, units, segmented=self.kind == "tagging"
        )
        if self.rewriter.steps and spans:
            self.counts[SPANS] += len(spans)
            if self.whole_spans:
                self.counts[GATHERED] += gathered
            else:
                self.counts[TORN] += sum(len(traced.fragments(span)) > 1 for span in spans)
        return text, traced

    def _count(self, what: str, count: int) -> None:
        if count:
            self.counts[what] += count
