"""The "Effects" section, for a study with `factors`; and effects.csv, which also holds the trends with size."""

from collections.abc import Iterator

from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Figure, Number, Section, Table
from oolong.report.render.table_formats import csv_text
from oolong.report.results import Results
from oolong.report.sections.common import (
    MAX_SEPARATE,
    describe_direction,
    describe_error_bars,
    describe_flags,
    largest_sizes,
    star,
    task_and_set,
    to_point,
)
from oolong.report.sections.trends import note_on
from oolong.report.statistics.bootstrap import Estimate
from oolong.report.statistics.effects import Effect, find_effects
from oolong.report.statistics.panels import Panel, flags_of
from oolong.report.statistics.trends import Curves

COLUMNS = (
    *("model", "task", "eval_set", "regime", "kind", "effect", "estimate", "low", "high"),
    *("drop", "drop_low", "drop_high", "p_holm", "marks", "note", "stale"),
)
CAPTION = (
    "A main effect is the drop from a factor's first level to another, averaged over the other factors. An interaction "
    "is the drop from both changes less the drop from each alone: it is negative if they cost less together. "
    + INTERVAL_NOTE
)


def effects(results: Results, panels: list[Panel], curves: list[Curves]) -> Section:
    """Show a table for each panel. Each model's first at its largest size is open, and has a figure."""
    trend_rows = [row for each in curves for row in _trend_rows(each)]
    if not (factorial := results.manifest["factorial"]):
        return Section("Effects", files={"effects.csv": csv_text(COLUMNS, trend_rows)} if curves else {})
    blocks: list[Table | Figure] = []
    csv_rows = []
    largest = largest_sizes(panels)
    shown: set[str] = set()
    for panel in panels:
        columns = {}
        series = {}
        for regime in panel.regimes:
            cells = [cell for label in factorial["cells"] if (cell := panel.cell(label, regime))]
            if found := find_effects(factorial["levels"], cells):
                names = [effect.name for effect in found]
                flags = flags_of(cells)
                columns[regime] = [Number.of(e.drop, marks=star(e.p_value) + flags) for e in found]
                series[regime] = drawing.Series([to_point(effect.drop) for effect in found], baseline=0)
                csv_rows += [_effect_row(panel, regime, effect, cells[0].sign, flags) for effect in found]
        if not columns:
            continue
        name = f"effects {panel.title}"
        title = f"Effects on {panel.title}, {panel.metric_label}"
        is_open = panel in largest and panel.subject not in shown and len(shown) < MAX_SEPARATE
        if is_open:
            shown.add(panel.subject)
            caption = describe_error_bars(panel) + describe_direction(panel) + describe_flags(panel)
            heading = drawing.Heading(name, title, caption)
            x_label = f"drop in {panel.metric_label}"
            blocks.append(drawing.row_chart(heading, names, series, x_label, "no effect", as_dots=True))
        rows = list(zip(names, *columns.values(), strict=True))
        caption = CAPTION + describe_direction(panel)
        header = ["effect", *(["drop"] if list(columns) == ["direct"] else columns)]
        blocks.append(Table(name, title, header, rows, caption, folded=not is_open, printed=is_open))
    return Section("Effects", blocks, files={"effects.csv": csv_text(COLUMNS, csv_rows + trend_rows)})


def _effect_row(panel: Panel, regime: str, effect: Effect, sign: int, flags: str) -> list[object]:
    """`estimate` is the change in the score, which is the opposite of the drop where a higher score is better."""
    drop = effect.drop
    change = (-drop.mean, -drop.high, -drop.low) if sign > 0 else _with_ends(drop)
    labels = [panel.subject, *task_and_set(panel), regime, effect.kind, effect.name]
    return [*labels, *change, *_with_ends(drop), effect.p_value, flags, "", drop.is_stale]


def _trend_rows(curves: Curves) -> Iterator[list[object]]:
    panel = curves.panel
    for trend in curves.trends:
        if slope := trend.estimate:
            labels = [panel.model, *task_and_set(panel), trend.cell.regime, "trend", trend.cell.name]
            numbers = [*_with_ends(slope), *_with_ends(slope), trend.p_value]
            yield [*labels, *numbers, trend.flags, note_on(trend), slope.is_stale]


def _with_ends(estimate: Estimate) -> tuple[float, float, float]:
    return estimate.mean, estimate.low, estimate.high
