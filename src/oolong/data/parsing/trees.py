"""Attaching dependency trees to examples, and rejecting trees that are not real Universal Dependencies parses."""

from collections import Counter
from collections.abc import Iterable, Iterator

from oolong.common.errors import InputError
from oolong.common.iteration import batched
from oolong.common.options import error_prefix
from oolong.data.examples import Example
from oolong.data.parsing.parsers import Parse
from oolong.data.text.words import ROOT, Word, lacks_spaces, split_sentences

PARSE_BATCH_SIZE = 500  # examples
_UD_V2_RELATIONS = (
    "acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse dislocated expl "
    "fixed flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum vocative xcomp"
)
_UD_V1_RELATIONS = "auxpass csubjpass dobj foreign mwe name neg nsubjpass remnant"
UD_RELATIONS = frozenset(f"{_UD_V2_RELATIONS} {_UD_V1_RELATIONS}".split())


def with_trees(
    examples: Iterable[Example], parse: Parse | None, *, check: bool, place: object
) -> Iterator[tuple[Example, list[list[Word]] | None]]:
    """Yield each example with one tree per field: from its file, or else from `parse`, or None if there is neither.

    If `check` is set, the trees are validated. `place` is prefixed to error messages.
    """
    for number, batch in enumerate(batched(examples, PARSE_BATCH_SIZE)):
        texts = [text for example in batch if not example.tree for text in example.fields]
        parses = parse(texts) if parse and texts else []
        remaining = iter(parses)
        trees: list[list[list[Word]] | None] = []
        for example in batch:
            if example.tree:
                trees.append([example.tree])
            else:
                trees.append([next(remaining) for _ in example.fields] if parse else None)
        with error_prefix(place):
            _check_segmented(texts, parses)
            if check:  # later batches need more evidence, since a short last one may contain only genuine chains
                check_trees([words for fields in trees for words in fields or []], evidence=100 if number else 4)
        yield from zip(batch, trees, strict=True)


def _check_segmented(texts: list[str], trees: list[list[Word]]) -> None:
    """Reject unsegmented parses: an English parser treats a whole clause of Chinese as one word."""
    unspaced = [(text, tree) for text, tree in zip(texts, trees, strict=False) if lacks_spaces(text)]
    if len(unspaced) > len(texts) / 2 and sum(len(text) - 3.5 * len(tree) for text, tree in unspaced) > 0:
        raise InputError("the parser did not segment the text into words; use one for its language, as in stanza:zh")


def check_trees(fields: Iterable[list[Word]], evidence: int = 4) -> None:
    """Reject trees that are placeholder chains, lack relations or tags, or are not in Universal Dependencies.

    `evidence` is the minimum number of words needed to conclude that trees are chains or use other relations.
    """
    trees = [tree for words in fields for tree in split_sentences(words) if len(tree) > 1]
    remedy = "run a dependency parser on the text, or give Oolong the raw text"
    long_trees = [tree for tree in trees if len(tree) > 2]
    for step, neighbour, needed in ((-1, "before", evidence), (1, "after", 2 * evidence)):
        chains = [tree for tree in long_trees if all(word.head in (word.position + step, ROOT) for word in tree)]
        chains = [tree for tree in chains if sum(word.head == ROOT for word in tree) == 1]
        if sum(map(len, chains)) >= max(needed, 0.9 * sum(map(len, long_trees))):
            cause = f"the trees are mere chains, each word depending on the one {neighbour}, as when no parser ran"
            raise InputError(f"{cause}; {remedy}. To use chains on purpose, set galactic's `trees: chain`")
    for tree in trees:
        quoted = f"'{' '.join(tree[:8])}'"
        if all(word.deprel in ("_", "") or word.head == ROOT for word in tree):
            raise InputError(f"the tree of {quoted} has no relations; {remedy}")
        if all(word.upos in ("_", "") for word in tree):
            raise InputError(f"the tree of {quoted} has no UPOS tags; {remedy}")
        if "pobj" in [word.deprel for word in tree]:
            raise InputError(f"the tree of {quoted} is not in Universal Dependencies (it has `pobj`); {remedy}")
    relations = Counter([word.deprel for tree in trees for word in tree if word.head != ROOT])
    non_ud = [relation for relation in relations if relation.partition(":")[0] not in UD_RELATIONS]
    if relations.total() >= evidence and sum(relations[each] for each in non_ud) > relations.total() / 2:
        raise InputError(f"the trees are not in Universal Dependencies (they have `{non_ud[0]}`); {remedy}")
    if relations.total() >= evidence and relations.keys() == {"dep"}:
        raise InputError(f"the trees have no relations other than `dep`; {remedy}")
