"""Exact draws from an ordering model.

An order is built left to right. Its state is how many of each kind of member are placed, and
the context: as many of the last members as some listed window could still use. Summing
backwards over the states gives every step's exact probability, at a cost far below n!.
"""

import functools
import math
import random
from collections.abc import Mapping, Sequence

import numpy as np

from oolong.shifts.galactic.features import Member
from oolong.shifts.galactic.scorer import Family, Scorer

MAX_WORK = 1_500_000  # states x contexts; past this, a Metropolis chain draws the order
CACHED_FAMILIES, CACHED_SIZE = 3072, 5


class Sampler:
    def __init__(self, weights: Mapping[str, float], max_work: int = MAX_WORK) -> None:
        self.scorer, self.max_work = Scorer(weights), max_work
        self._cached = functools.lru_cache(CACHED_FAMILIES)(self._distribution)

    def distribution(self, members: Sequence[Member]) -> "Exact | Metropolis":
        signature = tuple(sorted(members))
        return self._cached(signature) if len(members) <= CACHED_SIZE else self._distribution(signature)

    def _distribution(self, signature: tuple[Member, ...]) -> "Exact | Metropolis":
        family = Family(self.scorer, signature)
        work = math.prod(count + 1 for count in family.counts) * len(family.step)
        return Exact(family) if work <= self.max_work else Metropolis(family)


class Exact:
    def __init__(self, family: Family) -> None:
        self.family, self._following, self._step = family, family.following, np.exp(family.step)
        lattice = _cached_lattice if family.size <= 8 else _lattice
        placed, self._successors, layers = lattice(family.counts)
        unplaced = np.array(family.counts) - placed

        # What the pair features add when a kind is placed next, and how many members can be that kind.
        gain = unplaced @ family.anywhere.T - family.anywhere.diagonal()
        right = unplaced @ family.after.T - family.after.diagonal()
        gain += np.where(placed[:, [family.head]] > 0, right, placed @ family.before)
        gain[:, family.head] += ((placed @ family.between) * unplaced).sum(1)
        gain += np.log(unplaced, out=np.full(gain.shape, -np.inf), where=unplaced > 0)

        # The summed weight of all ways to finish is exp(scale[state]) * rest[state, context].
        # Each layer divides by its row sums, which keeps `rest` in range however large the family.
        scale, rest = np.zeros(len(placed)), np.zeros((len(placed), len(self._step)))
        rest[-1] = np.exp(family.closing)
        # A context can only be entered by placing its last member, so each layer is one matrix product.
        contexts = np.arange(len(self._step))
        last, moves = np.zeros_like(contexts), np.zeros((len(contexts), len(contexts)))
        last[self._following] = np.arange(len(family.kinds))
        moves[self._following, contexts[:, None]] = self._step
        for states in layers:
            successors = self._successors[states]
            logits = gain[states] + scale[successors]
            top = logits.max(1)
            gain[states] = chances = np.exp(logits - top[:, None])
            sums = (rest.take(successors.take(last, 1) * len(contexts) + contexts) * chances.take(last, 1)) @ moves
            totals = sums.sum(1)
            rest[states], scale[states] = sums / totals[:, None], top + np.log(totals)
        self._gain, self._rest = gain, rest

    def _next(self, state: int, context: int) -> list[float]:
        """For each kind, in proportion to the chance that it comes next."""
        onward = self._rest[self._successors[state], self._following[context]]
        return list((self._gain[state] * self._step[context] * onward).tolist())

    def draw(self, members: Sequence[Member], rng: random.Random) -> list[int]:
        state, context, order = 0, self.family.start, []
        for _ in members:
            (kind,) = rng.choices(range(len(self.family.kinds)), self._next(state, context))
            state, context = self._successors[state, kind], self._following[context, kind]
            order.append(kind)
        return _deal(self.family, members, order, rng)

    def probability(self, ordered: Sequence[Member]) -> float:
        """The chance that `draw` gives one particular order of the members."""
        state, context = 0, self.family.start
        chance = 1 / math.prod(map(math.factorial, self.family.counts))
        for kind in map(self.family.kinds.index, ordered):
            weights = self._next(state, context)
            chance *= weights[kind] / sum(weights)
            state, context = self._successors[state, kind], self._following[context, kind]
        return chance


class Metropolis:
    """An approximate draw, for a family with too many kinds of member to sum over."""

    def __init__(self, family: Family) -> None:
        self.family = family

    def draw(self, members: Sequence[Member], rng: random.Random) -> list[int]:
        family = self.family
        order = [family.kinds.index(member) for member in members]
        score, steps = family.score(order), min(100 * family.size, 4000)
        for step in range(steps):
            # Exchanging two neighbouring stretches is its own inverse, so proposals are symmetric.
            i, j, k = sorted(rng.sample(range(family.size + 1), 3))
            proposal = order[:i] + order[j:k] + order[i:j] + order[k:]
            temperature = max(1.0, 4 - 6 * step / steps)  # the first half cools, to leave the source order
            if (new := family.score(proposal)) - score > temperature * math.log(1 - rng.random()):
                order, score = proposal, new
        return _deal(family, members, order, rng)


def _deal(family: Family, members: Sequence[Member], order: Sequence[int], rng: random.Random) -> list[int]:
    """An order of kinds as positions in `members`. Equal members tie, so they are dealt at random."""
    hands: dict[Member, list[int]] = {}
    for position, member in enumerate(members):
        hands.setdefault(member, []).append(position)
    for hand in hands.values():
        rng.shuffle(hand)
    return [hands[family.kinds[kind]].pop() for kind in order]


def _lattice(counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Each state's placed counts, its successor for each kind, and the unfinished states from last to first."""
    shape = [count + 1 for count in counts]
    placed = np.indices(shape).reshape(len(shape), -1).T
    strides = np.array([math.prod(shape[i + 1 :]) for i in range(len(shape))])
    successors = np.arange(len(placed))[:, None] + strides * (placed < counts)
    totals = placed.sum(1)
    return placed.astype(float), successors, [np.flatnonzero(totals == total) for total in reversed(range(sum(counts)))]


_cached_lattice = functools.cache(_lattice)
