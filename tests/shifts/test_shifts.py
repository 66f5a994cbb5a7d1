"""Text shifts, and the parsing of conditions."""

import os
import string
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oolong
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.shifts.condition import Condition

# The protocol's worked example, from SST-2.
EXAMPLE = (
    "the film unfolds with all the mounting tension of an expert thriller , "
    "until the tragedy beneath it all gradually reveals itself ."
)


def test_the_worked_example_reversed():
    assert oolong.transform("reverse", EXAMPLE) == (
        ". itself reveals gradually all it beneath tragedy the until , "
        "thriller expert an of tension mounting the all with unfolds film the"
    )


@pytest.mark.parametrize(
    ("name", "count", "unfolds"),
    [("roberta", 23, ["Ġunfolds"]), ("bert", 25, ["un", "##fold", "##s"]), ("albert", 26, ["▁unfold", "s"])],
)
def test_the_worked_example_tokenised(tmp_path, name, count, unfolds):
    subwords = TokenizerSource.borrow(name, tmp_path).load().tokenize(EXAMPLE)
    assert subwords[2 : 2 + len(unfolds)] == unfolds
    (tmp_path / "text.txt").write_text(f"{EXAMPLE} \n")
    summary = oolong.compare_tokenizers([name], tmp_path / "text.txt", max_length=26)[name]
    assert (summary["mean_length"], summary["pieces_per_word"]) == (count, count / 23)
    assert summary["truncated_share"] == (count + 2 > 26)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("abAé .,!\t", max_size=30), min_size=1, max_size=5), st.integers(0, 99))
def test_a_shuffle_keeps_the_words_and_depends_on_the_example_alone(texts, seed):
    texts = ["two words"] * len(texts) + texts  # a set of mostly single words is refused
    shuffled = oolong.transform("random", texts, seed=seed)
    assert [sorted(text.split()) for text in shuffled] == [sorted(text.split()) for text in texts]
    assert shuffled[-1] == oolong.transform("random", texts[-1], seed=seed)


def test_shuffles_are_uniform():
    orders = Counter(oolong.transform("random", "a b c", seed=seed) for seed in range(600))
    assert len(orders) == 6 and min(orders.values()) > 70


def test_sentences_as_the_unit():
    shift = {"shift": "reverse", "unit": "sentence"}
    assert oolong.transform(shift, "Dr. Who left. We stayed!") == "left. Who Dr. stayed! We"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("他说，我回来了。", "。了来回我，说他"),
        ("我有 3 个iPhone手机", "机手iPhone个3有我"),
        ("他比她大 27 岁。", "。岁27大她比他"),
        ("我们 喜欢 这个 电影 。", "。 电影 这个 喜欢 我们"),
        ("the game ( 戦場の ) sold very well", "well very sold ) 戦場の ( game the"),
    ],
)
def test_text_without_spaces_is_really_reordered(text, expected):
    assert oolong.transform("reverse", text) == expected


def test_word_swap_is_one_permutation_of_the_normalised_words():
    texts = ["The café, the CAT.", "a cat's cafe", "one two three four five six"]
    plain = oolong.transform({"shift": "split-punctuation", "lowercase": True}, texts)
    assert plain[:2] == ["the café , the cat .", "a cat ' s cafe"]
    before, after = " ".join(plain).split(), " ".join(oolong.transform("word-swap", texts)).split()
    pairs = set(zip(before, after, strict=True))
    assert len(pairs) == len(set(before)) and set(after) == set(before)
    assert sum(old != new for old, new in pairs) > 8


def test_word_swap_with_a_word_list(tmp_path):
    words = [f"w{i}" for i in range(40)]
    (tmp_path / "words.txt").write_text("\n".join(words))
    shift = {"shift": "word-swap", "vocabulary": tmp_path / "words.txt"}
    first, unseen = oolong.transform(shift, "w1 zebra").split()
    assert (first, unseen) == (oolong.transform(shift, "w1"), "zebra") and first != "w1"
    assert oolong.transform(shift | {"unseen": "scramble"}, "zebra") != "zebra"
    banded = oolong.transform(shift | {"match": "frequency"}, words)
    assert banded != words and [int(word[1:]) // 10 for word in banded] == [i // 10 for i in range(40)]


def test_word_swap_can_keep_the_number_of_subwords(tmp_path):
    words = [*EXAMPLE.split(), "zyzzyva", "quixotically", "unflinchingly", "oolong", "tokenizers"]
    swapped = oolong.transform({"shift": "word-swap", "match": "pieces"}, words, tokenizer="bert")
    tokenizer = TokenizerSource.borrow("bert", tmp_path).load()
    assert swapped != words
    assert [len(tokenizer.tokenize(word)) for word in swapped] == [len(tokenizer.tokenize(word)) for word in words]


def test_results_do_not_depend_on_the_process():
    command = [sys.executable, "-m", "oolong", "transform", "[word-swap, random]", "-"]
    for hash_seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        done = subprocess.run(command, input=EXAMPLE, env=environment, capture_output=True, text=True, check=True)
        assert done.stdout == oolong.transform(["word-swap", "random"], EXAMPLE) + "\n"


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ([], "original"),
        (["original", "reverse", "token-swap"], "reverse+token-swap"),
        ({"shift": "reinit", "scale": "matched"}, "reinit(scale=matched)"),
        ({"shift": ["reverse", "reinit"], "label": "both"}, "both"),
    ],
)
def test_labels(written, label):
    assert Condition.parse(written).label == label


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("revers", "did you mean 'reverse'"),
        ({"shift": "reinit", "scal": "matched"}, "did you mean 'scale'"),
        ({"shift": "reinit", "scale": "big"}, "'initial' or 'matched'"),
        ("tokenizer", "after a colon"),
        ("reverse:fast", "nothing after a colon"),
        ({"shift": "reverse", "label": "original"}, "kept for"),
        ("token-swap", "changes the model"),
        (7, "not a condition"),
    ],
)
def test_bad_conditions(written, message):
    with pytest.raises(oolong.InputError, match=message):
        oolong.transform(written, "text")


NUMBERS = " ".join(map(str, range(600)))


def numbers(condition, text=NUMBERS, **options):
    return [int(word) for word in oolong.transform(condition, text, **options).split()]


def test_windows_and_ngrams():
    windowed = numbers("window-shuffle:4")
    assert windowed != sorted(windowed) == list(range(600))
    assert [number // 4 for number in windowed] == [i // 4 for i in range(600)]
    ngrams = numbers("ngram-shuffle:3")
    assert ngrams != sorted(ngrams) and ngrams == [first + i for first in ngrams[::3] for i in range(3)]


def test_one_permutation_for_each_length():
    order = numbers("fixed-permutation", "0 1 2 3 4 5 6 7")
    assert numbers("fixed-permutation", "10 11 12 13 14 15 16 17") == [10 + i for i in order]
    assert order != numbers("fixed-permutation", "0 1 2 3 4 5 6 7", seed=1)


@pytest.mark.parametrize("name", ["random", "reverse", "fixed-permutation", "ngram-shuffle", "word-swap"])
@pytest.mark.parametrize("strength", [0, 0.3, 1])
def test_strength_is_the_share_of_words_that_move(name, strength):
    shifted = numbers({"shift": name, "strength": strength})
    assert sorted(shifted) == list(range(600))
    assert sum(number != i for i, number in enumerate(shifted)) / 600 == pytest.approx(
        strength, abs=0.06 * bool(strength)
    )


@pytest.mark.parametrize("alphabet", ["cyrillic", "greek", "armenian", "georgian"])
def test_a_change_of_script_loses_nothing(alphabet):
    written = oolong.transform(f"script:{alphabet}", string.ascii_letters)
    assert len(set(written)) == 52 and not any(letter.isascii() for letter in written)
    words = [f"a{i}" for i in range(300)]
    half = oolong.transform({"shift": f"script:{alphabet}", "strength": 0.5}, " ".join(words * 2)).split()
    assert half[:300] == half[300:] and 120 < len(set(half) & set(words)) < 180


@pytest.mark.parametrize("name", ["random", "window-shuffle", "ngram-shuffle", "fixed-permutation"])
def test_chinese_and_japanese_are_reordered(name):
    for text in ("校车把他放下后，他立即给他妈妈打了电话。", "私は昨日コーヒーを飲みました。"):
        shifted = oolong.transform(name, text)
        assert shifted != text and sorted(shifted) == sorted(text)
