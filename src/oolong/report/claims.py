"""The paper's claims, as inequalities between scores, and what a study's runs make of them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oolong.report import paper
from oolong.report.bootstrap import ALPHA, Sample
from oolong.report.summary import Cell
from oolong.shifts.registry import ORIGINAL

SUPPORTED, CONTRADICTED, UNTESTED = "supported", "contradicted", "not tested"
COLA = "glue/cola"
REGIMES = ("direct", "continued")

Key = tuple[str, str, str]  # a task, a regime, and a condition by its name in the paper


class Term(NamedTuple):
    """A condition's score, as the mean over some tasks, times a weight."""

    weight: float
    tasks: Sequence[str]
    regime: str
    condition: str


class Check(NamedTuple):
    """It holds if its terms and its allowance add up to more than zero."""

    says: str
    terms: list[Term]
    allowance: float = 0.0
    caps: bool = False  # it bounds a loss, so a score that can fall no further would pass it for nothing

    @property
    def weights(self) -> list[tuple[Key, float]]:
        return [((task, t.regime, t.condition), t.weight / len(t.tasks)) for t in self.terms for task in t.tasks]


@dataclass(frozen=True)
class Scope:
    """The tasks of a study, and its conditions. Another tokenizer counts as one of the paper's kind."""

    tasks: list[str]
    conditions: list[str]

    def named(self, *starts: str) -> list[str]:
        return [name for name in self.conditions if name.startswith(starts)]

    @property
    def orders(self) -> list[str]:
        return self.named("random", "reverse", "galactic")

    @property
    def swaps(self) -> list[str]:
        return self.named("token-swap", "word-swap")

    @property
    def redrawn(self) -> list[str]:
        return self.named("reinit", "tokenizer")

    def above(self, regime: str, higher: str, lower: str) -> Check:
        return Check(
            f"{higher} above {lower}, {regime}",
            [Term(1, self.tasks, regime, higher), Term(-1, self.tasks, regime, lower)],
        )

    def loses(self, regime: str, condition: str, share: float, sign: int) -> Check:
        terms = [Term(sign * (1 - share), self.tasks, regime, ORIGINAL), Term(-sign, self.tasks, regime, condition)]
        return Check(f"{condition} loses {'over' if sign > 0 else 'under'} {share:.0%}, {regime}", terms, caps=sign < 0)

    def near(self, one: tuple[str, str], other: tuple[str, str]) -> Iterator[Check]:
        for (regime, name), (other_regime, other_name) in ((one, other), (other, one)):
            terms = [Term(1, self.tasks, regime, name), Term(-1, self.tasks, other_regime, other_name)]
            yield Check(f"{name}, {regime}, at most .02 under {other_name}, {other_regime}", terms, 0.02, caps=True)


def _cheap(scope: Scope) -> Iterator[Check]:
    return (scope.loses(regime, order, 0.15, -1) for regime in REGIMES for order in scope.orders)


def _ranked(scope: Scope) -> Iterator[Check]:
    steps = itertools.combinations([scope.named("galactic"), scope.named("reverse"), scope.named("random")], 2)
    return (scope.above(regime, *pair) for step in steps for pair in itertools.product(*step) for regime in REGIMES)


def _cola(scope: Scope) -> Iterator[Check]:
    others = [task for task in scope.tasks if task != COLA]
    for order in scope.orders if others else ():
        sides = ((1, [COLA]), (-1, others))
        terms = [
            Term(side * sign, tasks, "direct", name)
            for side, tasks in sides
            for sign, name in ((1, ORIGINAL), (-1, order))
        ]
        yield Check(f"{order} costs more on CoLA", terms)


def _dear(scope: Scope) -> Iterator[Check]:
    return (scope.above(*each) for each in itertools.product(REGIMES, scope.orders, scope.swaps + scope.redrawn))


def _swaps_first(scope: Scope) -> Iterator[Check]:
    return (scope.above("direct", swap, "reinit") for swap in scope.swaps)


def _gap_closes(scope: Scope) -> Iterator[Check]:
    for swap in scope.swaps:
        terms = scope.above("direct", swap, "reinit").terms + scope.above("continued", "reinit", swap).terms
        yield Check(f"{swap}'s lead over reinit shrinks", terms)


def _unrepaired(scope: Scope) -> Iterator[Check]:
    return (scope.loses("continued", name, 0.10, 1) for name in scope.swaps + scope.redrawn)


def _any_tokenizer(scope: Scope) -> Iterator[Check]:
    pairs = itertools.product(REGIMES, itertools.combinations(scope.redrawn, 2))
    return (check for regime, (one, other) in pairs for check in scope.near((regime, one), (regime, other)))


def _no_gain(scope: Scope) -> Iterator[Check]:
    return scope.near(("direct", ORIGINAL), ("continued", ORIGINAL))


Claim = Callable[[Scope], Iterator[Check]]
DEAR = "Every change of embeddings, words or tokenizer costs more than every word order."
CLAIMS: dict[str, Claim] = {
    "Word order is cheap: none loses 15% of the score.": _cheap,
    "Galactic orders cost less than reversing, and reversing less than shuffling.": _ranked,
    "Word order costs more on CoLA than on the other tasks.": _cola,
    DEAR: _dear,
    "With direct fine-tuning, swapped embeddings or words beat redrawn embeddings.": _swaps_first,
    "Continued pretraining narrows that gap.": _gap_closes,
    "Continued pretraining leaves those changes over 10% down.": _unrepaired,
    "Once embeddings are redrawn, the tokenizer moves the score by at most .02.": _any_tokenizer,
    "Continued pretraining moves the unshifted score by at most .02.": _no_gain,
}


def verdict(claim: Claim, cells: Mapping[Key, Cell]) -> tuple[str, str]:
    """With its reason. `cells` are all that were planned.

    To support a claim, every comparison must hold by its 95% interval. One that fails contradicts it, by an interval
    that is widened for their number.
    """

    def floored(term: Term) -> bool:
        return all(cells[task, term.regime, term.condition].at_baseline for task in term.tasks)

    scope = Scope(*(list(dict.fromkeys(key[part] for key in cells)) for part in (0, 2)))
    checks = [check for check in claim(scope) if all(key in cells for key, _ in check.weights)] if cells else []
    if not checks:
        return UNTESTED, "The study lacks its conditions, regimes or tasks."
    if not (checks := [check for check in checks if not all(map(floored, check.terms))]):
        return UNTESTED, "Its conditions all sit at the constant baseline."
    if not (checks := [check for check in checks if _holds_as_published(check)]):
        return UNTESTED, "On these tasks alone, the published scores don't show it either."

    made = [(check, estimate) for check in checks if (estimate := _sample(check, cells).estimate())]
    seeds = " With one seed, so for that seed alone." * any(estimate.seeds == 1 for _, estimate in made)
    if failed := [check for check, estimate in made if estimate.mean < -estimate.margin_at(ALPHA / len(checks))]:
        return CONTRADICTED, f"{len(failed)} of {len(checks)} comparisons fail, such as: {failed[0].says}.{seeds}"
    if len(made) < len(checks):
        return UNTESTED, f"{len(checks) - len(made)} of {len(checks)} comparisons lack runs that were planned."
    if any(check.caps and any(map(floored, check.terms)) for check in checks):
        return UNTESTED, "A condition sits at the constant baseline, which caps its loss."
    if (held := sum(estimate.mean > estimate.margin for _, estimate in made)) == len(made):
        return SUPPORTED, f"{held} of {held} comparisons hold.{seeds}"
    leaning = sum(estimate.mean > 0 for _, estimate in made)
    return UNTESTED, f"The intervals are too wide: {leaning} of {len(made)} comparisons lean its way, {held} clearly."


def _sample(check: Check, cells: Mapping[Key, Cell]) -> Sample:
    first, *others = (cells[key].sample * weight for key, weight in check.weights)
    return sum(others, first).plus(check.allowance)


def _holds_as_published(check: Check) -> bool:
    """A claim about the mean of nine tasks may not be meant of a few."""
    if not all(key in paper.SCORES for key, _ in check.weights):
        return True
    return sum(paper.SCORES[key][0] * weight for key, weight in check.weights) + check.allowance > 1e-9
