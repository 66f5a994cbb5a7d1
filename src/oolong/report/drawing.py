"""Draw the report's charts with matplotlib.

Figures are narrow enough for a phone or a paper's column, and series never differ by colour alone. Each drawing
function takes the figure as its last positional argument, so `functools.partial` turns it into a `Figure.draw`.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from oolong.report.blocks import Figure

FORMATS = ("svg", "pdf", "png")
WIDTH = 5.0  # inches
# Okabe and Ito's colours, which colour-blind people can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9")
GREY = "#555555"
LABEL_WIDTH = 26  # characters
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9.5,
    "svg.hashsalt": "oolong",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
}
_NO_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}  # so that the files are reproducible


class Point(NamedTuple):
    """A plotted value, with the half-width of its error bar and a text label."""

    value: float  # NaN if there is no value; the label then says why
    margin: float = 0.0
    label: str = ""


Series = Mapping[str, Sequence[Point | None]]  # each named series has a point, or None, for every row
Bounds = tuple[float, float]  # the lowest and highest values of the metric on an axis
Lines = Mapping[str, Sequence[tuple[float, Point]]]  # the (x, y) points of each named line


def render(figure: Figure) -> dict[str, bytes]:
    """Draw the figure, and return the contents of its file in each of `FORMATS`."""
    import matplotlib.figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Otherwise a label in a script that the font lacks would flood the terminal with warnings.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas, images = matplotlib.figure.Figure((WIDTH, figure.height), layout="constrained"), {}
        figure.draw(canvas)
        for name in FORMATS:
            canvas.savefig(image := io.BytesIO(), format=name, dpi=200, metadata=_NO_DATES[name])
            canvas.set_layout_engine("none")  # reuse the first format's layout
            images[name] = image.getvalue()
    return images


def rows_height(rows: int, series: int = 1) -> float:
    """Return the height in inches of a chart with that many rows, and that many series in each row."""
    return 1.0 + rows * max(0.12 + 0.15 * series, 0.3)


def bars(
    rows: Sequence[str], series: Series, x_label: str, baseline: tuple[str, float | None], bounds: Bounds, canvas: Any
) -> None:
    """Draw a group of horizontal bars for each row, with error bars and labels. `baseline` is a name and a value."""
    axes, height, ends = canvas.subplots(), 0.8 / len(series), [0.0]
    for i, (name, points) in enumerate(series.items()):
        colour, hatch = PALETTE[i % len(PALETTE)], ("", "////", "....")[i % 3]
        style = {"color": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
        for row, point in enumerate(points):
            y, end = row - 0.4 + (i + 0.5) * height, 0.0
            if point and not math.isnan(point.value):
                axes.barh(y, point.value, height, label=_shorten(name) if len(series) > 1 else None, **style)
                axes.errorbar(point.value, y, xerr=point.margin, color="black", linewidth=1)
                end = min(max(point.value + point.margin, 0), bounds[1] + 0.1)
                ends += [max(point.value - point.margin, bounds[0]), end]
            if point:
                _annotate(axes, point.label, end, y)
    if baseline[1] is not None:
        axes.axvline(baseline[1], color=GREY, linestyle="--", linewidth=1, label=baseline[0])
    low, high = min(ends), max(ends) + 0.2 * (max(ends) - min(ends)) or 1  # with room for the labels on the right
    axes.set(xlabel=x_label, xlim=(low, high))
    axes.set_xticks([tick for tick in axes.get_xticks() if low <= tick <= min(axes.get_xlim()[1], bounds[1] + 0.001)])
    _label_rows(axes, rows)
    _legend(canvas, axes)


def dots(
    rows: Sequence[str],
    series: Series,
    x_label: str,
    baselines: Mapping[str, float | None],
    bounds: Bounds,
    canvas: Any,
) -> None:
    """Draw a marker for each series in each row, and each series' baseline as a vertical line."""
    axes, step = canvas.subplots(), 0.5 / len(series)
    for i, ((name, points), style) in enumerate(zip(series.items(), _styles(), strict=False)):
        plotted = {row - 0.25 + (i + 0.5) * step: point for row, point in enumerate(points) if point}  # by y
        values, margins = [point.value for point in plotted.values()], [point.margin for point in plotted.values()]
        if plotted:
            unjoined = style | {"linestyle": ""}
            axes.errorbar(values, list(plotted), xerr=margins, label=_shorten(name) or None, **unjoined)
        for y, point in plotted.items():
            if point.label and not math.isnan(point.value):
                _annotate(axes, point.label, point.value + point.margin, y)
        if (baseline := baselines.get(name)) is not None:
            axes.axvline(baseline, color=style["color"], linestyle="--", linewidth=1)
    if any(baseline is not None for baseline in baselines.values()):
        axes.plot([], [], color=GREY, linestyle="--", linewidth=1, label="baseline")  # only for the legend
    low, high = axes.get_xlim()
    axes.set(xlabel=x_label, xlim=(max(low, bounds[0] - 0.02), min(high, bounds[1] + 0.02)))
    axes.grid(axis="y")
    _label_rows(axes, rows)
    _legend(canvas, axes)


def line_chart(
    name: str, title: str, caption: str, lines: Lines, x_label: str, y_label: str, **options: bool
) -> Figure:
    """Return a line chart that is tall enough for its legend. The `options` are those of `_draw_lines`."""
    height = 2.6 + 0.2 * math.ceil(len(lines) / 2)
    return Figure(name, title, caption, height, lambda canvas: _draw_lines(lines, x_label, y_label, canvas, **options))


def _draw_lines(
    lines: Lines, x_label: str, y_label: str, canvas: Any, log: bool = False, dense: bool = False, percent: bool = False
) -> None:
    """`log` makes x logarithmic, `percent` shows y in percent, and `dense` draws few markers and no error bars."""
    from matplotlib.ticker import NullLocator, PercentFormatter

    axes = canvas.subplots()
    for (name, points), style in zip(lines.items(), _styles(), strict=False):
        xs, ys = [x for x, _ in points], [point.value for _, point in points]
        if dense:
            axes.plot(xs, ys, label=_shorten(name), linewidth=1.3, markevery=0.25, markersize=4, **style)
        else:
            axes.errorbar(xs, ys, [point.margin for _, point in points], label=_shorten(name), **style)
    axes.set(xlabel=x_label, ylabel=y_label, xscale="log" if log else "linear")
    if log:
        ticks = sorted({x for points in lines.values() for x, _ in points})
        ticks = ticks[:: math.ceil(len(ticks) / 6)]
        axes.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    if percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    _legend(canvas, axes)


def boxes(rows: Mapping[str, Mapping[str, Any]], x_label: str, canvas: Any) -> None:
    """Draw a box plot. Each row gives its `mean`, and its `quantiles` at 5, 25, 50, 75 and 95%."""
    axes, names = canvas.subplots(), ("whislo", "q1", "med", "q3", "whishi")
    stats = [dict(zip(names, row["quantiles"], strict=True)) | {"mean": row["mean"]} for row in rows.values()]
    diamond = {"marker": "D", "markerfacecolor": "white", "markeredgecolor": "black", "markersize": 4}
    styles = {"boxprops": {"facecolor": PALETTE[5]}, "medianprops": {"color": "black"}, "meanprops": diamond}
    options = {"orientation": "horizontal", "showfliers": False, "showmeans": True, "patch_artist": True}
    axes.bxp(stats, range(len(stats)), widths=0.55, **options, **styles)
    axes.set(xlabel=x_label, xlim=(0, None))
    _label_rows(axes, list(rows))


def heat_map(rows: Sequence[str], columns: Sequence[str], points: Sequence[Sequence[Point]], canvas: Any) -> None:
    """Draw a grid of labelled cells, shaded from white for 0 to blue for 1."""
    from matplotlib.colors import LinearSegmentedColormap

    axes, colours = canvas.subplots(), LinearSegmentedColormap.from_list("", [shade(0), shade(1)])
    values = [[point.value for point in row] for row in points]
    axes.pcolormesh(range(len(columns)), range(len(rows)), values, cmap=colours, vmin=0, vmax=1, edgecolor="white")
    for y, row in enumerate(points):
        for x, point in enumerate(row):
            axes.text(x, y, point.label, ha="center", va="center", size=7.5)
    labels = [_shorten(name, 16) for name in columns]
    axes.set_xticks(range(len(columns)), labels, rotation=45, ha="left", rotation_mode="anchor")
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    _label_rows(axes, rows)


def shade(share: float) -> str:
    """Return a hex colour between white, for 0, and a blue on which black text is still easy to read, for 1."""
    return "#" + "".join(f"{round(255 + (full - 255) * min(max(share, 0), 1)):02x}" for full in (50, 145, 205))


def _annotate(axes: Any, text: str, x: float, y: float) -> None:
    box = {"color": "white", "pad": 0.5} if text else None
    axes.annotate(text, (x, y), (4, 0), textcoords="offset points", va="center", size=8.5, bbox=box)


def _styles() -> Iterator[dict[str, Any]]:
    """Yield a colour, a marker and a line style for each series, without end."""
    styles = zip(cycle(PALETTE), cycle("os^Dv<P"), cycle(["-", "--", "-.", ":", (0, (5, 1))]))
    return ({"color": colour, "marker": marker, "linestyle": line} for colour, marker, line in styles)


def _label_rows(axes: Any, rows: Sequence[str]) -> None:
    labels = [textwrap.fill(_shorten(row, 2 * LABEL_WIDTH - 6), LABEL_WIDTH) for row in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(len(rows) - 0.5, -0.5)  # the first row is at the top


def _legend(canvas: Any, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        columns = 2 if max(map(len, entries)) > 17 else 3
        canvas.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=columns, fontsize=8.5)


def _shorten(label: str, width: int = LABEL_WIDTH + 6) -> str:
    """Remove the middle of a long label, because long labels tend to differ at their ends."""
    label = f" {label}" if label.startswith("_") else label  # matplotlib's legends skip labels that start with _
    return label if len(label) <= width else f"{label[: width // 3]}…{label[width // 3 + 1 - width :]}"
