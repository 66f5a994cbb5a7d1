"""Models and training sizes side by side."""

from dataclasses import dataclass

from oolong.report.summary import Cell, Estimate, Panel

Column = tuple[str, str]  # a task and a size


@dataclass(frozen=True)
class Comparison:
    """Under one condition: a row for each model and regime, and a column for each task and size."""

    condition: str
    columns: dict[Column, Panel]  # one of the column's panels
    rows: dict[str, dict[Column, Cell]]

    @property
    def title(self) -> str:
        return f"{'Models' if len(self.rows) > 1 else 'Sizes'} compared: {self.condition}"

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for task, _ in self.columns))

    @property
    def sizes(self) -> list[str]:
        return list(dict.fromkeys(size for _, size in self.columns))

    @property
    def explanation(self) -> str:
        names = {panel.task: panel.baseline_name for panel in self.columns.values()}
        blank = (
            " A blank was not part of the study." if any(len(r) < len(self.columns) for r in self.rows.values()) else ""
        )
        return "Baselines: " + "; ".join(f"{task}, {name}" for task, name in names.items()) + f".{blank}"

    def shown(self) -> list[list[str]]:
        return [
            [name, *(row[column].shown()[0] if column in row else "" for column in self.columns)]
            for name, row in self.rows.items()
        ]

    def baseline(self, column: Column) -> float:
        own = (row[column].baseline for row in self.rows.values() if column in row)
        return next((baseline for baseline in own if baseline is not None), self.columns[column].baseline)

    def baselines(self) -> list[str]:
        return ["(baseline)", *(f"{self.baseline(column):.3f}" for column in self.columns)]


def compare(panels: list[Panel]) -> list[Comparison]:
    """None, unless two models or sizes share a task."""
    single = [panel for panel in panels if len(panel.tasks) == 1]  # models' means may cover different tasks
    tasks = list(dict.fromkeys(panel.task for panel in single))
    if len(single) == len(tasks):
        return []
    found: dict[str, Comparison] = {}
    for panel in single:
        for cell in panel.cells:
            rows = found.setdefault(cell.name, Comparison(cell.name, {}, {})).rows
            name = panel.model if cell.regime == "direct" else f"{panel.model}, {cell.regime}"
            rows.setdefault(name, {})[panel.task, panel.size] = cell
    for panel in sorted(single, key=lambda panel: (tasks.index(panel.task), "prompt" in panel.size, panel.examples)):
        for name in panel.by_condition():
            found[name].columns.setdefault((panel.task, panel.size), panel)
    return list(found.values())


def detailed(panels: list[Panel]) -> list[Panel]:
    """The panels that say more than a comparison does: those with a drop to show."""
    return [panel for panel in panels if len(panel.by_condition()) > 1] if compare(panels) else panels


def learning_curves(panels: list[Panel]) -> dict[str, tuple[dict[str, list[tuple[int, Estimate]]], str]]:
    """By title: each line's points, and the metric. Several models get a figure for each condition."""
    several = len({panel.model for panel in panels}) > 1
    figures: dict[str, tuple[dict[str, list[tuple[int, Estimate]]], str]] = {}
    for panel in sorted((each for each in panels if each.size and each.examples), key=lambda each: each.examples):
        for cell in panel.cells:
            title = f"Learning curves: {panel.task}" + (f", {cell.name}" if several else "")
            line = (panel.model if several else cell.name) + ("" if cell.regime == "direct" else f", {cell.regime}")
            if cell.score:
                figures.setdefault(title, ({}, panel.metric))[0].setdefault(line, []).append(
                    (panel.examples, cell.score)
                )
    return {title: found for title, found in figures.items() if any(len(line) > 1 for line in found[0].values())}
