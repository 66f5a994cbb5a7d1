"""Figures, drawn from the same panels as the tables."""

import io

from oolong.report.summary import Panel

COLOURS = {"direct": "#0072B2", "continued": "#E69F00"}  # from Okabe and Ito's colour-blind-safe set


def score_chart(panel: Panel) -> bytes:
    """An SVG of each condition's score, with its interval and the constant baseline."""
    import matplotlib
    from matplotlib.figure import Figure

    rows, regimes = panel.by_condition(), panel.regimes
    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "oolong", "font.size": 10}):
        figure = Figure(figsize=(7, 1.1 + 0.16 * len(rows) * (len(regimes) + 1)), layout="constrained")
        axes = figure.subplots()
        height = 0.76 / len(regimes)
        for i, regime in enumerate(regimes):
            offset = (i + 0.5) * height - 0.38
            scored = [(y + offset, score) for y, cells in enumerate(rows.values()) if (score := cells[i].score)]
            places, means = [y for y, _ in scored], [score.mean for _, score in scored]
            margins = [score.margin or 0 for _, score in scored]
            axes.barh(places, means, height, xerr=margins or None, color=COLOURS[regime], label=regime)
        axes.axvline(panel.baseline, color="#444", linestyle="--", linewidth=1, label="constant baseline")
        axes.set_yticks(range(len(rows)), list(rows))
        lowest = min([0.0, *(cell.score.mean * 1.2 for cell in panel.cells if cell.score)])
        axes.set(xlim=(lowest, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel=panel.metric)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
