"""A small grammar of English that generates sentences with dependency trees, for the demo and the tests."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Node:
    """A word with its dependents to the left and to the right."""

    form: str
    upos: str
    deprel: str
    left: tuple["Node", ...] = ()
    right: tuple["Node", ...] = ()

    def in_order(self, head: "Node | None" = None) -> Iterator[tuple["Node", "Node | None"]]:
        """Yield each word of this subtree with its head, in sentence order."""
        for child in self.left:
            yield from child.in_order(self)
        yield self, head
        for child in self.right:
            yield from child.in_order(self)

    @property
    def text(self) -> str:
        return " ".join(node.form for node, _ in self.in_order())


Rows = list[tuple[Node, str]]  # sentences with their labels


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
class _Grammar:
    rng: random.Random
    half: int | None = None  # 0 or 1 to use only that half of each class of content words

    def word(self, kind: str, head: str = "") -> str:
        words, weights = _word_distribution(kind, head, self.half)
        return self.rng.choices(words, cum_weights=weights)[0]

    def noun(self, kind: str, deprel: str, head: str) -> Node:
        form = self.word(kind, head)
        left = []
        if deprel == "obl":
            left.append(Node(self.word("preposition", form), "ADP", "case"))
        left.append(Node("the" if self.rng.random() < 0.6 else self.word("determiner", form), "DET", "det"))
        if self.rng.random() < 0.35:
            left.append(Node(self.word("quality" if kind == "person" else "look", form), "ADJ", "amod"))
        return Node(form, "NOUN", deprel, tuple(left))

    def clause(self, subject: str, verb: str, obj: str) -> Node:
        form = self.word(verb)
        right = [self.noun(obj, "obj", form)] if obj else []
        if self.rng.random() < (0.25 if obj else 0.8):
            right.append(self.noun("place", "obl", form))
        if self.rng.random() < 0.2:
            right.append(Node(self.word("adverb", form), "ADV", "advmod"))
        return Node(form, "VERB", "root", (self.noun(subject, "nsubj", form),), (*right, Node(".", "PUNCT", "punct")))


def text(lines: int, seed: int = 0) -> Iterator[str]:
    """Generate `lines` unlabelled sentences."""
    grammar = _Grammar(random.Random(derive_seed(seed, "text")))
    # Each frame gives the word classes of the subject, the verb and the object, if there is one.
    frames = [("person", "notice", "food"), ("person", "notice", "animal"), ("person", "eat", "food")]
    frames += [("person", "act", "animal"), ("animal", "act", "person"), ("person", "act", "person")]
    frames += [("person", "move", ""), ("animal", "move", "")]
    return (grammar.clause(*grammar.rng.choice(frames)).text for _ in range(lines))


def object_task(train: int, test: int) -> tuple[Rows, Rows]:
    """Generate the train and test rows of the demo's task: is the object a person, an animal, a food or a place?

    The two splits share no content word, so the model must know what words mean. The subject is a person or an animal,
    and a place may be mentioned, so it must also find the object by its position.
    """

    def rows(half: int, count: int) -> Rows:
        grammar = _Grammar(random.Random(derive_seed(0, "object", half)), half)
        frames = list(itertools.product(("person", "animal"), ("person", "animal", "food", "place")))
        return _distinct(lambda: [(grammar.clause(subject, "notice", kind), kind) for subject, kind in frames], count)

    return rows(0, train), rows(1, test)


def order_task(train: int, test: int) -> tuple[Rows, Rows]:
    """Generate the train and test rows of a task that needs word order: is the subject the person or the animal?

    Each sentence also appears with its subject and object swapped, so a bag of words cannot predict the label.
    """
    grammar = _Grammar(random.Random(derive_seed(0, "order")))

    def both_ways() -> Rows:
        clause = grammar.clause("person", "act", "animal")
        (person,) = clause.left
        (animal, *rest) = clause.right
        subject = replace(animal, deprel="nsubj")
        obj = replace(person, deprel="obj")
        return [(clause, "person"), (replace(clause, left=(subject,), right=(obj, *rest)), "animal")]

    rows = _distinct(both_ways, train + test)
    return rows[:train], rows[train:]


def _distinct(generate: Callable[[], Rows], count: int) -> Rows:
    """Collect `count` distinct sentences, skipping any generated group that repeats an earlier sentence."""
    rows: dict[str, tuple[Node, str]] = {}
    while len(rows) < count:
        group = {tree.text: (tree, label) for tree, label in generate()}
        if rows.keys().isdisjoint(group):
            rows |= group
    return list(rows.values())[:count]


def to_conllu(tree: Node, label: str) -> str:
    """Format a sentence as CoNLL-U, with its label in a comment."""
    arcs = list(tree.in_order())
    number = {id(node): i for i, (node, _) in enumerate(arcs, 1)}
    rows = ""
    for i, (node, head) in enumerate(arcs, 1):
        rows += f"{i}\t{node.form}\t_\t{node.upos}\t_\t_\t{number.get(id(head), 0)}\t{node.deprel}\t_\t_\n"
    return f"# text = {tree.text}\n# label = {label}\n{rows}\n"
