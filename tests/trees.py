"""A task that needs word order, made of the demo's sentences, with their dependency trees."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oolong.common.hashing import derive_seed
from oolong.data.text import grammar

CLASSES = {word: name for name, words in grammar._WORDS.items() for word in words.split()}
MODIFIERS = {"preposition": ("ADP", "case"), "determiner": ("DET", "det")}
MODIFIERS |= dict.fromkeys(("quality", "look"), ("ADJ", "amod"))
RELATIONS = {"person": "nsubj", "animal": "obj", "place": "obl"}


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


def parse(sentence):
    """Return the tree of a sentence in which a person acts on an animal."""
    phrases = []
    modifiers = []
    for word in sentence.split()[:-1]:
        kind = CLASSES[word]
        if kind in MODIFIERS:
            modifiers.append(Node(word, *MODIFIERS[kind]))
        elif kind in RELATIONS:
            phrases.append(Node(word, "NOUN", RELATIONS[kind], tuple(modifiers)))
            modifiers = []
        elif kind == "adverb":
            phrases.append(Node(word, "ADV", "advmod"))
        else:
            verb = word
    return Node(verb, "VERB", "root", (phrases[0],), (*phrases[1:], Node(".", "PUNCT", "punct")))


def order_task(train, test):
    """Generate train and test rows of (tree, label): is the subject the person or the animal?

    Each sentence also appears with its subject and object swapped, so a bag of words cannot predict the label.
    """
    source = grammar.Grammar(random.Random(derive_seed(0, "order")))
    by_text = {}
    while len(by_text) < train + test:
        clause = parse(source.sentence("person", "act", "animal"))
        subject = replace(clause.right[0], deprel="nsubj")
        obj = replace(clause.left[0], deprel="obj")
        swapped = replace(clause, left=(subject,), right=(obj, *clause.right[1:]))
        if by_text.keys().isdisjoint([clause.text, swapped.text]):
            by_text |= {clause.text: (clause, "person"), swapped.text: (swapped, "animal")}
    rows = list(by_text.values())
    return rows[:train], rows[train : train + test]


def to_conllu(tree: Node, label: str) -> str:
    """Format a sentence as CoNLL-U, with its label in a comment."""
    arcs = list(tree.in_order())
    number = {id(node): i for i, (node, _) in enumerate(arcs, 1)}
    rows = ""
    for i, (node, head) in enumerate(arcs, 1):
        rows += f"{i}\t{node.form}\t_\t{node.upos}\t_\t_\t{number.get(id(head), 0)}\t{node.deprel}\t_\t_\n"
    return f"# text = {tree.text}\n# label = {label}\n{rows}\n"
