"""Put several estimates into sentences that claim no more than their tests show."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oolong.report.grouping import group_by
from oolong.report.render.blocks import ONE_SEED
from oolong.report.sections.common import MAX_NAMED, format_estimate, is_significant, join_with_and
from oolong.report.statistics.bootstrap import Estimate


class Quantity(NamedTuple):
    """A named drop or gap."""

    name: str
    estimate: Estimate
    p_value: float | None  # corrected, as in its table; None if it can't be tested

    @property
    def is_doubtful(self) -> bool:
        """Whether it was tested, and is not significant."""
        return self.p_value is not None and not is_significant(self.p_value)


def is_nil(value: float) -> bool:
    """Return whether the value would be shown as 0.000."""
    return round(value, 3) == 0


def count_named(total: int) -> int:
    """Return how many of that many estimates a sentence spells out. A single one is never left over."""
    return total if total <= MAX_NAMED + 1 else MAX_NAMED


def format_range(estimates: Sequence[Estimate], style: str = "z.3f") -> str:
    """Return the lowest and the highest of several estimates, without their intervals."""
    means = [estimate.mean for estimate in estimates]
    low, high = format(min(means), style), format(max(means), style)
    one_seed = ONE_SEED if any(estimate.seeds == 1 for estimate in estimates) else ""
    stale = " (stale)" if any(estimate.is_stale for estimate in estimates) else ""
    return (high if low == high else f"between {low} and {high}") + one_seed + stale


def list_quantities(subject: str, preposition: str, noun: str, quantities: Sequence[Quantity]) -> str:
    """Give the first few by size, then the range of the rest, and say which are not significant.

    For example, with "The drop", "under" and "condition": "The drop is 0.100 (95% CI ...) under reverse."
    """
    ordered = sorted(quantities, key=lambda each: -abs(each.estimate.mean))
    named = [each for each in ordered[: count_named(len(ordered))] if not is_nil(each.estimate.mean)]
    if not named or all(each.is_doubtful for each in ordered):
        scope = f"any {noun}" if len(ordered) > MAX_NAMED else join_with_and([q.name for q in quantities], "or")
        state = "measurable" if any(each.p_value is None for each in ordered) else "significant"
        low = min(each.estimate.low for each in ordered)
        high = max(each.estimate.high for each in ordered)
        intervals = "the 95% intervals lie within" if len(ordered) > 1 else "its 95% interval is"
        stale = " (stale)" if any(each.estimate.is_stale for each in ordered) else ""
        return f"{subject} is not {state} {preposition} {scope}: {intervals} {low:z.3f} to {high:z.3f}{stale}."
    clauses = [f"{_format(each)} {preposition} {each.name}" for each in named]
    if rest := ordered[len(named) :]:
        others = rest[0].name if len(rest) == 1 else f"the other {len(rest)} {noun}s"
        values = "not measurable" if is_nil(rest[0].estimate.mean) else format_range([each.estimate for each in rest])
        clauses.append(f"{values} {preposition} {others}")
    return f"{subject} is {join_with_and(clauses)}."


def _format(quantity: Quantity) -> str:
    return ("a non-significant " if quantity.is_doubtful else "") + format_estimate(quantity.estimate)


def describe_leads(leads: Mapping[str, list[str]], names: Sequence[str], verb: str, more: str, noun: str) -> str:
    """Say which of the names lead which, as in "a costs more than b", and that the runs don't rank the others."""
    if not leads:
        return f"The runs can't tell the {noun} of {join_with_and(list(names))} apart."

    def nearest(name: str) -> tuple[str, ...]:  # if a leads b and b leads c, it goes without saying that a leads c
        return tuple(last for last in leads[name] if not any(last in leads.get(other, ()) for other in leads[name]))

    clauses: list[str] = []
    for beaten, leaders in group_by(leads, nearest).items():
        form = f" {verb}s" if len(leaders) == 1 else f" {verb}"
        clauses.append(f"{join_with_and(leaders)}{'' if clauses else form} {more} than {join_with_and(list(beaten))}")
    is_total = sum(map(len, leads.values())) == len(names) * (len(names) - 1) // 2
    return f"The runs show that {', and '.join(clauses)}{'' if is_total else ', but rank them no further'}."
