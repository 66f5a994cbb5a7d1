"""Attachment of spaCy's converted trees, on a treebank's own tokens: python benchmarks/attachment.py FILE.conllu"""

import sys
from collections import Counter
from pathlib import Path

import spacy
from spacy.tokens import Doc

from oolong.data.formats.treebank import read_treebank
from oolong.data.parsing.parsers import spacy_words


def attachment(path: Path) -> dict[str, float]:
    """Shares of all words, punctuation included. Labels are compared without subtypes."""
    pipeline, gold = spacy.load("en_core_web_sm"), [sentence.words for sentence in read_treebank(path)]
    documents = (
        Doc(pipeline.vocab, [str(word) for word in words], sent_starts=[word.position == 0 for word in words])
        for words in gold
    )
    right: Counter[str] = Counter()
    for words, document in zip(gold, pipeline.pipe(documents), strict=True):
        for word, raw, converted in zip(words, spacy_words(document, False), spacy_words(document, True), strict=True):
            right["unconverted"] += raw.head == word.head
            right["unlabelled"] += converted.head == word.head
            same = converted.deprel.partition(":")[0] == word.deprel.partition(":")[0]
            right["labelled"] += converted.head == word.head and same
    return {name: count / sum(map(len, gold)) for name, count in right.items()}


if __name__ == "__main__":
    for name, share in attachment(Path(sys.argv[1])).items():
        print(f"{name}: {share:.1%}")
