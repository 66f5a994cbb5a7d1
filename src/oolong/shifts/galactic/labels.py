"""Convert a tree's labels to those that an ordering model was trained on. Released models use UD v1.2."""

from collections.abc import Callable, Iterable

from oolong.data.text.words import Word

# UD v2 relations and their v1.2 names. A subtype that is not listed is kept, so obl:tmod becomes nmod:tmod.
_RENAMED = {"obj": "dobj", "obl": "nmod", "fixed": "mwe", "orphan": "remnant"}
_PASSIVE = {"nsubj:pass": "nsubjpass", "csubj:pass": "csubjpass", "aux:pass": "auxpass", "obl:agent": "nmod"}
_NOMINAL = {"obl:unmarked": "nmod:tmod", "nmod:unmarked": "nmod:npmod", "nmod:desc": "compound"}
_CLAUSAL = {"nsubj:outer": "nsubj", "csubj:outer": "csubj", "advcl:relcl": "acl:relcl"}
_V1_RELATIONS = _RENAMED | _PASSIVE | _NOMINAL | _CLAUSAL
_NEGATIONS = {"advmod": ("not", "n't", "n’t", "never", "no"), "det": ("no",)}


def v1_labels(word: Word, language: str) -> tuple[str, str]:
    """Return a dependent's tag and relation as they were in that language's UD v1.2 treebank."""
    upos = "CONJ" if word.upos == "CCONJ" else word.upos
    base = word.deprel.partition(":")[0]
    if word.deprel == "cop" and upos == "AUX" and language != "ja_ktc":
        upos = "VERB"
    if word.unshifted.lower() in _NEGATIONS.get(word.deprel, ()):
        return upos, "neg"
    if base == "flat":
        return upos, "name" if upos == "PROPN" else "compound"
    return upos, _V1_RELATIONS.get(word.deprel) or (_V1_RELATIONS.get(base, base) + word.deprel[len(base) :])


def raise_conjunctions(sentence: list[Word], applies: Callable[[Word, Word], bool]) -> list[Word]:
    """Attach each conjunction or comma that opens a later conjunct to the first conjunct, as UD v1 does.

    `applies(conjunct, first_conjunct)` decides where to do so. The words that change are copied.
    """
    by_position = {word.position: word for word in sentence}
    begun: set[int] = set()  # heads whose phrase has begun, with a word other than a conjunction or punctuation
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
    """Return the relations that occur in a model's feature names."""
    symbols = {symbol for name in features if name.startswith("BI_") for symbol in name.split("_")}
    return frozenset(symbol.partition("&")[2] for symbol in symbols if "&" in symbol)


def back_off(deprel: str, known: frozenset[str]) -> str:
    """Return the relation if it is `known`. Otherwise drop its subtype, and replace an unknown xcomp with ccomp."""
    if deprel not in known:
        deprel = deprel.partition(":")[0]
    return "ccomp" if deprel == "xcomp" and deprel not in known else deprel
