"""Count how often the dependents of each relation come before their head."""

from collections.abc import Iterable, Sequence

from oolong.data.text.words import Word

# For each relation, without its subtype: [dependents that precede their head, all dependents].
Directions = dict[str, list[int]]


def count_directions(texts: Iterable[Sequence[Word]], into: Directions | None = None) -> Directions:
    """Count head directions in the words' current order, which may be shifted. The counts are added to `into`."""
    directions = {} if into is None else into
    for words in texts:
        index_of = {word.position: i for i, word in enumerate(words) if word.position >= 0}
        for i, word in enumerate(words):
            if word.head in index_of:
                counts = directions.setdefault(word.deprel.partition(":")[0], [0, 0])
                counts[0] += i < index_of[word.head]
                counts[1] += 1
    return directions
