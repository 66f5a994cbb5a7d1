"""Recognising evaluation text in other text."""

import pytest

from oolong.data.text.overlap import TextIndex

PASSAGE = "The river rises in the hills above the town. It runs east for forty miles, and then it joins the sea."
INDEX = TextIndex(
    ["I do n't like it .", "A gripping film about two brothers", "Dull", "👍", "", "我们明天去北京看朋友。", PASSAGE]
)


@pytest.mark.parametrize(
    "line",
    [
        "I don't like it.",
        "dull!",
        "👍",
        "17\tA GRIPPING film, about two brothers\tpositive",
        "We saw it twice. A gripping film about two brothers. Go and see it.",
        "It runs east for forty miles,",
        "As we know, the river rises in the hills above the town; it runs east for ever.",
        "他说：我们明天去北京看朋友，好吗？",
    ],
)
def test_a_line_with_evaluation_text_is_recognised(line):
    assert line in INDEX


@pytest.mark.parametrize(
    "line",
    ["", "...", "a dull day", "the town", "A gripping film about two sisters", "She lives in the hills above the town"],
)
def test_a_common_phrase_is_not_evaluation_text(line):
    assert line not in INDEX
