"""The "Finding" section: the study's answer in plain words, and the factors ranked by their cost."""

from collections.abc import Iterator

from oolong.report.blocks import ONE_SEED, Entry, Number, Section, Table, number, score_of
from oolong.report.bootstrap import ALPHA, Estimate
from oolong.report.factor_costs import FactorCost, cells_without_drop, least_costly, most_costly, rank_factors
from oolong.report.results import Results
from oolong.report.sections.common import MARGIN_NOTE, MAX_SEPARATE, headline_panels, join_with_and
from oolong.report.sections.repairs import repair_outcomes
from oolong.report.summary import Panel

Ranking = dict[str, list[FactorCost]]  # for each regime, the factors from the most to the least costly


def finding(results: Results, panels: list[Panel]) -> Section:
    """Say which factor costs the most. If the study has no drops, say which model is best, or just give a score."""
    headlines, rankings = headline_panels(panels), dict[Panel, Ranking]()
    for panel in headlines:
        if ranking := {regime: ranked for regime in panel.regimes if (ranked := rank_factors(results, panel, regime))}:
            rankings[panel] = ranking
    if rankings:
        first, *others = rankings
        # Further models that rank several factors on the same tasks share one short paragraph.
        brief = [p for p in others if p.tasks == first.tasks and len(next(iter(rankings[p].values()))) > 1]
        detailed = [panel for panel in rankings if panel not in brief][:MAX_SEPARATE]
        paragraphs = [_describe_ranking(p, regime, ranked) for p in detailed for regime, ranked in rankings[p].items()]
        paragraphs += [*_describe_best_repair(results, first), *_describe_briefly({p: rankings[p] for p in brief})]
    else:
        paragraphs = (list(_describe_best_models(panels)) or [*map(_describe_first_score, headlines)])[:MAX_SEPARATE]
    if any(ONE_SEED in paragraph for paragraph in paragraphs):
        paragraphs.append(f"Numbers marked {ONE_SEED} come from one seed. Another seed may give different numbers.")
    tables = [_factor_table(panel, ranking, folded=i > 0) for i, (panel, ranking) in enumerate(rankings.items())]
    return Section("Finding", tables, paragraphs)


def _describe_ranking(panel: Panel, regime: str, ranked: list[FactorCost]) -> str:
    """Return a paragraph with the unshifted score, the cost of each factor, and any caveats."""
    control, missing = panel.cell(panel.control, regime), cells_without_drop(panel, regime)
    assert control and control.score
    after = " after continued pretraining" * (regime == "continued")
    unshifted = f"With no shift, {panel.subject} scores {_format_mean(control.score)} on {_task_phrase(panel)}{after}."
    if control.at_baseline:
        return f"{unshifted} That is no better than its baseline, so drops from this score mean little."
    sentences = [unshifted, f"Compared with that, {'; '.join(map(_describe_cost, ranked))}."]
    if len(ranked) > 1 and (top := _top_factor(panel, regime, ranked)):
        sentences.insert(0, f"Changing {top.factor} costs the most{after}.")
    elif len(ranked) > 1:
        sentences.append("These runs do not show which factor costs the most.")
        if not missing and (least := least_costly(ranked)):
            sentences.insert(0, f"Changing {least.factor} costs the least{after}.")
    if names := [f"{cell.condition} ({'unpaired' if cell.score else score_of(cell)})" for cell in missing]:
        sentences.append(f"This leaves out {join_with_and(names)}.")
    if insignificant := [cost.factor for cost in ranked if not cost.is_significant]:
        sentences.append(f"For {join_with_and(insignificant)}, the change is not statistically significant.")
    if at_baseline := [cost.factor for cost in ranked if all(cell.at_baseline for cell in cost.cells)]:
        sentences.append(f"A change of {' or of '.join(at_baseline)} leaves the model at its baseline.")
    return " ".join(sentences)


def _top_factor(panel: Panel, regime: str, ranked: list[FactorCost]) -> FactorCost | None:
    """Return the significantly most costly factor. There is none if a drop is missing or the control is at baseline."""
    control = panel.cell(panel.control, regime)
    return None if cells_without_drop(panel, regime) or (control and control.at_baseline) else most_costly(ranked)


def _task_phrase(panel: Panel) -> str:
    return f"the {panel.task}" if len(panel.tasks) > 1 else f"{panel.task} ({panel.metric})"


def _format_mean(estimate: Estimate) -> str:
    return f"{estimate.mean:z.3f}" + ONE_SEED * (estimate.seeds == 1)


def _describe_cost(cost: FactorCost) -> str:
    share = "" if cost.relative is None else f" ({abs(cost.relative):.0%})"
    amount = _format_mean(cost.drop._replace(mean=abs(cost.drop.mean)))
    reference = f" relative to {cost.reference}" if cost.reference else ""
    return f"{cost.factor} {'costs' if cost.drop.mean >= 0 else 'gains'} {amount}{share}{reference}"


def _describe_briefly(rankings: dict[Panel, Ranking]) -> Iterator[str]:
    """Yield one paragraph that names the most costly factor of each model and size, in its first regime."""
    names_by_result: dict[str, list[str]] = {}
    for panel, ranking in rankings.items():
        regime, ranked = next(iter(ranking.items()))
        top = _top_factor(panel, regime, ranked)
        name = panel.subject + f" ({regime})" * (regime != "direct") + ONE_SEED * (ranked[0].drop.seeds == 1)
        result = f"changing {top.factor} costs the most" if top else "no factor clearly costs the most"
        names_by_result.setdefault(result, []).append(name)
    if names_by_result:
        yield " ".join(f"For {join_with_and(names)}, {result}." for result, names in names_by_result.items())


def _describe_best_repair(results: Results, panel: Panel) -> Iterator[str]:
    """Yield a sentence on the best repair, preferring blind ones.

    It covers only the first repaired condition and regime, because shares of different gaps are not comparable.
    """
    if measured := [(o.blind, o.gap_closed, o.cell) for o in repair_outcomes(panel, results) if o.gap_closed]:
        first = measured[0][2]
        rivals = [item for item in measured if (item[2].condition, item[2].regime) == (first.condition, first.regime)]
        blind, closed, cell = max(rivals, key=lambda item: (item[0], item[1].mean))
        kind = "blind repair" if blind else "repair"
        regime = f", in the {cell.regime} regime" * (len(panel.regimes) > 1)
        repair = f"the best {kind}, {cell.repair}," if len(rivals) > 1 else f"the {kind} {cell.repair}"
        yield f"After {cell.condition}{regime}, {repair} recovers {Number.of(closed, 'z.0%')} of the drop."


def _describe_best_models(panels: list[Panel]) -> Iterator[str]:
    """Yield a sentence for each task that names its best model, at the largest size and under the first condition."""
    for task in dict.fromkeys(panel.task for panel in panels if len(panel.tasks) == 1):
        on_task = [panel for panel in panels if panel.task == task]
        size, condition = max(on_task, key=lambda panel: panel.examples).size, on_task[0].cells[0].name
        cells = [(p.model, cell) for p in on_task if p.size == size for cell in p.cells if cell.name == condition]
        scored = [
            (f"{cell.with_regime(model)} ({_format_mean(cell.score)})", cell) for model, cell in cells if cell.score
        ]
        if len(scored) > 1:
            (leader, best), (runner_up, second), *rest = sorted(
                scored, key=lambda pair: -pair[1].higher_is_better_scores.mean
            )
            lead = (best.higher_is_better_scores - second.higher_is_better_scores).estimate()
            where = task + f" with {size}" * bool(size) + f", under {condition}" * (condition != on_task[0].control)
            so_far = " so far" * (len(scored) < len(cells))
            qualifier = "" if lead and lead.mean > lead.margin_at(ALPHA / (len(scored) - 1)) else "but not "
            worst = f" The worst is {rest[-1][0]}." if rest else ""
            yield f"On {where}, {leader} scores best{so_far}, {qualifier}significantly better than {runner_up}.{worst}"


def _describe_first_score(panel: Panel) -> str:
    for cell in panel.cells:
        if cell.score:
            return f"Under {cell.name}, {panel.subject} scores {_format_mean(cell.score)} on {_task_phrase(panel)}."
    return f"{panel.title} has no result yet."


def _factor_table(panel: Panel, ranking: Ranking, folded: bool) -> Table:
    """Return a table with a row for each factor, and its drop and relative drop in each regime."""
    costs = [cost for ranked in ranking.values() for cost in ranked]
    rows: dict[str, list[Entry]] = {cost.factor: [cost.factor] for cost in costs}
    for ranked in ranking.values():
        entries = {cost.factor: _cost_entries(cost) for cost in ranked}
        for factor, row in rows.items():
            row += entries.get(factor, ["missing", ""])
    conditions = "; ".join(dict.fromkeys(map(_list_conditions, costs)))
    caption = f"A factor's cost is the mean drop of its conditions ({conditions}). {MARGIN_NOTE}"
    if missing := [f"{cell.condition}, {regime}" for regime in ranking for cell in cells_without_drop(panel, regime)]:
        caption += f" Left out, because no drop could be measured: {'; '.join(missing)}."
    drops = [f"{regime} drop" for regime in ranking] if len(ranking) > 1 else ["drop"]
    header = ["factor", *(name for drop in drops for name in (drop, "relative"))]
    title = f"Factors ranked by cost, for {panel.title}"
    return Table(f"factors {panel.subject}", title, header, list(rows.values()), caption, folded=folded)


def _cost_entries(cost: FactorCost) -> list[Entry]:
    flags = "".join(sorted({flag for cell in cost.cells for flag in cell.flags}))
    return [Number.of(cost.drop, marks="*" * cost.is_significant + flags), number(cost.relative, "z.1%")]


def _list_conditions(cost: FactorCost) -> str:
    reference = f", measured from {cost.reference}" if cost.reference else ""
    return f"{cost.factor}: {', '.join(cell.condition for cell in cost.cells)}{reference}"
