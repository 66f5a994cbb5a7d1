"""Converting the ClearNLP trees of spaCy's English models to Universal Dependencies (UD).

Each rule rewrites one construction in place, and visits dependents before their heads. Prepositional phrases get the
temporary relations `pp-verbal` and `pp-nominal`, which end up as `obl` and `nmod`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_UD_RELATION = {
    "ROOT": "root", "dobj": "obj", "dative": "iobj", "nsubjpass": "nsubj:pass", "csubjpass": "csubj:pass",
    "auxpass": "aux:pass", "poss": "nmod:poss", "relcl": "acl:relcl", "neg": "advmod", "quantmod": "advmod",
    "prt": "compound:prt", "predet": "det:predet", "preconj": "cc:preconj", "intj": "discourse", "meta": "dep",
    "acomp": "xcomp", "attr": "xcomp", "oprd": "xcomp", "nmod": "compound", "pobj": "obl", "pcomp": "advcl",
    "prep": "obl", "agent": "obl", "pp-verbal": "obl", "pp-nominal": "nmod",
}  # fmt: skip
_NOMINAL = ("NOUN", "PROPN", "PRON", "NUM", "SYM", "DET")
_PREPOSITIONS = ("prep", "agent", "dative", "pcomp")
_BRACKETS = {"(": ")", "[": "]", "<": ">", '"': '"', "“": "”"}


@dataclass(eq=False)
class Node:
    """A word in a mutable dependency tree."""

    position: int
    form: str
    lemma: str
    upos: str
    deprel: str
    is_person: bool
    head: "Node | None" = None
    children: list["Node"] = field(default_factory=list)

    def attach(self, head: "Node | None", deprel: str | None = None) -> None:
        """Make this node a dependent of `head`, or a root if that is None, optionally with a new relation."""
        if self.head:
            self.head.children.remove(self)
        self.head = head
        self.deprel = deprel or self.deprel
        if head:
            head.children.append(self)
            head.children.sort(key=lambda node: node.position)

    def children_with(self, *deprels: str) -> list["Node"]:
        return [child for child in self.children if child.deprel in deprels]

    def promote(self, new_head: "Node", deprel: str, keep: tuple[str, ...] = ()) -> None:
        """Give a dependent this node's place and children (except relations in `keep`), and attach this node to it."""
        new_head.attach(self.head, self.deprel)
        for child in [child for child in self.children if child.deprel not in keep]:
            child.attach(new_head)
        self.attach(new_head, deprel)

    def subtree(self) -> Iterator["Node"]:
        """Yield this node and its descendants, each head before its dependents."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.children


def to_universal(sentence: Any) -> list[tuple[str, int, str]]:
    """Return the UPOS tag, head index (-1 for the root) and UD relation of each token in a spaCy sentence."""
    nodes = [Node(i, t.text, t.lemma_.lower(), t.pos_, t.dep_, t.ent_type_ == "PERSON") for i, t in enumerate(sentence)]
    for node, token in zip(nodes, sentence, strict=True):
        if token.head.i != token.i:
            node.attach(nodes[token.head.i - sentence.start])
    for rule in (_conjuncts, _parataxis, _prepositions, _copulas, _currency, _names, _conjunctions):
        for node in reversed([node for root in nodes if not root.head for node in root.subtree()]):
            rule(node)
    _attach_punctuation(nodes)
    return [(node.upos, node.head.position if node.head else -1, _relation(node)) for node in nodes]


def _conjuncts(node: Node) -> None:
    """Attach all conjuncts to the first one, where ClearNLP chains them."""
    if node.deprel == "conj" and node.head and (later := node.children_with("conj")):
        separators = node.children_with("cc", "punct")
        between = [child for child in separators if node.position < child.position < later[-1].position]
        for child in later + between:
            child.attach(node.head)


def _parataxis(node: Node) -> None:
    """Make the first of two juxtaposed clauses the head, where ClearNLP chooses the second."""
    earlier = [child for child in node.children_with("ccomp") if child.position < node.position]
    if earlier and node.lemma not in ("say", "tell", "add", "ask", "write", "think", "report", "explain"):
        first = earlier[0]
        first.attach(node.head, node.deprel)
        for child in list(node.children):
            if child.position < first.position or (child.deprel == "punct" and child is node.children[-1]):
                child.attach(first)
        node.attach(first, "parataxis")


def _prepositions(node: Node) -> None:
    """Make a preposition's object the head of the phrase, with the preposition as its `case` or `mark`."""
    objects = node.children_with("pobj", "pcomp")
    if not objects and node.upos == "ADP" and node.deprel in _PREPOSITIONS:
        objects = node.children_with("pp-verbal", "pp-nominal")[:1]  # as in "out of"
    if not objects:
        return
    new_head = ([child for child in objects if child.deprel == "pobj"] or objects)[0]
    is_clause = new_head.deprel == "pcomp" and new_head.upos in ("VERB", "AUX")
    for word in node.children_with("pcomp"):
        if word.upos == "ADP" and not word.children and word is not new_head:
            word.deprel = "fixed"  # as in "because of"
    if node.deprel in _PREPOSITIONS and node.head:
        nominal = node.head.upos in _NOMINAL
        if is_clause:
            node.deprel = "acl" if nominal else "advcl"
        else:
            node.deprel = "pp-nominal" if nominal else "pp-verbal"
    node.promote(new_head, "mark" if is_clause else "case", keep=("fixed",))


def _copulas(node: Node) -> None:
    """Make the predicate the head of a clause with "be", unless the clause is existential ("there is")."""
    if node.lemma != "be":
        return
    if node.children_with("expl"):
        node.upos = "VERB"
        for subject in node.children_with("attr"):
            subject.deprel = "nsubj"
        return
    predicates = node.children_with("acomp") or node.children_with("attr")[::-1]
    if not predicates and not node.children_with("ccomp", "xcomp") and node.deprel not in ("aux", "auxpass"):
        predicates = [child for child in node.children_with("pp-verbal") if child.position > node.position]
        predicates = predicates or node.children_with("advmod")[::-1]
    if predicates:
        node.upos = "AUX"
        node.promote(predicates[0], "cop")


def _currency(node: Node) -> None:
    """Make the currency sign the head of an amount such as "$ 5"."""
    if node.upos == "NUM" and (signs := [child for child in node.children if child.form in "$£€"]):
        node.promote(signs[0], "nummod", keep=("compound",))


def _names(node: Node) -> None:
    """Attach the words of a person's name to its first word, as `flat`."""
    parts = [part for child in node.children_with("compound") for part in child.subtree() if part.is_person]
    if node.is_person and node.deprel != "compound" and parts:
        first, *others = sorted(parts, key=lambda part: part.position)
        node.promote(first, "flat")
        for other in others:
            other.attach(first, "flat")


def _conjunctions(node: Node) -> None:
    """Attach each coordinating conjunction to the conjunct that follows it."""
    for conjunction in node.children_with("cc"):
        later = [child for child in node.children_with("conj") if child.position > conjunction.position > node.position]
        if later:
            conjunction.attach(later[0])


def _attach_punctuation(nodes: list[Node]) -> None:
    """Attach brackets and quotes to the phrase that they enclose, and a comma to the phrase that it sets off."""
    marks = [node for node in nodes if node.deprel == "punct" and not node.children]
    words = [node for node in nodes if node.deprel != "punct" or node.children]
    spans = {word: [word.position, word.position] for word in words}
    for word in words:
        ancestor = word.head
        while ancestor:
            spans[ancestor] = [min(spans[ancestor][0], word.position), max(spans[ancestor][1], word.position)]
            ancestor = ancestor.head

    opened: list[Node] = []
    for mark in marks:
        before = next((word.position for word in reversed(words) if word.position < mark.position), None)
        after = next((word.position for word in words if word.position > mark.position), None)
        if opened and _BRACKETS[opened[-1].form] == mark.form:
            start = opened.pop()
            inside = [word for word in words if start.position < word.position < mark.position]
            if heads := [word for word in inside if word.head not in inside]:
                start.attach(heads[0])
                mark.attach(heads[0])
        elif mark.form in _BRACKETS:
            opened.append(mark)
        elif before is not None and after is not None:
            # Find the largest phrases that end just before the mark or start just after it, with a head across it.
            left = [w for w in words if spans[w][1] == before and w.head and w.head.position > mark.position]
            right = [w for w in words if spans[w][0] == after and w.head and w.head.position < mark.position]
            closed = [w for w in words if spans[w][1] == before and w.deprel in ("appos", "relcl") and not right]
            phrases = closed if closed and mark.form == "," else right or left
            if phrases:
                mark.attach(phrases[0])


def _relation(node: Node) -> str:
    """Return a node's final UD relation."""
    if node.head is None:
        return "root"
    if node.deprel == "aux" and node.upos == "PART":
        return "mark"
    if node.deprel in ("npadvmod", "prep") and node.head.upos in _NOMINAL and not node.head.children_with("cop"):
        return "nmod:unmarked" if node.deprel == "npadvmod" else "nmod"
    return "obl:unmarked" if node.deprel == "npadvmod" else _UD_RELATION.get(node.deprel, node.deprel)
