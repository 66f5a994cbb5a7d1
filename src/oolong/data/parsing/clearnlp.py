"""The ClearNLP trees of spaCy's English models, restructured as Universal Dependencies."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_RENAMED = {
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
    position: int
    form: str
    lemma: str
    upos: str
    deprel: str
    is_person: bool
    head: "Node | None" = None
    children: list["Node"] = field(default_factory=list)

    def attach(self, head: "Node | None", deprel: str | None = None) -> None:
        if self.head:
            self.head.children.remove(self)
        self.head, self.deprel = head, deprel or self.deprel
        if head:
            head.children.append(self)
            head.children.sort(key=lambda node: node.position)

    def having(self, *deprels: str) -> list["Node"]:
        return [child for child in self.children if child.deprel in deprels]

    def yield_to(self, heir: "Node", deprel: str, keep: tuple[str, ...] = ()) -> None:
        """Let a child take this node's place and its other children, and become that child's `deprel`."""
        heir.attach(self.head, self.deprel)
        for child in [child for child in self.children if child.deprel not in keep]:
            child.attach(heir)
        self.attach(heir, deprel)

    def subtree(self) -> Iterator["Node"]:
        """Heads come before their dependents."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children


def to_universal(sentence: Any) -> list[tuple[str, int, str]]:
    """For each token of a spaCy sentence: its tag, its head's place in the sentence (or -1), and its relation."""
    nodes = [
        Node(i, token.text, token.lemma_.lower(), token.pos_, token.dep_, token.ent_type_ == "PERSON")
        for i, token in enumerate(sentence)
    ]
    for node, token in zip(nodes, sentence, strict=True):
        if token.head.i != token.i:
            node.attach(nodes[token.head.i - sentence.start])
    for rule in (_chain_conjuncts, _first_clause_heads, _prepositions, _copulas, _amounts, _names, _conjunctions):
        for node in reversed([node for root in nodes if not root.head for node in root.subtree()]):
            rule(node)
    _punctuation(nodes)
    return [(node.upos, node.head.position if node.head else -1, _relation(node)) for node in nodes]


def _chain_conjuncts(node: Node) -> None:
    """All conjuncts hang on the first."""
    if node.deprel == "conj" and node.head and (later := node.having("conj")):
        between = [each for each in node.having("cc", "punct") if node.position < each.position < later[-1].position]
        for child in later + between:
            child.attach(node.head)


def _first_clause_heads(node: Node) -> None:
    """Of two clauses side by side, ClearNLP makes the second the head, and UD the first."""
    earlier = [child for child in node.having("ccomp") if child.position < node.position]
    if earlier and node.lemma not in ("say", "tell", "add", "ask", "write", "think", "report", "explain"):
        first = earlier[0]
        first.attach(node.head, node.deprel)
        for child in list(node.children):
            if child.position < first.position or (child.deprel == "punct" and child is node.children[-1]):
                child.attach(first)
        node.attach(first, "parataxis")


def _prepositions(node: Node) -> None:
    """The object heads the phrase, and the preposition marks it."""
    objects = node.having("pobj", "pcomp")
    if not objects and node.upos == "ADP" and node.deprel in _PREPOSITIONS:
        objects = node.having("pp-verbal", "pp-nominal")[:1]  # as in "out of"
    if not objects:
        return
    heir = ([each for each in objects if each.deprel == "pobj"] or objects)[0]
    is_clause = heir.deprel == "pcomp" and heir.upos in ("VERB", "AUX")
    for word in node.having("pcomp"):
        if word.upos == "ADP" and not word.children and word is not heir:
            word.deprel = "fixed"  # as in "because of"
    if node.deprel in _PREPOSITIONS and node.head:
        nominal = node.head.upos in _NOMINAL
        node.deprel = ("acl" if nominal else "advcl") if is_clause else ("pp-nominal" if nominal else "pp-verbal")
    node.yield_to(heir, "mark" if is_clause else "case", keep=("fixed",))


def _copulas(node: Node) -> None:
    """The predicate heads the clause, unless "be" says that something exists."""
    if node.lemma != "be":
        return
    if node.having("expl"):
        node.upos = "VERB"
        for subject in node.having("attr"):
            subject.deprel = "nsubj"
        return
    predicates = node.having("acomp") or node.having("attr")[::-1]
    if not predicates and not node.having("ccomp", "xcomp") and node.deprel not in ("aux", "auxpass"):
        predicates = [each for each in node.having("pp-verbal") if each.position > node.position]
        predicates = predicates or node.having("advmod")[::-1]
    if predicates:
        node.upos = "AUX"
        node.yield_to(predicates[0], "cop")


def _amounts(node: Node) -> None:
    """In "$ 5", the sign is the head."""
    if node.upos == "NUM" and (signs := [child for child in node.children if child.form in "$£€"]):
        node.yield_to(signs[0], "nummod", keep=("compound",))


def _names(node: Node) -> None:
    """A person's name is flat, and headed by its first word."""
    parts = [part for child in node.having("compound") for part in child.subtree() if part.is_person]
    if node.is_person and node.deprel != "compound" and parts:
        first, *others = sorted(parts, key=lambda part: part.position)
        node.yield_to(first, "flat")
        for other in others:
            other.attach(first, "flat")


def _conjunctions(node: Node) -> None:
    """A conjunction belongs to the conjunct after it."""
    for conjunction in node.having("cc"):
        later = [each for each in node.having("conj") if each.position > conjunction.position > node.position]
        if later:
            conjunction.attach(later[0])


def _punctuation(nodes: list[Node]) -> None:
    """Brackets belong to what they enclose, and a comma to the phrase that it sets off."""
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
            if tops := [word for word in inside if word.head not in inside]:
                start.attach(tops[0])
                mark.attach(tops[0])
        elif mark.form in _BRACKETS:
            opened.append(mark)
        elif before is not None and after is not None:
            # The largest phrases that end just before the mark, or start just after it, and lean across it.
            left = [w for w in words if spans[w][1] == before and w.head and w.head.position > mark.position]
            right = [w for w in words if spans[w][0] == after and w.head and w.head.position < mark.position]
            closed = [w for w in words if spans[w][1] == before and w.deprel in ("appos", "relcl") and not right]
            if phrases := [word for word in closed[:1] if mark.form == ","] or right or left:
                mark.attach(phrases[0])


def _relation(node: Node) -> str:
    if node.head is None:
        return "root"
    if node.deprel == "aux" and node.upos == "PART":
        return "mark"
    if node.deprel in ("npadvmod", "prep") and node.head.upos in _NOMINAL and not node.head.having("cop"):
        return "nmod:unmarked" if node.deprel == "npadvmod" else "nmod"
    return "obl:unmarked" if node.deprel == "npadvmod" else _RENAMED.get(node.deprel, node.deprel)
