"""The "Cost against data" section: how each drop changes with the training size, and what it costs in examples."""

import math
from collections.abc import Iterator
from dataclasses import replace

from oolong.report.render.blocks import INTERVAL_NOTE, ONE_SEED, Entry, Figure, Number, Section, Table
from oolong.report.render.drawing import Heading, Lines, Point, line_chart
from oolong.report.sections.common import (
    MAX_SEPARATE,
    describe_direction,
    describe_error_bars,
    describe_flags,
    format_estimate,
    join_with_and,
    star,
    to_point,
)
from oolong.report.statistics.example_cost import ExampleCost, NoCost, example_cost
from oolong.report.statistics.panels import Cell, Panel
from oolong.report.statistics.trends import Curves, Trend, find_trends

HEADER = ("condition", "change in drop", "sizes", "times the examples", "from", "to", "note")
SLOPE_CAPTION = "A change in drop is for each doubling of the examples, and is positive if the drop grows."
COST_CAPTION = (
    "Times the examples compares the sizes at which two learning curves reach the worse one's last score; from and to "
    "give its 95% interval."
)
# Why there is no cost in examples: as a table gives it, and as a sentence does.
OBSTACLES = {
    "baseline": ("at the baseline", "Under {name}, the model never beats its baseline"),
    "behind": (
        "score not reached",
        "With {largest:,} examples, {name} still trails {control} with {smallest:,}",
    ),
    "ahead": ("already ahead", "With {smallest:,} examples, {name} already beats {control} at every size"),
    "flat": ("a curve is flat", "Its cost in examples is unknown, since a learning curve does not clearly rise"),
    "falls": ("a curve falls", "Its cost in examples is unknown, since a learning curve falls back"),
    "sparse": ("sizes too far apart", "Its cost in examples is unknown, since the sizes are too far apart"),
}


def cost_against_data(found: list[Curves]) -> Section:
    """Show a table for each model and set, and a figure for each task's main set. The first few are open."""
    blocks: list[Table | Figure] = []
    opened = [curves.panel for curves in found if curves.panel.main][:MAX_SEPARATE]
    for curves in found:
        panel = curves.panel
        is_open = panel in opened
        subject = f"{panel.model}: {panel.task}" + (", in context" if panel.is_in_context else "")
        if panel.main:
            blocks += [replace(figure, folded=not is_open) for figure in _figures(curves, subject)]
        blocks.append(replace(_table(curves, subject), folded=not is_open, printed=is_open))
    return Section("Cost against data", blocks)


def describe_trend(panels: list[Panel], panel: Panel, cell: Cell) -> str:
    """Return one or two sentences on how the drop of a panel's cell changes with size, or "" if it has only one."""
    own = [other for other in panels if other.model == panel.model]
    trends = (trend for curves in find_trends(own) if panel in curves.panels for trend in curves.trends)
    trend = next((t for t in trends if (t.cell.name, t.cell.regime) == (cell.name, cell.regime)), None)
    if not trend:
        return ""
    if not (slope := trend.estimate):
        return f"There is no trend with size, since {_why_no_slope(trend)}."
    change = f"changes by {format_estimate(slope)} for each doubling"
    if trend.is_significant:
        verdict = f"{'grows' if slope.mean > 0 else 'shrinks'} with more data: it {change}"
    else:
        verdict = f"{change}, which {'these runs cannot test' if trend.p_value is None else 'is not significant'}"
    if trend.may_follow_lead:
        verdict += f"; there may just be more to lose, as the {panel.control_score} improves"
    start = f"From {_span(trend)} {panel.size_label}" if trend.fitted else "On average"
    return " ".join([f"{start}, the drop under {cell.name} {verdict}.", *_describe_cost(panel, trend)])


def note_on(trend: Trend) -> str:
    """Return a few words on why there is no slope, or on why it may say more about the control than about the shift."""
    if not trend.estimate:
        return _why_no_slope(trend)
    return "there may just be more to lose" if trend.may_follow_lead else ""


def _why_no_slope(trend: Trend) -> str:
    if len(trend.fitted) > 1:
        return "no seed has finished every size"
    if sum(pair.examples > 0 for pair in trend.pairs) > 1:
        sizes = f"only with {trend.fitted[0].examples:,} examples" if trend.fitted else "at no size"
        return f"{trend.pairs[0].control.condition} learns the task {sizes}"
    return "it needs drops at two sizes above 0"


def _span(trend: Trend) -> str:
    return f"{trend.fitted[0].examples:,} to {trend.fitted[-1].examples:,}"


def _figures(curves: Curves, subject: str) -> Iterator[Figure]:
    """Yield the drops against size, if any condition has two that mean something."""
    panel = curves.panel
    drawn: Lines = {}
    for trend in curves.trends:
        drops = ((pair.examples, to_point(pair.cell.drop)) for pair in trend.pairs if pair.can_drop)
        if line := [(float(size), point) for size, point in drops if point]:
            drawn[trend.cell.with_regime(trend.cell.name)] = line
    if any(len(line) > 1 for line in drawn.values()):
        # The control comes first, so that each condition has its colour from the learning curves.
        sizes = sorted({size for line in drawn.values() for size, _ in line})
        lines: Lines = {panel.control: [(size, Point(0)) for size in sizes], **drawn}
        caption = f"A drop is how much worse a condition is than the {panel.control_score} at the same size. "
        caption += describe_error_bars(*curves.panels) + describe_direction(panel) + describe_flags(*curves.panels)
        if floored := sorted({pair.examples for trend in curves.trends for pair in trend.pairs if not pair.can_drop}):
            listed = join_with_and([f"{size:,}" for size in floored])
            caption += f" Left out: {listed} examples, where {panel.control} has learnt nothing to lose."
        heading = Heading(f"trend {subject}", f"Drop against size, for {subject}", caption)
        yield line_chart(heading, lines, panel.size_label, f"drop in {panel.metric_label}", log=True)


def _table(curves: Curves, subject: str) -> Table:
    """Leave out the columns that are empty, as those on sizes are for a mean of tasks."""
    panel = curves.panel
    columns = zip(HEADER, *map(_row, curves.trends), strict=True)
    header, *rows = zip(*(column for column in columns if any(column[1:])), strict=True)
    caption = [SLOPE_CAPTION + describe_direction(panel)]
    if any(pair.examples and not pair.can_drop for trend in curves.trends for pair in trend.pairs):
        caption.append(f"It leaves out sizes at which {panel.control} has learnt nothing to lose.")
    if any(trend.may_follow_lead for trend in curves.trends):
        caption.append(f"There is more to lose as the {panel.control_score} improves.")
    if "from" in header:
        caption.append(COST_CAPTION)
    title = f"Cost against data, for {subject}, {panel.metric_label}"
    return Table(f"trend {subject}", title, header, rows, " ".join([*caption, INTERVAL_NOTE]))


def _row(trend: Trend) -> list[Entry]:
    label = trend.cell.with_regime(trend.cell.name)
    if not trend.estimate:
        return [label, "no trend", "", "", "", "", note_on(trend)]
    slope = Number.of(trend.estimate, marks=star(trend.p_value) + trend.flags)
    entries: list[Entry] = ["", "", ""]
    if isinstance(cost := example_cost(trend), ExampleCost):
        ends = (Number(end, _style(end)) if 0 < end < math.inf else "unknown" for end in (cost.low, cost.high))
        entries = [Number(cost.times, _style(cost.times), marks=slope.marks.replace("*", "")), *ends]
    elif cost:
        entries[0] = OBSTACLES[cost.obstacle][0]
    return [label, slope, _span(trend) if trend.fitted else "", *entries, note_on(trend)]


def _style(ratio: float) -> str:
    return ".1f" if ratio >= 1 else ".2f"


def _describe_cost(panel: Panel, trend: Trend) -> Iterator[str]:
    cost = example_cost(trend)
    name = trend.cell.name
    if isinstance(cost, ExampleCost):
        assert trend.estimate
        times, low, high = (format(ratio, _style(ratio)) for ratio in cost)
        ends = {(True, True): f"{low} to {high}", (True, False): f"{low} or more", (False, True): f"{high} or less"}
        interval = ends.get((cost.low > 0, cost.high < math.inf), "wider than the sizes")
        times += ONE_SEED if trend.estimate.seeds == 1 else ""
        interval += ", stale" if trend.estimate.is_stale else ""
        yield f"At the largest size, {name} needs {times} times the examples for the same score (95% CI {interval})."
    elif isinstance(cost, NoCost):
        sizes = {"smallest": trend.fitted[0].examples, "largest": trend.fitted[-1].examples}
        sentence = OBSTACLES[cost.obstacle][1].format(name=name, control=panel.control, **sizes)
        yield sentence + (", though not significantly." if cost.is_uncertain else ".")
