"""A stored result is reused exactly when it still holds."""

import json
import shutil
import sys

import pytest
import tiny
from samples import SAMPLES, find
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


def test_renaming_or_writing_a_default_reruns_nothing_and_the_report_has_the_new_names(study, tmp_path, out):
    train, dev = tmp_path / "train.csv", tmp_path / "dev.csv"
    (other := tmp_path / "other.csv").write_text("".join(dev.read_text().splitlines(True)[:12]))
    (resaved := tmp_path / "resaved.tsv").write_text(dev.read_text().replace(",", "\t"), "utf-16")
    study |= {"models": "scratch", "conditions": ["original", "word-swap"]}
    task = {"name": "first", "train": train, "eval": {"a": dev, "b": other}}
    before = oolong.run(study | {"tasks": [task]}, out).rows
    assert before[0]["score"] != before[1]["score"]  # so that swapped sets would show
    defaults = {"text": "text", "label": "label", "delimiter": ",", "header": True, "encoding": "utf-8"}
    assert to_run(study | {"tasks": [task | defaults]}, out) == []
    assert to_run(study | {"tasks": [task | {"eval": {"a": other, "b": dev}}]}, out) != []

    study["tasks"] = [{"name": "second", "train": train, "eval": {"b": resaved, "c": other}}]
    assert to_run(study, out) == []
    study["conditions"].append("reverse")  # whose jobs store the new names, beside the others' old ones
    report = oolong.run(study, out)
    assert not report.failures
    assert {(row["task"], row["eval_set"]) for row in report.rows} == {("second", "b"), ("second", "c")}
    scores = {(row["condition"], row["eval_set"]): row["score"] for row in report.rows}
    for row in before:
        assert scores[row["condition"], {"a": "b", "b": "c"}[row["eval_set"]]] == row["score"]
    assert not [note for note in report.notes if "first," in note or "first:" in note]


def test_an_edited_tree_changes_the_fingerprint(tmp_path):
    def fingerprint(text):
        (tmp_path / "a.conllu").write_text(text)
        return find(tmp_path / "a.conllu", kind="tagging")[0].fingerprint()

    text = SAMPLES["a.conllu"][0]
    assert fingerprint(text) == fingerprint(f"# sent_id = 1\n{text}") != fingerprint(text.replace("\tdep", "\tobj", 1))


def test_an_option_that_changes_the_examples_is_not_taken_for_a_default(study, tmp_path, out):
    for name in ("train", "dev"):
        (tmp_path / f"{name}.tsv").write_text(f'text\tlabel\n"{name} dog"\ta\n"{name} cat"\tb\n')
    task = {"name": "t", "train": tmp_path / "train.tsv", "eval": tmp_path / "dev.tsv"}
    study |= {"models": "scratch", "conditions": "original"}
    oolong.run(study | {"tasks": [task | {"delimiter": "\t"}]}, out)
    assert to_run(study | {"tasks": [task]}, out) == to_run(study | {"tasks": [task | {"quoting": True}]}, out) == []
    assert len(to_run(study | {"tasks": [task | {"quoting": False}]}, out)) == 3


def test_only_the_files_that_load_count_in_a_models_key(study, zoo, tmp_path, out):
    folder = shutil.copytree(zoo.folder("roberta"), tmp_path / "model")

    def keys():
        return {job["key"] for job in oolong.plan(study | {"models": [folder]}, out)["jobs"]}

    before = keys()
    (folder / "notes.txt").write_text("Trained last week.")
    assert keys() == before
    (folder / "added_tokens.json").write_text("{}")
    assert keys() != before


@pytest.mark.parametrize("positive", ["Animal", "person"])
def test_f1_scores_the_chosen_class_and_the_report_names_it(study, out, positive):
    study["tasks"][0] |= {"metric": "f1", "positive": positive}
    report = oolong.run(study | {"conditions": "original"}, out)
    (record,), name = tiny.records(out, "finetune"), positive.lower()
    found = tiny.predictions(out, record)
    expected = f1_score(found["gold"], found["prediction"], pos_label=record["labels"].index(name), zero_division=0)
    assert report.rows[0]["score"] == pytest.approx(expected) and f"f1 of {name}" in " ".join(str(report).split())
    assert "s" not in report.summary[0]["marks"]
