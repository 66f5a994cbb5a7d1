"""The "Effects" section and effects.csv, for a study with `factors`."""

from oolong.report.grouping import group_by
from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Number, Section, Table
from oolong.report.render.table_formats import estimates_csv
from oolong.report.results import Results
from oolong.report.sections.common import MAX_SEPARATE, describe_error_bars, describe_flags, task_and_set, to_point
from oolong.report.statistics.effects import find_effects
from oolong.report.statistics.panels import Panel

COLUMNS = ("model", "task", "eval_set", "regime", "kind", "effect", "estimate")
CAPTION = (
    "A main effect is the score at a level less the score at the factor's first level, averaged over the other "
    "factors. An interaction of two is both − first − second + neither, which is zero if their effects add up. "
    + INTERVAL_NOTE
)


def effects(results: Results, panels: list[Panel]) -> Section:
    """Show a table for each panel. The first panel of each model and size is open, and has a figure."""
    found = find_effects(results, panels)
    blocks: list[Table | Figure] = []
    subjects: set[str] = set()
    for panel, regimes in group_by(found, lambda each: each.panel).items():
        is_open = panel.subject not in subjects and len(subjects) < MAX_SEPARATE
        subjects.add(panel.subject)
        name = f"effects {panel.title}"
        title = f"Effects on {panel.title}, {panel.metric_label}"
        names = [effect.name for effect in regimes[0].effects]
        if is_open:
            series = {each.regime: [to_point(effect.estimate) for effect in each.effects] for each in regimes}
            heading = drawing.Heading(name, title, describe_error_bars(panel) + describe_flags(panel))
            blocks.append(drawing.dots(heading, names, series, f"change in {panel.metric_label}", marks_zero=True))
        columns = [[Number.of(effect.estimate, "+z.3f", each.flags) for effect in each.effects] for each in regimes]
        rows: list[list[Entry]] = [[*row] for row in zip(names, *columns, strict=True)]
        header = ["effect", *(each.regime for each in regimes)]
        blocks.append(Table(name, title, header, rows, CAPTION, folded=not is_open, printed=is_open))
    estimates = (
        ([panel.subject, *task_and_set(panel), regime, kind, name], estimate)
        for panel, regime, measured, _ in found
        for kind, name, estimate in measured
    )
    files = {"effects.csv": estimates_csv(COLUMNS, estimates)} if results.manifest["factorial"] else {}
    return Section("Effects", blocks, files=files)
