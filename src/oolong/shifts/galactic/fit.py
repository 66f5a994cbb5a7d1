"""Fitting an ordering model to a treebank: conditional log-likelihood with an L2 penalty."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.common.progress import progress_bar
from oolong.data.parsing.trees import check_trees
from oolong.data.treebank import read_treebank
from oolong.data.words import ROOT, Word
from oolong.shifts.galactic.directions import count_directions
from oolong.shifts.galactic.features import BOS, EOS, HEAD, Member, families, feature_names, fired
from oolong.shifts.galactic.labels import back_off, known_relations
from oolong.shifts.galactic.sampler import Exact, Sampler

LARGEST_FAMILY = 6
PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1)  # tried in turn, on a fifth of the training families
RARE_SUBTYPE = 10  # occurrences; a rarer subtype is merged with its relation
RARE_WINDOW = 2
SMALLEST_WEIGHT = 0.005

Order = tuple[Member, ...]


def train_model(treebank: Path, held_out: Path | None = None) -> dict[str, Any]:
    trees = _read(treebank)
    relations = Counter(word.deprel for tree in trees for word in tree)
    common = frozenset(deprel for deprel, count in relations.items() if count >= RARE_SUBTYPE) | {"xcomp"}
    tested = _read(held_out) if held_out else None
    model: dict[str, Any] = {"treebank": treebank.name, "sentences": len(trees), "classes": {}, "weights": {}}
    for node_class in "NV":
        orders = _relabel(_orders(trees, node_class), common)
        if not orders:
            raise InputError(f"{treebank}: no family of class {node_class} to learn from; give a larger treebank")
        weights, penalty = _fit(orders, f"fitting {node_class}")
        about: dict[str, Any] = {"families": len(orders), "features": len(weights), "penalty": penalty}
        if tested and (unseen := _relabel(_orders(tested, node_class), known_relations(weights))):
            about["held_out"] = likelihood(weights, unseen)
        model["classes"][node_class], model["weights"][node_class] = about, weights
    return model | {"directions": count_directions(trees)}


def likelihood(weights: dict[str, float], orders: Sequence[Order]) -> dict[str, float]:
    """The mean log-probability of these orders, beside that under a uniform draw."""
    sampler, total = Sampler(weights), 0.0
    for order in orders:
        distribution = sampler.distribution(order)
        assert isinstance(distribution, Exact)
        total += math.log(distribution.probability(order))
    uniform = -sum(math.lgamma(len(order) + 1) for order in orders)
    return {"families": len(orders), "log_likelihood": total / len(orders), "uniform": uniform / len(orders)}


def _read(path: Path) -> list[list[Word]]:
    trees = [sentence.words for sentence in read_treebank(path)]
    with error_prefix(path):
        check_trees(trees)
    return trees


def _orders(trees: Iterable[list[Word]], node_class: str) -> list[Order]:
    found = (family for tree in trees if not _crosses(tree) for family in families(tree))
    return [tuple(members) for kind, members in found if kind == node_class and len(members) <= LARGEST_FAMILY]


def _crosses(tree: list[Word]) -> bool:
    arcs = [sorted((word.position, word.head)) for word in tree if word.head != ROOT]
    return any(a < c < b < d for a, b in arcs for c, d in arcs)


def _relabel(orders: Iterable[Order], known: frozenset[str]) -> list[Order]:
    return [
        tuple(m if m.relation == HEAD else Member.of(m.tag, back_off(m.relation, known)) for m in order)
        for order in orders
    ]


def _fit(orders: list[Order], title: str) -> tuple[dict[str, float], float]:
    with progress_bar(title, len(PENALTIES) + 2) as advance:
        tuning = _Problem([order for i, order in enumerate(orders) if i % 5 != 4], orders[4::5])
        advance(1)
        weights, best, penalty = np.zeros(len(tuning.features)), math.inf, 1.0
        for candidate in PENALTIES if tuning.unseen else ():
            weights = tuning.solve(candidate, weights)
            advance(1)
            if (loss := tuning.loss(weights, tuning.unseen)[0]) >= best:
                break
            best, penalty = loss, candidate
        whole = _Problem(orders, [])
        weights = whole.solve(penalty, np.zeros(len(whole.features)))
    kept = {
        name: round(float(weights[i]), 3) for name, i in whole.features.items() if abs(weights[i]) >= SMALLEST_WEIGHT
    }
    return dict(sorted(kept.items())), penalty


@dataclass(frozen=True)
class _Group:
    """The distinct families of one size. A slot is a template on particular members of a family."""

    slots_of_orders: sparse.csr_array  # orders x slots
    features_of_slots: sparse.csr_array  # (families x slots) x features
    observed: np.ndarray  # orders x families


class _Problem:
    def __init__(self, orders: list[Order], unseen: list[Order]) -> None:
        windows = Counter(
            window for order in orders for kind, window in fired(order, _head(order), BOS, EOS) if kind == "HI"
        )
        self._windows = {window for window, count in windows.items() if count >= RARE_WINDOW}
        self.features: dict[str, int] = {}
        self._columns = functools.cache(self._find_columns)
        parts = [self._tabulate(each) for each in (orders, unseen)]
        # Features that only the unseen families fire get no gradient, and stay at zero.
        self.seen, self.unseen = (
            [
                _Group(slots, sparse.csr_array(entries, (slots.shape[1] * seen.shape[1], len(self.features))), seen)
                for slots, entries, seen in part
            ]
            for part in parts
        )

    def loss(self, weights: np.ndarray, groups: list[_Group]) -> tuple[float, np.ndarray]:
        """The negative log-likelihood and its gradient."""
        total, gradient = 0.0, np.zeros_like(weights)
        for group in groups:
            by_slot = (group.features_of_slots @ weights).reshape(group.observed.shape[1], -1)
            log_chances = special.log_softmax(group.slots_of_orders @ by_slot.T, axis=0)
            total -= float((group.observed * log_chances).sum())
            surplus = np.exp(log_chances) * group.observed.sum(0) - group.observed
            gradient += group.features_of_slots.T @ (group.slots_of_orders.T @ surplus).T.ravel()
        return total, gradient

    def solve(self, penalty: float, start: np.ndarray) -> np.ndarray:
        # Scaling each weight by how often its feature occurs lets L-BFGS converge in far fewer steps.
        uses = sum(
            group.features_of_slots.T @ np.outer(group.observed.sum(0), group.slots_of_orders.mean(0)).ravel()
            for group in self.seen
        )
        scale = 1 / np.sqrt(penalty + 0.05 * uses)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scaled * scale
            loss, gradient = self.loss(weights, self.seen)
            return loss + penalty / 2 * weights @ weights, (gradient + penalty * weights) * scale

        options = {"maxiter": 300, "ftol": 1e-6}
        found = optimize.minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options)
        return np.asarray(found.x * scale)

    def _tabulate(self, orders: list[Order]) -> list[tuple[sparse.csr_array, Any, np.ndarray]]:
        tables = []
        for size in sorted({len(order) for order in orders}):
            slots, numbers, slots_of_orders = _slots(size)
            signatures: dict[Order, Counter[int]] = {}
            for order in (order for order in orders if len(order) == size):
                ranked = sorted(range(size), key=lambda i: (order[i].relation != HEAD, order[i]))
                number = numbers[tuple(ranked.index(i) for i in range(size))]
                signatures.setdefault(tuple(order[i] for i in ranked), Counter())[number] += 1
            observed = np.zeros((len(numbers), len(signatures)))
            columns: list[int] = []
            ends = [0]
            for i, (signature, seen) in enumerate(signatures.items()):
                observed[list(seen), i] = list(seen.values())
                padded = (*signature, BOS, EOS)
                for template, places in slots:
                    members = tuple([padded[place] for place in places])
                    if template != "HI" or members in self._windows:
                        columns += self._columns(template, members)
                    ends.append(len(columns))
            tables.append((slots_of_orders, (np.ones(len(columns)), np.array(columns), np.array(ends)), observed))
        return tables

    def _find_columns(self, template: str, members: Order) -> list[int]:
        return [self.features.setdefault(name, len(self.features)) for name in feature_names(template, members)]


def _head(order: Order) -> int:
    return [member.relation for member in order].index(HEAD)


@functools.cache
def _slots(size: int) -> tuple[list[tuple[str, tuple[int, ...]]], dict[tuple[int, ...], int], sparse.csr_array]:
    """For members numbered from the head: the slots, each order's number, and which slots it fires."""
    numbers = {order: i for i, order in enumerate(itertools.permutations(range(size)))}
    slots: dict[tuple[str, tuple[int, ...]], int] = {}
    cells = [
        (row, slots.setdefault(slot, len(slots)))
        for order, row in numbers.items()
        for slot in fired(order, order.index(0), size, size + 1)
    ]
    return list(slots), numbers, sparse.csr_array((np.ones(len(cells)), tuple(zip(*cells, strict=True))))
