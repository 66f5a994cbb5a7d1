"""Sample orders from an ordering model, exactly where that is affordable.

Members with the same tag and relation are of one kind. An order is built from left to right. The state is how many
members of each kind have been placed. The context is the last few members, as many as some window feature could still
match. A backward pass over the states gives the exact probability of each step, at a cost far below n!.
"""

import functools
import math
import random
from collections.abc import Mapping, Sequence

import numpy as np

from oolong.shifts.galactic.features import Member
from oolong.shifts.galactic.scorer import Family, Scorer

MAX_WORK = 1_500_000  # states * contexts; above this, the order is sampled by a Metropolis chain
CACHED_FAMILIES = 3072  # how many distributions are cached
CACHED_SIZE = 5  # the largest family among them


class Sampler:
    """Builds the distribution over a family's orders, and caches it for small families."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.scorer = Scorer(weights)
        self._cached = functools.lru_cache(CACHED_FAMILIES)(self._distribution)

    def distribution(self, members: Sequence[Member]) -> "Exact | Metropolis":
        signature = tuple(sorted(members))
        return self._cached(signature) if len(members) <= CACHED_SIZE else self._distribution(signature)

    def _distribution(self, signature: tuple[Member, ...]) -> "Exact | Metropolis":
        family = Family(self.scorer, signature)
        work = math.prod(count + 1 for count in family.counts) * len(family.step)
        return Exact(family) if work <= MAX_WORK else Metropolis(family)


class Exact:
    """The exact distribution over one family's orders. The constructor runs the backward pass."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self._following = family.following
        self._step = np.exp(family.step)
        lattice = _cached_lattice if family.size <= 8 else _lattice
        placed, self._successors, layers = lattice(family.counts)
        unplaced = np.array(family.counts) - placed  # (states, kinds)

        # (states, kinds): the score that the non-adjacent pair features add if that kind is placed next,
        # plus the log of how many members of that kind are left.
        gain = unplaced @ family.anywhere.T - family.anywhere.diagonal()
        right = unplaced @ family.after.T - family.after.diagonal()
        gain += np.where(placed[:, [family.head]] > 0, right, placed @ family.before)
        gain[:, family.head] += ((placed @ family.between) * unplaced).sum(1)
        gain += np.log(unplaced, out=np.full(gain.shape, -np.inf), where=unplaced > 0)

        # The total weight of all ways to complete the order is exp(scale[state]) * rest[state, context].
        # Each layer divides by its row sums, which keeps `rest` in range however large the family.
        scale = np.zeros(len(placed))
        rest = np.zeros((len(placed), len(self._step)))
        rest[-1] = np.exp(family.closing)
        # A context can only be entered by placing its last member, so each layer is one matrix product.
        contexts = np.arange(len(self._step))
        last_kind = np.zeros_like(contexts)
        transitions = np.zeros((len(contexts), len(contexts)))
        last_kind[self._following] = np.arange(len(family.kinds))
        transitions[self._following, contexts[:, None]] = self._step
        for states in layers:
            successors = self._successors[states]
            logits = gain[states] + scale[successors]
            maximum = logits.max(1)
            gain[states] = relative = np.exp(logits - maximum[:, None])
            onward = rest.take(successors.take(last_kind, 1) * len(contexts) + contexts)  # (states, contexts)
            sums = (onward * relative.take(last_kind, 1)) @ transitions
            totals = sums.sum(1)
            rest[states] = sums / totals[:, None]
            scale[states] = maximum + np.log(totals)
        self._gain = gain
        self._rest = rest

    def _next_weights(self, state: int, context: int) -> list[float]:
        """Return, for each kind, the unnormalised probability that it comes next."""
        completions = self._rest[self._successors[state], self._following[context]]
        return list((self._gain[state] * self._step[context] * completions).tolist())

    def draw(self, members: Sequence[Member], rng: random.Random) -> list[int]:
        """Sample an order, as indices into `members`."""
        state = 0
        context = self.family.start
        order = []
        for _ in members:
            (kind,) = rng.choices(range(len(self.family.kinds)), self._next_weights(state, context))
            state = self._successors[state, kind]
            context = self._following[context, kind]
            order.append(kind)
        return _assign_members(self.family, members, order, rng)

    def probability(self, ordered: Sequence[Member]) -> float:
        """Return the probability that `draw` gives this order, counting members of one kind as distinct."""
        state = 0
        context = self.family.start
        probability = 1 / math.prod(map(math.factorial, self.family.counts))
        for kind in map(self.family.kinds.index, ordered):
            weights = self._next_weights(state, context)
            probability *= weights[kind] / sum(weights)
            state = self._successors[state, kind]
            context = self._following[context, kind]
        return probability


class Metropolis:
    """An approximate sampler, for a family that has too many kinds of member for `Exact`."""

    def __init__(self, family: Family) -> None:
        self.family = family

    def draw(self, members: Sequence[Member], rng: random.Random) -> list[int]:
        """Sample an order, as indices into `members`."""
        family = self.family
        order = [family.kinds.index(member) for member in members]
        score = family.score(order)
        steps = min(100 * family.size, 4000)
        for step in range(steps):
            # Swapping two adjacent segments is its own inverse, so proposals are symmetric.
            i, j, k = sorted(rng.sample(range(family.size + 1), 3))
            proposal = order[:i] + order[j:k] + order[i:j] + order[k:]
            temperature = max(1.0, 4 - 6 * step / steps)  # anneal in the first half, to escape the source order
            new = family.score(proposal)
            if new - score > temperature * math.log(1 - rng.random()):
                order = proposal
                score = new
        return _assign_members(family, members, order, rng)


def _assign_members(family: Family, members: Sequence[Member], order: Sequence[int], rng: random.Random) -> list[int]:
    """Turn an order of kinds into indices into `members`. Members of the same kind are assigned at random."""
    positions_of: dict[Member, list[int]] = {}
    for position, member in enumerate(members):
        positions_of.setdefault(member, []).append(position)
    for positions in positions_of.values():
        rng.shuffle(positions)
    return [positions_of[family.kinds[kind]].pop() for kind in order]


def _lattice(counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Enumerate the states of a family that has `counts` members of each kind.

    Returns the members placed in each state and its successors, both (states, kinds), and the incomplete states in
    layers by their number of members, fullest first.
    """
    shape = [count + 1 for count in counts]
    placed = np.indices(shape).reshape(len(shape), -1).T
    strides = np.array([math.prod(shape[i + 1 :]) for i in range(len(shape))])
    successors = np.arange(len(placed))[:, None] + strides * (placed < counts)
    totals = placed.sum(1)
    return placed.astype(float), successors, [np.flatnonzero(totals == total) for total in reversed(range(sum(counts)))]


_cached_lattice = functools.cache(_lattice)
