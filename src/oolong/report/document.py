"""Assemble the report's sections in reading order."""

from dataclasses import dataclass, replace
from typing import Any

from oolong.report import stale
from oolong.report.main.figure import main_figure
from oolong.report.main.lines import collect_lines
from oolong.report.main.table import main_table
from oolong.report.notes import collect_notes, collect_remarks
from oolong.report.render.blocks import Figure, Section, Table
from oolong.report.results import Results
from oolong.report.sections import (
    comparison,
    continued,
    curves,
    diagnosis,
    effects,
    finding,
    groups,
    method,
    published,
    repairs,
    scores,
    series,
    texts,
    trends,
)
from oolong.report.sections.common import by_subject
from oolong.report.statistics.bootstrap import ALPHA
from oolong.report.statistics.panels import Panel
from oolong.report.statistics.summary import summarise
from oolong.report.statistics.trends import find_trends

SUMMARY_COLUMNS = (
    *("model", "size", "task", "metric", "condition", "repair", "regime", "seeds", "score", "score_margin", "baseline"),
    *("drop", "drop_margin", "drop_margin_simultaneous", "drop_p_holm", "relative_drop", "marks"),
    *("score_low", "score_high", "drop_low", "drop_high", "stale"),
)


@dataclass(frozen=True)
class Document:
    """The content of a report, independent of any output format."""

    panels: list[Panel]
    notes: list[str]  # those that bear on a score, the most serious first
    remarks: list[str]  # the other notes
    sections: list[Section]  # the main table and figure, the finding, and then the details
    data_files: dict[str, str]  # the text of each CSV file that only some studies have, by its name

    @classmethod
    def of(cls, results: Results) -> "Document":
        every_panel = summarise(results)
        every_from_original = every_panel
        if results.reference != results.control:  # repairs, doses and the published study all start from no shift
            every_from_original = summarise(replace(results, manifest=results.manifest | {"reference": None}))
        # Only curves show earlier checkpoints and lower layers.
        panels = [panel for panel in every_panel if not panel.suffix]
        from_original = [panel for panel in every_from_original if not panel.suffix]
        compared = comparison.comparison(panels)
        has_drops = any(len(panel.by_condition()) > 1 for panel in panels)
        # If the models are compared, then a model with only one condition needs no score tables of its own.
        subjects = [group for group in by_subject(panels) if not compared.blocks or len(group[0].by_condition()) > 1]
        overall = scores.scores(results, subjects)
        by_size = find_trends(panels)
        lines = collect_lines(results, panels)
        sections = [
            Section("Main result", [main_table(results, lines), main_figure(results, lines)] if lines else []),
            finding.finding(results, panels, from_original),
            diagnosis.diagnosis(results, from_original),
            effects.effects(results, panels, by_size),
            trends.cost_against_data(by_size),
            *([overall, compared] if has_drops else [compared, overall]),
            scores.by_task(results, subjects),
            groups.by_group(results, panels),
            *series.by_step_and_layer(results, every_from_original),
            continued.continued_pretraining(results, from_original),
            repairs.repairs(results, from_original),
            curves.dose_response(results, from_original),
            curves.learning_curves(panels),
            published.published(results, from_original),
            texts.texts(results, from_original),
            curves.losses(results, from_original),
            method.method(results),
        ]
        files = {name: text for section in sections for name, text in section.files.items()}
        sections = [section for section in sections if section.blocks or section.paragraphs]
        if results.stale:
            sections = [stale.with_warning(section) for section in sections]
        return cls(every_panel, collect_notes(results, every_panel), collect_remarks(results), sections, files)

    @property
    def blocks(self) -> list[Table | Figure]:
        return [block for section in self.sections for block in section.blocks]

    def summary(self) -> list[dict[str, Any]]:
        """Return the rows of summary.csv: one for each cell of each panel.

        `drop_margin_simultaneous` applies Bonferroni's correction for all the drops in the panel.
        """
        rows = []
        for panel in self.panels:
            drops = sum(cell.drop is not None for cell in panel.cells)
            for cell in panel.cells:
                row: dict[str, Any] = dict.fromkeys(SUMMARY_COLUMNS)
                row.update(model=panel.model, size=panel.size, task=panel.task, metric=panel.metric)
                row.update(condition=cell.condition, repair=cell.repair, regime=cell.regime, baseline=cell.baseline)
                row.update(seeds=len(cell.sample.by_seed), marks=cell.flags, stale="s" in cell.flags)
                if score := cell.score:
                    row.update(score=score.mean, score_margin=score.margin, score_low=score.low, score_high=score.high)
                if drop := cell.drop:
                    row.update(drop=drop.mean, drop_margin=drop.margin, drop_low=drop.low, drop_high=drop.high)
                    row.update(drop_margin_simultaneous=drop.margin_at(ALPHA / drops), drop_p_holm=cell.p_value)
                    row.update(relative_drop=cell.relative_drop, stale=drop.is_stale)
                rows.append(row)
        return rows
