"""Choose which lines to show, where a page can't hold them all."""

from collections.abc import Iterator, Sequence

from oolong.report.grouping import group_by
from oolong.report.main.lines import AXES, Axis, Line, compares_conditions, values_of, varying
from oolong.report.sections.common import largest_sizes

MAX_ROWS = 30  # of one block of the table, and of the figure


def summaries(lines: list[Line]) -> list[list[Line]]:
    """Return all the lines, and then fewer: without the parts of means, without trends, and with scores alone."""
    headline = _without_parts_of_means(lines) if compares_conditions(lines) else lines
    return [lines, headline, [x for x in headline if x.kind != "trend"], [x for x in headline if x.cell]]


def excerpts(lines: list[Line]) -> Iterator[list[Line]]:
    """Yield the last summary, then its largest sizes, and then ever fewer lines, down to one."""
    yield (lines := summaries(lines)[-1])
    largest = largest_sizes(list(dict.fromkeys(line.panel for line in lines)))
    yield (lines := [line for line in lines if line.panel in largest])
    yield (lines := _first(lines, row_axis(lines), MAX_ROWS))
    for axis in AXES:
        for count in reversed(range(1, len(values_of(lines, axis)))):
            yield (lines := _first(lines, axis, count))


def row_axis(lines: Sequence[Line], across: Axis | None = None) -> Axis:
    """Return the axis that names the rows: the innermost that varies, apart from any that goes across the columns."""
    return next((axis for axis in reversed(varying(lines)) if axis != across), "condition")


def blocks_of(lines: Sequence[Line], across: Axis | None = None) -> dict[str, list[Line]]:
    """Group the lines by the other axes that vary. The key is the block's heading, or "" if there is one block."""
    outer = [axis for axis in varying(lines) if axis not in (row_axis(lines, across), across)]
    return group_by(lines, lambda line: ", ".join(filter(None, (line.labels[axis] for axis in outer))))


def _without_parts_of_means(lines: list[Line]) -> list[Line]:
    """Keep each task's first evaluation set, unless a mean of tasks stands for it."""
    averaged = {(line.panel.subject, task) for line in lines if len(line.panel.tasks) > 1 for task in line.panel.tasks}
    main = (line for line in lines if line.panel.main)
    return [
        line for line in main if len(line.panel.tasks) > 1 or (line.panel.subject, *line.panel.tasks) not in averaged
    ]


def _first(lines: list[Line], axis: Axis, count: int) -> list[Line]:
    kept = values_of(lines, axis)[:count]
    return [line for line in lines if line.labels[axis] in kept]
