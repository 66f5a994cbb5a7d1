"""The curves of a model that is scored many times: at checkpoints of its pretraining, or by a probe at each layer."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from oolong.report.grouping import group_by
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Section, Table, number, score_of
from oolong.report.render.drawing import Heading, Lines, Point, line_chart
from oolong.report.render.table_formats import csv_text, estimates_csv
from oolong.report.results import Results
from oolong.report.sections.common import describe_error_bars, score_chart, score_point, task_and_set, task_panels
from oolong.report.statistics.panels import Panel
from oolong.report.statistics.similarity import similarities

CURVE_COLUMNS = ("model", "task", "eval_set", "condition", "repair", "regime", "step", "layer", "score")
CKA_COLUMNS = ("model", "task", "condition", "repair", "regime", "layer", "cka", "stale")
CKA_CAPTION = (
    "Linear CKA between the mean states of up to 500 examples of the first evaluation set, unshifted and under each "
    "condition, averaged over seeds. 1 means that the states differ only by a rotation and a scale."
)
X_LABELS = {"step": "pretraining step", "layer": "layer"}


class Series(NamedTuple):
    """A model's last panel on one evaluation set, and its panel at each step or at each layer."""

    final: Panel
    axis: Literal["step", "layer"]
    panels: dict[int, Panel]


def by_step_and_layer(results: Results, panels: list[Panel]) -> list[Section]:
    """The panels must have their drops measured from the unshifted condition."""
    found = list(_find_series(panels))
    by_step = [block for series in found if series.axis == "step" for block in _blocks(series)]
    by_layer = [block for series in found if series.axis == "layer" for block in _blocks(series)]
    files = {"curves.csv": _curves_csv(found)} if found else {}
    cka_rows = []
    for panel in task_panels([series.final for series in found if series.axis == "layer"]):
        lines, rows = _similarities(results, panel)
        if lines:
            by_layer += _similarity_blocks(panel, lines)
            cka_rows += rows
    if cka_rows:
        files["cka.csv"] = csv_text(CKA_COLUMNS, cka_rows)
    return [Section("During pretraining", by_step), Section("Layers", by_layer, files=files)]


def _find_series(panels: list[Panel]) -> Iterator[Series]:
    """A curve by step is at the top layer, and one by layer is at the last step."""
    rows = {panel: [row for cell in panel.cells for row in cell.rows] for panel in panels}
    # One run stands for each panel. A direct run has no step, so a pretrained one is preferred.
    runs = {panel: max(own, key=lambda row: "step" in row) for panel, own in rows.items() if own}
    groups = group_by(runs, lambda panel: (panel.model.replace(panel.suffix, "", 1), panel.size, panel.task))
    for group in groups.values():
        for final in (panel for panel in group if not panel.suffix):
            last = runs[final]
            if "step" in last:
                same_layer = [p for p in group if runs[p].get("layer") == last.get("layer")]
                steps = {runs[p]["step"]: p for p in same_layer if "step" in runs[p]}
                if len(steps) > 1:
                    yield Series(final, "step", dict(sorted(steps.items())))
            if "layer" in last:
                layers = {runs[p]["layer"]: p for p in group if runs[p].get("step") == last.get("step")}
                yield Series(final, "layer", dict(sorted(layers.items())))


def _blocks(series: Series) -> Iterator[Table | Figure]:
    final, axis, panels = series
    lines: Lines = {}
    rows: list[list[Entry]] = []
    labelled = {x: {cell.with_regime(cell.name): cell for cell in panel.cells} for x, panel in panels.items()}
    for label in labelled[min(panels)]:  # the direct regime, which has no steps, is only in the last panel
        cells = {x: by_label[label] for x, by_label in labelled.items()}
        lines[label] = [(x, score_point(cell)) for x, cell in cells.items() if cell.score]
        rows.append([label, *map(score_of, cells.values())])
    title = f"{final.title}, by {X_LABELS[axis]}"
    heading = Heading(f"{axis} {final.title}", title, describe_error_bars(*panels.values()))
    yield score_chart(heading, lines, X_LABELS[axis], final)
    header = ["condition", *(f"{axis} {x}" for x in panels)]
    yield Table(heading.name, f"{title}, as a table", header, rows, INTERVAL_NOTE, folded=True)


def _curves_csv(found: list[Series]) -> str:
    estimates = []
    for panel, final in {panel: each.final for each in found for panel in each.panels.values()}.items():
        for cell in panel.cells:
            if cell.score:
                labels = [final.subject, *task_and_set(panel), cell.condition, cell.repair, cell.regime]
                run = cell.outcomes[0]
                estimates.append(([*labels, run.get("step"), run.get("layer")], cell.score))
    return estimates_csv(CURVE_COLUMNS, estimates)


def _similarities(results: Results, panel: Panel) -> tuple[Lines, list[list[object]]]:
    """Return each shifted condition's CKA by layer, as a line and as rows of cka.csv."""
    lines: Lines = {}
    rows: list[list[object]] = []
    for cell in panel.cells:
        control = panel.cell(panel.control, cell.regime)
        if control and cell.condition != panel.control and len(values := similarities(results, control, cell)):
            layers = map(int, results.record_of(cell.rows[0])["layers"])
            line = [(x, Point(float(v.mean()), by_seed=v.tolist())) for x, v in zip(layers, values.T, strict=True)]
            lines[cell.with_regime(cell.name)] = list(line)
            labels = [panel.subject, panel.tasks[0], cell.condition, cell.repair, cell.regime]
            is_stale = "s" in cell.flags or "s" in control.flags
            rows += [[*labels, layer, point.value, is_stale] for layer, point in line]
    return lines, rows


def _similarity_blocks(panel: Panel, lines: Lines) -> Iterator[Table | Figure]:
    heading = Heading(f"cka {panel.title}", f"{panel.title}: similarity to the states on unshifted text", CKA_CAPTION)
    yield line_chart(heading, lines, "layer", "CKA", baseline=1, baseline_name="the same states")
    rows: list[list[Entry]] = [[label, *(number(point.value) for _, point in line)] for label, line in lines.items()]
    header = ["condition", *(f"layer {x}" for x, _ in next(iter(lines.values())))]
    yield Table(heading.name, f"{heading.title}, as a table", header, rows, CKA_CAPTION, folded=True, printed=True)
