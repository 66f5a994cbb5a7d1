"""The answer in plain words, and the factors ranked by their cost."""

from collections.abc import Iterator

from oolong.report.blocks import ONE_SEED, Entry, Number, Section, Table, number, score_of
from oolong.report.bootstrap import ALPHA, Estimate
from oolong.report.factor_costs import Cost, absent, cheapest, costs, dearest
from oolong.report.results import Results
from oolong.report.sections.common import MOST_DRAWN, headlines, listed
from oolong.report.sections.repairs import outcomes
from oolong.report.summary import Panel

Ranking = dict[str, list[Cost]]  # by regime


def finding(results: Results, panels: list[Panel]) -> Section:
    heads = headlines(panels)
    found = {
        panel: {regime: own for regime in panel.regimes if (own := costs(results, panel, regime))} for panel in heads
    }
    if rankings := {panel: ranking for panel, ranking in found.items() if ranking}:
        first, *others = rankings
        alike = [p for p in others if p.tasks == first.tasks and len(next(iter(rankings[p].values()))) > 1]
        told = [first, *(panel for panel in others if panel not in alike)][:MOST_DRAWN]
        paragraphs = [_in_words(panel, regime, own) for panel in told for regime, own in rankings[panel].items()]
        paragraphs += [*_repaired(results, first), *_elsewhere({panel: rankings[panel] for panel in alike})]
    else:
        paragraphs = list(_best_models(panels))[:MOST_DRAWN] or [_plainly(panel) for panel in heads[:MOST_DRAWN]]
    if any(ONE_SEED in paragraph for paragraph in paragraphs):
        paragraphs.append(f"Figures marked {ONE_SEED} rest on one seed. Another seed may give other ones.")
    tables = [_table(panel, ranking, folded=i > 0) for i, (panel, ranking) in enumerate(rankings.items())]
    return Section("Finding", tables, paragraphs)


def _in_words(panel: Panel, regime: str, ranked: list[Cost]) -> str:
    control = panel.cell(panel.control, regime)
    assert control and control.score
    after = " after continued pretraining" * (regime == "continued")
    level = f"With no shift, {panel.subject} scores {_said(control.score)} on {_where(panel)}{after}."
    if control.at_baseline:
        return f"{level} That is no better than its baseline, so the drops from it say little."
    leader, sentences = _leader(panel, regime, ranked), [level, f"Of that, {'; '.join(map(_costs, ranked))}."]
    if leader and len(ranked) > 1:
        sentences.insert(0, f"Changing {leader.factor} costs the most{after}.")
    elif len(ranked) > 1:
        sentences.append("These runs can't tell which costs the most.")
        if not absent(panel, regime) and (least := cheapest(ranked)):
            sentences.insert(0, f"Changing {least.factor} costs the least{after}.")
    if lacking := absent(panel, regime):
        names = [f"{cell.condition} ({'unpaired' if cell.score else score_of(cell)})" for cell in lacking]
        sentences.append(f"This leaves out {listed(names)}.")
    if unclear := [cost.factor for cost in ranked if not cost.is_clear]:
        sentences.append(f"For {listed(unclear)}, the change could be chance.")
    if floored := [cost.factor for cost in ranked if all(cell.at_baseline for cell in cost.cells)]:
        sentences.append(f"A change of {' or of '.join(floored)} leaves the model at its baseline.")
    return " ".join(sentences)


def _leader(panel: Panel, regime: str, ranked: list[Cost]) -> Cost | None:
    control = panel.cell(panel.control, regime)
    return None if absent(panel, regime) or (control and control.at_baseline) else dearest(ranked)


def _where(panel: Panel) -> str:
    return f"the {panel.task}" if len(panel.tasks) > 1 else f"{panel.task} ({panel.metric})"


def _said(estimate: Estimate) -> str:
    return f"{estimate.mean:z.3f}" + ONE_SEED * (estimate.seeds == 1)


def _costs(cost: Cost) -> str:
    share = "" if cost.relative is None else f" ({abs(cost.relative):.0%})"
    amount = _said(cost.drop._replace(mean=abs(cost.drop.mean)))
    beyond = f" beyond {cost.beyond}" if cost.beyond else ""
    return f"{cost.factor} {'costs' if cost.drop.mean >= 0 else 'gains'} {amount}{share}{beyond}"


def _elsewhere(rankings: dict[Panel, Ranking]) -> Iterator[str]:
    """Other models and sizes on the same tasks, in their first regime."""
    by_leader: dict[str, list[str]] = {}
    for panel, ranking in rankings.items():
        regime, ranked = next(iter(ranking.items()))
        leader = _leader(panel, regime, ranked)
        name = panel.subject + f" ({regime})" * (regime != "direct") + ONE_SEED * (ranked[0].drop.seeds == 1)
        said = f"changing {leader.factor} costs the most" if leader else "no factor clearly costs the most"
        by_leader.setdefault(said, []).append(name)
    if by_leader:
        yield " ".join(f"For {listed(names)}, {said}." for said, names in by_leader.items())


def _repaired(results: Results, panel: Panel) -> Iterator[str]:
    """Of the first condition and regime that has one, since shares of different gaps don't compare."""
    if found := [(each.blind, each.closed, each.cell) for each in outcomes(panel, results) if each.closed]:
        found = [
            each for each in found if (each[2].condition, each[2].regime) == (found[0][2].condition, found[0][2].regime)
        ]
        blind, closed, cell = max(found, key=lambda each: (each[0], each[1].mean))
        kind = "blind repair" if blind else "repair"
        regime = f", in the {cell.regime} regime" * (len(panel.regimes) > 1)
        which = f"the best {kind}, {cell.repair}," if len(found) > 1 else f"the {kind} {cell.repair}"
        yield f"After {cell.condition}{regime}, {which} wins back {Number.of(closed, 'z.0%')} of the loss."


def _best_models(panels: list[Panel]) -> Iterator[str]:
    """For a study with no drops: who leads on each task, at the largest size and under the first condition."""
    for task in dict.fromkeys(panel.task for panel in panels if len(panel.tasks) == 1):
        own = [panel for panel in panels if panel.task == task]
        size, condition = max(own, key=lambda panel: panel.examples).size, own[0].cells[0].name
        cells = [(panel, cell) for panel in own if panel.size == size for cell in panel.cells if cell.name == condition]
        scored = [
            (f"{panel.model}{f', {cell.regime}' * (cell.regime != 'direct')} ({_said(cell.score)})", cell.merit)
            for panel, cell in cells
            if cell.score
        ]
        if len(scored) > 1:
            (leader, best), (runner_up, second), *rest = sorted(scored, key=lambda pair: -pair[1].mean)
            lead, at_size = (best - second).estimate(), f" with {size}" if size else ""
            under = f", under {condition}" * (condition != own[0].control)
            waiting = " so far" * (len(scored) < len(cells))
            clearly = "clearly" if lead and lead.mean > lead.margin_at(ALPHA / (len(scored) - 1)) else "but not clearly"
            lowest = f" The worst is {rest[-1][0]}." if rest else ""
            yield f"On {task}{at_size}{under}, {leader} scores best{waiting}, {clearly} above {runner_up}.{lowest}"


def _plainly(panel: Panel) -> str:
    said = (
        f"Under {cell.name}, {panel.subject} scores {_said(cell.score)} on {_where(panel)}."
        for cell in panel.cells
        if cell.score
    )
    return next(said, f"{panel.title} has no result yet.")


def _table(panel: Panel, ranking: Ranking, folded: bool) -> Table:
    rows: dict[str, list[Entry]] = {cost.factor: [cost.factor] for own in ranking.values() for cost in own}
    for own in ranking.values():
        by_factor = {cost.factor: cost for cost in own}
        for factor, row in rows.items():
            cost = by_factor.get(factor)
            marks = (
                "*" * cost.is_clear + "".join(sorted({f for cell in cost.cells for f in cell.flags})) if cost else ""
            )
            row += [Number.of(cost.drop, marks=marks), number(cost.relative, "z.1%")] if cost else ["missing", ""]
    drops = [f"{regime} drop" for regime in ranking] if len(ranking) > 1 else ["drop"]
    members = (
        f"{cost.factor}: {', '.join(cell.condition for cell in cost.cells)}"
        + (f", beyond {cost.beyond}" if cost.beyond else "")
        for own in ranking.values()
        for cost in own
    )
    conditions = "; ".join(dict.fromkeys(members))
    caption = f"A factor's cost is the mean drop of its conditions ({conditions}). ± is half of a 95% interval."
    if lacking := [f"{cell.condition}, {regime}" for regime in ranking for cell in absent(panel, regime)]:
        caption += f" Left out, for lack of a drop: {'; '.join(lacking)}."
    header = ["factor", *(name for drop in drops for name in (drop, "relative"))]
    return Table(
        f"factors {panel.subject}",
        f"Factors by their cost, for {panel.title}",
        header,
        list(rows.values()),
        caption,
        folded=folded,
    )
