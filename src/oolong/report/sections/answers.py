"""A sentence for each question that a design can ask. It is "" if the study doesn't ask it, or has no answer yet."""

import itertools
from collections.abc import Iterator, Sequence

from oolong.report.grouping import group_by
from oolong.report.results import Results
from oolong.report.sections.common import format_estimate, is_significant, join_with_and
from oolong.report.sections.repairs import repair_outcomes
from oolong.report.sections.wording import Quantity, count_named, describe_leads, format_range, is_nil, list_quantities
from oolong.report.statistics.bootstrap import Estimate, Sample, gap_closed
from oolong.report.statistics.drops import recovered
from oolong.report.statistics.effects import Combination, Effect, find_effects
from oolong.report.statistics.factor_costs import cells_without_drop, rank_factors
from oolong.report.statistics.panels import Cell, Panel
from oolong.report.statistics.ranking import clear_leads
from oolong.report.statistics.trends import has_learnt

SHARE = "z.0%"  # the format of a recovered share, as in the tables


def describe_costs(results: Results, panel: Panel, regime: str) -> Iterator[str]:
    """Yield the drops and their ranking: of the conditions, or of their factors if there are too many to name."""
    control = panel.cell(panel.control, regime)
    assert control
    cells = single_changes(results, panel, regime)
    is_factorial = bool(_combinations(results, panel, regime))
    factors = [] if panel.control_is_shifted or is_factorial else rank_factors(results, panel, regime)
    costs: list[tuple[Quantity, Sample]] = []
    averaged = sum(len(cost.cells) for cost in factors)
    if count_named(len(cells)) < len(cells) and 1 < len(factors) < averaged and not cells_without_drop(panel, regime):
        words = ("The mean drop" if averaged == len(cells) else "At full strength, the mean drop", "for", "factor")
        for cost in factors:
            name = f"{cost.factor} (from {cost.reference})" if cost.reference else cost.factor
            costs.append((Quantity(name, cost.drop, cost.p_value), cost.sample))
    else:
        words = ("The drop", "under", "condition")
        for cell in cells:
            assert cell.drop
            sample = control.higher_is_better_scores - cell.higher_is_better_scores
            costs.append((Quantity(cell.condition, cell.drop, cell.p_value), sample))
    yield list_quantities(*words, [quantity for quantity, _ in costs])

    costs.sort(key=lambda cost: -abs(cost[0].estimate.mean))
    named = [quantity for quantity, _ in costs[: count_named(len(costs))]]
    if better := [each.name for each in named if is_significant(each.p_value) and each.estimate.mean < 0]:
        yield f"A negative drop is an improvement, as with {join_with_and(better)}."
    named = [each for each in named if each.name not in better]
    if len(named) > 1 and any(is_significant(each.p_value) for each in named) and has_learnt(control):
        leads = clear_leads({each.name: sample for each, sample in costs if each.name not in better}, len(named))
        yield describe_leads(leads, [each.name for each in named], "cost", "more", "costs")


def single_changes(results: Results, panel: Panel, regime: str) -> list[Cell]:
    """Return the cells that have a drop, from the largest down, without the combinations that interactions cover."""
    combined = {
        cell.name for levels, cell in _combinations(results, panel, regime).items() if sum(map(bool, levels)) > 1
    }
    shifted = _costliest_first(panel, regime)
    return [cell for cell in shifted if cell.name not in combined] or shifted


def _combinations(results: Results, panel: Panel, regime: str) -> dict[Combination, Cell]:
    """Return the cell of each combination of the factors' levels, if all have a score."""
    if not (factorial := results.manifest["factorial"]):
        return {}
    cells = [cell for label in factorial["cells"] if (cell := panel.cell(label, regime)) and cell.score]
    levels = list(itertools.product(*(range(len(labels)) for _, labels in factorial["levels"])))
    return dict(zip(levels, cells, strict=True)) if len(cells) == len(levels) else {}


def describe_interactions(results: Results, panel: Panel, regime: str) -> str:
    """Say whether two changes cost more or less together than apart, for the two pairs that depart most from that."""
    if not (cells := _combinations(results, panel, regime)):
        return ""
    assert results.manifest["factorial"]
    levels = results.manifest["factorial"]["levels"]
    pairs = [each for each in find_effects(levels, list(cells.values())) if sum(map(bool, each.combination)) == 2]
    pairs.sort(key=lambda each: (not is_significant(each.p_value), -abs(each.drop.mean)))
    sentences = []
    for effect in pairs[:2]:
        labels = [levels[factor][1][level] for factor, level in enumerate(effect.combination) if level]
        sentences.append(_describe_interaction(labels, effect))
        if is_significant(effect.p_value) and effect.drop.mean < 0:
            sentences.append(_describe_won_back(cells, effect.combination, labels))
    if rest := pairs[2:]:
        sentences.append(f"Of {len(rest)} more pairs, {sum(is_significant(e.p_value) for e in rest)} clearly interact.")
    return " ".join(filter(None, sentences))


def _describe_interaction(labels: list[str], effect: Effect) -> str:
    pair = join_with_and(labels)
    if is_nil(effect.drop.mean):
        return f"The costs of {pair} add up, with no measurable interaction."
    estimate = format_estimate(effect.drop)
    if effect.p_value is None:
        return f"The interaction of {pair} is {estimate}."
    if not is_significant(effect.p_value):
        return f"Neither {' nor '.join(labels)} clearly changes what the other costs: their interaction is {estimate}."
    direction = "less" if effect.drop.mean < 0 else "more"
    return f"Together, {pair} cost {direction} than the sum of their costs: their interaction is {estimate}."


def _describe_won_back(cells: dict[Combination, Cell], combination: Combination, labels: list[str]) -> str:
    """Say how much of the costlier change's drop the other one wins back, if adding it clearly raises the score."""
    if not has_learnt(cells[combination]):
        return "The score may simply have no further to fall."
    if len(combination) > 2:  # the interaction is then averaged over other factors, and doesn't follow from four cells
        return ""
    first, second = combination
    neither, both = cells[0, 0].higher_is_better_scores, cells[combination].higher_is_better_scores
    alone = {
        label: cell.higher_is_better_scores
        for label, cell in zip(labels, (cells[first, 0], cells[0, second]), strict=True)
    }
    costly, added = sorted(alone, key=lambda label: alone[label].mean)
    if alone[added].mean > neither.mean:  # what it gains by itself is not won back
        both = both - alone[added] + neither
    if (share := gap_closed(neither, alone[costly], both)) and share.is_above_zero():
        return f"Adding {added} wins back {format_estimate(share, SHARE)} of what {costly} costs."
    return ""


def describe_continued(panel: Panel) -> str:
    """Say how much continued pretraining recovers of the largest drops that allow a share."""
    shares = []
    for direct in _costliest_first(panel, "direct"):
        continued = panel.cell(direct.condition, "continued")
        if continued and (share := recovered(panel, direct, continued)):
            shares.append((direct.condition, share))
    if not shares:
        return ""
    (name, share), *rest = shares
    others = _share_range([share for _, share in rest], "under", rest[0][0], "conditions") if rest else ""
    return f"Continued pretraining recovers {format_estimate(share, SHARE)} of the drop under {name}{others}."


def _costliest_first(panel: Panel, regime: str) -> list[Cell]:
    """Return the regime's cells that have a drop and no repair, from the largest drop down."""
    drops = [(cell, cell.drop) for cell in panel.without_repair(regime) if cell.drop]
    return [cell for cell, _ in sorted(drops, key=lambda pair: -pair[1].mean)]


def describe_repair(results: Results, panel: Panel) -> str:
    """Say how much the repairs recover, naming the one that recovers most, and preferring blind ones.

    It covers only the first repaired condition and regime, because shares of different drops are not comparable.
    """
    measured = [(each, each.gap_closed) for each in repair_outcomes(panel, results) if each.gap_closed]
    if not measured:
        return ""
    rivals, *_ = group_by(measured, lambda pair: (pair[0].cell.condition, pair[0].cell.regime)).values()
    (outcome, share), *rest = sorted(rivals, key=lambda pair: (not pair[0].blind, -pair[1].mean))
    cell = outcome.cell
    repair = f"The {'blind ' if outcome.blind else ''}repair {cell.repair}"
    others = _share_range([share for _, share in rest], "with", rest[0][0].cell.repair, "repairs") if rest else ""
    drop = f"the drop under {cell.with_regime(cell.condition)}"
    return f"{repair} recovers {format_estimate(share, SHARE)} of {drop}{others}."


def _share_range(shares: Sequence[Estimate], preposition: str, first_name: str, nouns: str) -> str:
    if len(shares) == 1:
        return f", against {format_estimate(shares[0], SHARE)} {preposition} {first_name}"
    return f", against {format_range(shares, SHARE)} {preposition} {len(shares)} other {nouns}"


def describe_spread(lead: Panel, panels: list[Panel], regime: str) -> str:
    """Give the range of one condition's drop over the models, or else the tasks, which a single figure could hide."""
    models = [panel for panel in panels if panel.tasks == lead.tasks and panel.task == lead.task]
    tasks = [p for p in panels if p.model == lead.model and len(p.tasks) == 1 and p.can_average and lead.can_average]
    noun, compared = ("models", models) if len(models) > 1 else ("tasks", tasks)
    drops = [(cell.condition, cell.drop) for p in compared for cell in p.without_repair(regime) if cell.drop]
    if not drops:
        return ""
    condition, largest = max(drops, key=lambda pair: abs(pair[1].mean))
    own = [drop for name, drop in drops if name == condition]
    if len(own) < 2 or is_nil(largest.mean):
        return ""
    return f"Across {len(own)} {noun}, the drop under {condition} is {format_range(own)}."


def describe_models(panels: list[Panel]) -> str:
    """Compare the models under the first condition, on the evaluation set where they differ most."""
    comparisons = []
    for on_set in group_by((panel for panel in panels if len(panel.tasks) == 1), lambda panel: panel.task).values():
        first = on_set[0]
        same = (panel for panel in on_set if panel.size == first.size or not panel.size)
        cells = {c.with_regime(p.model): c for p in same for c in p.cells if c.name == first.cells[0].name}
        scores = {name: cell.higher_is_better_scores for name, cell in cells.items() if cell.score}
        if len(scores) > 1:
            means = [sample.mean for sample in scores.values()]
            comparisons.append((max(means) - min(means), first, cells, scores))
    if not comparisons:
        return ""
    _, panel, cells, scores = max(comparisons, key=lambda comparison: comparison[0])
    scores = dict(sorted(scores.items(), key=lambda item: -item[1].mean))
    estimates = {name: score for name in scores if (score := cells[name].score)}
    named = list(scores)[: count_named(len(scores))]
    clauses = [f"{format_estimate(estimates[name])} for {name}" for name in named]
    if rest := [estimates[name] for name in list(scores)[len(named) :]]:
        clauses.append(f"{format_range(rest)} for {len(rest)} more")
    where = f"{panel.task} with {panel.size}" if panel.size else panel.task
    if (condition := panel.cells[0].name) != panel.control:
        where += f", under {condition}"
    if len(comparisons) > 1:
        where += ", where the models differ most"
    text = f"On {where}, the {panel.metric_label} is {join_with_and(clauses)}."
    if len(scores) < len(cells):
        text += f" This leaves out {len(cells) - len(scores)} with no score."
    if all(estimates[name].is_testable for name in named):
        leads = clear_leads(scores, len(named), len(comparisons))
        text += " " + describe_leads(leads, named, "score", "better", "scores")
    return text
