"""Measures what word order and words each add to the gap between a source language and another.

One model is scored on four versions of the same examples: the source set (A), that set in the order of its translation
(B), the translation in the source's order (C), and the translation (D).
"""

import functools
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from oolong.report.results import Results
from oolong.report.statistics.bootstrap import Estimate, Sample
from oolong.report.statistics.panels import Cell, Panel, flags_of
from oolong.report.statistics.summary import make_cell
from oolong.store.records import ReorderRecord

# An alignment is unreliable beyond any of these limits.
MIN_LINKED = 0.5  # the share of the words that have a link, in the language where it is higher
MAX_UNALIGNED = 0.1  # the number of texts that have no link at all, as a share of the examples
MAX_NOISE = 0.25  # the noise floor, as a share of the gap

Verdict = Literal["words", "order", "both", "neither", "no gap", "baseline", "unreliable", "incomplete"]


@dataclass(frozen=True)
class Diagnosis:
    """The scores of one model and regime on one task and language."""

    panel: Panel  # of the source set
    language: str
    versions: list[Cell]  # A, B, C and D
    renamed: Cell  # B for a language that only renames the source's words, so that all its reordering is error
    reordering: ReorderRecord | None  # of the job that made B and C

    @property
    def model(self) -> str:
        return self.versions[0].with_regime(self.panel.subject)

    @property
    def flags(self) -> str:
        return flags_of(self.versions)

    def is_of(self, source: Cell, translation: Cell) -> bool:
        """Return whether those cells are its versions A and D."""
        own, given = (
            [(row["title"], row["size"], row["task"], row["regime"], row["eval_set"]) for row in rows]
            for rows in ([self.versions[0].rows[0], self.versions[3].rows[0]], source.rows[:1] + translation.rows[:1])
        )
        return own == given

    @functools.cached_property
    def parts(self) -> dict[str, Estimate]:
        """The gap, the two effects of word order, and the means that sum to the gap. A positive cost is a worse score.

        An unreliable alignment gives only the gap, which doesn't depend on it.
        """
        if self.alignment_problem:
            return {"gap": self.gap}
        a, b, c, d = (cell.higher_is_better_scores for cell in self.versions)
        return {
            "gap": self.gap,
            "reordering_gain": _estimate(c - d),
            "order_cost": _estimate(a - b),
            "order": _estimate(((a - b) + (c - d)) * 0.5),
            "words": _estimate(((a - c) + (b - d)) * 0.5),
            "interaction": _estimate((a - b) - (c - d)),
        }

    @functools.cached_property
    def gap(self) -> Estimate:
        return _lead(self.versions[0], self.versions[3])

    @functools.cached_property
    def noise_floor(self) -> Estimate:
        """What wrong links alone cost the source set. It compares with A − B."""
        return _lead(self.versions[0], self.renamed)

    @property
    def alignment_problem(self) -> str | None:
        """Why B and C can't be trusted to be in the other language's order, or None."""
        if not self.reordering:
            return "its record is missing"
        if (linked := max(self.reordering["linked"])) < MIN_LINKED:
            return f"only {linked:.0%} of the words have a link"
        examples = self.versions[0].rows[0]["evaluation"]["examples"]
        if (count := self.reordering["without_links"]) > MAX_UNALIGNED * examples:
            return f"{count:,} texts could not be aligned"
        if self.gap.low > 0 and self.noise_floor.low > 0 and self.noise_floor.mean > MAX_NOISE * self.gap.mean:
            return f"wrong links alone cost {self.noise_floor.mean:.3f}"
        return None

    @property
    def verdict(self) -> Verdict:
        """What the scores give reason to change. "order" and "words" each need a clear gain from changing it alone."""
        a, b, c, d = self.versions
        if a.at_baseline:
            return "baseline"
        if "e" in self.flags:
            return "incomplete"
        if self.gap.low <= 0:
            return "no gap"
        if self.alignment_problem:
            return "unreliable"
        words_help = _gains_on(b, d)
        order_helps = _gains_on(c, d)
        if words_help and (not order_helps or _lead(b, c).low > 0):
            return "words"
        if order_helps and (not words_help or _lead(c, b).low > 0):
            return "order"
        return "both" if words_help else "neither"


def _gains_on(version: Cell, translation: Cell) -> bool:
    """Return whether a version clearly beats the translation, and also what the translation scores without a model."""
    return _lead(version, translation).low > 0 and not replace(version, baseline=translation.baseline).at_baseline


def _lead(one: Cell, other: Cell) -> Estimate:
    """Estimate how much better one version scores than another."""
    return _estimate(one.higher_is_better_scores - other.higher_is_better_scores)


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
        if cell.condition == results.control and cell.rows and cell.sample and len(panel.tasks) == 1
    }
    diagnoses = []
    for (*group, number), (panel, source) in by_set.items():
        # Merged stores may have diagnosed other languages, or none, for some of the seeds.
        planned: dict[str, Any] = {name: e for row in source.rows for name, e in row.get("diagnosis", {}).items()}
        for language, entry in planned.items():
            if entry["source"] == number and (translation := by_set.get((*group, entry["set"]))):
                diagnoses.append(_diagnosis(results, panel, source, translation[1], language))
    return diagnoses


def _diagnosis(results: Results, panel: Panel, source: Cell, translated: Cell, language: str) -> Diagnosis:
    def cell(of_set: Cell, text: str | None = None) -> Cell:
        """Score one version of a set. Without `text`, its numbers are those that the rest of the report has."""
        versions = []
        for row in of_set.rows:
            if entry := row.get("diagnosis", {}).get(language):
                run = row | {"key": entry.get("key", row["key"])}  # merged stores name the job
                if text:
                    run["text"] = entry[text]
                versions.append(results.row(run, row["set_number"]))
        flags = set(of_set.flags) - {"c", "n"}
        if any(row["evaluation"]["constant"] for row in versions):
            flags.add("c")
        made = make_cell(results, (source.condition, source.repair, source.regime), versions, flags, of_set.diverged)
        sample = replace(made.sample.with_pool_of(of_set.sample), examples=of_set.sample.examples)
        # All the versions hold the same examples, which must count once in a difference.
        return replace(made, sample=replace(sample, examples=source.sample.examples), score=sample.estimate())

    versions = [cell(source), cell(source, "text"), cell(translated, "text"), cell(translated)]
    renamed = cell(source, "floor")
    reordering = cast(ReorderRecord | None, results.records.get(versions[1].rows[0]["text"]))
    return Diagnosis(panel, language, versions, renamed, reordering)
