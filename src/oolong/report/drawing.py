"""The kinds of figure. They are narrow, for a phone or a paper's column, and never rest on colour alone."""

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
PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)  # Okabe and Ito's, for colour-blind readers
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
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


class Point(NamedTuple):
    value: float  # NaN if the label says why there is none
    margin: float = 0.0
    label: str = ""


Series = Mapping[str, Sequence[Point | None]]  # each has a point, or none, for every row
Bounds = tuple[float, float]  # of the metric on an axis
Lines = Mapping[str, Sequence[tuple[float, Point]]]


def render(figure: Figure) -> dict[str, bytes]:
    import matplotlib.figure

    # A label in a script that the font lacks is no reason to fill the terminal.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas, images = matplotlib.figure.Figure((WIDTH, figure.height), layout="constrained"), {}
        figure.draw(canvas)
        for name in FORMATS:
            canvas.savefig(image := io.BytesIO(), format=name, dpi=200, metadata=_UNDATED[name])
            canvas.set_layout_engine("none")  # laid out once
            images[name] = image.getvalue()
    return images


def rows_height(rows: int, series: int = 1) -> float:
    return 1.0 + rows * max(0.12 + 0.15 * series, 0.3)


def bars(
    canvas: Any, rows: Sequence[str], series: Series, axis: str, baseline: tuple[str, float | None], bounds: Bounds
) -> None:
    """A group of bars for each row, each with its interval and its label."""
    axes, height, ends = canvas.subplots(), 0.8 / len(series), [0.0]
    for i, ((name, points), look) in enumerate(zip(series.items(), _looks(), strict=False)):
        style = {"color": look["color"], "hatch": ("", "////", "....")[i % 3], "edgecolor": "white", "linewidth": 0}
        for row, point in enumerate(points):
            place = row - 0.4 + (i + 0.5) * height
            end = 0.0
            if point and not math.isnan(point.value):
                axes.barh(place, point.value, height, label=_short(name) if len(series) > 1 else None, **style)
                axes.errorbar(point.value, place, xerr=point.margin, color="black", linewidth=1)
                ends += [
                    max(point.value - point.margin, bounds[0]),
                    end := min(max(point.value + point.margin, 0), bounds[1] + 0.1),
                ]
            if point:
                _label(axes, point.label, end, place)
    if baseline[1] is not None:
        axes.axvline(baseline[1], color=GREY, linestyle="--", linewidth=1, label=baseline[0])
    axes.set(xlabel=axis, xlim=(min(ends), max(ends) + 0.2 * (max(ends) - min(ends)) or 1))
    axes.set_xticks(
        [tick for tick in axes.get_xticks() if min(ends) <= tick <= min(axes.get_xlim()[1], bounds[1] + 0.001)]
    )
    _name_rows(axes, rows)
    _legend(canvas, axes)


def dots(
    canvas: Any, rows: Sequence[str], series: Series, axis: str, baselines: Mapping[str, float | None], bounds: Bounds
) -> None:
    """A mark for each series in each row, and the series' baselines as lines."""
    axes, step = canvas.subplots(), 0.5 / len(series)
    for i, ((name, points), look) in enumerate(zip(series.items(), _looks(), strict=False)):
        shown = [(point, row - 0.25 + (i + 0.5) * step) for row, point in enumerate(points) if point]
        values, margins = [point.value for point, _ in shown], [point.margin for point, _ in shown]
        if shown:
            axes.errorbar(
                values, [y for _, y in shown], xerr=margins, label=_short(name) or None, **look | {"linestyle": ""}
            )
        for point, place in (each for each in shown if each[0].label and not math.isnan(each[0].value)):
            _label(axes, point.label, point.value + point.margin, place)
        if (baseline := baselines.get(name)) is not None:
            axes.axvline(baseline, color=look["color"], linestyle="--", linewidth=1)
    if any(baseline is not None for baseline in baselines.values()):
        axes.plot([], [], color=GREY, linestyle="--", linewidth=1, label="baseline")
    low, high = axes.get_xlim()
    axes.set(xlabel=axis, xlim=(max(low, bounds[0] - 0.02), min(high, bounds[1] + 0.02)))
    axes.grid(axis="y")
    _name_rows(axes, rows)
    _legend(canvas, axes)


def lines_height(lines: Lines) -> float:
    return 2.6 + 0.2 * math.ceil(len(lines) / 2)


def lines(
    canvas: Any, series: Lines, across: str, up: str, *, log: bool = False, dense: bool = False, share: bool = False
) -> None:
    """`dense` lines have no marks. With `share`, the values are shown as percentages."""
    from matplotlib.ticker import NullLocator, PercentFormatter

    axes = canvas.subplots()
    for (name, points), look in zip(series.items(), _looks(), strict=False):
        places, values = [x for x, _ in points], [point.value for _, point in points]
        if dense:
            axes.plot(places, values, label=_short(name), linewidth=1.3, **look | {"markevery": 0.25, "markersize": 4})
        else:
            axes.errorbar(places, values, [point.margin for _, point in points], label=_short(name), **look)
    axes.set(xlabel=across, ylabel=up, xscale="log" if log else "linear")
    if log:
        ticks = sorted({x for points in series.values() for x, _ in points})
        ticks = ticks[:: math.ceil(len(ticks) / 6)]
        axes.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    if share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    _legend(canvas, axes)


def boxes(canvas: Any, rows: Mapping[str, Mapping[str, Any]], axis: str) -> None:
    """Each row has its `mean`, and its `quantiles` at 5, 25, 50, 75 and 95%."""
    axes, names = canvas.subplots(), ("whislo", "q1", "med", "q3", "whishi")
    stats = [dict(zip(names, row["quantiles"], strict=True)) | {"mean": row["mean"]} for row in rows.values()]
    looks = {
        "boxprops": {"facecolor": PALETTE[5]},
        "medianprops": {"color": "black"},
        "meanprops": {"marker": "D", "markerfacecolor": "white", "markeredgecolor": "black", "markersize": 4},
    }
    options = {"orientation": "horizontal", "showfliers": False, "showmeans": True, "patch_artist": True}
    axes.bxp(stats, range(len(stats)), widths=0.55, **options, **looks)
    axes.set(xlabel=axis, xlim=(0, None))
    _name_rows(axes, list(rows))


def heat(canvas: Any, rows: Sequence[str], columns: Sequence[str], points: Sequence[Sequence[Point]]) -> None:
    """Values from 0 to 1, lighter to darker."""
    from matplotlib.colors import LinearSegmentedColormap

    axes, colours = canvas.subplots(), LinearSegmentedColormap.from_list("", [shade(0), shade(1)])
    values = [[point.value for point in row] for row in points]
    axes.pcolormesh(range(len(columns)), range(len(rows)), values, cmap=colours, vmin=0, vmax=1, edgecolor="white")
    for y, row in enumerate(points):
        for x, point in enumerate(row):
            axes.text(x, y, point.label, ha="center", va="center", size=7.5)
    axes.set_xticks(
        range(len(columns)), [_short(name, 16) for name in columns], rotation=45, ha="left", rotation_mode="anchor"
    )
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    _name_rows(axes, rows)


def shade(share: float) -> str:
    """From white to a blue on which black text is still easy to read."""
    return "#" + "".join(f"{round(255 + (full - 255) * min(max(share, 0), 1)):02x}" for full in (50, 145, 205))


def _label(axes: Any, text: str, x: float, y: float) -> None:
    box = {"color": "white", "pad": 0.5} if text else None
    axes.annotate(text, (x, y), (4, 0), textcoords="offset points", va="center", size=8.5, bbox=box)


def _looks() -> Iterator[dict[str, str]]:
    styles = zip(cycle(PALETTE), cycle("os^Dv<P"), cycle(["-", "--", "-.", ":", (0, (5, 1))]))
    return (dict(zip(("color", "marker", "linestyle"), style, strict=True)) for style in styles)  # type: ignore[arg-type]


def _name_rows(axes: Any, rows: Sequence[str]) -> None:
    axes.set_yticks(
        range(len(rows)), ["\n".join(textwrap.wrap(_short(row, 2 * LABEL_WIDTH - 6), LABEL_WIDTH)) for row in rows]
    )
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _legend(canvas: Any, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        columns = 2 if max(map(len, entries)) > 17 else 3
        canvas.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=columns, fontsize=8.5)


def _short(label: str, width: int = LABEL_WIDTH + 6) -> str:
    """Long labels tend to differ at their ends. One that starts with _ would be left out of a legend."""
    label = f" {label}" if label.startswith("_") else label
    return label if len(label) <= width else f"{label[: width // 3]}…{label[width // 3 + 1 - width :]}"
