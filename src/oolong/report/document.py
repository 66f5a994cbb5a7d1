"""The report's content, in the order in which it is read."""

from dataclasses import dataclass
from typing import Any

from oolong.report.blocks import Section
from oolong.report.bootstrap import ALPHA
from oolong.report.notes import notes_on
from oolong.report.results import Results
from oolong.report.sections import comparison, curves, finding, method, published, repairs, scores, texts
from oolong.report.summary import Panel, summarise

SUMMARY_COLUMNS = (
    *("model", "size", "task", "metric", "condition", "repair", "regime", "seeds", "score", "score_margin", "baseline"),
    *("drop", "drop_margin", "drop_margin_simultaneous", "drop_p_holm", "relative_drop", "marks"),
)


@dataclass(frozen=True)
class Document:
    panels: list[Panel]
    notes: list[str]
    sections: list[Section]  # the finding first

    @classmethod
    def of(cls, results: Results) -> "Document":
        panels = summarise(results)
        compared = comparison.comparison(panels)
        has_drops = any(len(panel.by_condition()) > 1 for panel in panels)
        overall = scores.scores(results, panels, bool(compared.blocks))
        sections = [
            finding.finding(results, panels),
            *([overall, compared] if has_drops else [compared, overall]),
            scores.by_task(panels, bool(compared.blocks)),
            repairs.repairs(results, panels),
            curves.dose_response(results, panels),
            curves.learning_curves(panels),
            published.published(results, panels),
            texts.texts(results, panels),
            curves.losses(results, panels),
            method.method(results),
        ]
        return cls(panels, notes_on(results, panels), [each for each in sections if each.blocks or each.paragraphs])

    def summary(self) -> list[dict[str, Any]]:
        """A row for each cell of each panel. The simultaneous margins are Bonferroni's, for a panel's drops."""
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
                )
                rows.append(dict(zip(SUMMARY_COLUMNS, values, strict=True)))
        return rows
