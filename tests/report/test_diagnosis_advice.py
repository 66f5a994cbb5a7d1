"""The diagnosis advises only what brings a measured gain, and nothing from a poor alignment or a model at chance."""

import numpy as np
import pytest

from oolong.report.statistics.bootstrap import Sample, resample_weights
from oolong.report.statistics.diagnosis import Diagnosis
from oolong.report.statistics.panels import Cell

EXAMPLES = 400
ROW = {"kind": "classification", "metric": "accuracy", "evaluation": {"examples": EXAMPLES}}


def cell(accuracy, flags=""):
    right = np.arange(EXAMPLES) < accuracy * EXAMPLES
    scores = np.r_[right.mean(), resample_weights(EXAMPLES) @ right / EXAMPLES]
    return Cell("original", "none", "direct", Sample({1: scores}, (0, 1), {"dev": EXAMPLES}), flags, 0.5, [ROW])


def diagnosis(scores, renamed=None, flags="", **alignment):
    record = {"linked": [0.9, 0.8], "without_links": 0} | alignment
    return Diagnosis(None, "xx", [cell(score, flags) for score in scores], cell(renamed or scores[0]), record)


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ((0.95, 0.9, 0.5, 0.5), "words"),
        ((0.95, 0.6, 0.95, 0.6), "order"),
        ((0.95, 0.9, 0.7, 0.6), "words"),
        ((0.95, 0.75, 0.75, 0.6), "both"),
        ((0.95, 0.1, 0.5, 0.5), "neither"),  # the order costs the most on average, yet reordering gains nothing
        ((0.95, 0.1, 0.5, 0.3), "neither"),  # reordering only reaches the baseline
        ((0.95, 0.5, 0.5, 0.5), "neither"),
        ((0.9, 0.7, 0.9, 0.9), "no gap"),
        ((0.52, 0.3, 0.52, 0.3), "baseline"),
    ],
)
def test_advice_follows_a_measured_gain(scores, verdict):
    a, b, c, d = scores
    found = diagnosis(scores)
    assert found.verdict == verdict
    effects = [found.parts[part].mean for part in ("reordering_gain", "order_cost")]
    assert effects == pytest.approx([c - d, a - b], abs=2 / EXAMPLES)


@pytest.mark.parametrize("fault", [{"linked": [0.4, 0.3]}, {"without_links": 100}, {"renamed": 0.75}])
def test_an_unreliable_alignment_gives_only_the_gap(fault):
    found = diagnosis((0.95, 0.6, 0.95, 0.6), **fault)
    assert found.verdict == "unreliable" and list(found.parts) == ["gap"]


def test_there_is_no_advice_from_intervals_that_leave_out_the_examples():
    assert diagnosis((0.95, 0.6, 0.95, 0.6), flags="e").verdict == "incomplete"
