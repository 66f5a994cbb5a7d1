"""Turn an ordering model's weights into score tables for the members of one family."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oolong.shifts.galactic.features import BOS, EOS, HEAD, LONGEST_WINDOW, Member, feature_names

_PAIR_TEMPLATES = ("BI", "PRE", "BFR", "BTW", "AFT")


@dataclass(slots=True)
class _Window:
    """A node in the trie of the model's window (HI) features."""

    weight: float = 0.0
    closing: float = 0.0  # the weight of the windows that continue from here with only EOS
    children: dict[str, "_Window"] = field(default_factory=dict)


class Scorer:
    """Looks up a model's weights for pairs and windows of members, with caching."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = weights
        self.pair = functools.lru_cache(1 << 15)(self._pair)
        self.windows = functools.cache(self._windows)

    def _pair(self, first: Member, second: Member) -> list[float]:
        """Return the weight of each pair template for two members, summed over the three views."""
        templates = _PAIR_TEMPLATES[:2] if HEAD in (first.relation, second.relation) else _PAIR_TEMPLATES
        sums = [sum(self.weights.get(name, 0.0) for name in feature_names(t, (first, second))) for t in templates]
        return sums + [0.0] * (len(_PAIR_TEMPLATES) - len(sums))

    def _windows(self, longest: int) -> _Window:
        """Build the trie of the window features that have at most `longest` members."""
        root = _Window()
        for name, weight in self.weights.items():
            template, *symbols = name.split("_")
            if template == "HI" and 3 <= len(symbols) <= longest and symbols[-1] != BOS.joint:
                node = root
                for symbol in symbols:
                    if symbol != EOS.joint:
                        node = node.children.setdefault(symbol, _Window())
                if symbols[-1] == EOS.joint:
                    node.closing += weight
                else:
                    node.weight += weight
        return root


class Family:
    """The score tables of one family. Members with the same tag and relation are of one kind.

    `anywhere`, `before`, `between` and `after` are the (kinds, kinds) weights of the templates PRE, BFR, BTW and AFT.

    A context is the longest suffix of the order so far that some window feature starts with. `following` and `step` are
    (contexts, kinds): the next context, and the weight of the adjacent pair and the windows that end at the new member.
    `closing` is the weight of ending the order in each context. This is an Aho-Corasick automaton, restricted to the
    family's members.
    """

    def __init__(self, scorer: Scorer, signature: Sequence[Member]) -> None:
        counted = Counter(signature)
        self.size = len(signature)
        self.kinds = list(counted)
        self.counts = tuple(counted.values())
        self.head = next(i for i, kind in enumerate(self.kinds) if kind.relation == HEAD)
        # (kinds + 1, kinds + 1, templates). The extra row is for BOS, and the extra column for EOS.
        pairs = np.array([[scorer.pair(a, b) for b in (*self.kinds, EOS)] for a in (*self.kinds, BOS)])
        self.anywhere, self.before, self.between, self.after = pairs[:-1, :-1, 1:].transpose(2, 0, 1)
        self._find_contexts(scorer.windows(min(self.size, LONGEST_WINDOW)), pairs[:, :, 0].tolist())

    def _find_contexts(self, root: _Window, adjacent: list[list[float]]) -> None:
        """Build the automaton breadth first. `adjacent` has the weights of the template BI."""
        symbols = [kind.joint for kind in self.kinds]
        kind_of = {symbol: i for i, symbol in enumerate(symbols)}
        self.start = len(symbols)
        # For each context: its trie node, the members that remain to be placed, and its longest proper suffix.
        all_members = dict(zip(symbols, self.counts, strict=True))
        contexts: list[tuple[_Window, dict[str, int], int | None]] = []
        for symbol in [*symbols, BOS.joint]:
            contexts.append((root.children.get(symbol) or _Window(), _without(all_members, symbol), None))
        following: list[list[int]] = []
        weights: list[list[float]] = []  # (contexts, kinds + 1); the last column is for EOS
        for index, (node, remaining, suffix) in enumerate(contexts):
            next_of = list(range(len(symbols))) if suffix is None else following[suffix].copy()
            weight_of = adjacent[index] if suffix is None else weights[suffix].copy()
            weight_of[-1] += node.closing
            for symbol in remaining:
                if child := node.children.get(symbol):
                    kind = kind_of[symbol]
                    weight_of[kind] += child.weight
                    if child.closing or not child.children.keys().isdisjoint(remaining):
                        contexts.append((child, _without(remaining, symbol), next_of[kind]))
                        next_of[kind] = len(contexts) - 1
            if index == self.start and (child := node.children.get(BOS.joint)):
                self.start = len(contexts)
                contexts.append((child, remaining, index))
            following.append(next_of)
            weights.append(weight_of)
        table = np.array(weights)
        self.following = np.array(following)
        self.step = table[:, :-1]
        self.closing = table[:, -1]

    def score(self, order: Sequence[int]) -> float:
        """Return the unnormalised log-probability of an order of kinds."""
        context = self.start
        total = 0.0
        for kind in order:
            total += self.step[context, kind]
            context = self.following[context, kind]
        one_hot = np.eye(len(self.kinds))[list(order)]  # (members, kinds)
        earlier = one_hot.cumsum(0) - one_hot
        head = order.index(self.head)
        before_head = earlier[head]
        pairs = self.anywhere * (earlier.T @ one_hot) + self.before * (earlier[:head].T @ one_hot[:head])
        pairs += self.between * np.outer(before_head, one_hot[head:].sum(0))
        pairs += self.after * ((earlier[head:] - before_head).T @ one_hot[head:])
        return float(total + self.closing[context] + pairs.sum())


def _without(counts: dict[str, int], symbol: str) -> dict[str, int]:
    """Return a copy of `counts` with one `symbol` fewer."""
    fewer = counts.copy()
    count = fewer.pop(symbol, 0)
    if count > 1:
        fewer[symbol] = count - 1
    return fewer
