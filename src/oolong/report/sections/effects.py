"""The "Effects" section and effects.csv, for a study with `factors`."""

from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Figure, Number, Section, Table
from oolong.report.render.table_formats import estimates_csv
from oolong.report.results import Results
from oolong.report.sections.common import MAX_SEPARATE, describe_error_bars, describe_flags, task_and_set, to_point
from oolong.report.statistics.effects import find_effects
from oolong.report.statistics.panels import Panel, flags_of

COLUMNS = ("model", "task", "eval_set", "regime", "kind", "effect", "estimate")
CAPTION = (
    "A main effect is the score at a level less the score at the factor's first level, averaged over the other "
    "factors. An interaction of two is both − first − second + neither, which is zero if their effects add up. "
    + INTERVAL_NOTE
)


def effects(results: Results, panels: list[Panel]) -> Section:
    """Show a table for each panel. The first panel of each model and size is open, and has a figure."""
    if not (factorial := results.manifest["factorial"]):
        return Section("Effects")
    blocks: list[Table | Figure] = []
    estimates = []
    subjects: set[str] = set()
    for panel in panels:
        columns = {}
        series = {}
        for regime in panel.regimes:
            cells = [cell for label in factorial["cells"] if (cell := panel.cell(label, regime))]
            if found := find_effects(factorial["levels"], cells):
                names = [effect.name for effect in found]
                columns[regime] = [Number.of(effect.estimate, "+z.3f", flags_of(cells)) for effect in found]
                series[regime] = drawing.Series([to_point(effect.estimate) for effect in found], baseline=0)
                labels = [panel.subject, *task_and_set(panel), regime]
                estimates += [([*labels, effect.kind, effect.name], effect.estimate) for effect in found]
        if not columns:
            continue
        is_open = panel.subject not in subjects and len(subjects) < MAX_SEPARATE
        subjects.add(panel.subject)
        name = f"effects {panel.title}"
        title = f"Effects on {panel.title}, {panel.metric_label}"
        if is_open:
            heading = drawing.Heading(name, title, describe_error_bars(panel) + describe_flags(panel))
            x_label = f"change in {panel.metric_label}"
            blocks.append(drawing.row_chart(heading, names, series, x_label, "no effect", as_dots=True))
        rows = list(zip(names, *columns.values(), strict=True))
        blocks.append(Table(name, title, ["effect", *columns], rows, CAPTION, folded=not is_open, printed=is_open))
    return Section("Effects", blocks, files={"effects.csv": estimates_csv(COLUMNS, estimates)})
