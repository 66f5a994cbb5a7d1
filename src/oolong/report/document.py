"""Assemble the report's sections in reading order."""

from dataclasses import dataclass, replace
from typing import Any

from oolong.report.notes import collect_notes
from oolong.report.render.blocks import Figure, Section, Table
from oolong.report.results import Results
from oolong.report.sections import (
    comparison,
    continued,
    curves,
    diagnosis,
    effects,
    finding,
    method,
    published,
    repairs,
    scores,
    texts,
)
from oolong.report.sections import series as curve_sections
from oolong.report.sections.common import by_subject
from oolong.report.sections.groups import find_group_scores, group_section, groups_csv
from oolong.report.statistics.bootstrap import ALPHA
from oolong.report.statistics.diagnosis import find_diagnoses
from oolong.report.statistics.effects import find_effects
from oolong.report.statistics.summary import Panel, summarise

SUMMARY_COLUMNS = (
    *("model", "size", "task", "metric", "condition", "repair", "regime", "seeds", "score", "score_margin", "baseline"),
    *("drop", "drop_margin", "drop_margin_simultaneous", "drop_p_holm", "relative_drop", "marks"),
    *("score_low", "score_high", "drop_low", "drop_high"),
)


@dataclass(frozen=True)
class Document:
    """The content of a report, independent of any output format."""

    panels: list[Panel]
    notes: list[str]
    sections: list[Section]  # the first is the finding
    data_files: dict[str, str]  # the text of each CSV file that only some studies have, by its name

    @classmethod
    def of(cls, results: Results) -> "Document":
        every_panel = from_original = summarise(results)
        if results.reference != results.control:  # repairs, doses and the published study all start from no shift
            from_original = summarise(replace(results, manifest=results.manifest | {"reference": None}))
        series = curve_sections.find_series(from_original)
        similarities = curve_sections.find_similarities(results, series)
        panels, from_original = ([panel for panel in each if not panel.suffix] for each in (every_panel, from_original))
        factorial, diagnoses = find_effects(results, panels), find_diagnoses(results, from_original)
        by_group = find_group_scores(results, panels)
        compared = comparison.comparison(panels)
        has_drops = any(len(panel.by_condition()) > 1 for panel in panels)
        # If the models are compared, then a model with only one condition needs no score tables of its own.
        groups = [group for group in by_subject(panels) if not compared.blocks or len(group[0].by_condition()) > 1]
        overall = scores.scores(results, groups)
        sections = [
            finding.finding(results, panels, from_original),
            diagnosis.diagnosis(results, diagnoses),
            effects.effects(factorial),
            *([overall, compared] if has_drops else [compared, overall]),
            scores.by_task(groups),
            group_section(by_group),
            curve_sections.by_step(series),
            curve_sections.by_layer(series, similarities),
            continued.continued_pretraining(results, from_original),
            repairs.repairs(results, from_original),
            curves.dose_response(results, from_original),
            curves.learning_curves(panels),
            published.published(results, from_original),
            texts.texts(results, from_original),
            curves.losses(results, from_original),
            method.method(results),
        ]
        tables = {
            "repairs.csv": repairs.repairs_csv(results, from_original),
            "groups.csv": by_group and groups_csv(by_group),
            "curves.csv": series and curve_sections.curves_csv(series),
            "cka.csv": similarities and curve_sections.cka_csv(similarities),
            "effects.csv": results.manifest.get("factorial") and effects.effects_csv(factorial),
            "diagnosis.csv": any("diagnosis" in run for run in results.runs) and diagnosis.diagnosis_csv(diagnoses),
        }
        shown = [section for section in sections if section.blocks or section.paragraphs]
        return cls(
            every_panel,
            list(collect_notes(results, every_panel)),
            shown,
            {name: text for name, text in tables.items() if text},
        )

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
                score, drop = cell.score, cell.drop
                values = (
                    *(panel.model, panel.size, panel.task, panel.metric, cell.condition, cell.repair, cell.regime),
                    *((score.seeds, score.mean, score.margin) if score else (0, None, None)),
                    cell.baseline,
                    *((drop.mean, drop.margin, drop.margin_at(ALPHA / drops)) if drop else (None,) * 3),
                    *(cell.p_value, cell.relative_drop, cell.flags),
                    *(end for each in (score, drop) for end in ((each.low, each.high) if each else (None, None))),
                )
                rows.append(dict(zip(SUMMARY_COLUMNS, values, strict=True)))
        return rows
