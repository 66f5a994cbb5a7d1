"""Gives any rewriting function the options `unit` and `strength`."""

import random
from collections.abc import Sequence

from oolong.common.errors import InputError
from oolong.data.text.words import Word, split_sentences
from oolong.shifts.base import Rewrite, is_selected


def in_part(rewrite: Rewrite, unit: str, strength: float, reads_trees: bool = False) -> Rewrite:
    """Apply `rewrite` to each unit, and there to a share of the words. A tree takes part whole, or not at all."""

    def rewrite_unit(words: list[Word], rng: random.Random) -> Sequence[str]:
        if strength == 1 or reads_trees:
            return rewrite(words, rng) if is_selected(rng, strength) else words
        places = [i for i in range(len(words)) if is_selected(rng, strength)]
        result = rewrite([words[i] for i in places], rng)
        new_places = places if len(result) == len(places) else _places_of(result, words, places)
        selected = set(places)
        kept = [(i, word) for i, word in enumerate(words) if i not in selected]
        placed = sorted([*zip(new_places, result, strict=True), *kept], key=lambda item: item[0])
        return [word for _, word in placed]

    def rewrite_units(words: list[Word], rng: random.Random) -> Sequence[str]:
        units = split_sentences(words) if unit == "sentence" else [words]
        return [word for part in units for word in rewrite_unit(part, rng)]

    return rewrite_units


def _places_of(result: Sequence[str], words: list[Word], places: list[int]) -> list[int]:
    """Return a place for each word of a result that has added or dropped some. The others keep theirs."""
    place_of = {words[i].position: i for i in places}
    positions = [getattr(word, "position", -1) for word in result]
    if -1 in positions and not place_of.keys() <= set(positions):
        raise InputError("with `strength`, a shift that adds or drops words must change the others with `word.respell`")
    new_places = places[:1]
    for position in positions:  # an added word takes the place of the word before it
        new_places.append(place_of.get(position, new_places[-1]))
    return sorted(new_places[1:])
