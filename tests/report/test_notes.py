"""Each note is printed once, the most serious first, and only one that bears on no score is folded away."""

import lxml.html
import yaml
from stores import grid, make_store, write_record

import oolong
from oolong.common.remarks import Remark
from oolong.planning.resources import Resources


def test_the_page_folds_only_the_remarks_and_jobs_share_a_note(tmp_path):
    store = make_store(tmp_path, grid({"original": 0.9}, seeds=[1]), stale=True)
    notes = [f"Note {i}." for i in range(9)]
    for key in "ab":
        write_record(store, key, "lexicon", notes=["Two pairs are left out.", notes[0]])
    jobs = [*store.manifest()["jobs"], *({"key": key, "needs": []} for key in "ab")]
    store.write_manifest(store.manifest() | {"notes": notes * 2, "remarks": ["A remark."], "jobs": jobs})
    report = oolong.write_report(tmp_path)
    assert "stale" in report.notes[0] and report.notes[1:] == [*notes, "a; b: Two pairs are left out.", "A remark."]
    (box,) = lxml.html.parse(report.path).xpath("//div[@class='notes']")
    assert box.xpath("ul/li/text()") == report.notes[:-1] and box.xpath("details//li/text()") == ["A remark."]


def test_each_command_prints_a_note_once_and_before_any_remark(study, tmp_path, cli, monkeypatch):
    find = Resources.__init__

    def find_with_notes(self, *arguments):
        find(self, *arguments)
        self.notes += [Remark("Harmless."), "Serious.", "Serious."]

    monkeypatch.setattr(Resources, "__init__", find_with_notes)
    monkeypatch.setattr("oolong.api.studies.log", print)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study | {"conditions": ["original"]}))
    for command in ("plan", "prepare", "run"):
        printed = cli(command, "study.yaml")
        assert printed.count("Serious.") == printed.count("Harmless.") == 1
        assert printed.index("Serious.") < printed.index("Harmless.")
