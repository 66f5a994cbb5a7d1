"""Head direction by relation."""

from collections.abc import Iterable, Sequence

from oolong.data.words import Word

Directions = dict[str, list[int]]  # by relation without its subtype: dependents before their head, and all


def count_directions(texts: Iterable[Sequence[Word]], into: Directions | None = None) -> Directions:
    """Of the words as they now stand, whatever order they were parsed in."""
    directions = {} if into is None else into
    for words in texts:
        place = {word.position: i for i, word in enumerate(words) if word.position >= 0}
        for i, word in enumerate(words):
            if word.head in place:
                counts = directions.setdefault(word.deprel.partition(":")[0], [0, 0])
                counts[0] += i < place[word.head]
                counts[1] += 1
    return directions
