"""Check that the report leads with what matters, and that its figures show what its numbers say."""

import csv
import json
import re

import lxml.html
import matplotlib.figure
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.stats
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from stores import correct_answers, grid, make_store, write_record

import oolong
from oolong.report.document import Document
from oolong.report.render import drawing, fonts
from oolong.report.render.blocks import Figure
from oolong.report.results import read_results
from oolong.store.folder import Store

OWN = {"typos": [{"shift": "noise", "rate": 0.3}], "half random": [{"shift": "random", "strength": 0.5}]}


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def study(folder, scores, shifts=OWN, sets=None, seeds=(1, 2, 3), examples=400, task="reviews"):
    """Write a store. `shifts` defines the conditions that are labels; `sets` gives each set's loss and gold labels."""
    sets = sets or {"dev": (0, np.arange(examples) % 2)}
    runs = grid({"_" * (name in shifts) + name: score for name, score in scores.items()}, [task], seeds)
    store = make_store(folder, runs, examples)
    manifest = json.loads((folder / "store.json").read_bytes())
    for run in manifest["runs"]:
        run["condition"], evaluations, tables = run["condition"].removeprefix("_"), {}, []
        for name, (loss, gold) in sets.items():
            noise = np.random.default_rng([*repr((run["condition"], run["seed"], name)).encode()]).normal(0, 0.008)
            right = correct_answers(scores[run["condition"]] - loss + noise, len(gold), name, run["seed"])
            tables.append(pa.table({"gold": gold, "prediction": np.where(right, gold, 1 - gold)}))
            result = {"scores": {"accuracy": right.mean()}, "baseline": {"accuracy": 0.5}}
            evaluations[name] = result | {"examples": len(gold), "constant": False, "truncated": 0}
        pq.write_table(pa.concat_tables(tables), store.folder(run["key"]) / "predictions.parquet")
        edit_json(store.folder(run["key"]) / "record.json", lambda record: record.update(evaluations=evaluations))  # noqa: B023
    manifest["eval_sets"] = {task: list(sets)}
    manifest["conditions"] = {name: shifts.get(name) or manifest["conditions"][name] for name in scores}
    (folder / "store.json").write_text(json.dumps(manifest))
    return folder


def add_jobs(folder, kind, records):
    """Make each condition's runs depend on a job of that kind, with the given record. Return the jobs' folders."""
    manifest, store, folders = json.loads((folder / "store.json").read_bytes()), Store(folder), {}
    for i, (condition, record) in enumerate(records.items()):
        key = f"abc{i}"
        write_record(store, key, kind, title=condition, **record)
        folders[condition] = store.folder(key)
        manifest["jobs"].insert(0, {"key": key})
        for run in (run for run in manifest["runs"] if run["condition"] == condition):
            edit_json(store.folder(run["key"]) / "record.json", lambda record: record["needs"].append(key))  # noqa: B023
    (folder / "store.json").write_text(json.dumps(manifest))
    return folders


def finding_of(report):
    return lxml.html.parse(report.path).xpath("//section[@id='finding']/p/text()")


def table_of(report, name):
    with (report.path.parent / f"tables/{name}.csv").open() as file:
        return list(csv.DictReader(file))


def figures_of(folder):
    blocks = Document.of(read_results(Store(folder))).blocks
    return [block for block in blocks if isinstance(block, Figure) and block.name != "main"]


def drawn(figure):
    canvas = matplotlib.figure.Figure((drawing.WIDTH, figure.height), layout="constrained")
    figure.draw(canvas)
    return canvas


def test_the_finding_leads_with_the_largest_effects_by_their_labels(tmp_path):
    scores = {"original": 0.9, "reverse": 0.89, "word-swap": 0.85, "half random": 0.75, "typos": 0.6}
    report = oolong.write_report(study(tmp_path, scores))
    text, rows = finding_of(report)[0], {row["condition"]: row for row in report.summary}
    assert text.index("typos") < text.index("half random") < text.index("word-swap") < text.index("reverse")
    means = report.to_frame().groupby("condition").score.mean()
    assert text.startswith(f"With no shift, m scores {means['original']:.3f}")
    for name in ("typos", "half random", "word-swap"):
        drop, row = means["original"] - means[name], rows[name]
        assert f"{drop:.3f} ({row['drop_low']:.3f} to {row['drop_high']:.3f}) under {name}" in text


def test_a_gain_and_a_plug_in_whose_strength_is_a_word_are_reported(tmp_path):
    shifts = {"cleaned": [{"shift": "clean", "strength": "high"}]}
    report = oolong.write_report(study(tmp_path, {"original": 0.7, "reverse": 0.68, "cleaned": 0.9}, shifts))
    assert re.search(r"The drop is -0\.\d+ \(-0\.\d+ to -0\.\d+\) under cleaned", finding_of(report)[0])
    assert [row["factor"] for row in table_of(report, "factors-m")] == ["word order", "cleaned"]


@pytest.mark.parametrize(("loss", "ending"), [(0.2, "."), (0.01, ", which is not significant.")])
def test_a_single_gap_is_given_with_its_size_even_if_it_is_not_significant(tmp_path, loss, ending):
    gold = np.arange(400) % 2
    report = oolong.write_report(study(tmp_path, {"original": 0.8}, sets={"en": (0, gold), "xx": (loss, gold)}))
    size = re.search(r"is lower on xx than on en by (\S+) \(95% CI (\S+) to (\S+)\)(.*?\.)", finding_of(report)[0])
    (row,) = table_of(report, "gaps")
    assert size.groups()[:3] == tuple(f"{float(row[column]):.3f}" for column in ("gap", "gap low", "gap high"))
    assert size[4] == ending


def test_the_gap_between_sets_is_paired_only_where_they_have_the_same_examples(tmp_path):
    gold = np.arange(400) % 2
    sets = {"en": (0, gold), "translated": (0.1, gold), "other": (0.1, np.sort(gold))}
    report = oolong.write_report(study(tmp_path, {"original": 0.7}, sets=sets, seeds=[1]))
    (text,) = (paragraph for paragraph in finding_of(report) if "gap from en" in paragraph)
    predictions = pq.read_table(next(tmp_path.glob("jobs/*/predictions.parquet")))
    english, *others = np.equal(predictions["gold"], predictions["prediction"]).reshape(3, -1).astype(float)
    for name, right, test in zip(list(sets)[1:], others, (scipy.stats.ttest_rel, scipy.stats.ttest_ind), strict=True):
        shown = re.search(rf"(\S+)† \((\S+) to (\S+)\) on {name}", text).groups()
        expected = (english - right).mean(), *test(english, right).confidence_interval()
        assert [*map(float, shown)] == pytest.approx(expected, abs=0.01)
    assert [row["paired"] for row in table_of(report, "gaps")] == ["yes", "no"]


def test_an_effect_has_one_rounding_in_the_finding_the_tables_and_the_figures(tmp_path):
    sets = {name: (0, np.arange(400) % 2) for name in ("en", "de")}
    report = oolong.write_report(study(tmp_path, {"original": 0.9, "reverse": 0.86}, sets=sets))
    shares = {f"{row['relative_drop']:.1%}" for row in report.summary if row["drop"]}
    page = " ".join(lxml.html.parse(report.path).xpath("//section[@id!='method-and-settings']//text()"))
    labels = " ".join(text.get_text() for figure in figures_of(tmp_path) for text in drawn(figure).axes[0].texts)
    for text in (page, labels):
        assert set(re.findall(r"[\d.]+%", text)) - {"95%"} == shares


@pytest.mark.parametrize(
    ("task", "condition", "is_shown"),
    [
        ("glue/sst2", "reverse", True),
        ("glue/sst2", "window-shuffle", False),
        ("xnli/de", "window-shuffle", False),
        ("reviews", "reverse", False),
    ],
)
def test_only_a_study_that_repeats_the_paper_is_set_beside_it(tmp_path, task, condition, is_shown):
    make_store(tmp_path, grid({"original": 0.9, condition: 0.8}, tasks=[task]))
    assert ("Beside the published study" in oolong.write_report(tmp_path).path.read_text()) == is_shown


def test_figures_show_each_seed_and_interval_within_the_metrics_range_and_clear_of_labels(tmp_path):
    report = oolong.write_report(study(tmp_path, {"original": 0.99, "half random": 0.6}, seeds=[1, 2], examples=30))
    bars, dose = (drawn(figure) for figure in figures_of(tmp_path))
    for canvas, axis in ((bars, 0), (dose, 1)):
        (axes,) = canvas.axes
        whiskers, dots = axes.collections
        assert sorted(dots.get_offsets()[:, axis]) == sorted(row["score"] for row in report.rows)
        ends = np.array([segment[:, axis] for segment in whiskers.get_segments()])
        assert ends == pytest.approx(np.array([[row["score_low"], row["score_high"]] for row in report.summary]))
        low, high = (axes.get_xlim(), axes.get_ylim())[axis]
        assert 0 <= low <= ends.min() and ends.max() <= high <= 1
    bars.draw_without_rendering()
    label, _ = (text.get_window_extent() for text in bars.axes[0].texts)
    assert bars.axes[0].bbox.x1 < label.x0 and label.x1 <= bars.bbox.x1


@pytest.fixture
def install_font(monkeypatch, tmp_path):
    """Hide the system's fonts, and return a function that installs one with the given letters."""
    paths, manager = [], font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [font for font in manager.ttflist if "mpl-data" in font.fname])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)

    def forget():
        fonts.installed_families.cache_clear()
        fonts._family_for.cache_clear()

    def install(letters):
        pen, builder, glyphs = TTGlyphPen(None), FontBuilder(1000), [".notdef", "triangle"]
        pen.moveTo((0, 0)), pen.lineTo((300, 600)), pen.lineTo((600, 0)), pen.closePath()
        builder.setupGlyphOrder(glyphs)
        builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
        builder.setupGlyf(dict.fromkeys(glyphs, pen.glyph()))
        builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (700, 0)))
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Triangles"})
        builder.setupOS2(usWeightClass=400)
        builder.setupPost()
        builder.save(tmp_path / "triangles.ttf")
        paths.append(str(tmp_path / "triangles.ttf"))
        forget()

    forget()
    yield install
    forget()


@pytest.mark.draws
@pytest.mark.filterwarnings("error:Glyph .* missing")
def test_a_label_is_drawn_in_a_font_that_has_it_or_else_as_a_number(tmp_path, install_font):
    shifts = {label: [{"shift": "own"}] for label in ("उलटा क्रम", "عكس", "no 空格")}
    folder = study(tmp_path / "store", {"original": 0.9} | dict.fromkeys(shifts, 0.7), shifts)

    def labels_and_caption():
        (figure,) = figures_of(folder)
        return [label.get_text() for label in drawn(figure).axes[0].get_yticklabels()][1:], figure.caption

    labels, caption = labels_and_caption()
    assert labels == ["[1]", "عكس", "no [2]"] and "[1] is \u2068उलटा क्रम\u2069; [2] is \u2068空格\u2069" in caption
    assert "No installed font can draw उलटा क्रम, 空格" in oolong.write_report(folder).notes[-1]
    install_font("उलटाक्रम空格")
    labels, caption = labels_and_caption()
    assert labels == list(shifts) and "font" not in caption and not oolong.write_report(folder).notes
    assert b"Triangles" in next(folder.glob("report/figures/*.pdf")).read_bytes()


def tokenized(unknown, examples=100):
    split = {"examples": examples, "tokens": 2000, "truncated_examples": 0, "truncated_tokens": 0}
    return {"settings": {"tokenizer": "t"}, "splits": {"train": split | {"unknown_tokens": unknown}}}


@pytest.mark.parametrize("control", [0, 7])
def test_a_marker_that_the_tokenizer_lacks_is_noted(tmp_path, control):
    study(tmp_path, {"original": 0.9, "reverse": 0.8, "typos": 0.7})
    add_jobs(
        tmp_path, "tokenize", {"original": tokenized(control), "reverse": tokenized(control), "typos": tokenized(100)}
    )
    (note,) = (report := oolong.write_report(tmp_path)).notes
    assert note.startswith("m, typos: 100 tokens of reviews (5.0%") and f"against {control} with no shift" in note
    assert float(table_of(report, "lengths")[-1]["unknown tokens"]) == 0.05


def test_a_stale_count_of_unknown_tokens_is_neither_shown_nor_noted(tmp_path):
    study(tmp_path, {"original": 0.9, "typos": 0.7})
    add_jobs(tmp_path, "tokenize", {"original": tokenized(0), "typos": tokenized(100) | {"stale": True}})
    report = oolong.write_report(tmp_path)
    assert [row["unknown tokens"] for row in table_of(report, "lengths")] == ["0.0", ""] and not report.notes


@pytest.mark.parametrize("is_recorded", [True, False])
def test_pretraining_compares_conditions_in_bits_per_byte(tmp_path, is_recorded):
    study(tmp_path, {"original": 0.9, "typos": 0.8})
    edit_json(tmp_path / "store.json", lambda manifest: [run.update(regime="continued") for run in manifest["runs"]])
    losses = {"original": (4.0, 1.5), "typos": (3.0, 4.5)}  # per token, and in bits per byte
    records = {
        name: {"steps": 4, "new_lm_head": [], "held_out_loss": {"before": 2 * loss, "after": loss}}
        | ({"held_out_bits_per_byte": {"before": 2 * bits, "after": bits}} if is_recorded else {"format": 1})
        for name, (loss, bits) in losses.items()
    }
    for name, folder in add_jobs(tmp_path, "pretrain", records).items():
        pq.write_table(pa.table({"loss": [losses[name][0]] * 4}), folder / "curve.parquet")
    rows, curve = (
        {row["job"]: row for row in table_of(oolong.write_report(tmp_path), "pretraining")},
        figures_of(tmp_path)[-1],
    )
    assert rows["typos"]["bits per byte after"] == ("4.5" if is_recorded else "not recorded")
    assert ("loss after" in rows["typos"]) == ("which condition is harder" in curve.caption) == (not is_recorded)
    assert [line.get_ydata()[0] for line in drawn(curve).axes[0].lines] == [
        pair[is_recorded] for pair in losses.values()
    ]


@pytest.mark.parametrize("name", ["index.html", "summary.csv", "tables/factors-m.tex", "report.json"])
def test_a_truncated_or_edited_file_is_written_again(tmp_path, name):
    make_store(tmp_path / "store", grid({"original": 0.9, "reverse": 0.8}))
    oolong.write_report(tmp_path / "store", out=tmp_path / "out")
    whole = (path := tmp_path / "out" / name).read_bytes()
    for damaged in (whole[: len(whole) // 2], whole.replace(b"0.", b"1.")):
        path.write_bytes(damaged)
        oolong.write_report(tmp_path / "store", out=tmp_path / "out")
        assert path.read_bytes() == whole != damaged
