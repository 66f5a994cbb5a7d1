"""Which adapted models are saved."""

import re

import pytest

import oolong
from oolong.adaptation.checks import BitsPerByte, Retrieval
from oolong.adaptation.record import Record


def outcome(check, scores, **entries):
    try:
        return check.verdict(scores, Record("model", "", 0, {}, {}, **entries)) or "fine"
    except oolong.AdaptationFailed as error:
        return f"refused: {error}"


@pytest.mark.parametrize(
    ("pairs", "before", "after", "expected"),
    [
        (30, 1, 2, "refused.*chance"),
        (30, 0, 5, "refused.*chance"),
        (500, 5, 25, "refused.*chance"),
        (30, 1, 7, "^the adapted model is weak"),
        (30, 1, 20, "^fine"),
        (30, 30, 27, "^adapting brought translations no closer"),  # noise
        (30, 30, 20, "refused.*worse"),
        (500, 500, 485, "^adapting brought translations no closer"),  # the ceiling
        (500, 490, 440, "refused.*worse"),
    ],
)
def test_retrieval_at_chance_or_clearly_below_the_unadapted_models_is_refused(pairs, before, after, expected):
    check = Retrieval.__new__(Retrieval)
    check.translations = [""] * pairs
    scores, unadapted = (dict.fromkeys(("retrieval", "similarity"), found / pairs) for found in (after, before))
    assert re.search(expected, outcome(check, scores, unadapted=unadapted))


@pytest.mark.parametrize(
    ("bits", "steps", "altered", "expected"),
    [
        (1.9, 200, 0, "^fine"),
        (2.05, 200, 0, "^the unadapted model is still"),
        (2.5, 200, 0, "refused.*worse"),
        (2.5, 200, 0.9, "^fine"),  # the original reads the script as unknown tokens
        (2.5, 10, 0, "^the unadapted model is still"),  # a trial
    ],
)
def test_a_trained_model_that_needs_clearly_more_bits_is_refused(bits, steps, altered, expected):
    tokenizers = {"original": {"altered_share": altered}, "new": {"altered_share": 0}}
    entries = {"unadapted": {"selection": 2.0}, "steps": steps, "tokenizers": tokenizers}
    assert re.search(expected, outcome(BitsPerByte.__new__(BitsPerByte), {"selection": bits}, **entries))
