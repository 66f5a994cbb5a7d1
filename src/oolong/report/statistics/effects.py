"""The main effects and interactions of a study's `factors`, as drops."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from oolong.report.statistics.bootstrap import Estimate, Sample, corrected_p_values
from oolong.report.statistics.panels import Cell

Levels = Sequence[tuple[str, Sequence[str]]]  # each factor's name, and the labels of its levels
Combination = tuple[int, ...]  # the number of each factor's level; 0 is its reference


class Effect(NamedTuple):
    kind: str  # "main" or "interaction"
    name: str
    drop: Estimate
    combination: Combination  # the factors that it doesn't involve are at 0
    p_value: float | None = None  # after Holm's correction for the design's effects; None if untestable


def find_effects(levels: Levels, cells: list[Cell]) -> list[Effect]:
    """Return the effects, if there is a cell for every combination of levels and some seed has finished them all.

    They are drops: a positive effect is a worse score.
    """
    combinations = list(itertools.product(*(range(len(labels)) for _, labels in levels)))
    if len(cells) != len(combinations):
        return []
    losses = {each: cell.higher_is_better_scores * -1 for each, cell in zip(combinations, cells, strict=True)}
    effects = list(contrasts(levels, losses))
    p_values = corrected_p_values([effect.drop for effect in effects])
    return [effect._replace(p_value=p_value) for effect, p_value in zip(effects, p_values, strict=True)]


def contrasts(levels: Levels, samples: Mapping[Combination, Sample]) -> Iterator[Effect]:
    """Yield the main effects, and then the interactions of two factors, of three, and so on.

    A main effect is a level's value less its reference's. An interaction is the difference of such differences. Each is
    averaged over all the levels of the factors that it doesn't involve.
    """
    # The combinations stand for the effects too: one involves the factors that are not at their reference.
    factors = {effect: [i for i, level in enumerate(effect) if level] for effect in samples if any(effect)}
    for effect, involved in sorted(factors.items(), key=lambda item: (len(item[1]), item[1])):
        terms = [
            sample * (-1) ** sum(combination[factor] == 0 for factor in involved)
            for combination, sample in samples.items()
            if all(combination[factor] in (0, effect[factor]) for factor in involved)
        ]
        if estimate := (Sample.mean_of(terms) * 2 ** len(involved)).estimate():
            name = " × ".join(f"{levels[factor][0]}: {levels[factor][1][effect[factor]]}" for factor in involved)
            yield Effect("main" if len(involved) == 1 else "interaction", name, estimate, effect)
