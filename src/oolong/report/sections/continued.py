"""The "Continued pretraining" section: how much of each condition's drop it recovered."""

from dataclasses import replace

from oolong.report.published import paper
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Section, Table, number, score_of
from oolong.report.results import Results
from oolong.report.sections.common import SHARE_RANGE, by_subject
from oolong.report.statistics.drops import recovered
from oolong.report.statistics.factors import shifts_of
from oolong.report.statistics.panels import Cell, Panel, flags_of

HEADER = ["task", "condition", "direct", "continued", "gap closed"]
CAPTION = (
    "Gap closed is the gain from continued pretraining, as a share of the drop under direct fine-tuning. It includes "
    "any gain that the unshifted condition has too. It is blank unless the drop is clearly above zero, both regimes "
    f"have the same seeds, and the share is {SHARE_RANGE}. {INTERVAL_NOTE}"
)
PUBLISHED_NOTE = (
    f"The published share is roberta-base's, after {paper.CORPUS_WORDS:,} words. It is blank where the published drop "
    f"is under {paper.SMALLEST_GAP}, because those scores have only two decimals."
)


def continued_pretraining(results: Results, panels: list[Panel]) -> Section:
    """Show a table for each model and size that has a shifted condition in both regimes."""
    tables: list[Table] = []
    for group in by_subject(panels):
        pairs = [
            (panel, direct, continued)
            for panel in group
            for direct in panel.without_repair("direct")
            if direct.is_planned and (continued := panel.cell(direct.condition, "continued")) and continued.is_planned
        ]
        if all(direct.condition == panel.control for panel, direct, _ in pairs):
            continue
        rows = [_row(results, *each) for each in pairs]
        subject = group[0].subject
        title = f"What continued pretraining recovers, for {subject}"
        folded = bool(tables) or len(rows) > 26
        table = Table(f"continued {subject}", title, HEADER, rows, CAPTION, folded=folded, printed=not folded)
        if any(row[-1] for row in rows):
            tables.append(replace(table, header=[*HEADER, "published"], caption=f"{CAPTION} {PUBLISHED_NOTE}"))
        else:
            tables.append(replace(table, rows=[row[:-1] for row in rows]))
    return Section("Continued pretraining", tables)


def _row(results: Results, panel: Panel, direct: Cell, continued: Cell) -> list[Entry]:
    share = recovered(panel, direct, continued)
    closed = Number.of(share, "z.0%", flags_of([direct, continued])) if share else ""
    published = number(_published_share(results, panel, direct), "z.0%")
    return [panel.task, direct.condition, score_of(direct), score_of(continued), closed, published]


def _published_share(results: Results, panel: Panel, direct: Cell) -> float | None:
    """Return the paper's share for the same tasks and shift, if it has one."""
    if not (panel.main and direct.rows and all(map(paper.is_comparable, direct.rows))):
        return None
    name = paper.name_in_paper(shifts_of(results, direct.condition))
    return paper.gap_closed(panel.tasks, name) if name else None
