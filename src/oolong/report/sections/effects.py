"""The "Effects" section and effects.csv, for a study with `factors`."""

from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Number, Section, Table
from oolong.report.render.table_formats import csv_text
from oolong.report.sections.common import MAX_SEPARATE, describe_error_bars, describe_flags, task_and_set, to_point
from oolong.report.statistics.bootstrap import UNBOUNDED
from oolong.report.statistics.effects import Effects
from oolong.report.statistics.summary import Panel

COLUMNS = ("model", "task", "eval_set", "regime", "kind", "effect", "estimate", "low", "high")
CAPTION = (
    "A main effect is the score at a level less the score at the factor's first level, averaged over the other "
    "factors. An interaction of two is both − first − second + neither, which is zero if their effects add up."
)


def effects(found: list[Effects]) -> Section:
    """Show a table for each panel. The first panel of each model and size is open, and has a figure."""
    by_panel: dict[Panel, list[Effects]] = {}
    for each in found:
        by_panel.setdefault(each.panel, []).append(each)
    blocks, subjects = list[Table | Figure](), set[str]()
    for panel, regimes in by_panel.items():
        is_open = panel.subject not in subjects and len(subjects) < MAX_SEPARATE
        subjects.add(panel.subject)
        name, title = f"effects {panel.title}", f"Effects on {panel.title}, {panel.metric_label}"
        names = [effect.name for effect in regimes[0].effects]
        if is_open:
            series = {each.regime: [to_point(effect.estimate) for effect in each.effects] for each in regimes}
            heading = drawing.Heading(name, title, describe_error_bars(panel) + describe_flags(panel))
            blocks.append(drawing.dots(heading, names, series, f"change in {panel.metric_label}", {}, UNBOUNDED, True))
        columns = [[Number.of(effect.estimate, "+z.3f", each.flags) for effect in each.effects] for each in regimes]
        rows: list[list[Entry]] = [[*row] for row in zip(names, *columns, strict=True)]
        header, caption = ["effect", *(each.regime for each in regimes)], f"{CAPTION} {INTERVAL_NOTE}"
        blocks.append(Table(name, title, header, rows, caption, folded=not is_open, printed=is_open))
    return Section("Effects", blocks)


def effects_csv(found: list[Effects]) -> str:
    rows = (
        [panel.subject, *task_and_set(panel), regime, kind, name, estimate.mean, estimate.low, estimate.high]
        for panel, regime, measured, _ in found
        for kind, name, estimate in measured
    )
    return csv_text(COLUMNS, rows)
