"""Splits the gap between a source language and another into word order and words.

One model is scored on four versions of the same examples: the source set (A), that set in the order of its translation
(B), the translation in the source's order (C), and the translation (D).
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

from oolong.report.results import Results, Row
from oolong.report.statistics.bootstrap import Estimate, Sample, with_pooled_variance
from oolong.report.statistics.panels import Cell, Panel, flags_of
from oolong.report.statistics.summary import make_cell


@dataclass(frozen=True)
class Diagnosis:
    """The scores of one model and regime on one task and language."""

    panel: Panel  # of the source set
    language: str
    versions: list[Cell]  # A, B, C and D
    renamed: Cell  # B for a language that only renames the source's words, so that all its reordering is error

    @property
    def model(self) -> str:
        return self.versions[0].with_regime(self.panel.subject)

    @property
    def flags(self) -> str:
        return flags_of(self.versions)

    @functools.cached_property
    def parts(self) -> dict[str, Estimate]:
        """The gap, the two costs that sum to it, and their interaction. A positive cost is a worse score."""
        a, b, c, d = (cell.higher_is_better_scores for cell in self.versions)
        return {
            "gap": _estimate(a - d),
            "order": _estimate(((a - b) + (c - d)) * 0.5),
            "words": _estimate(((a - c) + (b - d)) * 0.5),
            "interaction": _estimate((a - b) - (c - d)),
        }

    @property
    def noise_floor(self) -> Estimate:
        """What wrong links alone cost the source set. It compares with A − B."""
        return _estimate(self.versions[0].higher_is_better_scores - self.renamed.higher_is_better_scores)

    @property
    def main_cause(self) -> str:
        _, b, c, _ = self.versions
        lead = _estimate(b.higher_is_better_scores - c.higher_is_better_scores)  # words − order
        if self.parts["gap"].low <= 0:
            return "none"
        if lead.low > 0:
            return "words"
        return "order" if lead.high < 0 else "both"


def _estimate(sample: Sample) -> Estimate:
    estimate = sample.estimate()
    assert estimate  # all the versions come from the same runs
    return estimate


def find_diagnoses(results: Results, panels: list[Panel]) -> list[Diagnosis]:
    """Return a diagnosis for each language that the unshifted runs of a source set's panel name."""
    by_set = {
        (panel.subject, *panel.tasks, cell.regime, cell.rows[0]["set_number"]): (panel, cell)
        for panel in panels
        for cell in panel.cells
        if cell.condition == results.control and cell.rows and len(panel.tasks) == 1
    }
    diagnoses = []
    for (*group, number), (panel, source) in by_set.items():
        # Merged stores may have diagnosed other languages, or none, for some of the seeds.
        planned: dict[str, Any] = {name: e for row in source.rows for name, e in row.get("diagnosis", {}).items()}
        for language, entry in planned.items():
            if entry["source"] == number:
                rows = by_set[*group, entry["set"]][1].rows
                diagnoses.append(_diagnosis(results, panel, source, rows, language))
    return diagnoses


def _diagnosis(results: Results, panel: Panel, source: Cell, translated: list[Row], language: str) -> Diagnosis:
    def cell(rows: list[Row], text: str | None = None) -> Cell:
        versions = []
        for row in rows:
            if entry := row.get("diagnosis", {}).get(language):
                run = row | {"key": entry.get("key", row["key"])}  # merged stores name the job
                if text:
                    run["text"] = entry[text]
                versions.append(results.row(run, row["set_number"]))
        flags = set(source.flags) - {"c"}
        if any(row["evaluation"]["constant"] for row in versions):
            flags.add("c")
        made = make_cell(results, (source.condition, source.repair, source.regime), versions, flags)
        # All the versions hold the same examples, which must count once.
        return replace(made, sample=replace(made.sample, examples=source.sample.examples))

    cells = [cell(source.rows), cell(source.rows, "text"), cell(translated, "text"), cell(translated)]
    cells.append(cell(source.rows, "floor"))
    samples = with_pooled_variance([each.sample for each in cells])
    *versions, renamed = (replace(each, sample=s, score=s.estimate()) for each, s in zip(cells, samples, strict=True))
    return Diagnosis(panel, language, versions, renamed)
