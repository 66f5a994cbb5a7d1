"""Fit an ordering model to a treebank, by maximising the conditional log-likelihood with an L2 penalty."""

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
from oolong.data.formats.treebank import read_treebank
from oolong.data.parsing.trees import check_trees
from oolong.data.text.words import ROOT, Word
from oolong.shifts.galactic.directions import count_directions
from oolong.shifts.galactic.features import BOS, EOS, HEAD, Member, active_templates, families, feature_names
from oolong.shifts.galactic.labels import back_off, known_relations
from oolong.shifts.galactic.sampler import Exact, Sampler

LARGEST_FAMILY = 6  # members; training enumerates all the orders of a family
PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1)  # tried in turn, and validated on a fifth of the training families
RARE_SUBTYPE = 10  # occurrences; a rarer subtype is merged with its relation
RARE_WINDOW = 2  # occurrences; a rarer window gets no feature
SMALLEST_WEIGHT = 0.005  # smaller weights are left out of the model

Order = tuple[Member, ...]


def train_model(treebank: Path, held_out: Path | None = None, encoding: str | None = None) -> dict[str, Any]:
    """Fit the noun and verb models, and return the content of a model file. Both are scored on `held_out`, if given."""
    trees = _read(treebank, encoding)
    relations = Counter(word.deprel for tree in trees for word in tree)
    common = frozenset(deprel for deprel, count in relations.items() if count >= RARE_SUBTYPE) | {"xcomp"}
    test_trees = _read(held_out, encoding) if held_out else []
    model: dict[str, Any] = {"treebank": treebank.name, "sentences": len(trees), "classes": {}, "weights": {}}
    for node_class in "NV":
        orders = _orders(trees, node_class, common)
        if not orders:
            raise InputError(f"{treebank}: no family of class {node_class} to learn from; give a larger treebank")
        weights, penalty = _fit(orders, f"fitting {node_class}")
        summary: dict[str, Any] = {"families": len(orders), "features": len(weights), "penalty": penalty}
        if test_orders := _orders(test_trees, node_class, known_relations(weights)):
            summary["held_out"] = likelihood(weights, test_orders)
        model["classes"][node_class] = summary
        model["weights"][node_class] = weights
    return model | {"directions": count_directions(trees)}


def likelihood(weights: dict[str, float], orders: Sequence[Order]) -> dict[str, float]:
    """Return the mean log-probability of the orders under the model, and under a uniform distribution."""
    sampler = Sampler(weights)
    total = 0.0
    for order in orders:
        distribution = sampler.distribution(order)
        assert isinstance(distribution, Exact)
        total += math.log(distribution.probability(order))
    uniform = -sum(math.lgamma(len(order) + 1) for order in orders)
    return {"families": len(orders), "log_likelihood": total / len(orders), "uniform": uniform / len(orders)}


def _read(path: Path, encoding: str | None) -> list[list[Word]]:
    trees = [sentence.words for sentence in read_treebank(path, encoding)]
    with error_prefix(path):
        check_trees(trees)
    return trees


def _orders(trees: Iterable[list[Word]], node_class: str, known: frozenset[str]) -> list[Order]:
    """Return the observed orders of one class of family, with each relation backed off to a `known` one.

    Trees with crossing arcs and families that are too large are skipped.
    """

    def backed_off(member: Member) -> Member:
        return member if member.relation == HEAD else Member.of(member.tag, back_off(member.relation, known))

    projective = (family for tree in trees if not _has_crossing_arcs(tree) for family in families(tree))
    orders = (members for head_class, members in projective if head_class == node_class)
    return [tuple(map(backed_off, order)) for order in orders if len(order) <= LARGEST_FAMILY]


def _has_crossing_arcs(tree: list[Word]) -> bool:
    arcs = [sorted((word.position, word.head)) for word in tree if word.head != ROOT]
    return any(a < c < b < d for a, b in arcs for c, d in arcs)


def _fit(orders: list[Order], title: str) -> tuple[dict[str, float], float]:
    """Choose the penalty on a validation set, then fit to all the orders. Return the weights and the penalty."""
    with progress_bar(title, len(PENALTIES) + 2) as advance:
        tuning = _TrainingProblem([order for i, order in enumerate(orders) if i % 5 != 4], orders[4::5])
        advance(1)
        weights = np.zeros(len(tuning.features))
        best_loss = math.inf
        penalty = 1.0
        for candidate in PENALTIES if tuning.validation else ():
            weights = tuning.solve(candidate, weights)
            advance(1)
            loss, _ = tuning.loss(weights, tuning.validation)
            if loss >= best_loss:
                break
            best_loss = loss
            penalty = candidate
        final = _TrainingProblem(orders, [])
        weights = final.solve(penalty, np.zeros(len(final.features)))
    by_name = {name: float(weights[i]) for name, i in sorted(final.features.items())}
    return {name: round(weight, 3) for name, weight in by_name.items() if abs(weight) >= SMALLEST_WEIGHT}, penalty


@dataclass(frozen=True)
class _Group:
    """The distinct families of one size. A slot is a template applied to particular members of a family."""

    slots_of_orders: sparse.csr_array  # (orders, slots)
    features_of_slots: sparse.csr_array  # (families * slots, features)
    observed: np.ndarray  # (orders, families): how often each order occurs in the treebank


class _TrainingProblem:
    """The training and validation families as sparse matrices. `features` maps each name to its weight's index."""

    def __init__(self, orders: list[Order], validation: list[Order]) -> None:
        windows: Counter[Order] = Counter()
        for order in orders:
            head = [member.relation for member in order].index(HEAD)
            windows.update(members for template, members in active_templates(order, head, BOS, EOS) if template == "HI")
        self._windows = {window for window, count in windows.items() if count >= RARE_WINDOW}
        self.features: dict[str, int] = {}
        self._columns = functools.cache(self._find_columns)
        # Features that occur only in the validation families get no gradient, and stay at zero.
        self.training = self._groups(orders)
        self.validation = self._groups(validation)
        for group in self.training + self.validation:  # later groups have added features
            group.features_of_slots.resize((group.features_of_slots.shape[0], len(self.features)))

    def loss(self, weights: np.ndarray, groups: list[_Group]) -> tuple[float, np.ndarray]:
        """Return the negative log-likelihood of the groups, and its gradient."""
        total = 0.0
        gradient = np.zeros_like(weights)
        for group in groups:
            by_slot = (group.features_of_slots @ weights).reshape(group.observed.shape[1], -1)  # (families, slots)
            log_probs = special.log_softmax(group.slots_of_orders @ by_slot.T, axis=0)  # (orders, families)
            total -= float((group.observed * log_probs).sum())
            residual = np.exp(log_probs) * group.observed.sum(0) - group.observed
            gradient += group.features_of_slots.T @ (group.slots_of_orders.T @ residual).T.ravel()
        return total, gradient

    def solve(self, penalty: float, start: np.ndarray) -> np.ndarray:
        """Minimise the penalised training loss with L-BFGS, from the weights `start`."""
        # Scaling each weight by how often its feature occurs lets L-BFGS converge in far fewer steps.
        frequencies = np.zeros_like(start)
        for group in self.training:
            by_slot = np.outer(group.observed.sum(0), group.slots_of_orders.mean(0))  # (families, slots)
            frequencies += group.features_of_slots.T @ by_slot.ravel()
        scale = 1 / np.sqrt(penalty + 0.05 * frequencies)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scaled * scale
            loss, gradient = self.loss(weights, self.training)
            return loss + penalty / 2 * weights @ weights, (gradient + penalty * weights) * scale

        options = {"maxiter": 300, "ftol": 1e-6}
        result = optimize.minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options)
        return np.asarray(result.x * scale)

    def _groups(self, orders: list[Order]) -> list[_Group]:
        """Return a group for each family size. New features are added to `self.features`."""
        groups = []
        for size in sorted({len(order) for order in orders}):
            slots, order_index, slots_of_orders = _slots(size)
            signatures: dict[Order, Counter[int]] = {}
            for order in (order for order in orders if len(order) == size):
                # A family's signature is its members in a canonical order, with the head first.
                ranked = sorted(range(size), key=lambda i: (order[i].relation != HEAD, order[i]))
                index = order_index[tuple(ranked.index(i) for i in range(size))]
                signatures.setdefault(tuple(order[i] for i in ranked), Counter())[index] += 1
            observed = np.zeros((len(order_index), len(signatures)))
            columns: list[int] = []
            ends = [0]
            for i, (signature, counts) in enumerate(signatures.items()):
                observed[list(counts), i] = list(counts.values())
                padded = (*signature, BOS, EOS)
                for template, indices in slots:
                    members = tuple([padded[j] for j in indices])
                    if template != "HI" or members in self._windows:
                        columns += self._columns(template, members)
                    ends.append(len(columns))
            groups.append(_Group(slots_of_orders, sparse.csr_array((np.ones(len(columns)), columns, ends)), observed))
        return groups

    def _find_columns(self, template: str, members: Order) -> list[int]:
        return [self.features.setdefault(name, len(self.features)) for name in feature_names(template, members)]


@functools.cache
def _slots(size: int) -> tuple[list[tuple[str, tuple[int, ...]]], dict[tuple[int, ...], int], sparse.csr_array]:
    """Enumerate the orders of a family whose members are numbered, with the head as 0 and BOS and EOS last.

    Returns the slots, the index of each order, and an (orders, slots) matrix that marks the slots of each order.
    """
    order_index = {order: i for i, order in enumerate(itertools.permutations(range(size)))}
    slots: dict[tuple[str, tuple[int, ...]], int] = {}
    cells: list[tuple[int, int]] = []
    for order, row in order_index.items():
        active = active_templates(order, order.index(0), size, size + 1)
        cells += [(row, slots.setdefault(slot, len(slots))) for slot in active]
    return list(slots), order_index, sparse.csr_array((np.ones(len(cells)), tuple(zip(*cells, strict=True))))
