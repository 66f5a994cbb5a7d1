"""The "Finding" section: the study's largest effects in plain words, and the factors ranked by their cost."""

import math
from collections.abc import Iterator

from oolong.report.grouping import group_by
from oolong.report.render.blocks import INTERVAL_NOTE, ONE_SEED, Entry, Number, Section, Table, number, score_of
from oolong.report.results import Results
from oolong.report.sections.common import (
    MAX_NAMED,
    MAX_SEPARATE,
    PERCENT,
    by_subject,
    describe_significance,
    format_estimate,
    join_with_and,
    regime_phrase,
)
from oolong.report.sections.gaps import describe_gaps
from oolong.report.sections.repairs import repair_outcomes
from oolong.report.statistics.bootstrap import ALPHA, Estimate
from oolong.report.statistics.factor_costs import (
    FactorCost,
    cells_without_drop,
    least_costly,
    most_costly,
    rank_factors,
)
from oolong.report.statistics.factors import strength_of
from oolong.report.statistics.panels import Cell, Panel, flags_of

Ranking = dict[str, list[FactorCost]]  # for each regime, the factors from the most to the least costly


def finding(results: Results, panels: list[Panel], from_original: list[Panel]) -> Section:
    """Give the largest effects, and the gaps between evaluation sets. Without drops, say which model is best.

    `from_original` has the same panels with their drops measured from the unshifted condition, whatever the reference.
    """
    groups = by_subject(panels)
    rankings: dict[Panel, Ranking] = {}
    originals = {group[0].subject: group for group in by_subject(from_original)}
    for panel in (group[0] for group in groups if not group[0].control_is_shifted):
        if ranking := {regime: ranked for regime in panel.regimes if (ranked := rank_factors(results, panel, regime))}:
            rankings[panel] = ranking
    if shifted := [group for group in groups if any(map(_regimes_with_drops, group))]:
        described = (_describe_subject(results, g, originals[g[0].subject], rankings) for g in shifted[:MAX_SEPARATE])
        paragraphs = [text for texts in described for text in texts]
        further = (group[0] for group in shifted[MAX_SEPARATE:])  # these get only their first sentence
        if leads := [next(_describe_effects(p, regime)) for p in further for regime in _regimes_with_drops(p)[:1]]:
            paragraphs.append(" ".join(leads))
    else:
        paragraphs = list(_describe_best_models(from_original)) or [_describe_first_score(g[0]) for g in groups]
        paragraphs = paragraphs[:MAX_SEPARATE]
    unshifted = [group for group in groups if group not in shifted][:MAX_SEPARATE]
    paragraphs += [text for group in unshifted for text in describe_gaps(results, originals[group[0].subject])]
    if any(ONE_SEED in paragraph for paragraph in paragraphs):
        paragraphs.append(f"Numbers marked {ONE_SEED} come from one seed. Another seed may give different numbers.")
    tables = [_factor_table(results, p, ranking, folded=i > 0) for i, (p, ranking) in enumerate(rankings.items())]
    return Section("Finding", tables, paragraphs, printed=True)


def _describe_subject(
    results: Results, group: list[Panel], from_original: list[Panel], rankings: dict[Panel, Ranking]
) -> Iterator[str]:
    """Yield the paragraphs on one model and size."""
    # The mean of several tasks has no drops until a seed has finished them all.
    panel = next(filter(_regimes_with_drops, group))
    for regime in _regimes_with_drops(panel):
        sentences = [*_describe_effects(panel, regime), *_describe_larger_effect(panel, group, regime)]
        yield " ".join([*sentences, *_describe_factors(panel, regime, rankings.get(panel, {}).get(regime, []))])
    yield from describe_gaps(results, from_original)
    yield from _describe_best_repair(results, from_original[group.index(panel)])


def _regimes_with_drops(panel: Panel) -> list[str]:
    return [regime for regime in panel.regimes if _effects(panel, regime)]


def _effects(panel: Panel, regime: str) -> list[tuple[Cell, Estimate]]:
    """Return each condition that has a drop, with that drop, from the largest change in either direction down."""
    drops = [(cell, cell.drop) for cell in panel.without_repair(regime) if cell.drop]
    return sorted(drops, key=lambda item: -abs(item[1].mean))


def _describe_effects(panel: Panel, regime: str) -> Iterator[str]:
    """Yield sentences on the conditions with the largest effects, and on what weakens them."""
    effects = _effects(panel, regime)
    control = panel.cell(panel.control, regime)
    assert control
    named = effects[:MAX_NAMED]
    (top, drop), *others = named
    before = control.sample.mean
    after = top.sample.mean
    metric = "mean score" if len(panel.tasks) > 1 else panel.metric_label
    task = f"{len(panel.tasks)} tasks" if len(panel.tasks) > 1 else panel.task
    lead = f"{top.condition} has the largest measured effect: it" if others else top.condition
    if after == before:
        change = f"leaves the {metric} at {before:z.3f}"
    else:
        change = f"{'lowers' if after < before else 'raises'} the {metric} from {before:z.3f} to {after:z.3f}"
    if panel.control_is_shifted:
        change += f", compared with {panel.control}"
    yield f"For {panel.subject} on {task}{regime_phrase(regime)}, {lead} {change}, {_describe_drop(top, drop)}."
    if others:
        clauses = "; and ".join(f"{cell.condition}, with {_describe_drop(cell, drop)}" for cell, drop in others)
        yield f"Next {'come' if len(others) > 1 else 'comes'} {clauses}."
    if rest := effects[MAX_NAMED:]:
        yield f"No other condition changes the score by more than {abs(rest[0][1].mean):.3f}."
    yield from describe_significance({cell.condition: cell.p_value for cell, _ in named}, "change")
    if control.at_baseline:
        yield f"The {panel.control_score} is no better than its baseline, so drops from it mean little."
    elif floored := [cell.condition for cell, _ in named if cell.at_baseline]:
        yield f"Under {join_with_and(floored)}, the model is no better than its baseline."
    scored = (cell for cell in panel.without_repair(regime) if cell.score)
    if failed := [cell.condition for cell in scored if "d" in cell.flags or "n" in cell.flags]:
        floor = "chance" if any(cell.has_chance for cell in panel.cells) else "the baseline"
        yield f"Under {join_with_and(failed)}, a run that diverged or has no score counts as scoring {floor}."
    if missing := cells_without_drop(panel, regime):
        names = [f"{cell.condition} ({'unpaired' if cell.score else score_of(cell)})" for cell in missing]
        yield f"This leaves out {join_with_and(names)}."


def _describe_drop(cell: Cell, drop: Estimate) -> str:
    share = "" if cell.relative_drop is None else f", or {abs(cell.relative_drop):{PERCENT}}"
    # A drop is a change for the worse, which is a rise where lower is better.
    worse, better = ("a drop", "a gain") if cell.sign > 0 else ("a worsening", "an improvement")
    return f"{worse if drop.mean >= 0 else better} of {format_estimate(drop, absolute=True)}{share}"


def _describe_larger_effect(headline: Panel, group: list[Panel], regime: str) -> Iterator[str]:
    """Yield a sentence on the largest effect on any single task or set, if it exceeds those of the headline panel."""
    comparable = (p for p in group if p.metric == headline.metric or (p.can_average and headline.can_average))
    effects = [(panel, *effect) for panel in (headline, *comparable) for effect in _effects(panel, regime)[:1]]
    panel, cell, drop = max(effects, key=lambda item: abs(item[2].mean))
    if panel is not headline:
        scope = "task" if len(headline.tasks) > 1 else "evaluation set"
        effect = f"that of {cell.condition} on {_task_phrase(panel)}: {_describe_drop(cell, drop)}"
        yield f"The largest effect on any one {scope} is {effect}."


def _describe_factors(panel: Panel, regime: str, ranked: list[FactorCost]) -> Iterator[str]:
    """Yield a sentence on which factor costs the most, or else the least."""
    if len(ranked) < 2:
        return
    control = panel.cell(panel.control, regime)
    is_complete = not cells_without_drop(panel, regime)
    if is_complete and control and not control.at_baseline and (top := most_costly(ranked)):
        yield f"Of the factors at full strength, {top.factor} costs the most."
    elif is_complete and (least := least_costly(ranked)):
        yield f"Of the factors at full strength, {least.factor} costs the least, and none clearly costs the most."
    else:
        yield "These runs do not show which factor costs the most."


def _task_phrase(panel: Panel) -> str:
    if len(panel.tasks) > 1:
        return f"the {panel.task}"
    if panel.task in panel.tasks:
        return f"{panel.task} ({panel.metric_label})"
    return f"{panel.task}, in {panel.metric_label}"  # the task's label already names its set in brackets


def _describe_best_repair(results: Results, panel: Panel) -> Iterator[str]:
    """Yield a sentence on the best repair, preferring blind ones.

    It covers only the first repaired condition and regime, because shares of different gaps are not comparable.
    """
    if measured := [(o.blind, o.gap_closed, o.cell) for o in repair_outcomes(panel, results) if o.gap_closed]:
        first = measured[0][2]
        rivals = [item for item in measured if (item[2].condition, item[2].regime) == (first.condition, first.regime)]
        blind, closed, cell = max(rivals, key=lambda item: (item[0], item[1].mean))
        kind = "blind repair" if blind else "repair"
        regime = f", in the {cell.regime} regime" if len(panel.regimes) > 1 else ""
        repair = f"the best {kind}, {cell.repair}," if len(rivals) > 1 else f"the {kind} {cell.repair}"
        yield f"After {cell.condition}{regime}, {repair} recovers {Number.of(closed, 'z.0%')} of the drop."


def _describe_best_models(panels: list[Panel]) -> Iterator[str]:
    """Yield a sentence for each task that names its best model, at the largest size and under the first condition."""
    for task, on_task in group_by((p for p in panels if len(p.tasks) == 1), lambda panel: panel.task).items():
        size = max(on_task, key=lambda panel: panel.examples).size
        condition = on_task[0].cells[0].name
        cells = [(p.model, cell) for p in on_task if p.size == size for cell in p.cells if cell.name == condition]
        scored = [(f"{cell.with_regime(model)} ({Number.of(cell.score)})", cell) for model, cell in cells if cell.score]
        if len(scored) < 2:
            continue
        scored.sort(key=lambda pair: -pair[1].higher_is_better_scores.mean)
        (leader, best), (runner_up, second), *rest = scored
        lead = (best.higher_is_better_scores - second.higher_is_better_scores).estimate()
        where = f"{task} with {size}" if size else task
        if condition != on_task[0].control:
            where += f", under {condition}"
        so_far = " so far" if len(scored) < len(cells) else ""
        worst = f" The worst is {rest[-1][0]}." if rest else ""
        if lead and math.isclose(lead.mean, 0, abs_tol=1e-12):
            verdict = f"{leader} and {runner_up} tie{so_far}"
        elif lead and lead.is_testable:
            qualifier = "" if lead.is_above_zero(ALPHA / (len(scored) - 1)) else "but not "
            verdict = f"{leader} scores best{so_far}, {qualifier}significantly better than {runner_up}"
        else:
            verdict = f"{leader} scores best{so_far}, ahead of {runner_up}; a test needs more seeds or examples"
        yield f"On {where}, {verdict}.{worst} {INTERVAL_NOTE}"


def _describe_first_score(panel: Panel) -> str:
    for cell in panel.cells:
        if cell.score:
            return f"Under {cell.name}, {panel.subject} scores {format_estimate(cell.score)} on {_task_phrase(panel)}."
    if any("n" in cell.flags for cell in panel.cells):
        cause = "the set's labels, or the model's answers, never vary"
        return f"{panel.title} has no score: {panel.metric_label} is undefined, since {cause}."
    return f"{panel.title} has no result yet."


def _factor_table(results: Results, panel: Panel, ranking: Ranking, folded: bool) -> Table:
    """Return a table with a row for each factor, and its drop and relative drop in each regime."""
    costs = [cost for ranked in ranking.values() for cost in ranked]
    rows: dict[str, list[Entry]] = {cost.factor: [cost.factor] for cost in costs}
    for ranked in ranking.values():
        entries = {cost.factor: _cost_entries(cost) for cost in ranked}
        for factor, row in rows.items():
            row += entries.get(factor, ["missing", ""])
    grouped = (cost for cost in costs if [cell.condition for cell in cost.cells] != [cost.factor])
    conditions = "; ".join(dict.fromkeys(map(_list_conditions, grouped)))
    listed = f" ({conditions})" if conditions else ""
    caption = f"A factor's cost is the mean drop of its conditions{listed}. {INTERVAL_NOTE}"
    if partial := dict.fromkeys(cell.condition for cell in panel.cells if strength_of(results, cell.condition) < 1):
        caption += f" Left out, because of partial strength: {'; '.join(partial)}."
    if missing := [f"{cell.condition}, {regime}" for regime in ranking for cell in cells_without_drop(panel, regime)]:
        caption += f" Left out, because no drop could be measured: {'; '.join(missing)}."
    drops = [f"{regime} drop" for regime in ranking] if len(ranking) > 1 else ["drop"]
    header = ["factor", *(name for drop in drops for name in (drop, "relative"))]
    title = f"Factors ranked by cost, for {panel.title}"
    return Table(f"factors {panel.subject}", title, header, list(rows.values()), caption, folded=folded)


def _cost_entries(cost: FactorCost) -> list[Entry]:
    star = "*" if cost.is_significant else ""
    return [Number.of(cost.drop, marks=star + flags_of(cost.cells)), number(cost.relative, PERCENT)]


def _list_conditions(cost: FactorCost) -> str:
    reference = f", measured from {cost.reference}" if cost.reference else ""
    return f"{cost.factor}: {', '.join(cell.condition for cell in cost.cells)}{reference}"
