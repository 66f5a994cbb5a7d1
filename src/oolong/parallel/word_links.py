"""Links between the words of texts and of their translations, and the lexicon that they imply."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from oolong.data.formats.lexicons import headword
from oolong.data.formats.pairs.base import Pair
from oolong.parallel.links import WordAligner
from oolong.parallel.segmentation import Segmenter, Sentence

MAX_SUBWORDS = 500  # of one text; the time grows with its cube
IBM_ITERATIONS = 8
MIN_MATCHED_LINK = 0.05
MIN_SHARED_LINK = 0.2  # a word that takes another's partner needs a stronger link
MIN_LEXICON_LINKS = 0.5  # an entry needs this many links,
MIN_LEXICON_SHARE = 0.1  # and this share of its word's uses


class Alignment(NamedTuple):
    source: Sentence
    target: Sentence
    links: np.ndarray  # (source words, target words): the expected number of linked subwords

    @property
    def transposed(self) -> "Alignment":
        return Alignment(self.target, self.source, self.links.T)

    @property
    def partners(self) -> list[int | None]:
        """The target word of each source word, if it has one.

        Words are first matched one to one, so that a word which occurs twice gets both its translations.
        """
        partners = [int(row.argmax()) if row.max(initial=0) >= MIN_SHARED_LINK else None for row in self.links]
        for source, target in zip(*linear_sum_assignment(np.sqrt(self.links), maximize=True), strict=True):
            if self.links[source, target] >= MIN_MATCHED_LINK:
                partners[source] = int(target)
        return partners


def align_words(
    pairs: Sequence[Pair], more: Sequence[Pair] = (), segmented: bool = False
) -> Iterator[tuple[int, Alignment]]:
    """Yield the number and the alignment of each of `pairs`, in any order. The aligner also learns from `more`.

    A pair that has an empty text, or one over `MAX_SUBWORDS`, gets no links.
    """
    segmenter = Segmenter(itertools.chain(*pairs, *more))
    usable = list[tuple[Sentence, Sentence]]()
    numbers = []
    for number, (source, target) in enumerate(itertools.chain(pairs, more)):
        sides = segmenter.split(source, segmented), segmenter.split(target, segmented)
        if all(0 < len(side.ids) <= MAX_SUBWORDS for side in sides):
            usable.append(sides)
            if number < len(pairs):
                numbers.append(number)
        elif number < len(pairs):
            yield number, Alignment(*sides, np.zeros([len(side.spans) for side in sides]))
    sources, targets = ([sides[i].ids for sides in usable] for i in range(2))
    aligner = WordAligner(sources, targets, sparse.eye_array(segmenter.size, format="csr"), IBM_ITERATIONS)
    for row, subword_links in aligner.link_matrices(len(numbers)):
        first, second = usable[row]
        links = np.zeros((len(first.spans), len(second.spans)))
        np.add.at(links, np.ix_(first.owners, second.owners), subword_links)
        yield numbers[row], Alignment(first, second, links)


def learn_lexicon(pairs: Sequence[Pair], entries: Sequence[Pair]) -> dict[str, str]:
    """Map each source word to the word that it is most often linked to, or else to its first dictionary entry."""
    linked = defaultdict[str, dict[str, float]](lambda: defaultdict(float))
    uses = Counter[str]()
    for _, alignment in align_words(pairs, entries) if pairs else ():
        translations = alignment.target.words
        for word, row, partner in zip(alignment.source.words, alignment.links, alignment.partners, strict=True):
            uses[headword(word)] += 1
            if partner is not None and any(map(str.isalpha, translations[partner])):
                linked[headword(word)][headword(translations[partner])] += min(row[partner], 1)
    best = {word: max(sorted(counts.items()), key=lambda item: item[1]) for word, counts in sorted(linked.items())}
    listed = {headword(word): headword(translation) for word, translation in reversed(entries)}
    return listed | {
        word: translation
        for word, (translation, links) in best.items()
        if links >= max(MIN_LEXICON_LINKS, MIN_LEXICON_SHARE * uses[word])
    }
