"""The gaps between a task's evaluation sets, such as its languages: a table, and a sentence for the finding."""

from oolong.report.grouping import group_by
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Table
from oolong.report.sections.common import describe_direction, format_estimate, star
from oolong.report.sections.wording import Quantity, count_named, format_range, is_nil, list_quantities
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
    """Give the gaps of the first task and regime: set by set for one model, and else model by model."""
    if not gaps:
        return ""
    first, *_ = group_by(gaps, lambda gap: (gap.reference.outcomes[0]["task"], gap.cell.regime)).values()
    if len(first) == 1 and first[0].estimate.mean > 0 and not is_nil(first[0].estimate.mean):
        return _describe_loss(first[0])
    subject = f"The gap from {first[0].reference_name}"
    by_model = group_by(first, lambda gap: gap.panel.model)
    sets = {gap.name for gap in first}
    if len(by_model) == 1:
        return list_quantities(subject, "on", "set", [Quantity(gap.name, gap.estimate, gap.p_value) for gap in first])
    if len(sets) == 1:
        models = [Quantity(gap.panel.model, gap.estimate, gap.p_value) for gap in first]
        return list_quantities(f"{subject} to {first[0].name}", "for", "model", models)
    if len(by_model) > count_named(len(by_model)):
        by_model = {f"the {len(by_model)} models": first}
    ranges = [f"{format_range([gap.estimate for gap in own])} for {model}" for model, own in by_model.items()]
    return f"{subject} to the other {len(sets)} sets is {', and '.join(ranges)}."


def _describe_loss(gap: Gap) -> str:
    direction = "lower" if gap.cell.sign > 0 else "higher"
    doubt = ", which is not significant" if Quantity(gap.name, gap.estimate, gap.p_value).is_doubtful else ""
    size = format_estimate(gap.estimate)
    return f"The score is {direction} on {gap.name} than on {gap.reference_name} by {size}{doubt}."
