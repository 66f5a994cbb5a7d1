"""`OrderComparison`: head direction by dependency relation, as `oolong.compare_orders` returns it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.files import atomic_write
from oolong.common.progress import log
from oolong.common.table import text_table
from oolong.data.formats.treebank import read_treebank
from oolong.inference.transform import Transformation
from oolong.report.render import fonts
from oolong.shifts.galactic.directions import Directions, count_directions
from oolong.shifts.galactic.model import available_models, read_model
from oolong.shifts.galactic.shift import Galactic

MIN_ARCS = 10  # a target treebank's share is not shown for a relation with fewer arcs than this
MAX_PLOTTED = 24  # relations
# The original and the shifted text have filled markers. The targets have larger, hollow ones.
_TEXT_STYLES: list[dict[str, Any]] = [{"s": 40, "color": colour} for colour in ("#999999", "#0072B2")]
_TARGET_STYLES: list[dict[str, Any]] = [
    {"s": 75, "marker": marker, "edgecolors": colour, "facecolors": "none"}
    for marker, colour in (("D", "#D55E00"), ("s", "#009E73"), ("^", "#CC79A7"))
]


@dataclass(frozen=True)
class OrderComparison:
    """How often dependents come before their head in a text, in its shifted form, and in the target languages.

    Printing it gives a table with a row for each dependency relation, and a column for each text or treebank.

    Attributes:
        counts: The arc counts of each column: "original", "shifted", and then each target treebank by name. A column
            maps each relation to two numbers: the arcs whose dependent comes first, and all arcs.

    Examples:
        >>> comparison = oolong.compare_orders("galactic:ja@N+ja@V", "en_ewt-ud-test.conllu")
        >>> print(comparison)
        >>> objects_first = comparison.shares["obj"]["shifted"]
    """

    counts: dict[str, Directions]

    @property
    def shares(self) -> dict[str, dict[str, float | None]]:
        """The share of dependents that come before their head, by relation (most frequent first) and then by column.

        A share is None if its column has no arcs of that relation, or if it is a target with fewer than ten.
        """
        shares: dict[str, dict[str, float | None]] = {}
        for relation in self.counts["original"]:
            for i, (column, directions) in enumerate(self.counts.items()):
                before, total = directions.get(relation, (0, 0))
                needed = MIN_ARCS if i > 1 else 1
                shares.setdefault(relation, {})[column] = before / total if total >= needed else None
        return shares

    def __str__(self) -> str:
        rows = [
            [name, f"{self.counts['original'][name][1]:,}", *("-" if s is None else f"{s:.1%}" for s in row.values())]
            for name, row in self.shares.items()
        ]
        return f"Share of dependents before their head\n{text_table(['relation', 'arcs', *self.counts], rows)}"

    def plot(self, path: Path) -> None:
        """Save a dot plot of the shares of the 24 most frequent relations.

        Args:
            path: The file to write. Its suffix, .png, .svg or .pdf, sets the format.

        Raises:
            InputError: If the path has any other suffix.

        Example:
            >>> comparison.plot(Path("directions.png"))
        """
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter

        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"{path}: the plot's file name must end in .png, .svg or .pdf")
        rows = dict(list(self.shares.items())[:MAX_PLOTTED])
        spell = fonts.StandIns([*self.counts, *rows])
        with matplotlib.rc_context({"text.parse_math": False, "font.family": fonts.DEFAULT_FAMILY}):
            figure = Figure(figsize=(7, 1.3 + 0.25 * len(rows)), layout="constrained")
            axes = figure.subplots()
            for column, style in zip(self.counts, chain(_TEXT_STYLES, cycle(_TARGET_STYLES)), strict=False):
                shares = {y: share for y, row in enumerate(rows.values()) if (share := row[column]) is not None}
                axes.scatter(list(shares.values()), list(shares), label=spell(column), zorder=3, clip_on=False, **style)
            axes.set_yticks(range(len(rows)), [*map(spell, rows)])
            axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="dependents before their head")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(axis="y", color="#e5e5e5")
            axes.spines[["top", "right"]].set_visible(False)
            figure.legend(loc="outside upper center", ncols=min(len(self.counts), 3), frameon=False)
            fonts.assign_fonts(figure)
            with atomic_write(path) as temporary:
                figure.savefig(temporary, dpi=150)
        if spell.caption:
            log(f"{path}: {spell.caption} {fonts.REMEDY}")


def compare_directions(
    transformation: Transformation, treebanks: Sequence[Path], encoding: str | None = None
) -> OrderComparison:
    """Count head directions before and after the transformation, and in the target `treebanks`.

    Without `treebanks`, the targets are the treebanks that the condition's ordering models were fitted to.
    """
    counts: dict[str, Directions] = {"original": {}, "shifted": {}}
    names = [*counts, *(path.name for path in treebanks)]
    for path in treebanks:
        column = path.name if names.count(path.name) == 1 else str(path.absolute())
        counts[column] = count_directions(sentence.words for sentence in read_treebank(path, encoding))
    if not treebanks:
        galactic = (shift for shift in transformation.shifts if isinstance(shift, Galactic))
        for model in (model for shift in galactic for model in shift.models):
            # A model from the Galactic Dependencies release has no counts, so use Oolong's own model of its language.
            shipped = available_models(None, "N").get(model.language.partition("_")[0])
            fitted = shipped if model.is_released else model.path
            if fitted:
                metadata = read_model(fitted)
                counts[metadata["treebank"]] = metadata["directions"]
    for _, before, after in transformation.before_and_after():
        count_directions(before, counts["original"])
        count_directions(after, counts["shifted"])
    if not counts["original"]:
        raise InputError(f"{transformation.table.path}: it has no dependency arcs; give parsed sentences or raw text")
    counts["original"] = dict(sorted(counts["original"].items(), key=lambda item: -item[1][1]))
    return OrderComparison(counts)
