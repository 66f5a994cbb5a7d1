"""Labels stay with their words under every shift."""

import random
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oolong import InputError
from oolong.data.examples import Answers, Example, TaggedWords
from oolong.data.text.offsets import AlignedText, attach_offsets
from oolong.data.text.words import ROOT, split_words, tree_word
from oolong.shifts.base import SearchPaths, ShiftContext, TextShift
from oolong.shifts.condition import Condition, Rewriter, needs_parse
from oolong.shifts.registry import BUILTIN, Registry
from oolong.tasks.kinds.registry import KINDS
from oolong.tasks.label_projection import GATHERED, LOST, SPANS, TORN, LabelProjector
from oolong.tasks.metrics.question_answering import answer_words
from oolong.tasks.tags import entities

# split-pieces needs a model, so tests/shifts/test_options.py follows its tags. Morphology has tests of its own.
TEXT_SHIFTS = [
    name
    for name, shift in BUILTIN.items()
    if issubclass(shift, TextShift) and name != "split-pieces" and shift.factor != "morphology"
]
LEXICON = Path(__file__).parents[1] / "fixtures/lexicon.tsv"
WRITTEN = {"galactic": "galactic:ja@N+fr@V", "gloss": {"shift": "gloss", "lexicon": str(LEXICON)}}
CONDITIONS = [
    *(WRITTEN.get(name, name) for name in TEXT_SHIFTS),
    ["random", "word-swap", "script:greek"],
    ["script", "split-punctuation", "reverse"],
    ["word-swap", "head-final"],
    {"shift": "random", "unit": "sentence", "strength": 0.5},
]
WORDS = ["the", "The", "cat", "Paris,", "don't", "U.S.", "naïve", "İz", "(big)", "1", ".", "!", "猫", "über-cool", "x"]
quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12)


def shifts_of(written, plugins=()):
    return Condition.parse(written, Registry(plugins)).located(SearchPaths(Path.cwd())).text_shifts


def rewriter(shifts, seed):
    return Rewriter(shifts, ShiftContext(seed, lambda: Counter(WORDS)))


def tree(words, rng):
    order = rng.sample(range(len(words)), len(words))
    heads = {word: rng.choice(order[:i]) if i else ROOT for i, word in enumerate(order)}
    labels = [("NOUN", "obj"), ("VERB", "advcl"), ("ADJ", "amod")]
    return [tree_word(form, i, 0, heads[i], *rng.choice(labels)) for i, form in enumerate(words)]


def spelt(written, word, seed, trees):
    """One word as the condition's respelling shifts write it, found without any tracing."""
    respelling = ("word-swap", "script", "split-punctuation", "gloss")
    shifts = [shift for shift in shifts_of(written) if shift.name in respelling]
    return rewriter(shifts, seed).fields([word], trees and [[tree_word(word, 0, 0, ROOT, "X", "root")]])[0]


@pytest.mark.parametrize("written", CONDITIONS, ids=str)
@quick
@given(sentences, st.integers(0, 99), st.booleans(), st.booleans())
def test_a_tag_is_read_where_its_word_went(written, words, seed, whole, parsed):
    shifts, rng = shifts_of(written), random.Random(seed)
    trees = [tree(words, rng)] if parsed or needs_parse(shifts) else None
    tags = [rng.choice(["O", "B-X", "I-X"]) for _ in words]
    example = Example(0, (" ".join(words),), TaggedWords(words, tags))
    row = KINDS["tagging"].shift_example(example, trees, LabelProjector(rewriter(shifts, seed), Counter(), True, whole))
    (text,), anchors = row["text"], row["anchors"]

    assert (row["original"], row["label"], len(set(anchors))) == (words, tags, len(words))
    for word, anchor in zip(words, anchors, strict=True):
        assert text.startswith(spelt(written, word, seed, trees).split()[0], anchor)
    plain = rewriter(shifts, seed).fields(example.fields, trees)[0]
    assert sorted(text.replace(" ", "")) == sorted(plain.replace(" ", "")) if whole else text == plain
    for _, start, end in entities(tags) if whole else ():
        unit = "".join(spelt(written, word, seed, trees) for word in words[start:end])
        assert text[anchors[start] :].replace(" ", "").startswith(unit.replace(" ", ""))


@pytest.mark.parametrize("written", CONDITIONS, ids=str)
@quick
@given(sentences, st.integers(0, 99), st.booleans())
def test_the_right_span_of_a_shifted_passage_is_the_original_answer(written, words, seed, whole):
    shifts, rng = shifts_of(written), random.Random(seed)
    first = rng.randrange(len(words))
    answer = " ".join(words[first : rng.randint(first + 1, len(words))])
    start, passage = len(" ".join([*words[:first], ""])), " ".join(words)
    trees = [tree(["who"], rng), tree(words, rng)] if needs_parse(shifts) else None
    counts, example = Counter(), Example(0, ("who", passage), Answers([answer], (start, start + len(answer))))
    row = KINDS["qa"].shift_example(example, trees, LabelProjector(rewriter(shifts, seed), counts, True, whole))
    found = AlignedText(row["text"][1], passage, row["starts"], row["ends"]).original_text(*row["span"])
    if whole:
        assert found == answer
    else:  # punctuation may have come between its words
        letters, right = (Counter(filter(str.isalnum, text)) for text in (found, answer))
        assert letters <= right if counts[TORN] else letters == right


def test_spans_that_a_shift_touches_are_counted():
    words, tags = ["New", "York", "is", "near", "New", "Jersey", "Bob"], ["B-L", "I-L", "O", "O", "B-L", "I-L", "B-P"]
    example = Example(0, (" ".join(words),), TaggedWords(words, tags))
    for whole, text, count in (
        (True, "Bob New Jersey near is New York", {GATHERED: 2}),
        (False, "Bob Jersey New near is York New", {TORN: 0}),
    ):
        counts = Counter()
        row = KINDS["tagging"].shift_example(
            example, None, LabelProjector(rewriter(shifts_of("reverse"), 0), counts, True, whole)
        )
        assert (row["text"], dict(counts)) == ([text], {SPANS: 3} | count)


def test_a_unit_is_as_likely_to_land_anywhere_as_a_word():
    passage = "a b c d e f g h"
    firsts = Counter(
        rewriter(shifts_of("random"), seed).rewrite_with_offsets([passage], None, [(4, 11)]).last_field.text[0]
        for seed in range(600)
    )
    assert set(firsts) == set("abcgh") and 90 < firsts["c"] < 150


def test_answers_inside_words_and_without_spaces():
    for written, passage, answer in (
        ("reverse", "He left (in 1901), alone.", "1901"),
        ("word-swap", "He left (in 1901), alone.", "in 1901"),
        ("script", "Café-goers left.", "goers"),
        (["script", "reverse"], "黑豹队在Café只丢了308分，排名第六。", "308分"),
    ):
        span = (passage.index(answer), passage.index(answer) + len(answer))
        traced = rewriter(shifts_of(written), 0).rewrite_with_offsets([passage]).last_field
        (stretch,) = traced.fragments(span)
        assert answer_words(traced.original_text(*stretch)) == answer_words(answer)


def test_a_parsers_own_spelling_is_traced_to_the_text():
    traced = attach_offsets(split_words("Il vient de le parc ."), "Il vient du parc.")
    assert [word.extent for word in traced] == [(0, 2), (3, 8), (9, 11), (10, 11), (12, 16), (16, 17)]


def test_a_users_shift_may_add_drop_and_respell_words_but_not_lose_them(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import oolong\n"
        "@oolong.shift\ndef loud(words): return [w.upper() for w in reversed(words)]\n"
        "@oolong.shift\ndef careful(words): return ['so', *(w.respell(w.upper() + '!') for w in reversed(words))]\n"
        "@oolong.shift\ndef short(words): return words[1:]\n"
    )
    example, counts = Example(0, ("a cat",), TaggedWords(["a", "cat"], ["D", "N"])), Counter()

    def shifted(name):
        row = KINDS["tagging"].shift_example(
            example, None, LabelProjector(rewriter(shifts_of(name, [tmp_path / "mine.py"]), 0), counts)
        )
        return row["text"][0], row["anchors"]

    assert shifted("careful") == ("so CAT! A!", [8, 3])
    assert shifted("short") == ("cat", [-1, 0]) and counts == {LOST: 1}
    with pytest.raises(InputError, match=r"word\.respell"):
        shifted("loud")


def test_tagged_words_stay_whole_in_a_script_without_spaces():
    words = ["นายกรัฐมนตรี", "เดินทาง", "ไป", "กรุงเทพ"]
    example = Example(0, (" ".join(words),), TaggedWords(words, ["N", "V", "V", "N"]))
    row = KINDS["tagging"].shift_example(example, None, LabelProjector(rewriter(shifts_of("reverse"), 0), Counter()))
    assert row["text"] == [" ".join(reversed(words))]
