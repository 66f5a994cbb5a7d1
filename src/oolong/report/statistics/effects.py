"""The main effects and interactions of a study's `factors`, as differences of scores."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from oolong.report.results import Results
from oolong.report.statistics.bootstrap import Estimate, Sample
from oolong.report.statistics.panels import Panel, flags_of

Levels = Sequence[tuple[str, Sequence[str]]]  # each factor's name, and the labels of its levels
Combination = tuple[int, ...]  # the number of each factor's level; 0 is its reference


class Effect(NamedTuple):
    kind: str  # "main" or "interaction"
    name: str
    estimate: Estimate


class Effects(NamedTuple):
    """The effects in one panel and regime."""

    panel: Panel
    regime: str
    effects: list[Effect]
    flags: str  # of the cells that they come from


def find_effects(results: Results, panels: list[Panel]) -> list[Effects]:
    """Return the effects of each panel and regime in which some seed has finished every combination, unrepaired."""
    if not (factorial := results.manifest["factorial"]):
        return []
    levels = factorial["levels"]
    found = []
    combinations = list(itertools.product(*(range(len(labels)) for _, labels in levels)))
    for panel, regime in ((each, regime) for each in panels for regime in each.regimes):
        cells = [cell for label in factorial["cells"] if (cell := panel.cell(label, regime))]
        if len(cells) == len(combinations):
            samples = {combination: cell.sample for combination, cell in zip(combinations, cells, strict=True)}
            found.append(Effects(panel, regime, list(contrasts(levels, samples)), flags_of(cells)))
    return [each for each in found if each.effects]


def contrasts(levels: Levels, samples: Mapping[Combination, Sample]) -> Iterator[Effect]:
    """Yield the main effects, and then the interactions of two factors, of three, and so on.

    A main effect is a level's score less its reference's. An interaction is the difference of such differences. Each is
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
            yield Effect("main" if len(involved) == 1 else "interaction", name, estimate)
