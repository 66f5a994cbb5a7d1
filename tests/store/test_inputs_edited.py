"""A job is stale once a file that it was made from is edited, and not because a store was copied."""

import shutil

import pytest
import tiny
import yaml
from stores import write_record

import oolong
from oolong.config.file import load_study
from oolong.executors.hardware import hardware_for
from oolong.planning.plan import make_plan

PLUGIN = "import oolong, helper\n@oolong.shift\ndef cut(words): return words[helper.START :]\n"
STUDY = {
    "plugins": ["own.py"],
    "models": [
        {"name": "one", "regimes": ["direct", "continued"]},
        "two",
        {"label": "new", "method": "vectors-frozen", "pretrain": {"text": "text.txt"}},
    ],
    "tasks": [{"name": name, "train": "train.csv", "eval": f"{name}.csv"} for name in ("dev", "other")],
    "languages": {"kat": {"parallel": "pairs.tsv"}},
    "conditions": ["original", "cut", "gloss:kat", "gloss:words.tsv"],
    "seeds": [1],
    "finetune": {"learning_rates": [1e-3]},
    "continued": {"corpus": "corpus.txt", "words": 600},
}
BORROWING = STUDY | {"models": ["one"], "conditions": ["gloss:kat", "tokenizer:two", "tokenizer:text.txt"]}
NEW_LINE = b"the boy saw the dog ."


def planned(project):
    file = load_study(project / "study.yaml")
    return make_plan(file, file.store, hardware_for(file.study, "local"))


def finish(project, study):
    """Plan the study, and give every job a record without running it."""
    (project / "study.yaml").write_text(yaml.safe_dump(study))
    plan = planned(project)
    plan.context.store.write_manifest(plan.manifest)
    for job in plan.jobs:
        write_record(plan.context.store, job.key, job.kind)
    return plan


def edit(path):
    content = path.read_bytes()
    lines = {".txt": NEW_LINE, ".tsv": b"a cat\tun chat", ".py": b"START = 2", ".json": b" "}
    if path.suffix == ".safetensors":
        path.write_bytes(content[:-4] + bytes([1, 2, 3, 4]))
    elif path.suffix == ".csv":
        path.write_bytes(b"".join(content.splitlines(keepends=True)[:-1]))
    else:
        path.write_bytes(content + b"\n" + lines[path.suffix] + b"\n")


def stale_keys(store):
    return {job["key"] for job in oolong.status(store)["jobs"] if job["stale"]}


@pytest.fixture
def project(tmp_path, zoo):
    (folder := tmp_path / "project").mkdir()
    tiny.write_task(folder)
    tiny.write_parallel(folder / "pairs.tsv")
    for copy, original in {"other.csv": "dev.csv", "text.txt": "corpus.txt"}.items():
        shutil.copy(folder / original, folder / copy)
        edit(folder / copy)
    for name in ("one", "two"):  # they differ only in their weights
        shutil.copytree(zoo.folder("roberta"), folder / name)
    edit(folder / "two/model.safetensors")
    for name, text in {"own.py": PLUGIN, "helper.py": "START = 1\n", "words.tsv": "the\tle\ndog\tchien"}.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("study", "names"),
    [
        (STUDY, "train.csv dev.csv corpus.txt text.txt pairs.tsv words.tsv own.py helper.py"),
        (STUDY, "one/model.safetensors two/config.json"),
        (BORROWING, "text.txt"),
    ],
)
def test_the_stale_runs_are_those_that_a_new_plan_would_run_again(project, study, names):
    plan = finish(project, study)
    store = plan.context.store.root
    runs = {run.job.key for run in plan.runs}
    for path in (project / name for name in names.split()):
        content = path.read_bytes()
        edit(path)
        changed = runs - {run.job.key for run in planned(project).runs}
        assert changed and stale_keys(store) & runs == changed, path.name
        assert oolong.status(store)["edited"] == [str(path)]
        path.write_bytes(content)
        assert not stale_keys(store)


def test_editing_a_borrowed_tokenizer_marks_only_its_condition(project):
    plan = finish(project, BORROWING)
    edit(project / "two/tokenizer.json")
    stale = stale_keys(plan.context.store.root)
    assert {run.labels["condition"] for run in plan.runs if run.job.key in stale} == {"tokenizer:two"}


def test_a_store_follows_its_inputs_if_they_are_copied_with_it_and_can_do_without_them(project, tmp_path):
    finish(project, STUDY | {"models": ["one"]})
    alone = shutil.copytree(project / "runs/study", tmp_path / "alone")
    copy = shutil.copytree(project, tmp_path / "copy")
    stores = [project / "runs/study", alone, copy / "runs/study"]

    def are_stale():
        return [bool(stale_keys(store)) for store in stores]

    assert are_stale() == [False, False, False]
    edit(project / "dev.csv")
    assert are_stale() == [True, True, False]
    edit(copy / "train.csv")
    assert are_stale() == [True, True, True]
    shutil.rmtree(project)
    assert not stale_keys(alone)


def test_the_report_is_stale_from_an_edit_until_the_next_run(study, out, tmp_path, cli):
    study["conditions"] = ["original"]
    assert not oolong.run(study, out).summary[0]["stale"]
    edit(tmp_path / "dev.csv")
    report = oolong.write_report(out)
    assert report.summary[0]["stale"] and report.rows[0]["stale"] and "dev.csv" in report.notes[0]
    assert f"input files have since been edited ({tmp_path / 'dev.csv'})" in cli("status", out)
    assert not oolong.run(study, out).summary[0]["stale"]
