"""The paper's claims, written as inequalities between scores, and the verdict of a study's runs on each."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oolong.report.published import paper
from oolong.report.statistics.bootstrap import ALPHA, Sample
from oolong.report.statistics.panels import NEAR_BASELINE, Cell
from oolong.shifts.registry import ORIGINAL

SUPPORTED = "supported"
CONTRADICTED = "contradicted"
INCONCLUSIVE = "inconclusive"  # it could not have failed on these runs, or the intervals are too wide
UNTESTED = "not tested"  # planned runs are missing
COLA = "glue/cola"
REGIMES = ("direct", "continued")
# Shares of the unshifted score above the baseline, set loosely around the published ones.
ORDER_LOSS = 0.3
VOCABULARY_LOSS = 0.2

Key = tuple[str, str, str]  # a task, a regime, and a condition by its name in the paper


class Term(NamedTuple):
    """A weight times a condition's mean score over some tasks."""

    weight: float
    tasks: Sequence[str]
    regime: str
    condition: str


class Check(NamedTuple):
    """An inequality, which holds if its terms and its tolerance add up to more than zero."""

    description: str
    terms: list[Term]
    tolerance: float = 0.0
    # It says that a drop is small, so a score that is at the baseline and can fall no further could pass it trivially.
    is_upper_bound: bool = False
    wholes: Sequence[Term] = ()  # the unshifted scores that it takes shares of, which must lie above the baseline

    @property
    def weights(self) -> list[tuple[Key, float]]:
        """The weight of each single cell in the sum."""
        return [((task, t.regime, t.condition), t.weight / len(t.tasks)) for t in self.terms for task in t.tasks]


@dataclass(frozen=True)
class Scope:
    """A study's planned cells, with methods that build checks on the mean of its tasks."""

    cells: Mapping[Key, Cell]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for task, _, _ in self.cells))

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(condition for _, _, condition in self.cells))

    def baseline(self, tasks: Sequence[str]) -> float:
        """Return the mean baseline of these tasks. One that has no result yet counts as 0, and can't be tested."""
        known = {task: cell.baseline for (task, _, _), cell in self.cells.items() if cell.baseline is not None}
        return statistics.fmean(known.get(task, 0) for task in tasks)

    def headroom(self, tasks: Sequence[str]) -> float:
        """Return how far the mean unshifted score of these tasks lies above the baseline, under direct fine-tuning."""
        controls = (self.cells.get((task, "direct", ORIGINAL)) for task in tasks)
        score = statistics.fmean(cell.sample.mean if cell and cell.sample else 0 for cell in controls)
        return max(score - self.baseline(tasks), NEAR_BASELINE)

    def at_baseline(self, term: Term) -> bool:
        return all(self.cells[task, term.regime, term.condition].at_baseline for task in term.tasks)

    def starting_with(self, *prefixes: str) -> list[str]:
        return [name for name in self.conditions if name.startswith(prefixes)]

    @property
    def orders(self) -> list[str]:
        return self.starting_with("random", "reverse", "galactic")

    @property
    def swaps(self) -> list[str]:
        return self.starting_with("token-swap", "word-swap")

    @property
    def reinitialised(self) -> list[str]:
        """The conditions with new embeddings. Any tokenizer counts, not only those that the paper used."""
        return self.starting_with("reinit", "tokenizer")

    def above(self, regime: str, higher: str, lower: str) -> Check:
        """Check that `higher` scores above `lower`."""
        terms = [Term(1, self.tasks, regime, higher), Term(-1, self.tasks, regime, lower)]
        return Check(f"{higher} scores above {lower} ({regime})", terms)

    def loses(self, regime: str, condition: str, share: float, sign: int) -> Check:
        """Check that it loses more (`sign` 1) or less (-1) than `share` of the unshifted score above the baseline."""
        control = Term(sign * (1 - share), self.tasks, regime, ORIGINAL)
        terms = [control, Term(-sign, self.tasks, regime, condition)]
        description = f"{condition} loses {'more' if sign > 0 else 'less'} than {share:.0%} ({regime})"
        tolerance = sign * share * self.baseline(self.tasks)
        return Check(description, terms, tolerance, is_upper_bound=sign < 0, wholes=[control])

    def near(self, one: tuple[str, str], other: tuple[str, str]) -> Iterator[Check]:
        """Check, in both directions, that two (regime, condition) pairs score within .02 of each other."""
        for (regime, name), (other_regime, other_name) in ((one, other), (other, one)):
            terms = [Term(1, self.tasks, regime, name), Term(-1, self.tasks, other_regime, other_name)]
            description = f"{name} ({regime}) is at most .02 below {other_name} ({other_regime})"
            yield Check(description, terms, 0.02, is_upper_bound=True)


def _order_is_cheap(scope: Scope) -> Iterator[Check]:
    return (scope.loses(regime, order, ORDER_LOSS, -1) for regime in REGIMES for order in scope.orders)


def _orders_are_ranked(scope: Scope) -> Iterator[Check]:
    tiers = itertools.combinations(map(scope.starting_with, ("galactic", "reverse", "random")), 2)
    return (scope.above(regime, *pair) for two in tiers for pair in itertools.product(*two) for regime in REGIMES)


def _cola_suffers_most(scope: Scope) -> Iterator[Check]:
    others = [task for task in scope.tasks if task != COLA]
    if not others:
        return
    # The share that is lost on CoLA, less the share that is lost elsewhere.
    controls = [
        Term(1 / scope.headroom([COLA]), [COLA], "direct", ORIGINAL),
        Term(-1 / scope.headroom(others), others, "direct", ORIGINAL),
    ]
    for order in scope.orders:
        shifted = [term._replace(weight=-term.weight, condition=order) for term in controls]
        yield Check(f"{order} costs more on CoLA", controls + shifted, wholes=controls)


def _vocabulary_costs_more(scope: Scope) -> Iterator[Check]:
    return (scope.above(*args) for args in itertools.product(REGIMES, scope.orders, scope.swaps + scope.reinitialised))


def _swaps_beat_reinit(scope: Scope) -> Iterator[Check]:
    return (scope.above("direct", swap, "reinit") for swap in scope.swaps)


def _pretraining_narrows_gap(scope: Scope) -> Iterator[Check]:
    for swap in scope.swaps:
        terms = scope.above("direct", swap, "reinit").terms + scope.above("continued", "reinit", swap).terms
        yield Check(f"{swap}'s lead over reinit shrinks", terms)


def _drops_remain(scope: Scope) -> Iterator[Check]:
    return (scope.loses("continued", name, VOCABULARY_LOSS, 1) for name in scope.swaps + scope.reinitialised)


def _tokenizers_are_alike(scope: Scope) -> Iterator[Check]:
    pairs = itertools.product(REGIMES, itertools.combinations(scope.reinitialised, 2))
    return (check for regime, (one, other) in pairs for check in scope.near((regime, one), (regime, other)))


def _control_is_unmoved(scope: Scope) -> Iterator[Check]:
    return scope.near(("direct", ORIGINAL), ("continued", ORIGINAL))


Claim = Callable[[Scope], Iterator[Check]]
VOCABULARY_CLAIM = "Every change of embeddings, words or tokenizer costs more than every word order."
REMAINING_CLAIM = (
    f"After continued pretraining, changes of embeddings, words or tokenizer still lose over {VOCABULARY_LOSS:.0%}."
)
CLAIMS: dict[str, Claim] = {
    f"Word order is cheap: every new order loses less than {ORDER_LOSS:.0%}.": _order_is_cheap,
    "Galactic orders cost less than reversing, and reversing less than shuffling.": _orders_are_ranked,
    "Word order costs more on CoLA than on the other tasks.": _cola_suffers_most,
    VOCABULARY_CLAIM: _vocabulary_costs_more,
    "With direct fine-tuning, swapped embeddings or words beat reinitialised embeddings.": _swaps_beat_reinit,
    "Continued pretraining narrows the gap between swapped and reinitialised embeddings.": _pretraining_narrows_gap,
    REMAINING_CLAIM: _drops_remain,
    "Once embeddings are reinitialised, the tokenizer moves the score by at most .02.": _tokenizers_are_alike,
    "Continued pretraining moves the unshifted score by at most .02.": _control_is_unmoved,
}


def verdict(claim: Claim, cells: Mapping[Key, Cell]) -> tuple[str, str] | None:
    """Return the verdict on a claim and its reason, or None if the study can't test it. `cells` are all planned cells.

    The claim is supported if every comparison holds by its 95% interval. It is contradicted if any comparison fails by
    an interval that is widened with Bonferroni's correction. It is inconclusive if it could not have failed, because a
    score is too near its baseline. A study can't test it with one seed or a handful of examples, without its
    conditions, or on tasks where even the published scores don't support it.
    """
    scope = Scope(cells)
    planned = [check for check in claim(scope) if all(key in cells for key, _ in check.weights)] if cells else []
    checks = [check for check in planned if _holds_as_published(check)]
    involved = [cells[key] for check in checks for key, _ in check.weights]
    is_finished = all(cell.sample and "i" not in cell.flags for cell in involved)
    if not checks or (is_finished and not all(cell.score and cell.score.is_testable for cell in involved)):
        return None
    if not (checks := [check for check in checks if not all(map(scope.at_baseline, check.terms))]):
        return INCONCLUSIVE, "All the conditions that it compares score at the constant baseline."
    if not (checks := [check for check in checks if not any(map(scope.at_baseline, check.wholes))]):
        return INCONCLUSIVE, "An unshifted score is at the constant baseline, so it has nothing to lose."

    tested = [(check, est) for check in checks if (est := _sample(check, cells).estimate())]
    total = len(checks)
    if failed := [check for check, est in tested if est.is_below_zero(ALPHA / total)]:
        return CONTRADICTED, f"{len(failed)} of {total} comparisons fail, such as: {failed[0].description}."
    if lacking := total - sum(est.is_testable for _, est in tested):
        return UNTESTED, f"{lacking} of {total} comparisons lack runs that were planned."
    if any(check.is_upper_bound and any(map(scope.at_baseline, check.terms)) for check in checks):
        return INCONCLUSIVE, "A condition scores at the constant baseline, which limits how large its drop can be."
    if any(check.is_upper_bound and not _could_fail(check, scope) for check in checks):
        return (
            INCONCLUSIVE,
            "The scores are so near the baseline that even a fall to it would not contradict the claim.",
        )
    if (held := sum(est.is_above_zero() for _, est in tested)) == total:
        reason = f"{held} of {total} comparisons hold."
        if left_out := len(planned) - total:
            reason += f" This leaves out {left_out} at the baseline, or not shown by the published scores either."
        return SUPPORTED, reason
    agreement = f"{sum(est.mean > 0 for _, est in tested)} of {total} comparisons agree with it"
    return INCONCLUSIVE, f"The intervals are too wide: {agreement}, {held} significantly."


def _sample(check: Check, cells: Mapping[Key, Cell]) -> Sample:
    """Return the sum that must be positive for the check to hold."""
    first, *others = (cells[key].sample * weight for key, weight in check.weights)
    return sum(others, first).plus(check.tolerance)


def _could_fail(check: Check, scope: Scope) -> bool:
    """Return whether an upper bound would fail by its interval, if the score that it bounds fell to the baseline."""
    fallen = sum(term.weight * scope.baseline(term.tasks) for term in check.terms if term.weight > 0)
    others = [term for term in check.terms if term.weight < 0]
    estimate = _sample(check._replace(terms=others, tolerance=check.tolerance + fallen), scope.cells).estimate()
    return estimate is not None and estimate.high < 0


def _holds_as_published(check: Check) -> bool:
    """Return False if the paper's own scores fail the check: a claim about nine tasks need not hold for a few."""
    if not all(key in paper.SCORES for key, _ in check.weights):
        return True
    return sum(paper.SCORES[key][0] * weight for key, weight in check.weights) + check.tolerance > 1e-9
