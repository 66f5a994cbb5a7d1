"""What a paper's reviewer would ask of the report's figures and prose, over many shapes of study."""

import itertools
import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import matplotlib.figure
import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.text import Text
from shapes import FACTORS, SHAPES, with_error_rate, write_study

from oolong.report.document import Document
from oolong.report.render import drawing
from oolong.report.render.blocks import Figure, Number, Table
from oolong.report.results import read_results

ESTIMATE = re.compile(r"(-?\d[\d.]*%?)†? \((?:95% CI )?(-?\d[\d.]*%?) to (-?\d[\d.]*%?)")


class Study(NamedTuple):
    shape: dict
    document: Document
    canvases: dict  # the first figure of each kind, laid out, by its name


def laid_out(figure):
    with matplotlib.rc_context(drawing._STYLE):
        canvas = matplotlib.figure.Figure((drawing.WIDTH, figure.height), dpi=72, layout="constrained")
        figure.draw(canvas)
        canvas.draw_without_rendering()
    return canvas


@pytest.fixture(scope="module", params=SHAPES)
def reviewed(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        with_error_rate(monkeypatch)
        document = Document.of(read_results(write_study(tmp_path_factory.mktemp("store"), **SHAPES[request.param])))
        kinds = {block.name.split()[0]: block for block in reversed(document.blocks) if isinstance(block, Figure)}
        yield Study(SHAPES[request.param], document, {kind: laid_out(figure) for kind, figure in kinds.items()})


def paragraph_of(document):
    (text,) = next(section for section in document.sections if section.title == "Finding").paragraphs
    return text


def finding_on(folder, **shape):
    return paragraph_of(Document.of(read_results(write_study(folder, **shape))))


def tables_of(document):
    return [block for block in document.blocks if isinstance(block, Table)]


def numbers_of(document):
    entries = (entry for table in tables_of(document) for row in table.rows for entry in row)
    return [entry for entry in entries if isinstance(entry, Number) and entry.estimate]


def error_bars(axes):
    """Return the box of each error bar in points, as (left, bottom, right, top), with its line's width."""
    collections = (c for c in axes.collections if isinstance(c, LineCollection) and not c.get_gid())
    ends = (axes.transData.transform(segment) for each in collections for segment in each.get_segments())
    return [(*(points.min(0) - 0.75), *(points.max(0) + 0.75)) for points in ends]


def test_no_error_bar_covers_another(reviewed):
    bars = [error_bars(axes) for canvas in reviewed.canvases.values() for axes in canvas.axes]
    assert any(bars)
    for one, other in (pair for boxes in bars for pair in itertools.combinations(boxes, 2)):
        assert one[2] < other[0] or other[2] < one[0] or one[3] < other[1] or other[3] < one[1]


@pytest.mark.parametrize(("xs", "log"), [(range(13), False), ([0, 10, 20, 5000], True), ([7], False)])
def test_lines_with_equal_values_are_set_apart_within_their_own_x(xs, log):
    lines = {name: [(x, drawing.Point(0.5, "", (0.4, 0.6))) for x in xs] for name in "abcde"}
    (axes,) = laid_out(drawing.line_chart(drawing.Heading("", "", ""), lines, "x", "y", log=log)).axes
    centres = np.array([(box[0] + box[2]) / 2 for box in error_bars(axes)]).reshape(5, -1).T
    assert np.diff(centres.ravel()).min(initial=2) > 1.5
    assert centres.mean(1) == pytest.approx(axes.transData.transform([(x, 0.5) for x in xs])[:, 0])


def test_every_axis_of_scores_shows_the_baseline(reviewed):
    names = ("accuracy", "error", "mean score")
    checked = 0
    for axes in (axes for canvas in reviewed.canvases.values() for axes in canvas.axes):
        for i, axis in enumerate((axes.xaxis, axes.yaxis)):
            if axis.get_label_text().startswith(names):
                assert any(list(line.get_data()[i]) == [0.5, 0.5] for line in axes.lines)
                assert min(axis.get_view_interval()) < 0.5 < max(axis.get_view_interval())
                checked += 1
    assert checked


def test_a_condition_with_another_baseline_gets_its_own():
    points = [drawing.Point(0.9, baseline=0.5), drawing.Point(0.8, baseline=0.4)]
    chart = drawing.row_chart(drawing.Heading("", "", ""), "ab", {"": drawing.Series(points, 0.5)}, "x", "baseline")
    (own,) = (canvas := laid_out(chart)).axes[0].collections
    assert own.get_segments()[0] == pytest.approx(np.array([[0.4, 0.6], [0.4, 1.4]]))
    assert [text.get_text() for text in canvas.legends[0].texts] == ["baseline", "own baseline"]


def test_no_label_is_cut_or_covers_another_and_no_legend_covers_the_data(reviewed):
    for name, canvas in reviewed.canvases.items():
        texts = [text for legend in canvas.legends for text in legend.texts]
        for axes in canvas.axes:
            assert not any(legend.get_window_extent().overlaps(axes.bbox) for legend in canvas.legends), name
            texts += [*axes.texts, axes.xaxis.label, axes.yaxis.label]
            for i, axis in enumerate((axes.xaxis, axes.yaxis)):
                low, high = sorted(axis.get_view_interval())
                texts += [label for label in axis.get_ticklabels() if low <= label.get_position()[i] <= high]
        shown = (text for text in texts if text.get_text() and text.get_visible())
        boxes = [(text.get_text(), Text.get_window_extent(text).padded(-0.5)) for text in shown]
        assert all(canvas.bbox.contains(*corner) for _, box in boxes for corner in box.get_points()), name
        assert not [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)], name


def test_a_drop_is_positive_where_the_model_does_worse(reviewed):
    drops = {"original": 0} | reviewed.shape["drops"]
    truth = {name: drop - drops[reviewed.shape.get("reference", "original")] for name, drop in drops.items()}
    signs = {name: np.sign(drop) for name, drop in truth.items() if abs(drop) > 0.04}
    signs |= {f"t ({name})": 1 for name in reviewed.shape.get("sets", ())}  # a gap is a drop too
    rows = [row for row in reviewed.document.summary() if row["repair"] == "none"]
    found = [(row["condition"], row[key]) for row in rows for key in ("drop", "relative_drop")]
    for table in tables_of(reviewed.document):
        for row, (i, title) in itertools.product(table.rows, enumerate(table.header)):
            if (title in ("drop", "relative", "gap") or table.name.startswith("heat")) and isinstance(row[i], Number):
                found += [(label, row[i].value) for label in row[:i] if isinstance(label, str)]
    for kind in reviewed.canvases.keys() & {"scores", "sets", "heat"}:
        (axes,) = reviewed.canvases[kind].axes
        rows = [label.get_text() for label in axes.get_yticklabels()]
        for text in (text for text in axes.texts if text.get_text().endswith("%")):
            found.append((rows[round(getattr(text, "xy", text.get_position())[1])], float(text.get_text()[:-1])))
    for name in signs:
        pattern = rf"(-?[\d.]+)†? \([^)]*\) under {re.escape(name)}[ ,.]"
        found += [(name, float(value)) for value in re.findall(pattern, paragraph_of(reviewed.document))]
    checked = [np.sign(value) == signs[name] for name, value in found if name in signs and value is not None]
    assert all(checked) and bool(checked) == bool(signs)


def test_one_quantity_has_one_interval_and_one_mark_in_every_table(reviewed):
    shown = defaultdict(set)
    for number in numbers_of(reviewed.document):
        # Two estimates are of one quantity if they agree on every seed, and over the resamples.
        key = tuple(np.round([*number.estimate.by_seed, number.estimate.example_error], 10))
        shown[key].add((number.digits, replace(number, is_brief=False).interval, "*" in number.marks))
    assert shown and all(len(forms) == 1 for forms in shown.values())


def test_the_figures_and_the_finding_have_the_numbers_of_the_tables(reviewed):
    numbers = numbers_of(reviewed.document)
    intervals = np.array([(number.estimate.low, number.estimate.high) for number in numbers])
    for axes in (axes for canvas in reviewed.canvases.values() for axes in canvas.axes):
        for box in error_bars(axes):
            ends = axes.transData.inverted().transform(np.reshape(box, (2, 2)) + np.array([[0.75], [-0.75]]))
            assert any(np.isclose(intervals, np.sort(ends[:, i])).all(1).any() for i in range(2))
    in_tables = {tuple(format(v, n.style) for v in (n.value, n.estimate.low, n.estimate.high)) for n in numbers}
    text = re.sub(r"wins back .*? costs", "", paragraph_of(reviewed.document))  # no table has this share
    assert set() < set(ESTIMATE.findall(text)) <= in_tables


def test_the_finding_is_one_short_paragraph_that_names_no_drop_of_zero(reviewed):
    text = paragraph_of(reviewed.document)
    assert len(ESTIMATE.sub("", text).split()) <= 140
    assert text.count("95% CI") == (2 if len(ESTIMATE.findall(text)) == 2 else 1)
    assert not re.search(r"0\.000†? \(|largest", text)


ANSWERS = [
    ("factorial", "as with case. The runs show that random costs more than joined."),
    ("factorial", "Neither random nor joined clearly changes what the other costs"),
    ("factorial", "random and case cost less than the sum of their costs: their interaction is -0."),
    ("factorial", "for each doubling"),
    ("many shifts", "word identity costs more than"),
    ("many shifts", "Continued pretraining recovers 5"),
    ("no effect", "The drop is not significant under reverse or random"),
    ("close", "random and reverse cost more than joined, but rank them no further."),
    ("improvement", "A negative drop is an improvement, as with cleaned."),
    ("lower is better", "so a rise counts as a drop"),
    ("models", "Across 6 models, the drop under reverse is between"),
    ("languages", "adapted scores better than plain. The gap from en to the other 2 sets is between"),
    ("sizes alone", "with 100 examples."),
    ("one seed", "neither tested nor ranked"),
    ("repairs", "The blind repair decipher recovers 5"),
    ("dose", "under random 0.25"),
    ("reference", "Under reverse, m scores"),
]


def test_the_finding_answers_what_the_design_asks(reviewed):
    answers = [answer for name, answer in ANSWERS if SHAPES[name] is reviewed.shape]
    assert answers and not [answer for answer in answers if answer not in paragraph_of(reviewed.document)]


@pytest.mark.parametrize(
    ("drops", "answer", "share"),
    [
        ((0.2, 0, 0.05), "less than the sum", 75),
        ((0.2, -0.05, 0.05), "less than the sum", 50),  # case gains .05 in any order
        ((0.2, 0.1, 0.2), "less than the sum", None),  # random costs as much as before
        ((0.1, 0.05, 0.15), "Neither random nor case", None),
        ((0.1, 0.05, 0.3), "more than the sum", None),
        ((0.4, 0.4, 0.4), "no further to fall", None),
    ],
)
def test_a_shift_wins_back_a_cost_only_if_adding_it_raises_the_score(tmp_path, drops, answer, share):
    text = finding_on(tmp_path, drops=dict(zip(("random", "case", "random+case"), drops, strict=True)), factors=FACTORS)
    won = [int(value) for value in re.findall(r"Adding case wins back (\d+)% .* of what random costs", text)]
    assert answer in text and won == ([pytest.approx(share, abs=5)] if share else [])


@pytest.mark.parametrize(
    "shape",
    [
        {"drops": {"reverse": 0.1, "random": 0.1, "joined": 0.1}},
        {"drops": {"reverse": 0.1, "random": 0.3}, "seeds": [1]},
        {"drops": {}, "models": {"a": 0, "b": 0.002, "c": 0}},
        {"drops": {}, "models": {"a": 0, "b": 0.2}, "seeds": [1]},
    ],
)
def test_the_finding_does_not_rank_what_it_cannot_tell_apart(tmp_path, shape):
    text = finding_on(tmp_path, **shape)
    assert not re.search("more than|better than|most|best", text) and re.search("can't tell|nor ranked", text)


def test_only_claims_that_the_study_can_test_are_listed(reviewed):
    claims = [row for table in tables_of(reviewed.document) if table.name.startswith("claims") for row in table.rows]
    assert bool(claims) == (reviewed.shape is SHAPES["many shifts"])
    assert all(verdict != "not tested" and "CoLA" not in claim and "XNLI" not in claim for claim, verdict, _ in claims)
