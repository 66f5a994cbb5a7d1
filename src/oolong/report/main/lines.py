"""List a study's results as lines, with the numbers that the report's other sections give them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from oolong.config.labels import treatment_name
from oolong.report.names import condition_names, model_names
from oolong.report.results import Results
from oolong.report.statistics.bootstrap import Estimate
from oolong.report.statistics.diagnosis import find_diagnoses
from oolong.report.statistics.effects import find_effects
from oolong.report.statistics.gaps import find_gaps
from oolong.report.statistics.panels import Cell, Panel, flags_of
from oolong.report.statistics.trends import find_trends

Axis = Literal["model", "training", "task", "condition"]
AXES: tuple[Axis, ...] = ("model", "training", "task", "condition")  # from the outermost to the innermost
Kind = Literal["score", "interaction", "trend", "diagnosis"]
REGIMES = {"direct": "direct", "continued": "continued pretraining"}  # in context, the size says so
PER_DOUBLING = "change in the drop when the examples double"
MORE_TO_LOSE = "the drop may grow only because there is more to lose"
FEWER_SIZES = "the slope leaves out any size with no examples, or no lead over the baseline to lose"
ORDER_PARTS = {"reordering_gain": "order costs now", "order_cost": "order costs once read"}


class Family(NamedTuple):
    """The tests that one correction covers."""

    size: int
    shared: dict[str, object]  # what they have in common, by its name in a caption

    @classmethod
    def of(cls, p_values: Iterable[float | None], panel: Panel, **others: object) -> "Family":
        shared = {"model": panel.model, "size": panel.size, "evaluation set": panel.task} | others
        return cls(sum(p_value is not None for p_value in p_values), shared)


@dataclass(frozen=True, eq=False)
class Line:
    """A score with its drop, or a difference that is derived from several scores."""

    labels: dict[Axis, str]
    panel: Panel
    cell: Cell | None  # None for a derived difference
    drop: Estimate | None = None
    p_value: float | None = None  # after Holm's correction
    family: Family | None = None
    flags: str = ""
    kind: Kind = "score"
    reference: str = ""  # the evaluation set that the drop is measured from, if it is not from a condition
    notes: Sequence[str] = ()  # clauses for the caption


def values_of(lines: Sequence[Line], axis: Axis) -> list[str]:
    return list(dict.fromkeys(line.labels[axis] for line in lines))


def varying(lines: Sequence[Line]) -> list[Axis]:
    """Return the axes that have several values, from the outermost to the innermost."""
    return [axis for axis in AXES if len(values_of(lines, axis)) > 1]


def compares_conditions(lines: Sequence[Line]) -> bool:
    """Return whether drops are measured between conditions. If not, they are between a task's evaluation sets."""
    return any(len(line.panel.by_condition()) > 1 for line in lines)


def collect_lines(results: Results, panels: list[Panel]) -> list[Line]:
    """Return a line for each planned score, each followed by the differences that are derived from it."""
    labels = _Labels(results, panels)
    lines = []
    for panel in panels:
        family = Family.of((cell.p_value for cell in panel.cells), panel)
        for regime in panel.regimes:
            cells = (cell for cell in panel.in_regime(regime) if cell.is_planned)
            lines += [Line(labels.of(panel, c), panel, c, c.drop, c.p_value, family, c.flags) for c in cells]
            lines += _interactions(results, panel, regime, labels)
    if not compares_conditions(lines):
        return list(_with_gaps(results, panels, lines))
    return [*lines, *_trends(panels, labels)]


class _Labels:
    """Gives a result its label on each axis."""

    def __init__(self, results: Results, panels: list[Panel]) -> None:
        self.models = model_names(results)
        self.conditions = condition_names(results)
        self.has_one_task = len({task for panel in panels for task in panel.tasks}) == 1
        self.has_sets = any(not panel.main for panel in panels)
        self.names_regimes = {regime for panel in panels for regime in panel.regimes} != {"direct"}

    def of(self, panel: Panel, cell: Cell) -> dict[Axis, str]:
        task = panel.task
        if self.has_one_task and self.has_sets and task not in panel.tasks:
            task = task.removeprefix(f"{panel.tasks[0]} (").removesuffix(")")
        return {
            "model": self.models[panel.model],
            "training": self.training(panel.size, cell.regime),
            "task": task,
            "condition": treatment_name(self.conditions.get(cell.condition, cell.condition), cell.repair),
        }

    def training(self, size: str, regime: str) -> str:
        return ", ".join(filter(None, [size, REGIMES.get(regime) if self.names_regimes else ""]))


def _interactions(results: Results, panel: Panel, regime: str, labels: _Labels) -> Iterator[Line]:
    if not (factorial := results.manifest["factorial"]):
        return
    cells = [cell for label in factorial["cells"] if (cell := panel.cell(label, regime))]
    effects = find_effects(factorial["levels"], cells)
    family = Family.of((effect.p_value for effect in effects), panel, regime=regime)
    pairs = [effect for effect in effects if sum(map(bool, effect.combination)) == 2]
    levels = [[labels.conditions.get(name, name) for name in names] for _, names in factorial["levels"]]
    names = [" × ".join(levels[factor][i] for factor, i in enumerate(each.combination) if i) for each in pairs]
    for effect, name in zip(pairs, names, strict=True):
        own = labels.of(panel, cells[0])
        own["condition"] = name if names.count(name) == 1 else effect.name
        yield Line(own, panel, None, effect.drop, effect.p_value, family, flags_of(cells), "interaction")


def _trends(panels: list[Panel], labels: _Labels) -> Iterator[Line]:
    for curves in find_trends(panels):
        family = Family.of((trend.p_value for trend in curves.trends), curves.panel, size="")
        for trend in (trend for trend in curves.trends if trend.estimate):
            own = labels.of(curves.panel, trend.cell)
            own["training"] = labels.training(PER_DOUBLING, trend.cell.regime)
            notes = [MORE_TO_LOSE] if trend.may_follow_lead else []
            if not trend.pairs or len(trend.fitted) < len(trend.pairs):
                notes.append(FEWER_SIZES)
            yield Line(
                own, curves.panel, None, trend.estimate, trend.p_value, family, trend.flags, "trend", notes=notes
            )


def _with_gaps(results: Results, panels: list[Panel], lines: list[Line]) -> Iterator[Line]:
    """Give each evaluation set its drop from the task's first, and after it the costs of a diagnosed word order."""
    gaps = find_gaps(results, panels)
    diagnoses = find_diagnoses(results, panels)
    for line in lines:
        if not (gap := next((gap for gap in gaps if gap.cell is line.cell), None)):
            yield line
            continue
        tested = sum(other.p_value is not None for other in gaps if other.reference is gap.reference)
        model, size, regime, task, _ = _set_of(gap.reference)
        family = Family(tested, {"model": model, "size": size, "regime": regime, "task": task})
        yield replace(line, drop=gap.estimate, p_value=gap.p_value, family=family, reference=gap.reference_name)
        for each in (each for each in diagnoses if _set_of(each.versions[3]) == _set_of(gap.cell)):
            for part, name in ORDER_PARTS.items():
                if part in each.parts:
                    labels: dict[Axis, str] = {**line.labels, "task": f"{line.labels['task']}: {name}"}
                    yield Line(labels, line.panel, None, each.parts[part], flags=each.flags, kind="diagnosis")


def _set_of(cell: Cell) -> list[object]:
    """Return what identifies the model and the evaluation set of a cell that has a score."""
    row = cell.outcomes[0]
    return [row["title"], row["size"], row["regime"], row["task"], row["set_number"]]
