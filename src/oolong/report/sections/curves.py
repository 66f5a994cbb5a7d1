"""The sections with line charts: score by training size, score by a shift's strength, and loss by step."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oolong.config.labels import NO_REPAIR
from oolong.report.render.blocks import Entry, Figure, Section, Table, number
from oolong.report.render.drawing import Heading, Lines, Point, line_chart
from oolong.report.results import Results
from oolong.report.sections import common
from oolong.report.sections.common import MAX_SEPARATE, describe_error_bars
from oolong.report.statistics.factors import factor_of, shifts_of, strength_of
from oolong.report.statistics.panels import Panel
from oolong.store.records import PRETRAIN, PretrainRecord
from oolong.tasks.kinds.registry import get_kind

MAX_LINES = 7  # a chart with more lines than this is hard to read
LOSS_POINTS = 40  # a loss curve is averaged down to at most this many points
PER_TOKEN_WARNING = (
    "A loss over tokens does not show which condition is harder, because a shift can change how many tokens a text has."
)
BITS_NOTE = "Each run's loss is converted to bits per byte of the unshifted text, at its held-out text's rate."
LOSS_CAPTION = "Averaged over seeds and windows of steps, at each seed's chosen learning rate, up to the shortest run."


def learning_curves(panels: list[Panel]) -> Section:
    """Plot the score against the training size.

    With one model, each task gets a figure with a line for each condition. With several, each task and condition gets a
    figure with a line for each model.
    """
    several_models = len({panel.model for panel in panels}) > 1
    charts: dict[str, tuple[Lines, list[Panel]]] = {}
    for panel in sorted((p for p in panels if p.size and len(p.tasks) == 1), key=lambda p: p.examples):
        for cell in panel.cells:
            lines, plotted = charts.setdefault(panel.task + (f", {cell.name}" if several_models else ""), ({}, []))
            if cell.score:
                name = cell.with_regime(panel.model if several_models else cell.name)
                lines.setdefault(name, []).append((panel.examples, common.score_point(cell)))
                plotted.append(panel)
    figures = []
    for title, (lines, plotted) in charts.items():
        # Many lines between only two sizes show less than the comparison of models does.
        if any(len(line) >= (3 if len(lines) > MAX_LINES else 2) for line in lines.values()):
            heading = Heading(f"learning {title}", f"Score against size, for {title}", describe_error_bars(*plotted))
            x_label = ", or ".join(dict.fromkeys(panel.size_label for panel in plotted))
            figures.append(common.score_chart(heading, lines, x_label, plotted[-1], log=True))
    return Section("Learning curves", figures)


def dose_response(results: Results, panels: list[Panel]) -> Section:
    """Plot the score against the strength of each shift that was run alone at a partial strength."""
    figures = []
    for panel in common.headline_panels(panels):
        lines: Lines = {}
        for cell in panel.cells:
            shifts = shifts_of(results, cell.condition)
            if len(shifts) == 1 and cell.repair == NO_REPAIR and cell.score:
                options = (f"{key}={value}" for key, value in shifts[0].items() if key not in ("shift", "strength"))
                name = cell.with_regime(" ".join([shifts[0]["shift"], *options]))
                control = panel.cell(panel.control, cell.regime)
                start = [(0.0, common.score_point(control))] if control and control.score else []
                lines.setdefault(name, start).append((strength_of(results, cell.condition), common.score_point(cell)))
        if lines := {name: line for name, line in lines.items() if any(0 < x < 1 for x, _ in line)}:
            lines = {name: sorted(line, key=lambda item: item[0]) for name, line in lines.items()}
            caption = f"{describe_error_bars(panel)} Strength 0 is the unshifted run."
            heading = Heading(f"dose {panel.title}", f"{panel.title}, by strength", caption)
            figures.append(common.score_chart(heading, lines, "shift strength", panel))
    return Section("Dose and response", figures)


def losses(results: Results, panels: list[Panel]) -> Section:
    """Plot the training loss of the first few tasks and of continued pretraining, and list the pretraining jobs."""
    groups = common.by_subject(panels)
    largest = common.largest_sizes(panels)
    blocks: list[Table | Figure] = []
    if len(groups) <= MAX_SEPARATE:
        for tasks in map(common.task_panels, groups):
            for panel in tasks[: MAX_SEPARATE // len(groups)]:
                figures = _finetuning_losses(results, panel)
                blocks += [replace(figure, folded=figure.folded or panel not in largest) for figure in figures]
            blocks += _pretraining_losses(results, tasks[0])
    if pretraining := results.of_kind(PRETRAIN):
        blocks.append(_pretraining_table(pretraining))
    return Section("Training", blocks)


def _finetuning_losses(results: Results, panel: Panel) -> Iterator[Figure]:
    cells = panel.in_regime(panel.regimes[0])
    curves = {cell.name: _mean_loss(results, [(row["key"], 1) for row in cell.rows]) for cell in cells}
    is_per_token = any(not get_kind(row["kind"]).head.pooled for cell in cells for row in cell.rows)
    note = PER_TOKEN_WARNING if is_per_token else ""
    return _loss_figures(results, panel, curves, f"{panel.title}, {panel.regimes[0]}", "training loss", note)


def _pretraining_losses(results: Results, panel: Panel) -> Iterator[Figure]:
    jobs = {}
    for cell in panel.in_regime("continued"):
        # Skip a run that has a pretraining job for each of several learning rates, since the chosen one isn't marked.
        by_run = (results.upstream(row["key"], PRETRAIN) for row in cell.rows)
        jobs[cell.name] = [records[0] for records in by_run if len(records) == 1]
    in_bits = all(_bits_per_byte_factor(record) for records in jobs.values() for record in records)
    curves = {
        name: _mean_loss(results, [(each["key"], _bits_per_byte_factor(each) if in_bits else 1) for each in records])
        for name, records in jobs.items()
    }
    y_label = "bits per byte of unshifted text" if in_bits else "training loss"
    note = BITS_NOTE if in_bits else PER_TOKEN_WARNING
    return _loss_figures(results, panel, curves, f"{panel.subject}: continued pretraining", y_label, note)


def _loss_figures(
    results: Results, panel: Panel, curves: Lines, stage: str, y_label: str, note: str
) -> Iterator[Figure]:
    """Yield a figure with each condition's loss. With too many conditions, yield one figure for each factor."""
    curves = {name: curve for name, curve in curves.items() if curve}
    control = {name: curve for name, curve in curves.items() if name == panel.control}
    parts: dict[str, Lines] = {}
    for name, curve in curves.items():
        if len(curves) <= MAX_LINES:
            parts.setdefault(stage, dict(control))[name] = curve
        elif name not in control:
            factor = factor_of(results, panel.by_condition()[name][0].condition)
            parts.setdefault(f"{stage}, {factor}", dict(control))[name] = curve
    for i, (title, lines) in enumerate(parts.items()):
        heading = Heading(f"loss {title}", f"Loss of {title}", f"{LOSS_CAPTION} {note}".strip())
        yield replace(line_chart(heading, lines, "step", y_label, dense=True), folded=i > 0)


def _bits_per_byte_factor(record: PretrainRecord) -> float:
    """Return the factor from the job's loss per token to bits per byte of the unshifted text, or 0 if it is unknown."""
    bits = record["held_out_bits_per_byte"]["before"]
    loss = record["held_out_loss"]["before"]
    return bits / loss if bits and loss else 0


def _mean_loss(results: Results, jobs: list[tuple[str, float]]) -> list[tuple[float, Point]]:
    """Average the loss over the jobs, and over windows of about four steps or more. Each job is a key and a factor."""
    tables = [(results.read_parquet(key, "curve", ["loss"]), factor) for key, factor in jobs]
    curves = [table.column(0).to_numpy() * factor for table, factor in tables if table]
    if not curves:
        return []
    steps = min(map(len, curves))
    mean = np.mean([curve[:steps] for curve in curves], 0)  # (steps,)
    windows = np.array_split(np.arange(steps), min(LOSS_POINTS, math.ceil(steps / 4)))
    return [(float(window.mean()) + 1, Point(float(mean[window].mean()))) for window in windows]


def _pretraining_table(records: list[PretrainRecord]) -> Table:
    """List the jobs with their bits per byte. If any has only its loss per token, that is listed too."""
    header = ["job", "steps", "bits per byte before", "bits per byte after"]
    caption = (
        "The model's pretraining loss on held-out text, in bits per byte of that text before any shift, so that "
        "conditions can be compared. For a masked model it is the loss per masked token, scaled to all tokens, with "
        "the same masks before and after training. Masked and causal models are not comparable."
    )
    shows_loss = any(record["held_out_loss"]["before"] and not _bits_per_byte_factor(record) for record in records)
    if shows_loss:
        header += ["loss before", "loss after"]
        caption += f" Some jobs recorded only their loss per token. {PER_TOKEN_WARNING}"
    rows: list[list[Entry]] = []
    for record in records:
        measures = [record["held_out_bits_per_byte"]]
        if shows_loss:
            measures.append(record["held_out_loss"])
        blank = "none held out" if None in record["held_out_loss"].values() else "not recorded"
        values = (number(measure[moment]) or blank for measure in measures for moment in ("before", "after"))
        head = "newly drawn" if record["new_lm_head"] else "pretrained"
        rows.append([record["title"], number(record["steps"], ","), *values, head])
    return Table("pretraining", "Continued pretraining", [*header, "LM head"], rows, caption, folded=len(rows) > 12)
