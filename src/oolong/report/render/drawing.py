"""Draw the report's charts with matplotlib.

Figures are narrow enough for a phone or a paper's column, and series never differ by colour alone. Each kind of
chart has a function that takes its name, title, caption and data, and returns a `Figure` for `render` to draw.
Colours are Okabe and Ito's. Axes stay within the metric's range, and points that share an x are drawn side by side.
"""

import io
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import regex
from rich.cells import cell_len

from oolong.report.render import fonts
from oolong.report.render.blocks import Figure
from oolong.report.statistics.bootstrap import UNBOUNDED

FORMATS = ("svg", "pdf", "png")
WIDTH = 5.0  # inches
PAGE_HEIGHT = 6.0  # inches; this leaves room for a caption
# Okabe and Ito's colours, which colour-blind people can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9")
HATCHES = ("", "////", "\\\\\\\\", "xxxx", "||||")
GREY = "#555555"
LABEL_WIDTH = 26  # characters; a wide one, as in Chinese, counts twice
DODGE = 0.035  # the most that neighbouring lines are moved apart, as a share of the range of x
DODGE_NOTE = "Points that share a place on the horizontal axis are drawn side by side."
OWN_BASELINE = "own baseline"
_STYLE: Any = {
    "text.parse_math": False,
    "font.family": fonts.DEFAULT_FAMILY,
    "font.size": 9.5,
    "svg.hashsalt": "oolong",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
}
_HOLLOW = {"markerfacecolor": "white", "markersize": 4.5, "clip_on": False}  # a mean, on which seeds' dots can be seen
_DASHED = {"linestyle": "--", "linewidth": 1}
_AXIS = {"linestyle": "-", "linewidth": 0.8}
_NO_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}  # so that the files are reproducible


class Point(NamedTuple):
    """A plotted value, with a text label, the ends of its error bar and the values of its seeds."""

    value: float  # NaN if there is no value; the label then says why
    label: str = ""
    interval: tuple[float, float] | None = None
    by_seed: Sequence[float] = ()
    baseline: float | None = None  # it is drawn beside the point if it is not the chart's


class Series(NamedTuple):
    points: Sequence[Point | None]  # one for every row of the chart
    baseline: float | None


Bounds = tuple[float, float]  # the lowest and highest values of the metric on an axis
Lines = dict[str, list[tuple[float, Point]]]  # the (x, y) points of each named line


class Chart(NamedTuple):
    """The data of a chart that has rows."""

    series: Mapping[str, Series]
    x_label: str
    baseline_name: str
    bounds: Bounds = UNBOUNDED


class Heading(NamedTuple):
    """The text that goes with a chart."""

    name: str  # its file names are made from this
    title: str
    caption: str


def render(figure: Figure) -> dict[str, bytes]:
    """Draw the figure, and return the contents of its file in each of `FORMATS`."""
    import matplotlib.figure

    with matplotlib.rc_context(_STYLE):
        canvas = matplotlib.figure.Figure((WIDTH, figure.height), layout="constrained")
        figure.draw(canvas)
        fonts.assign_fonts(canvas)
        images = {}
        for name in FORMATS:
            image = io.BytesIO()
            canvas.savefig(image, format=name, dpi=200, metadata=_NO_DATES[name])
            canvas.set_layout_engine("none")  # reuse the first format's layout
            images[name] = image.getvalue()
    return images


def row_chart(
    heading: Heading,
    rows: Sequence[str],
    series: Mapping[str, Series],
    x_label: str,
    baseline_name: str,
    bounds: Bounds = UNBOUNDED,
    as_dots: bool = False,
    label_title: str = "",
) -> Figure:
    """Return a chart with a horizontal bar, or a dot, for each series in each row. Baselines are vertical lines.

    The points' labels form a column, under `label_title` if any of them is a number.
    """
    has_legend = len(series) > 1

    def draw(axes: Any, spell: fonts.StandIns) -> None:
        _draw_rows(axes, spell, Chart(series, x_label, baseline_name, bounds), as_dots, has_legend)
        if any(point and point.label[:1] in set("-0123456789") for each in series.values() for point in each.points):
            title = label_title.replace(" ", "\n")
            axes.annotate(title, (1, 1), (7, 0), "axes fraction", "offset points", va="bottom", size=8.5, color=GREY)

    labels = [*series, x_label] if has_legend else [x_label]
    return _figure(heading, _rows_height(len(rows), len(series)) + 0.25 * bool(label_title), rows, labels, draw)


def dot_charts(heading: Heading, rows: Sequence[str], charts: Sequence[Chart]) -> Figure:
    """Return dot plots side by side. They share their rows and the legend of the first, and fit on a paper's page."""

    def draw(first: Any, spell: fonts.StandIns) -> None:
        grid = first.figure.add_gridspec(1, len(charts))
        first.set_subplotspec(grid[0])
        for i, chart in enumerate(charts):
            axes = first.figure.add_subplot(grid[i], sharey=first) if i else first
            _draw_rows(axes, spell, chart, as_dots=True, has_legend=True)
            axes.tick_params(axis="y", length=0, labelleft=not i)
            axes.locator_params(axis="x", nbins=8 // len(charts), steps=[1, 2, 5, 10])

    series = charts[0].series
    height = min(1.0 + 0.2 * (len(series) // 3) + len(rows) * max(0.08 + 0.14 * len(series), 0.33), PAGE_HEIGHT)
    return _figure(heading, height, rows, [*series, *(chart.x_label for chart in charts)], draw)


def line_chart(
    heading: Heading,
    lines: Lines,
    x_label: str,
    y_label: str,
    *,
    log: bool = False,
    dense: bool = False,
    percent: bool = False,
    bounds: Bounds = UNBOUNDED,
    baseline: float | None = None,
    baseline_name: str = "baseline",
) -> Figure:
    """Return a line chart. `log` makes x logarithmic, `percent` shows y in percent, and `dense` draws few markers.

    The baseline is a horizontal line. Lines with error bars are moved a little apart, so that no bar covers another.
    """
    ticks = sorted({x for points in lines.values() for x, _ in points})
    has_uncertainty = any(point.interval or point.by_seed for points in lines.values() for _, point in points)

    def draw(axes: Any, spell: fonts.StandIns) -> None:
        from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

        axes.set(xlabel=spell(x_label), ylabel=spell(y_label), xscale="log" if log else "linear")
        if log and ticks[0] == 0 < ticks[-1]:  # a logarithmic axis has no place for 0, so it starts as a linear one
            axes.set_xscale("symlog", linthresh=ticks[1], linscale=0.5)
        step = _dodge_step(axes, lines) if has_uncertainty else 0
        for i, (line, points) in enumerate(lines.items()):
            style = _line_style(i)
            placed = [(_moved(axes.xaxis, x, (i - (len(lines) - 1) / 2) * step), point) for x, point in points]
            xs = [x for x, _ in placed]
            ys = [point.value for _, point in placed]
            markers = {"markevery": 0.25, "markersize": 4} if dense else _HOLLOW
            axes.plot(xs, ys, label=_shorten(spell(line)), linewidth=1.3, **markers, **style)
            _draw_uncertainty(axes, placed, style["color"], step, vertical=True)
            _draw_own_baselines(axes, placed, baseline, style["color"], step, vertical=True)
        if baseline is not None:
            axes.axhline(baseline, color=GREY, label=baseline_name, zorder=1.8, **_DASHED)
        axes.autoscale_view()
        if log or step:  # points that were moved apart belong to the tick among them
            _set_ticks(axes.xaxis, ticks)
            axes.xaxis.set_minor_locator(NullLocator())
        elif all(isinstance(x, int) for x in ticks):
            axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
        if percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(_within(axes.get_ylim(), bounds))
        axes.grid(axis="y")

    if has_uncertainty and len(lines) > 1:
        heading = heading._replace(caption=f"{heading.caption} {DODGE_NOTE}")
    names = [*map(_shorten, lines), *([] if baseline is None else [baseline_name])]
    height = 2.7 + 0.2 * math.ceil(len(names) / _legend_columns(names))
    return _figure(heading, height, [], [*lines, x_label, y_label], draw)


def boxes(heading: Heading, rows: Mapping[str, Mapping[str, Any]], x_label: str) -> Figure:
    """Return a box plot. Each row gives its `mean`, and its `quantiles` at 5, 25, 50, 75 and 95%."""

    def draw(axes: Any, spell: fonts.StandIns) -> None:
        names = ("whislo", "q1", "med", "q3", "whishi")
        stats = [dict(zip(names, row["quantiles"], strict=True)) | {"mean": row["mean"]} for row in rows.values()]
        diamond = {"marker": "D", "markerfacecolor": "white", "markeredgecolor": "black", "markersize": 4}
        styles = {"boxprops": {"facecolor": PALETTE[5]}, "medianprops": {"color": "black"}, "meanprops": diamond}
        options = {"orientation": "horizontal", "showfliers": False, "showmeans": True, "patch_artist": True}
        axes.bxp(stats, range(len(stats)), widths=0.55, **options, **styles)
        axes.set(xlabel=x_label, xlim=(0, None))

    return _figure(heading, _rows_height(len(rows)) - 0.3, list(rows), [], draw)


def heat_map(
    heading: Heading, rows: Sequence[str], columns: Sequence[str], points: Sequence[Sequence[Point]], x_label: str
) -> Figure:
    """Return a grid of labelled cells, shaded from white for 0 to blue for 1."""

    def draw(axes: Any, spell: fonts.StandIns) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        colours = LinearSegmentedColormap.from_list("", [shade(0), shade(1)])
        values = [[point.value for point in row] for row in points]
        axes.pcolormesh(range(len(columns)), range(len(rows)), values, cmap=colours, vmin=0, vmax=1, edgecolor="white")
        for y, row in enumerate(points):
            for x, point in enumerate(row):
                axes.text(x, y, point.label, ha="center", va="center", size=min(8.5, 62 / len(columns)))
        labels = [_shorten(spell(name), 20) for name in columns]
        is_crowded = max(map(cell_len, labels)) * len(labels) > 36
        slanted = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"} if is_crowded else {}
        axes.set_xticks(range(len(columns)), labels, **slanted)
        axes.set_xlabel(x_label)
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)

    return _figure(heading, _rows_height(len(rows)), rows, columns, draw)


def shade(share: float) -> str:
    """Return a hex colour between white, for 0, and a blue on which black text is still easy to read, for 1."""
    return "#" + "".join(f"{round(255 + (full - 255) * min(max(share, 0), 1)):02x}" for full in (50, 145, 205))


def _figure(
    heading: Heading, height: float, rows: Sequence[str], labels: Iterable[str], draw: Callable[[Any, Any], None]
) -> Figure:
    """Add the rows' labels and a legend to a chart. Its caption spells out any label that can't be drawn."""
    spell = fonts.StandIns([*rows, *labels])

    def draw_all(canvas: Any) -> None:
        axes = canvas.subplots()
        draw(axes, spell)
        if rows:
            axes.set_yticks(range(len(rows)), [_wrap(_shorten(spell(row), 2 * LABEL_WIDTH - 6)) for row in rows])
            axes.set_ylim(len(rows) - 0.5, -0.5)  # the first row is at the top
        if any(each.get_gid() == OWN_BASELINE for each in axes.collections):
            axes.plot([], [], color=GREY, linewidth=2, label=OWN_BASELINE)  # only for the legend
        entries = zip(*axes.get_legend_handles_labels(), strict=True)
        if ordered := sorted(entries, key=lambda entry: not isinstance(entry[0], tuple)):  # bars before their baseline
            handles, names = zip(*ordered, strict=True)
            canvas.legend(handles, names, loc="outside upper center", ncols=_legend_columns(names))

    return Figure(heading.name, heading.title, f"{heading.caption} {spell.caption}".strip(), height, draw_all)


def _draw_rows(axes: Any, spell: fonts.StandIns, chart: Chart, as_dots: bool, has_legend: bool) -> None:
    series, x_label, baseline_name, bounds = chart
    step = 0.8 / len(series)
    baselines = {each.baseline for each in series.values()} - {None}
    for i, (name, (points, baseline)) in enumerate(series.items()):
        style = _line_style(i) | {"linestyle": ""}
        label = _shorten(spell(name)) if has_legend else None
        placed = {row - 0.4 + (i + 0.5) * step: point for row, point in enumerate(points) if point}
        values = {y: point.value for y, point in placed.items() if not math.isnan(point.value)}
        if values and as_dots:
            axes.plot(list(values.values()), list(values), label=label, **style, **_HOLLOW)
        elif values:
            axes.barh(list(values), list(values.values()), step, label=label, **_bar_style(i))
        _draw_uncertainty(axes, list(placed.items()), style["color"] if as_dots else "black", step)
        _draw_own_baselines(axes, list(placed.items()), baseline, style["color"] if len(series) > 1 else GREY, step)
        _label_points(axes, placed)
        if baseline is not None:
            line = _DASHED if baseline_name else _AXIS  # an unnamed line must not look like a neighbour's baseline
            axes.axvline(baseline, color=style["color"] if len(baselines) > 1 else GREY, **line)
    if baselines:
        axes.plot([], [], color=GREY, label=baseline_name, **_DASHED)  # only for the legend
    axes.set(xlabel=spell(x_label), xlim=_within(axes.get_xlim(), bounds))
    axes.grid(as_dots, axis="x")
    if as_dots:  # bands show which row a dot is in
        for row in range(1, max(len(each.points) for each in series.values()), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)


def _legend_columns(names: Sequence[str]) -> int:
    if sum(cell_len(name) + 6 for name in names) <= 70:  # they fit in one line
        return len(names)
    *_, second, longest = sorted([0, 0, *map(cell_len, names)])
    return 3 if longest <= 17 else 2 if longest + second <= 58 else 1


def _rows_height(rows: int, series: int = 1) -> float:
    """Return the height in inches of a chart with that many rows, and that many series in each row."""
    return 1.0 + 0.2 * (series // 3) + rows * max(0.06 + 0.19 * series, 0.33)


def _bar_style(i: int) -> dict[str, Any]:
    """Return the style of a series of bars. Its colour is lightened, so that black dots stand out on it."""
    colour = tuple(0.4 + 0.6 * channel / 255 for channel in bytes.fromhex(PALETTE[i % len(PALETTE)][1:]))
    return {"color": colour, "hatch": HATCHES[i % len(HATCHES)], "edgecolor": "white", "linewidth": 0}


def _within(limits: Bounds, bounds: Bounds) -> Bounds:
    return max(limits[0], bounds[0]), min(limits[1], bounds[1])


def _moved(axis: Any, position: float, distance: float) -> float:
    """Move a position by a distance along the axis as it is drawn, which may be logarithmic."""
    scale = axis.get_transform()
    return float(scale.inverted().transform(scale.transform([position]) + distance)[0]) if distance else position


def _set_ticks(axis: Any, positions: Sequence[float]) -> None:
    """Label those of the sorted positions that are far enough apart for their labels."""
    labels = [f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in positions]
    drawn = axis.get_transform().transform(positions)
    room = 0.024 * (max(map(len, labels), default=0) + 0.5) * (max(drawn, default=0) - min(drawn, default=0))
    kept: list[int] = []
    for i, position in enumerate(drawn):
        if not kept or position - drawn[kept[-1]] >= room:
            kept.append(i)
    axis.set_ticks([positions[i] for i in kept], [labels[i] for i in kept])


def _dodge_step(axes: Any, lines: Lines) -> float:
    """Return the distance between neighbouring lines, at which the points of one x stay clear of the next x's."""
    scale = axes.xaxis.get_transform()
    drawn = [sorted(set(scale.transform([x for x, _ in points]))) for points in lines.values() if points]
    span = max((xs[-1] for xs in drawn), default=0) - min((xs[0] for xs in drawn), default=0) or 1
    nearest = min((after - before for xs in drawn for before, after in itertools.pairwise(xs)), default=span)
    return float(min(DODGE * span, 0.7 * nearest / len(lines)))


def _draw_uncertainty(
    axes: Any, points: Sequence[tuple[float, Point]], colour: str, room: float, vertical: bool = False
) -> None:
    """Draw each point's interval as a line and its seeds as dots, within `room` of its position on the other axis.

    The dots lie to one side of the line, a little apart, so that seeds with equal values don't hide each other.
    """
    across = axes.xaxis if vertical else axes.yaxis
    if intervals := [(position, *point.interval) for position, point in points if point.interval]:
        (axes.vlines if vertical else axes.hlines)(*zip(*intervals, strict=True), color=colour, linewidth=1, zorder=3)
    near, far = (0.38, 0.62) if vertical else (0.22, 0.42)
    seeds = [
        (value, _moved(across, position, room * (near + (far - near) * i / (len(point.by_seed) - 1))))
        for position, point in points
        if len(point.by_seed) > 1  # a single seed is the point itself
        for i, value in enumerate(point.by_seed)
    ]
    if seeds:
        values, positions = zip(*seeds, strict=True)
        xs, ys = (positions, values) if vertical else (values, positions)
        # They are not clipped, so that a seed at the end of the metric's range shows whole.
        axes.scatter(xs, ys, 5, colour, linewidths=0, zorder=4, clip_on=False)


def _draw_own_baselines(
    axes: Any,
    points: Sequence[tuple[float, Point]],
    shared: float | None,
    colour: str,
    room: float,
    vertical: bool = False,
) -> None:
    """Draw a short line for each point whose baseline is not the shared one, as when a shift removes tagged words."""
    across = axes.xaxis if vertical else axes.yaxis
    marks = [
        (point.baseline, _moved(across, position, -room / 2), _moved(across, position, room / 2))
        for position, point in points
        if point.baseline is not None and (shared is None or abs(point.baseline - shared) >= 0.0005)
    ]
    if marks:
        draw = axes.hlines if vertical else axes.vlines
        draw(*zip(*marks, strict=True), color=colour, linewidth=2, zorder=3, gid=OWN_BASELINE)


def _label_points(axes: Any, points: Mapping[float, Point]) -> None:
    """Write the labels in a column to the right of the axes, where no error bar or baseline can cross them."""
    placement = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points", "annotation_clip": False}
    for y, point in points.items():
        if point.label:
            axes.annotate(point.label, (1, y), (7, 0), va="center", size=8.5, **placement)


def _line_style(i: int) -> dict[str, Any]:
    """Return the colour, the marker and the dashes of a series of lines or dots."""
    choices: dict[str, Any] = {"color": PALETTE, "marker": "os^Dv<P", "linestyle": ["-", "--", "-.", ":", (0, (5, 1))]}
    return {name: values[i % len(values)] for name, values in choices.items()}


def _shorten(label: str, width: int = LABEL_WIDTH + 6) -> str:
    """Remove the middle of a long label, because long labels tend to differ at their ends."""
    label = f" {label}" if label.startswith("_") else label  # matplotlib's legends skip labels that start with _
    letters = regex.findall(r"\X", label)  # a letter keeps its marks
    kept = _letters_that_fit(label, width)
    if len(letters) <= kept:
        return label
    return "".join([*letters[: kept // 3], "…", *letters[kept // 3 + 1 - kept :]])


def _wrap(label: str) -> str:
    """Break a label into lines, at spaces and hyphens where it has them."""
    line = rf"\X{{1,{_letters_that_fit(label, LABEL_WIDTH)}}}"
    return "\n".join(part.strip() for part in regex.findall(rf"{line}(?:\s|$|(?<=-))|{line}", label))


def _letters_that_fit(label: str, width: int) -> int:
    """Return how many of the label's letters fit in `width` columns, on average."""
    return max(width * len(regex.findall(r"\X", label)) // max(cell_len(label), 1), 3)
