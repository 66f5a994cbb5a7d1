"""The gaps between a task's evaluation sets, such as its languages: a table, and a sentence for the finding."""

from oolong.report.grouping import group_by
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Table
from oolong.report.sections.common import describe_direction, star
from oolong.report.sections.wording import Quantity, list_quantities
from oolong.report.statistics.gaps import Gap
from oolong.report.statistics.panels import flags_of

HEADER = ["model", "set", "measured from", "gap", "paired"]
CAPTION = (
    "A gap is the drop from a task's first evaluation set to another. It is paired by example where the sets match row "
    "for row. Otherwise they are treated as independent samples, which may also differ in difficulty."
)


def gap_table(gaps: list[Gap]) -> Table | None:
    if not gaps:
        return None
    rows: list[list[Entry]] = []
    for gap in gaps:
        entry = Number.of(gap.estimate, marks=star(gap.p_value) + flags_of([gap.reference, gap.cell]))
        model = gap.cell.with_regime(gap.panel.subject)
        rows.append([model, gap.panel.task, gap.reference_name, entry, "yes" if gap.is_paired else "no"])
    title = f"Gaps between evaluation sets, under {gaps[0].cell.condition}"
    caption = f"{CAPTION}{describe_direction(*(gap.panel for gap in gaps))} {INTERVAL_NOTE}"
    return Table("gaps", title, HEADER, rows, caption, folded=True, printed=len(rows) <= 12)


def describe_gaps(gaps: list[Gap]) -> str:
    """Give the gaps of the first task and regime: on each set for one model, or on one set for each of several."""
    if not gaps:
        return ""
    first, *_ = group_by(gaps, lambda gap: (gap.reference.outcomes[0]["task"], gap.cell.regime)).values()
    reference = first[0].reference_name
    if len({gap.panel.model for gap in first}) == 1:
        sets = [Quantity(gap.name, gap.estimate, gap.p_value) for gap in first]
        return list_quantities(f"The gap from {reference}", "on", "set", sets)
    widest = max(first, key=lambda gap: abs(gap.estimate.mean)).name
    models = [Quantity(gap.panel.model, gap.estimate, gap.p_value) for gap in first if gap.name == widest]
    count = len({gap.name for gap in first})
    scope = f", one of {count} other sets," if count > 1 else ""
    return list_quantities(f"The gap from {reference} to {widest}{scope}", "for", "model", models)
