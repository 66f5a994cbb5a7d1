"""Splitting text into words, linking them to a translation's, and reordering them."""

import random

import numpy as np
import pytest
import regex
import tiny
from scipy.stats import kendalltau

from oolong.parallel.reordering import order_following, renamed, reordered_text, swapped_share, trailing_words
from oolong.parallel.segmentation import Segmenter
from oolong.parallel.word_links import Alignment, align_words

TEXTS = [
    'He said: "it\'s 1,000.5 (or so)!"',
    "小狗在公园里跑，2020年。",
    "น้ำตกสวยมาก ไปเที่ยวกัน",
    "वह किताब पढ़ती है।",
    "می\u200cخواهم بروم؟",
    "ሰላም፡ነው። 👩\u200d👩\u200d👧 ﷺ \x1c ½",
    "ང་བོད་པ་ཡིན།",
]


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter([*TEXTS, "the dog saw a cat .", "inu ga neko o , mita"])


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("segmented", [False, True])
def test_any_order_keeps_every_letter_with_its_marks(segmenter, text, segmented):
    sentence, rng = segmenter.split(text, segmented), random.Random(0)
    order = list(range(len(sentence.spans)))
    assert reordered_text(sentence, order) == text and len(sentence.owners) == len(sentence.ids)
    assert sentence.words == text.split() if segmented else len(order) > 1
    assert not any(regex.match(r"\p{M}", word) for word in sentence.words)
    for _ in range(20):
        rng.shuffle(order)
        assert sorted("".join(reordered_text(sentence, order).split())) == sorted("".join(text.split()))


def test_punctuation_moves_by_itself_and_keeps_its_spacing(segmenter):
    assert reordered_text(segmenter.split("I saw (the) dog."), [0, 5, 2, 3, 4, 1, 6]) == "I dog (the) saw."


def test_a_word_with_no_link_stays_beside_the_word_that_it_belongs_to(segmenter):
    english, japanese = map(segmenter.split, ("the dog saw a cat .", "inu ga neko o mita ."))
    links = np.zeros((6, 6))
    links[[1, 2, 4, 5], [0, 4, 2, 5]] = 1
    alignment = Alignment(english, japanese, links)
    assert reordered_text(english, order_following(alignment, set())) == "the dog a cat saw ."
    trailing = trailing_words(map(segmenter.split, ("inu ga , neko o , mita", "mita inu")))
    assert reordered_text(japanese, order_following(alignment.transposed, trailing)) == "inu ga mita neko o ."


def test_the_order_of_a_renamed_and_reordered_copy_is_found():
    def rotated(text):
        return " ".join(text.split()[2:] + text.split()[:2])

    pairs = [(text, renamed(rotated(text))) for text in tiny.SENTENCES]
    alignments = dict(align_words([("", "a"), ("a " * 600, "b"), *pairs], segmented=True))
    found = [
        reordered_text(alignments[i].source, order_following(alignments[i], set())) for i in range(len(alignments))
    ]
    assert found[:2] == ["", "a " * 600]
    assert np.mean([text == rotated(source) for text, (source, _) in zip(found[2:], pairs, strict=True)]) > 0.95


def test_the_share_of_swapped_pairs_follows_from_kendalls_tau():
    order = random.Random(0).sample(range(30), 30)
    assert swapped_share([order]) == pytest.approx((1 - kendalltau(order, range(30)).statistic) / 2)
