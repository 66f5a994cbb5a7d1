"""Gives any rewriting function the options `unit` and `strength`."""

import random
from collections.abc import Sequence

from oolong.common.errors import InputError
from oolong.data.text.words import Word, split_sentences
from oolong.shifts.base import Rewrite, is_selected


def in_part(rewrite: Rewrite, unit: str, strength: float, reads_trees: bool) -> Rewrite:
    """Apply `rewrite` to each unit, and there to a share of the words. A tree takes part whole, or not at all."""

    def rewrite_unit(words: list[Word], rng: random.Random) -> Sequence[str]:
        if strength == 1 or reads_trees:
            return rewrite(words, rng) if is_selected(rng, strength) else words
        places = [i for i in range(len(words)) if is_selected(rng, strength)]
        result = rewrite([words[i] for i in places], rng)
        if len(result) != len(places):  # words were added or dropped, so each of the others stays where it was
            place_of = {words[i].position: i for i in places}
            positions = {getattr(word, "position", -1) for word in result}
            if -1 in positions and not place_of.keys() <= positions:
                raise InputError(
                    "with `strength`, a shift that adds or drops words must change the others with `word.respell`"
                )
            new_places = places[:1]
            for word in result:
                new_places.append(place_of.get(getattr(word, "position", -1), new_places[-1]))
            kept = {i: word for i, word in enumerate(words) if i not in places}
            placed = [*zip(sorted(new_places[1:]), result, strict=True), *kept.items()]
        else:
            placed = list((dict[int, str](enumerate(words)) | dict(zip(places, result, strict=True))).items())
        return [word for _, word in sorted(placed, key=lambda item: item[0])]

    def rewrite_units(words: list[Word], rng: random.Random) -> Sequence[str]:
        units = split_sentences(words) if unit == "sentence" else [words]
        return [word for part in units for word in rewrite_unit(part, rng)]

    return rewrite_units
