"""A study whose `languages` have no files, as for a model that is adapted already."""

import shutil

import pytest

import oolong


@pytest.fixture
def counted(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kat").mkdir()
    shutil.copy("train.csv", "kat")
    task = {"name": "toy", "train": ["train.csv", {"file": "kat/train.csv", "language": "kat"}], "eval": "dev.csv"}
    del study["conditions"]
    return study | {"languages": {"kat": {}}, "tasks": [task]}


def test_sizes_count_the_languages_rows_and_pick_a_kept_model(counted, out):
    counted["finetune"]["keep_models"] = True
    report = oolong.run(counted | {"train_sizes": [0, 5]}, out)
    assert sorted((row["condition"], row["train_size"]) for row in report.rows) == [("original", 40), ("original", 45)]
    assert any("rows of kat/train.csv" in note for note in report.notes)
    picks = ({"size": 0}, {"size": 5}, {"train_size": 45})
    without, with_five, by_total = (oolong.predict(out, file="dev.csv", where=where).rows for where in picks)
    assert without != with_five == by_total


def test_languages_that_nothing_reads_or_counts_are_refused(counted, out):
    with_text = {"languages": {"kat": {"text": "train.csv"}}, "train_sizes": [5]}
    unlabelled = {"tasks": [counted["tasks"][0] | {"train": "train.csv"}], "train_sizes": [5]}
    for change in ({}, with_text, unlabelled):
        with pytest.raises(oolong.InputError, match="nothing reads `languages`"):
            oolong.plan(counted | change, out)
