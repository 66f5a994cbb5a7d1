"""Head direction by relation, as a table and a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.files import atomic_write
from oolong.common.table import text_table
from oolong.data.treebank import read_treebank
from oolong.inference.transform import Transformation
from oolong.shifts.galactic.directions import Directions, count_directions
from oolong.shifts.galactic.model import available, read_model
from oolong.shifts.galactic.shift import Galactic

FEWEST = 10  # arcs; with fewer, a treebank's share is not shown
PLOTTED = 24
_STYLES = (("o", "#999999"), ("o", "#0072B2"), ("D", "#D55E00"), ("s", "#009E73"), ("^", "#CC79A7"))


@dataclass(frozen=True)
class OrderComparison:
    """For the original text, the shifted text and each target: the share of dependents before their head."""

    counts: dict[str, Directions]

    @property
    def shares(self) -> dict[str, dict[str, float | None]]:
        """By relation, commonest first, then by column."""
        shares: dict[str, dict[str, float | None]] = {}
        for relation in self.counts["original"]:
            for i, (column, directions) in enumerate(self.counts.items()):
                before, total = directions.get(relation, (0, 0))
                shares.setdefault(relation, {})[column] = before / total if total >= (FEWEST if i > 1 else 1) else None
        return shares

    def __str__(self) -> str:
        rows = [
            [name, f"{self.counts['original'][name][1]:,}", *("-" if s is None else f"{s:.1%}" for s in row.values())]
            for name, row in self.shares.items()
        ]
        return f"Dependents before their head\n{text_table(['relation', 'arcs', *self.counts], rows)}"

    def plot(self, path: Path) -> None:
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter

        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"{path}: name the plot .png, .svg or .pdf")
        rows = dict(list(self.shares.items())[:PLOTTED])
        with matplotlib.rc_context({"text.parse_math": False}):
            figure = Figure(figsize=(7, 1.3 + 0.25 * len(rows)), layout="constrained")
            axes = figure.subplots()
            for i, column in enumerate(self.counts):
                marker, colour = _STYLES[i if i < 2 else 2 + (i - 2) % 3]
                points = [(share, y) for y, row in enumerate(rows.values()) if (share := row[column]) is not None]
                look: dict[str, Any] = {
                    "marker": marker,
                    "edgecolors": colour,
                    "facecolors": colour if i < 2 else "none",
                }
                axes.scatter(
                    [x for x, _ in points], [y for _, y in points], 40 if i < 2 else 75, label=column, zorder=3, **look
                )
            axes.set_yticks(range(len(rows)), list(rows))
            axes.set(xlim=(-0.03, 1.03), ylim=(len(rows) - 0.5, -0.5), xlabel="dependents before their head")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(axis="y", color="#e5e5e5")
            axes.spines[["top", "right"]].set_visible(False)
            figure.legend(loc="outside upper center", ncols=min(len(self.counts), 3), frameon=False)
            with atomic_write(path) as scratch:
                figure.savefig(scratch, dpi=150)


def compare_directions(transformation: Transformation, treebanks: Sequence[Path]) -> OrderComparison:
    """Without `treebanks`, the targets are those that the condition's ordering models were fitted to."""
    counts: dict[str, Directions] = {"original": {}, "shifted": {}}
    for path in treebanks:
        counts[path.name] = count_directions(sentence.words for sentence in read_treebank(path))
    for shift in transformation.shifts:
        for model in shift.models if isinstance(shift, Galactic) and not treebanks else ():
            # A released model has no counts, but the shipped one of its language does.
            shipped = available(None, "N").get(model.language.partition("_")[0])
            if fitted := shipped if model.is_released else model.path:
                about = read_model(fitted)
                counts[about["treebank"]] = about["directions"]
    for _, before, after in transformation.before_and_after():
        count_directions(before, counts["original"])
        count_directions(after, counts["shifted"])
    if not counts["original"]:
        raise InputError(f"{transformation.table.path}: it has no arcs to count; give parsed sentences or raw text")
    counts["original"] = dict(sorted(counts["original"].items(), key=lambda item: -item[1][1]))
    return OrderComparison(counts)
