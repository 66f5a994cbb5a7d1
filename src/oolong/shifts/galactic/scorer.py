"""An ordering model's weights, as tables over the members of one family."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oolong.shifts.galactic.features import BOS, EOS, HEAD, LONGEST_WINDOW, Member, feature_names

_PAIR_TEMPLATES = ("BI", "PRE", "BFR", "BTW", "AFT")


@dataclass(slots=True)
class _Window:
    """A node in the trie of the listed `HI` windows."""

    weight: float = 0.0
    closing: float = 0.0  # of the windows that go on from here with EOS alone
    longer: dict[str, "_Window"] = field(default_factory=dict)


class Scorer:
    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = weights
        self.pair = functools.lru_cache(1 << 15)(self._pair)
        self.windows = functools.cache(self._windows)

    def _pair(self, first: Member, second: Member) -> list[float]:
        """Each pair template's weight, over its three views."""
        templates = _PAIR_TEMPLATES[:2] if HEAD in (first.relation, second.relation) else _PAIR_TEMPLATES
        sums = [sum(self.weights.get(name, 0.0) for name in feature_names(t, (first, second))) for t in templates]
        return sums + [0.0] * (len(_PAIR_TEMPLATES) - len(sums))

    def _windows(self, longest: int) -> _Window:
        root = _Window()
        for name, weight in self.weights.items():
            template, *symbols = name.split("_")
            if template == "HI" and 3 <= len(symbols) <= longest and symbols[-1] != BOS.joint:
                node = root
                for symbol in symbols:
                    if symbol != EOS.joint:
                        node = node.longer.setdefault(symbol, _Window())
                if symbols[-1] == EOS.joint:
                    node.closing += weight
                else:
                    node.weight += weight
        return root


class Family:
    """The kinds of member in a family, and what it scores to place each.

    A context is the longest run of last members that some listed window goes on from. By context
    and kind, `following` is the next context and `step` the weight of the adjacent pair and of
    the windows that end there. This is an Aho-Corasick automaton, cut down to the family.
    """

    def __init__(self, scorer: Scorer, signature: Sequence[Member]) -> None:
        counted = Counter(signature)
        self.size, self.kinds, self.counts = len(signature), list(counted), tuple(counted.values())
        self.head = next(i for i, kind in enumerate(self.kinds) if kind.relation == HEAD)
        pairs = np.array([[scorer.pair(a, b) for b in (*self.kinds, EOS)] for a in (*self.kinds, BOS)])
        self.anywhere, self.before, self.between, self.after = pairs[:-1, :-1, 1:].transpose(2, 0, 1)
        self._find_contexts(scorer.windows(min(self.size, LONGEST_WINDOW)), pairs[:, :, 0].tolist())

    def _find_contexts(self, root: _Window, adjacent: list[list[float]]) -> None:
        symbols = [kind.joint for kind in self.kinds]
        kind_of, self.start = {symbol: i for i, symbol in enumerate(symbols)}, len(symbols)
        # Each context: its node, how many of each member it leaves, and its longest proper suffix.
        everyone = dict(zip(symbols, self.counts, strict=True))
        contexts: list[tuple[_Window, dict[str, int], int | None]] = [
            (root.longer.get(symbol) or _Window(), _without(everyone, symbol), None) for symbol in [*symbols, BOS.joint]
        ]
        following: list[list[int]] = []
        weights: list[list[float]] = []  # the last column closes the order
        for number, (node, left, suffix) in enumerate(contexts):
            next_of = list(range(len(symbols))) if suffix is None else following[suffix].copy()
            weight_of = adjacent[number] if suffix is None else weights[suffix].copy()
            weight_of[-1] += node.closing
            for symbol in left:
                if longer := node.longer.get(symbol):
                    kind = kind_of[symbol]
                    weight_of[kind] += longer.weight
                    if longer.closing or not longer.longer.keys().isdisjoint(left):
                        contexts.append((longer, _without(left, symbol), next_of[kind]))
                        next_of[kind] = len(contexts) - 1
            if number == self.start and (longer := node.longer.get(BOS.joint)):
                self.start = len(contexts)
                contexts.append((longer, left, number))
            following.append(next_of)
            weights.append(weight_of)
        table = np.array(weights)
        self.following, self.step, self.closing = np.array(following), table[:, :-1], table[:, -1]

    def score(self, order: Sequence[int]) -> float:
        """The score of an order of kinds."""
        context, total = self.start, 0.0
        for kind in order:
            context, total = self.following[context, kind], total + self.step[context, kind]
        here = np.eye(len(self.kinds))[list(order)]
        earlier, head = here.cumsum(0) - here, order.index(self.head)
        left = earlier[head]
        pairs = self.anywhere * (earlier.T @ here) + self.before * (earlier[:head].T @ here[:head])
        pairs += self.between * np.outer(left, here[head:].sum(0))
        pairs += self.after * ((earlier[head:] - left).T @ here[head:])
        return float(total + self.closing[context] + pairs.sum())


def _without(counts: dict[str, int], symbol: str) -> dict[str, int]:
    fewer = counts.copy()
    if (count := fewer.pop(symbol, 0)) > 1:
        fewer[symbol] = count - 1
    return fewer
