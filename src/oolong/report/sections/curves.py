"""The sections with line charts: score by training size, score by a shift's strength, and loss by step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from oolong.config.labels import NO_REPAIR
from oolong.report.render.blocks import Entry, Figure, Section, Table, number
from oolong.report.render.drawing import Point, line_chart
from oolong.report.results import Results
from oolong.report.sections import common
from oolong.report.sections.common import MAX_SEPARATE, describe_error_bars, to_point
from oolong.report.statistics.factors import factor_of, shifts_of, strength_of
from oolong.report.statistics.summary import Cell, Panel
from oolong.tasks.kinds.registry import get_kind

MAX_LINES = 7  # a chart with more lines than this is hard to read
LOSS_POINTS = 40  # a loss curve is averaged down to at most this many points
PER_TOKEN_WARNING = (
    "A loss over tokens does not show which condition is harder, because a shift can change how many tokens a text has."
)
Lines = dict[str, list[tuple[float, Point]]]  # the (x, y) points of each named line


def learning_curves(panels: list[Panel]) -> Section:
    """Plot the score against the training size.

    With one model, each task gets a figure with a line for each condition. With several, each task and condition gets a
    figure with a line for each model.
    """
    several_models, charts = len({panel.model for panel in panels}) > 1, dict[str, tuple[Lines, list[Panel]]]()
    for panel in sorted((p for p in panels if p.size and p.examples), key=lambda p: p.examples):
        for cell in panel.cells:
            lines, plotted = charts.setdefault(panel.task + (f", {cell.name}" if several_models else ""), ({}, []))
            if point := to_point(cell.score):
                name = cell.with_regime(panel.model if several_models else cell.name)
                lines.setdefault(name, []).append((panel.examples, point))
                plotted.append(panel)
    figures = []
    for title, (lines, plotted) in charts.items():
        # Many lines between only two sizes show less than the comparison of models does.
        if any(len(line) >= (3 if len(lines) > MAX_LINES else 2) for line in lines.values()):
            caption, labels = describe_error_bars(*plotted), ("training examples", plotted[0].metric_label)
            name, bounds = f"learning {title}", plotted[0].bounds
            figures.append(line_chart(name, title, caption, lines, *labels, log=True, bounds=bounds))
    return Section("Learning curves", figures)


def dose_response(results: Results, panels: list[Panel]) -> Section:
    """Plot the score against the strength of each shift that was run alone at a partial strength."""
    figures = []
    for panel in common.headline_panels(panels):
        lines: Lines = {}
        for cell in panel.cells:
            shifts = shifts_of(results, cell.condition)
            if len(shifts) == 1 and cell.repair == NO_REPAIR and (point := to_point(cell.score)):
                options = (f"{key}={value}" for key, value in shifts[0].items() if key not in ("shift", "strength"))
                name = cell.with_regime(" ".join([shifts[0]["shift"], *options]))
                control = panel.cell(panel.control, cell.regime)
                start = [(0.0, unshifted)] if control and (unshifted := to_point(control.score)) else []
                lines.setdefault(name, start).append((strength_of(results, cell.condition), point))
        if lines := {name: line for name, line in lines.items() if any(0 < x < 1 for x, _ in line)}:
            lines = {name: sorted(line, key=lambda item: item[0]) for name, line in lines.items()}
            name, caption = f"dose {panel.title}", f"{describe_error_bars(panel)} Strength 0 is the unshifted run."
            labels = "shift strength", panel.metric_label
            figures.append(line_chart(name, panel.title, caption, lines, *labels, bounds=panel.bounds))
    return Section("Dose and response", figures)


def losses(results: Results, panels: list[Panel]) -> Section:
    """Plot the training loss of the first few tasks and of continued pretraining, and list the pretraining jobs."""
    groups = common.by_subject(panels)
    blocks: list[Table | Figure] = []
    for tasks in map(common.task_panels, groups) if len(groups) <= MAX_SEPARATE else ():
        for panel in tasks[: MAX_SEPARATE // len(groups)]:
            blocks += _loss_figures(results, panel, panel.regimes[0], "finetune")
        blocks += _loss_figures(results, tasks[0], "continued", "pretrain")
    if pretraining := [record for record in results.records.values() if record["kind"] == "pretrain"]:
        blocks.append(_pretraining_table(pretraining))
    return Section("Training", blocks)


def _loss_figures(results: Results, panel: Panel, regime: str, job_kind: str) -> Iterator[Figure]:
    """Yield a figure with each condition's loss. With too many conditions, yield one figure for each factor."""
    cells = [cell for cell in panel.cells if cell.regime == regime]
    jobs = {cell.name: _training_records(results, cell, job_kind) for cell in cells}
    in_bits = all(_bits_per_byte_factor(record) for records in jobs.values() for record in records)
    curves = {name: curve for name, records in jobs.items() if (curve := _mean_loss(results, records, in_bits))}
    control = {name: curve for name, curve in curves.items() if name == panel.control}
    parts: dict[str, Lines] = {}
    for cell in (cell for cell in cells if cell.name in curves):
        if len(curves) <= MAX_LINES or cell.name not in control:
            factor = factor_of(results, cell.condition) if len(curves) > MAX_LINES else ""
            parts.setdefault(factor, dict(control))[cell.name] = curves[cell.name]
    stage = f"{panel.title}, {regime}" if job_kind == "finetune" else f"{panel.subject}: continued pretraining"
    caption = "Averaged over seeds and windows of steps, at each seed's chosen learning rate, up to the shortest run."
    if in_bits:
        caption += " Each run's loss is converted to bits per byte of the unshifted text, at its held-out text's rate."
    elif job_kind == "pretrain" or any(not get_kind(row["kind"]).head.pooled for c in cells for row in c.rows):
        caption += f" {PER_TOKEN_WARNING}"
    y_label = "bits per byte of unshifted text" if in_bits else "training loss"
    for i, (part, lines) in enumerate(parts.items()):
        title = ", ".join(filter(None, [stage, part]))
        figure = line_chart(f"loss {title}", f"Loss of {title}", caption, lines, "step", y_label, dense=True)
        yield replace(figure, folded=i > 0)


def _training_records(results: Results, cell: Cell, job_kind: str) -> list[dict[str, Any]]:
    """Return the record of each seed's fine-tuning or pretraining job."""
    if job_kind == "finetune":
        return [results.records[row["key"]] for row in cell.rows]
    # Skip a run that has a pretraining job for each of several learning rates, since the chosen one isn't marked.
    return [records[0] for row in cell.rows if len(records := results.upstream(row["key"], job_kind)) == 1]


def _bits_per_byte_factor(record: dict[str, Any]) -> float | None:
    """Return the factor from the job's loss per token to bits per byte of the unshifted text, if it recorded both."""
    bits, loss = ((record.get(name) or {}).get("before") for name in ("held_out_bits_per_byte", "held_out_loss"))
    return bits / loss if bits and loss else None


def _mean_loss(results: Results, records: list[dict[str, Any]], in_bits: bool) -> list[tuple[float, Point]]:
    """Return the jobs' training loss, averaged over the jobs and over windows of about four steps or more."""
    curves = [
        table.column(0).to_numpy() * (_bits_per_byte_factor(record) if in_bits else 1)
        for record in records
        if (table := results.read_parquet(record["key"], "curve", ["loss"]))
    ]
    if not curves:
        return []
    steps = min(map(len, curves))
    mean = np.mean([curve[:steps] for curve in curves], 0)  # (steps,)
    windows = np.array_split(np.arange(steps), min(LOSS_POINTS, math.ceil(steps / 4)))
    return [(float(window.mean()) + 1, Point(float(mean[window].mean()))) for window in windows]


def _pretraining_table(records: list[dict[str, Any]]) -> Table:
    """List the jobs with their bits per byte. Older records lack that, and then the loss per token is listed too."""
    measures = {"held_out_bits_per_byte": "bits per byte"}
    caption = (
        "The model's pretraining loss on held-out text, in bits per byte of that text before any shift, so that "
        "conditions can be compared. For a masked model it is the loss per masked token, scaled to all tokens, with "
        "the same masks before and after training. Masked and causal models are not comparable."
    )
    if any("held_out_bits_per_byte" not in r and None not in r["held_out_loss"].values() for r in records):
        measures["held_out_loss"] = "loss"
        caption += f" Some jobs recorded only their loss per token. {PER_TOKEN_WARNING}"
    columns = [(measure, moment) for measure in measures for moment in ("before", "after")]
    rows: list[list[Entry]] = []
    for record in records:
        blank = "none held out" if None in record["held_out_loss"].values() else "not recorded"
        values = (number((record.get(measure) or {}).get(moment)) or blank for measure, moment in columns)
        head = "newly drawn" if record["new_lm_head"] else "pretrained"
        rows.append([record["title"], number(record["steps"], ","), *values, head])
    header = ["job", "steps", *(f"{measures[measure]} {moment}" for measure, moment in columns), "LM head"]
    return Table("pretraining", "Continued pretraining", header, rows, caption, folded=len(rows) > 12)
