"""Fitting a tree's labels to those that an ordering model knows."""

from collections.abc import Callable, Iterable

from oolong.data.words import Word

_V1_RELATIONS = {
    "obj": "dobj",
    "obl": "nmod",
    "obl:agent": "nmod",
    "obl:tmod": "nmod:tmod",
    "obl:npmod": "nmod:npmod",
    "obl:unmarked": "nmod:tmod",
    "nmod:unmarked": "nmod:npmod",
    "nsubj:pass": "nsubjpass",
    "csubj:pass": "csubjpass",
    "aux:pass": "auxpass",
    "nsubj:outer": "nsubj",
    "csubj:outer": "csubj",
    "advcl:relcl": "acl:relcl",
    "nmod:desc": "compound",
    "fixed": "mwe",
    "orphan": "remnant",
}
_NEGATIONS = {"advmod": ("not", "n't", "n’t", "never", "no"), "det": ("no",)}


def v1_labels(word: Word, language: str) -> tuple[str, str]:
    """A dependent's tag and relation in UD v1.2, as that language's treebank had them."""
    upos, base = "CONJ" if word.upos == "CCONJ" else word.upos, word.deprel.partition(":")[0]
    if word.deprel == "cop" and upos == "AUX" and language != "ja_ktc":
        upos = "VERB"
    if word.unshifted.lower() in _NEGATIONS.get(word.deprel, ()):
        return upos, "neg"
    if base == "flat":
        return upos, "name" if upos == "PROPN" else "compound"
    return upos, _V1_RELATIONS.get(word.deprel) or (_V1_RELATIONS.get(base, base) + word.deprel[len(base) :])


def raise_conjunctions(sentence: list[Word], applies: Callable[[Word, Word], bool]) -> list[Word]:
    """UD v1 hangs a conjunction or comma on the first conjunct, not on the one that it opens."""
    by_position = {word.position: word for word in sentence}
    begun: set[int] = set()  # heads with a member so far other than these
    raised = {}
    for word in sorted(sentence, key=lambda word: word.position):
        begun.add(word.position)
        head = by_position.get(word.head)
        if word.deprel not in ("cc", "punct"):
            begun.add(word.head)
        elif head and head.deprel == "conj" and word.head not in begun:
            first = by_position.get(head.head)
            if first and applies(head, first):
                raised[word.position] = word.respell(word)
                raised[word.position].head = first.position
    return [raised.get(word.position, word) for word in sentence]


def known_relations(features: Iterable[str]) -> frozenset[str]:
    symbols = {symbol for name in features if name.startswith("BI_") for symbol in name.split("_")}
    return frozenset(symbol.partition("&")[2] for symbol in symbols if "&" in symbol)


def back_off(deprel: str, known: frozenset[str]) -> str:
    """The nearest relation that the model has weights for."""
    if deprel not in known:
        deprel = deprel.partition(":")[0]
    return "ccomp" if deprel == "xcomp" and deprel not in known else deprel
