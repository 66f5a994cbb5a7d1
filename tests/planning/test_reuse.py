"""A stored result is reused exactly when it still holds."""

import json
import shutil
import sys
from pathlib import Path

import golden
import pytest
import tiny
from sklearn.metrics import f1_score

import oolong

READ = "import os, pathlib, oolong\nHERE = pathlib.Path(__file__).parent\n"
DROP = "    return [word for word in words if word != {}]\n"
SHIFT = "@oolong.shift\ndef mine(words{}):\n"
FACTORY = "def make(stop):\n    def inner(words):\n        return [w for w in words if w != stop]\n    return inner\n"
# By case: the plug-in, its options, and the file to edit. Each drops the word "king", until that is edited to "queen".
HIDDEN = {
    "list option": (SHIFT.format(", files: list[str]") + DROP.format("open(files[0]).read()"), {"files": ["lib/stop"]}),
    "mapping option": (SHIFT.format(", by: dict") + DROP.format("open(by['en']).read()"), {"by": {"en": "lib/stop"}}),
    "string option": (SHIFT.format(", file: str") + DROP.format("open(file).read()"), {"file": "lib/stop"}),
    "built path": (SHIFT.format("") + DROP.format("(HERE / 'lib' / ('st' + 'op')).read_text()"), {}),
    "sys.path": ("import far_helper\n" + SHIFT.format("") + DROP.format("far_helper.STOP"), {}),
    "late import": (SHIFT.format("") + "    import far_helper\n" + DROP.format("far_helper.STOP"), {}),
    "factory": ("from near_helper import make\nmine = oolong.shift(make('king'))\n", {}),
    "environment": (SHIFT.format("") + DROP.format("os.environ['STOP_WORD']"), {}),
}


def to_run(study, out):
    return [job["title"] for job in oolong.plan(study, out)["jobs"] if job["state"] != "cached"]


@pytest.fixture
def with_plugin(study, tmp_path, monkeypatch):
    """Returns the study of one of the cases, whose hidden input is `word`."""
    (tmp_path / "lib").mkdir()
    (tmp_path / "near_helper.py").write_text(FACTORY)
    (tmp_path / "dev.csv").write_text((tmp_path / "dev.csv").read_text() + f"the king saw the queen,{tiny.LABELS[0]}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "lib")

    def write(case, word):
        source, options = HIDDEN[case]
        (tmp_path / "mine.py").write_text(READ + source.replace("king", word))
        (tmp_path / "lib/stop").write_text(word)
        (tmp_path / "lib/far_helper.py").write_text(f"STOP = {word!r}")
        monkeypatch.setenv("STOP_WORD", word)
        conditions = ["original", {"shift": "mine", "label": "mine", **options}]
        return study | {"models": "scratch", "plugins": "mine.py", "conditions": conditions}

    return write


@pytest.mark.parametrize("case", HIDDEN)
def test_whatever_changes_a_plug_ins_output_reruns_its_jobs(with_plugin, case, out):
    assert not oolong.run(with_plugin(case, "king"), out).failures
    assert to_run(with_plugin(case, "king"), out) == []
    titles = to_run(with_plugin(case, "queen"), out)
    assert len(titles) == 3 and all("mine" in title for title in titles)
    assert "far_helper" not in sys.modules


def test_both_versions_of_a_plug_ins_text_stay_usable_and_survive_pruning(with_plugin, out):
    for word in ("king", "queen"):
        assert not oolong.run(with_plugin("built path", word), out).failures
    assert to_run(with_plugin("built path", "king"), out) == to_run(with_plugin("built path", "queen"), out) == []
    oolong.prune(out, "earlier")
    assert to_run(with_plugin("built path", "queen"), out) == []


def test_a_text_stored_without_its_hash_is_compared_too(with_plugin, out):
    oolong.run(with_plugin("built path", "king"), out)
    for path in out.glob("jobs/*/record.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if "digest" not in k}))
    assert to_run(with_plugin("built path", "king"), out) == [] != to_run(with_plugin("built path", "queen"), out)


@pytest.mark.parametrize("case", ["built path", "factory"])
def test_a_joint_report_pools_only_the_seeds_of_the_same_plug_in(with_plugin, tmp_path, case):
    for store, seed, word in (("a", 1, "king"), ("b", 2, "king"), ("c", 3, "queen")):
        oolong.run(with_plugin(case, word) | {"seeds": seed}, store)

    def seeds(*stores):
        return {row["condition"]: row["seeds"] for row in oolong.write_report(*stores, out="".join(stores)).summary}

    assert seeds("a", "b") == {"original": 2, "mine": 2}
    assert seeds("a", "c") == {"original": 1, "mine [a]": 1, "mine [c]": 1}  # scores use the seeds of their drops


def test_a_tokenizer_setting_outside_its_json_changes_the_tokens_key(study, zoo, tmp_path, out):
    folder = shutil.copytree(zoo.subword_folder("roberta"), tmp_path / "model")

    def tokenise_keys():
        return {
            job["key"] for job in oolong.plan(study | {"models": [folder]}, out)["jobs"] if job["kind"] == "tokenize"
        }

    before, config = tokenise_keys(), folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"split_special_tokens": True}))
    assert before.isdisjoint(tokenise_keys())


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The study of a store that the first release wrote."""
    monkeypatch.chdir(shutil.copytree(golden.FOLDER.parent / "format-1", tmp_path / "released"))
    return Path("scores.yaml")


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("eval: dev.conllu", "eval: renamed.conllu", "renamed"),
        ("eval: dev.conllu", "eval: {test: dev.conllu}", "test"),
        ("eval: dev.conllu", "eval: dev.conllu, text: text", "dev"),
        ("eval: dev.conllu", "eval: {x: dev.conllu}, text: text, label: label", "x"),
    ],
)
def test_renaming_a_set_or_writing_a_default_retrains_nothing(released, old, new, name):
    shutil.copy("dev.conllu", "renamed.conllu")
    Path("model/notes.txt").write_text("Trained last week.")
    scores = [row["score"] for row in oolong.write_report("scores").rows]
    released.write_text(released.read_text().replace(old, new))
    assert to_run(released, "scores") == []
    report = oolong.run(released, "scores")
    assert [(row["eval_set"], row["score"]) for row in report.rows] == [(name, score) for score in scores]
    assert not any("e" in row["marks"] for row in report.summary)


def test_an_option_that_changes_the_examples_is_not_taken_for_a_default(study, tmp_path, out):
    for name in ("train", "dev"):
        (tmp_path / f"{name}.tsv").write_text('text\tlabel\n"the dog"\ta\n"the cat"\tb\n')
    task = {"name": "t", "train": tmp_path / "train.tsv", "eval": tmp_path / "dev.tsv"}
    study |= {"models": "scratch", "conditions": "original"}
    oolong.run(study | {"tasks": [task | {"delimiter": "\t"}]}, out)
    assert to_run(study | {"tasks": [task]}, out) == to_run(study | {"tasks": [task | {"quoting": True}]}, out) == []
    assert len(to_run(study | {"tasks": [task | {"quoting": False}]}, out)) == 3


def test_a_stray_file_that_the_first_release_hashed_is_still_recognised(study, zoo, tmp_path, out, monkeypatch):
    from oolong.models import location

    folder = shutil.copytree(zoo.folder("roberta"), tmp_path / "model")
    (folder / "results.json").write_text("{}")
    study |= {"models": [folder], "conditions": "original"}
    with monkeypatch.context() as patch:  # as released, every .json and .txt file counts
        patch.setattr(location, "_LOADED_NAME", location.re.compile(""))
        oolong.run(study, out)
    (folder / "notes.txt").write_text("Trained last week.")
    assert to_run(study, out) == []
    (folder / "added_tokens.json").write_text("{}")
    assert to_run(study, out) != []


@pytest.mark.parametrize("positive", [None, "Animal", "person"])
def test_f1_scores_the_chosen_class_and_the_report_names_it(study, out, positive):
    study["tasks"][0] |= {"metric": "f1", "positive": positive}
    report = oolong.run(study | {"conditions": "original"}, out)
    (record,), name = tiny.records(out, "finetune"), (positive or "person").lower()
    found = tiny.predictions(out, record)
    expected = f1_score(found["gold"], found["prediction"], pos_label=record["labels"].index(name), zero_division=0)
    assert report.rows[0]["score"] == pytest.approx(expected) and f"f1 of {name}" in " ".join(str(report).split())
    assert any("set `positive`" in note for note in report.notes) == (positive is None)
    assert "s" not in report.summary[0]["marks"]
