"""Figures, drawn from the same panels as the tables."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from oolong.report.comparison import Comparison
from oolong.report.repairs import Outcome
from oolong.report.summary import Estimate, Panel

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7")  # from Okabe and Ito's colour-blind-safe set
COLOURS = {"direct": PALETTE[0], "continued": PALETTE[1], "in-context": PALETTE[2]}
LABEL_WIDTH = 34  # characters; a longer label would squeeze its axes away


def score_chart(panel: Panel) -> bytes:
    """An SVG of each condition's score, with its interval and the constant baseline."""
    rows, regimes = panel.by_condition(), panel.regimes
    with _drawing(1.1 + 0.16 * len(rows) * (len(regimes) + 1)) as (figure, image):
        axes = figure.subplots()
        height = 0.76 / len(regimes)
        for i, regime in enumerate(regimes):
            offset = (i + 0.5) * height - 0.38
            scored = [(y + offset, score) for y, cells in enumerate(rows.values()) if (score := cells[i].score)]
            places, means = [y for y, _ in scored], [score.mean for _, score in scored]
            margins = [score.margin or 0 for _, score in scored]
            axes.barh(places, means, height, xerr=margins or None, color=COLOURS[regime], label=regime)
        axes.axvline(panel.baseline, color="#444", linestyle="--", linewidth=1, label=panel.baseline_name)
        axes.set_yticks(range(len(rows)), [*map(_short, rows)])
        lowest = min([0.0, *(cell.score.mean * 1.2 for cell in panel.cells if cell.score)])
        axes.set(xlim=(lowest, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel=panel.metric)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return image.getvalue()


def repair_chart(curves: dict[str, list[Outcome]]) -> bytes:
    """An SVG of the gap closed, and of the map's accuracy, against the amount of text."""
    from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

    with _drawing(2.8 + 0.25 * len(curves)) as (figure, image):
        gap, accuracy = figure.subplots(1, 2, sharex=True)
        for (name, points), colour, marker in zip(curves.items(), cycle(PALETTE), cycle("os^D")):
            read, style = [point.read for point in points], {"color": colour, "marker": marker}
            closed = [point.closed.mean if point.closed else math.nan for point in points]
            margins = [(point.closed and point.closed.margin) or 0 for point in points]
            gap.errorbar(read, closed, margins, label=_short(name, 2 * LABEL_WIDTH), **style)
            accuracy.plot(read, [math.nan if point.by_token is None else point.by_token for point in points], **style)
        unit = " or ".join(sorted({points[0].unit for points in curves.values()}))
        for axes, title in ((gap, "gap closed"), (accuracy, "map's accuracy, by token")):
            axes.set(xscale="log", xlabel=f"{unit} read", ylabel=title)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper center", frameon=False)
    return image.getvalue()


def ladder_chart(comparison: Comparison) -> bytes:
    """An SVG with a row for each model, a plot for each task, and a mark for each training size."""
    tasks, sizes = comparison.tasks, comparison.sizes
    with _drawing(1.5 + 0.27 * len(comparison.rows)) as (figure, image):
        plots = figure.subplots(1, len(tasks), sharey=True, squeeze=False)[0]
        legend = {}
        for axes, task in zip(plots, tasks, strict=True):
            for size, colour, marker in zip(sizes, cycle(PALETTE), cycle("os^Dv<")):
                cells = (row.get((task, size)) for row in comparison.rows.values())
                if points := [(cell.score, y) for y, cell in enumerate(cells) if cell and cell.score]:
                    means, margins = [score.mean for score, _ in points], [score.margin or 0 for score, _ in points]
                    places, look = [y for _, y in points], {"color": colour, "marker": marker, "linestyle": ""}
                    legend[size or "score"] = axes.errorbar(means, places, xerr=margins, **look)
                    axes.axvline(comparison.baseline((task, size)), color=colour, linestyle="--", linewidth=1)
            metric = next(panel.metric for (own, _), panel in comparison.columns.items() if own == task)
            axes.set(title=_short(task), xlabel=metric, ylim=(len(comparison.rows) - 0.5, -0.5))
            axes.grid(axis="y", color="#e5e5e5")
            axes.spines[["top", "right"]].set_visible(False)
        plots[0].set_yticks(range(len(comparison.rows)), [*map(_short, comparison.rows)])
        legend["baseline"] = plots[0].plot([], [], color="#444", linestyle="--", linewidth=1)[0]
        figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4, frameon=False)
    return image.getvalue()


def learning_chart(curves: dict[str, list[tuple[int, Estimate]]], metric: str) -> bytes:
    """An SVG of the score against the number of training examples."""
    from matplotlib.ticker import NullLocator

    with _drawing(3.2 + 0.11 * len(curves)) as (figure, image):
        axes = figure.subplots()
        for (name, points), colour, marker in zip(curves.items(), cycle(PALETTE), cycle("os^Dv<")):
            sizes, scores = zip(*points, strict=True)
            means, margins = [score.mean for score in scores], [score.margin or 0 for score in scores]
            axes.errorbar(sizes, means, margins, label=_short(name), color=colour, marker=marker)
        ticks = sorted({size for points in curves.values() for size, _ in points})
        axes.set(xscale="log", xlabel="training examples", ylabel=metric)
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return image.getvalue()


def _short(label: str, width: int = LABEL_WIDTH) -> str:
    """Long labels tend to differ at their ends."""
    return label if len(label) <= width else f"{label[: width // 3]}…{label[width // 3 + 1 - width :]}"


@contextmanager
def _drawing(height: float) -> Iterator[tuple[Any, io.BytesIO]]:
    """A figure, and the buffer that it is saved to after the block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "oolong", "font.size": 10}):
        figure, image = Figure(figsize=(7, height), layout="constrained"), io.BytesIO()
        yield figure, image
        figure.savefig(image, format="svg", metadata={"Date": None})
