"""The "Finding" section: one paragraph that answers what the study's design asks.

It is on the first model, at its largest size. Each part of the design adds a sentence, whose numbers are the tables'.
"""

from collections.abc import Iterator
from dataclasses import replace

from oolong.report.grouping import group_by
from oolong.report.names import model_names
from oolong.report.render.blocks import ONE_SEED, Section, score_of
from oolong.report.results import Results, floor_name
from oolong.report.sections import answers
from oolong.report.sections.common import (
    describe_direction,
    format_estimate,
    join_with_and,
    largest_sizes,
    regime_phrase,
)
from oolong.report.sections.gaps import describe_gaps, gap_table
from oolong.report.sections.trends import describe_trend
from oolong.report.statistics.bootstrap import MIN_EXAMPLES
from oolong.report.statistics.factor_costs import cells_without_drop
from oolong.report.statistics.gaps import Gap, find_gaps
from oolong.report.statistics.panels import Cell, Panel

_CI = "95% CI "


def finding(results: Results, panels: list[Panel], from_original: list[Panel]) -> Section:
    """`from_original` has the same panels, with drops measured from the unshifted condition whatever the reference."""
    names = model_names(results)
    panels, from_original = ([replace(p, model=names[p.model]) for p in each] for each in (panels, from_original))
    gaps = find_gaps(results, from_original)
    text = " ".join(filter(None, _sentences(results, panels, from_original, gaps)))
    if ONE_SEED in text:
        text += f" Numbers marked {ONE_SEED} come from one seed, so they are neither tested nor ranked."
    if "significant" in text:
        text += " Tests have Holm's correction."
    if text.count(_CI) > 2:  # the first interval then says what all of them are
        before, first, after = text.partition(_CI)
        text = before + first + after.replace(_CI, "")
    blocks = [table] if (table := gap_table(gaps)) else []
    return Section("Finding", blocks, [text], printed=True)


def _sentences(results: Results, panels: list[Panel], from_original: list[Panel], gaps: list[Gap]) -> Iterator[str]:
    largest = largest_sizes(panels)
    # The mean of several tasks has no drops until a seed has finished them all.
    shifted = ((p, cell) for p in largest for cell in p.cells if cell.drop and cell in p.without_repair(cell.regime))
    scored = ((p, cell) for p in largest for cell in p.cells if cell.score)
    if not (lead := next(shifted, None) or next(scored, None)):
        yield _describe_no_score(panels[0]) if panels else "The study has no result yet."
        return
    panel, cell = lead
    regime = cell.regime
    unshifted = from_original[panels.index(panel)]
    subjects = {each.subject for each in largest if cell.drop is None or each.subject == panel.subject}
    between_sets = describe_gaps([gap for gap in gaps if gap.panel.subject in subjects])
    if cell.drop:
        control = panel.cell(panel.control, regime)
        assert control  # the drop is measured from it
        yield _describe_score(panel, control)
        yield from answers.describe_costs(results, panel, regime)
        yield from _caveats(panel, regime)
        design = [
            answers.describe_interactions(results, panel, regime),
            describe_trend(panels, panel, answers.single_changes(results, panel, regime)[0]),
            answers.describe_continued(unshifted),
            answers.describe_repair(results, unshifted),
            between_sets,
        ]
        yield from design
        if sum(map(bool, design)) < 2:  # the paragraph has room
            yield answers.describe_spread(panel, largest, regime)
    else:
        yield answers.describe_models(largest) or _describe_score(panel, cell, _smallest(panels, panel, cell))
        yield from _caveats(panel, regime)
        yield between_sets
    if cell.score and cell.score.seeds > 1 and not cell.score.is_testable:
        yield f"A test needs the predictions on {MIN_EXAMPLES} examples, so the numbers are neither tested nor ranked."


def _describe_score(panel: Panel, cell: Cell, comparison: str = "") -> str:
    assert cell.score
    start = "With no shift" if cell.condition == panel.control and not panel.control_is_shifted else None
    if len(panel.tasks) > 1:
        score = f"a mean of {format_estimate(cell.score)} on {len(panel.tasks)} tasks"
    else:
        score = f"{format_estimate(cell.score)} in {panel.metric_label} on {panel.task}"
    floor = ", which is no better than its baseline" if cell.at_baseline else ""
    subject = f"{start or f'Under {cell.name}'}{regime_phrase(cell.regime)}, {panel.subject}"
    return f"{subject} scores {score}{floor}{comparison}.{describe_direction(panel)}"


def _smallest(panels: list[Panel], panel: Panel, cell: Cell) -> str:
    """Return a clause with the same score at the model's smallest size, or "" if it has one size."""
    sizes = [each for each in panels if (each.model, each.task) == (panel.model, panel.task) and each is not panel]
    for smaller in sorted(sizes, key=lambda each: each.examples):
        if (other := smaller.cell(cell.condition, cell.regime)) and other.score:
            return f", against {format_estimate(other.score)} with {smaller.size}"
    return ""


def _caveats(panel: Panel, regime: str) -> Iterator[str]:
    """Yield sentences on what limits the drops, and on what they leave out."""
    control = panel.cell(panel.control, regime)
    scored = [cell for cell in panel.without_repair(regime) if cell.score]
    if control and not control.at_baseline and (floored := [cell for cell in scored if cell.at_baseline]):
        yield f"Under {_names(floored)}, the model is no better than its baseline."
    if failed := [cell for cell in panel.in_regime(regime) if cell.score and {"d", "n"} & set(cell.flags)]:
        floor = floor_name(row for cell in failed for row in cell.outcomes)
        yield f"Under {_names(failed)}, a run that diverged or has no score counts as scoring {floor}."
    if control and not control.score:
        yield f"There is no {panel.control_score} to measure drops from."
    elif control and (missing := cells_without_drop(panel, regime)):
        causes = group_by(missing, lambda cell: "unpaired" if cell.score else score_of(cell))
        yield f"This leaves out {join_with_and([f'{_names(cells)} ({cause})' for cause, cells in causes.items()])}."


def _names(cells: list[Cell]) -> str:
    names = [cell.name for cell in cells]
    return join_with_and(names) if len(names) <= 3 else f"{len(names)} conditions"


def _describe_no_score(panel: Panel) -> str:
    if any("n" in cell.flags for cell in panel.cells):
        cause = "the set's labels, or the model's answers, never vary"
        return f"{panel.title} has no score: {panel.metric_label} is undefined, since {cause}."
    return f"{panel.title} has no result yet."
