"""A small grammar of English that generates the demo's text and its task."""

import functools
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

from oolong.common.hashing import derive_seed

_WORDS = {
    "person": "man woman boy girl teacher doctor farmer king queen nurse soldier student driver artist pilot "
    "judge sailor lawyer baker priest singer writer dancer captain",
    "animal": "dog cat horse bird cow bear wolf lion sheep mouse tiger rabbit monkey fox goat deer elephant "
    "snake frog owl donkey camel eagle zebra squirrel leopard gorilla turtle panda beaver otter lizard",
    "food": "bread cheese soup cake rice apple pizza salad pie sandwich pasta banana cookie butter potato "
    "pudding tomato sausage carrot biscuit onion stew chocolate pancake peach noodle yogurt pastry pear "
    "omelet cereal burger",
    "place": "house garden river market school forest village bridge station church field kitchen road lake "
    "castle hill",
    "quality": "old young small big tall quiet happy tired clever angry brave gentle lazy proud shy strange",
    "look": "little large nice lovely brown plain fine ordinary huge tiny perfect unusual",
    "act": "followed watched chased helped heard pushed woke frightened surprised greeted avoided visited",
    "notice": "saw found wanted liked bought noticed sold described remembered painted mentioned chose",
    "eat": "ate cooked tasted shared served prepared",
    "move": "walked ran slept waited stood arrived stayed played",
    "adverb": "today yesterday again quickly slowly once quietly suddenly",
    "preposition": "near in behind by outside beyond",
    "determiner": "the this that every one",
}
_FUNCTION_WORD_CLASSES = ("preposition", "determiner")

Rows = list[tuple[str, str]]  # sentences with their labels


@functools.cache
def _word_distribution(kind: str, head: str, half: int | None) -> tuple[list[str], list[float]]:
    """Return the words of a class and their cumulative weights.

    Frequencies follow Zipf's law, and each head word prefers different dependents.
    """
    words = _WORDS[kind].split()
    if half is not None:  # sample uniformly, so that no single word decides the task
        words = words if kind in _FUNCTION_WORD_CLASSES else words[half::2]
        return words, list(itertools.accumulate([1.0] * len(words)))
    affinities = [random.Random(derive_seed(0, head, word)).lognormvariate(0, 1.2) for word in words]
    weights = [affinity / (rank + 2) for rank, affinity in enumerate(affinities)]
    return words, list(itertools.accumulate(weights))


@dataclass
class Grammar:
    rng: random.Random
    half: int | None = None  # 0 or 1 to use only that half of each class of content words

    def word(self, kind: str, head: str = "") -> str:
        words, weights = _word_distribution(kind, head, self.half)
        return self.rng.choices(words, cum_weights=weights)[0]

    def noun_phrase(self, kind: str, verb: str, with_preposition: bool = False) -> str:
        noun = self.word(kind, verb)
        words = [self.word("preposition", noun)] if with_preposition else []
        words.append("the" if self.rng.random() < 0.6 else self.word("determiner", noun))
        if self.rng.random() < 0.35:
            words.append(self.word("quality" if kind == "person" else "look", noun))
        return " ".join([*words, noun])

    def sentence(self, subject: str, action: str, obj: str) -> str:
        verb = self.word(action)
        phrases = [self.noun_phrase(obj, verb)] if obj else []
        if self.rng.random() < (0.25 if obj else 0.8):
            phrases.append(self.noun_phrase("place", verb, with_preposition=True))
        if self.rng.random() < 0.2:
            phrases.append(self.word("adverb", verb))
        return " ".join([self.noun_phrase(subject, verb), verb, *phrases, "."])


def text(lines: int, seed: int = 0) -> Iterator[str]:
    """Generate `lines` unlabelled sentences."""
    grammar = Grammar(random.Random(derive_seed(seed, "text")))
    # Each frame gives the word classes of the subject, the verb and the object, if there is one.
    frames = [("person", "notice", "food"), ("person", "notice", "animal"), ("person", "eat", "food")]
    frames += [("person", "act", "animal"), ("animal", "act", "person"), ("person", "act", "person")]
    frames += [("person", "move", ""), ("animal", "move", "")]
    return (grammar.sentence(*grammar.rng.choice(frames)) for _ in range(lines))


def object_task(train: int, test: int) -> tuple[Rows, Rows]:
    """Generate the train and test rows of the demo's task: is the object a person, an animal, a food or a place?

    The two splits share no content word, so the model must know what words mean. The subject is a person or an animal,
    and a place may be mentioned, so it must also find the object by its position.
    """

    def rows(half: int, count: int) -> Rows:
        grammar = Grammar(random.Random(derive_seed(0, "object", half)), half)
        frames = list(itertools.product(("person", "animal"), ("person", "animal", "food", "place")))
        labels: dict[str, str] = {}
        while len(labels) < count:
            group = {grammar.sentence(subject, "notice", kind): kind for subject, kind in frames}
            if labels.keys().isdisjoint(group):
                labels |= group
        return list(labels.items())[:count]

    return rows(0, train), rows(1, test)
