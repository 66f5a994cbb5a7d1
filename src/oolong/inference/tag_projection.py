"""Tagging sentences in one language, and carrying the tags across word links to their translations."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from oolong.common.errors import InputError
from oolong.data.examples import TaggedWords
from oolong.parallel.corpus import BilingualCorpus
from oolong.parallel.word_links import Alignment, align_words
from oolong.tasks.tags import MISSING, Tags, most_frequent_tags

MIN_LINK = 0.4  # a weaker link often joins two function words that have no counterpart
Tagger = Callable[[Sequence[list[str]]], Sequence[Tags]]  # gives the tags of each sentence's words


class ProjectedTags(NamedTuple):
    sentences: list[TaggedWords]
    linked: int  # words whose tag is that of their own partner


def project_tags(corpus: BilingualCorpus, tagger: Tagger) -> ProjectedTags:
    """Give each word of a translation its partner's tag. One with no partner gets the tag that it most often has."""
    sources, targets, partners = [], [], []
    for _, alignment in sorted(align_words(corpus.pairs, corpus.entries), key=lambda each: each[0]):
        if alignment.links.any():
            sources.append(alignment.source.words)
            targets.append(alignment.target.words)
            partners.append(_sure_partners(alignment.transposed))
    if all(partner is None for own in partners for partner in own):
        raise InputError("no words could be linked; give pairs of single sentences that translate each other")
    projected = []
    for tags, own in zip(tagger(sources), partners, strict=True):
        by_position = dict[int | None, str](enumerate(tags))  # a tagger may cut a long sentence
        projected.append([by_position.get(partner, MISSING) for partner in own])
    forms = [[word.casefold() for word in words] for words in targets]
    linked = [pair for each in zip(forms, projected, strict=True) for pair in zip(*each, strict=True) if pair[1]]
    usual = most_frequent_tags((([form], [tag]) for form, tag in linked), forms)
    sentences = [
        TaggedWords(words, [tag or default for tag, default in zip(tags, defaults, strict=True)])
        for words, tags, defaults in zip(targets, projected, usual, strict=True)
    ]
    return ProjectedTags(sentences, len(linked))


def _sure_partners(alignment: Alignment) -> list[int | None]:
    pairs = zip(alignment.partners, alignment.links, strict=True)
    return [partner if partner is not None and links[partner] >= MIN_LINK else None for partner, links in pairs]
