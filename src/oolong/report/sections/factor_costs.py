"""The table of each factor's cost, in the "Scores" section."""

from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Table, number
from oolong.report.results import Results
from oolong.report.sections.common import PERCENT, describe_direction, star
from oolong.report.statistics.factor_costs import FactorCost, cells_without_drop, rank_factors
from oolong.report.statistics.factors import strength_of
from oolong.report.statistics.panels import Panel, flags_of


def factor_table(results: Results, panel: Panel) -> Table | None:
    """Return a table with a row for each factor, and its drop and relative drop in each regime."""
    ranking = {regime: ranked for regime in panel.regimes if (ranked := rank_factors(results, panel, regime))}
    if not ranking or panel.control_is_shifted:
        return None
    costs = [cost for ranked in ranking.values() for cost in ranked]
    rows: dict[str, list[Entry]] = {cost.factor: [cost.factor] for cost in costs}
    for ranked in ranking.values():
        entries = {cost.factor: _cost_entries(cost) for cost in ranked}
        for factor, row in rows.items():
            row += entries.get(factor, ["missing", ""])
    grouped = (cost for cost in costs if [cell.condition for cell in cost.cells] != [cost.factor])
    conditions = "; ".join(dict.fromkeys(map(_list_conditions, grouped)))
    listed = f" ({conditions})" if conditions else ""
    caption = f"A factor's cost is the mean drop of its conditions{listed}.{describe_direction(panel)} {INTERVAL_NOTE}"
    if partial := dict.fromkeys(cell.condition for cell in panel.cells if strength_of(results, cell.condition) < 1):
        caption += f" Left out, because of partial strength: {'; '.join(partial)}."
    if missing := [f"{cell.condition}, {regime}" for regime in ranking for cell in cells_without_drop(panel, regime)]:
        caption += f" Left out, because no drop could be measured: {'; '.join(missing)}."
    drops = [f"{regime} drop" for regime in ranking] if len(ranking) > 1 else ["drop"]
    header = ["factor", *(name for drop in drops for name in (drop, "relative"))]
    title = f"The cost of each factor, for {panel.title}"
    return Table(f"factors {panel.subject}", title, header, list(rows.values()), caption, folded=True)


def _cost_entries(cost: FactorCost) -> list[Entry]:
    return [Number.of(cost.drop, marks=star(cost.p_value) + flags_of(cost.cells)), number(cost.relative, PERCENT)]


def _list_conditions(cost: FactorCost) -> str:
    reference = f", measured from {cost.reference}" if cost.reference else ""
    return f"{cost.factor}: {', '.join(cell.condition for cell in cost.cells)}{reference}"
