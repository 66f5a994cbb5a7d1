"""Check that a score from code that has since been fixed is marked wherever it shows."""

import csv
import json
import shutil
from pathlib import Path

import lxml.html
import matplotlib.figure
import pytest
from stores import UNFINISHED, grid, make_store, write_record

import oolong
from oolong.report.document import Document
from oolong.report.render.blocks import Figure
from oolong.report.results import read_results
from oolong.report.stale import WARNING

RELEASED = sorted(path.parent for path in Path(__file__).parents[1].glob("fixtures/release-*/*/store.json"))


def stale_column(path):
    return [row["stale"] for row in csv.DictReader(path.read_text().splitlines())]


@pytest.mark.parametrize("stored", RELEASED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_every_file_of_a_released_stores_report_says_that_it_is_stale(tmp_path, stored):
    report = oolong.write_report(shutil.copytree(stored, tmp_path / "store"))
    folder = report.path.parent
    assert {row["stale"] for row in (*report.rows, *report.summary)} == {True}
    assert {value for path in folder.rglob("*.csv") for value in stale_column(path)} == {"True"}
    exports = [*folder.glob("tables/*.tex"), *folder.glob("tables/*.md")]
    assert exports and all(WARNING in path.read_text() for path in exports)
    page = lxml.html.parse(report.path)
    assert WARNING in page.xpath("//section[@id='finding']/p/text()")
    assert all("s" in cell.findtext("sup") for cell in page.xpath("//td[small]"))
    assert "runs are stale" in str(report) and WARNING in str(report)


@pytest.mark.parametrize("stale", [True, False])
def test_a_figure_has_the_warning_drawn_on_it(tmp_path, stale):
    store = make_store(tmp_path, grid({"original": 0.9, "random": 0.8}, tasks=("a", "b")), stale=stale)
    figures = [block for block in Document.of(read_results(store)).blocks if isinstance(block, Figure)]
    assert len(figures) > 1
    for figure in figures:
        figure.draw(canvas := matplotlib.figure.Figure())
        assert (canvas.get_supxlabel() == WARNING) == (WARNING in figure.caption) == stale


def test_in_merged_stores_a_number_is_stale_only_if_a_run_behind_it_is(tmp_path):
    make_store(tmp_path / "old", grid({"original": 0.9}), stale=True)
    make_store(tmp_path / "new", grid({"reverse": 0.8}) | grid({"original": 0.7, "reverse": 0.6}, model="n"))
    report = oolong.write_report(tmp_path / "old", tmp_path / "new", out=tmp_path / "both")
    assert [(row["marks"], row["stale"]) for row in report.summary] == [("s", True), ("", True), *[("", False)] * 2]
    assert [row["stale"] for row in report.rows] == [True] * 3 + [False] * 9
    tables = tmp_path / "both/tables"
    _, reverse, _ = csv.DictReader((tables / "scores-m-t.csv").read_text().splitlines())
    assert "s" not in reverse["direct marks"] and "s" in reverse["drop marks"]
    assert stale_column(tables / "factors-m.csv") == ["True"] and stale_column(tables / "factors-n.csv") == ["False"]
    assert "stale" not in (tables / "scores-n-t.tex").read_text()
    finding, _ = lxml.html.parse(report.path).xpath("//section[@id='finding']/p/text()")
    assert ", stale) under reverse" in finding and finding.endswith("(stale).")


def test_a_report_becomes_stale_when_a_job_that_its_runs_need_does(tmp_path):
    store = make_store(tmp_path, grid({"original": 0.9}, seeds=[1]))
    assert "stale" not in str(oolong.write_report(tmp_path))
    (path,) = tmp_path.glob("jobs/*/record.json")
    record = json.loads(path.read_bytes())
    path.write_text(json.dumps(record | {"versions": record["versions"] | {"shift": 1}}))
    assert oolong.write_report(store.root).summary[0]["stale"]


def test_a_stale_pretraining_job_is_marked_before_any_run_has_finished(tmp_path):
    store = make_store(tmp_path, {("m", "t", "original", "continued", 1, 2e-5): UNFINISHED})
    losses = {"before": 2.0, "after": 1.0}
    measures = {"held_out_loss": losses, "held_out_bits_per_byte": losses}
    write_record(store, "abc", "pretrain", stale=True, steps=4, new_lm_head=[], **measures)
    store.write_manifest(store.manifest() | {"jobs": [{"key": "abc", "needs": []}]})
    assert stale_column(oolong.write_report(tmp_path).path.parent / "tables/pretraining.csv") == ["True"]
