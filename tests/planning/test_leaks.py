"""No score comes from text that the model was trained on."""

import shutil

import pytest

import oolong
from oolong.common.errors import InputError
from oolong.data.corpus import Corpus
from oolong.jobs.dataset import Dataset
from oolong.jobs.evaluation_text import EvaluationText
from oolong.planning.leaks import Leaks
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.split import Split
from oolong.tasks.task import Task

SCORED = [f"the critic number {i} liked film {i} a lot" for i in range(6)]
OTHER = [f"line {i} of a plain corpus says nothing" for i in range(60)]
LEAKY = [SCORED[0], *OTHER[:5], SCORED[1].upper() + ".", f"As we read, {SCORED[2]}. So did we.", *OTHER[5:]]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def labelled(path, texts):
    return write(path, ["text,label", *(f"{text},{i % 2}" for i, text in enumerate(texts))])


def task_of(train, dev, kind="classification"):
    return Task("toy", get_kind(kind), None, {"train": Split((train,)), "dev": Split((dev,))})


def test_a_corpus_with_evaluation_lines_reads_as_the_clean_one(tmp_path):
    task = task_of(labelled(tmp_path / "train.csv", OTHER), labelled(tmp_path / "dev.csv", SCORED))
    leaks = Leaks(EvaluationText((Dataset(task, task.fingerprint(), task.stats()),)), [])
    clean = Corpus("clean", (write(tmp_path / "clean.txt", OTHER),), 200)
    leaky = leaks.clean_corpus(Corpus("leaky", (write(tmp_path / "leaky.txt", [*LEAKY, SCORED[3]]),), 200))
    for split in ("train", "held_out"):
        assert list(leaky.examples(split)) == list(clean.examples(split))
    assert leaks.clean_corpus(clean).fingerprint() == clean.fingerprint()
    assert leaks.notes == ["leaky: 3 lines have evaluation text, and are left out."]  # the last is beyond the budget
    with pytest.raises(InputError, match="apart from evaluation text"):
        leaks.clean_corpus(Corpus("all", (write(tmp_path / "all.txt", SCORED),), 200)).stats()


def test_references_are_evaluation_text(tmp_path):
    train, dev = (write(tmp_path / f"{name}.csv", ["source,target", f"{name} in,{name} out"]) for name in "ab")
    task = task_of(train, dev, "generation")
    assert list(Dataset(task, task.fingerprint(), task.stats()).evaluation_texts()) == ["b in", "b out"]


@pytest.mark.parametrize("reader", ["continued", "bert", "elmo", "tokenizer"])
def test_every_unlabelled_text_loses_its_evaluation_lines(study, tmp_path, out, reader):
    labelled(tmp_path / "dev.csv", SCORED)
    labelled(tmp_path / "train.csv", OTHER)
    text = str(write(tmp_path / "corpus.txt", LEAKY))
    study |= {
        "continued": {"regimes": ["continued"]},
        "bert": {"models": [{"label": "new", "pretrain": {"kind": "bert", "text": text, "width": 8}}]},
        "elmo": {"models": [{"method": "elmo", "pretrain": {"text": text, "width": 8}}]},
        "tokenizer": {"conditions": [f"tokenizer:{text}"]},
    }[reader]
    leaky = oolong.plan(study, out)
    assert sum("corpus.txt: 3 lines have evaluation text" in note for note in leaky["notes"]) == 1
    if reader == "tokenizer":  # its key is a hash of the tokenizer itself
        write(tmp_path / "corpus.txt", OTHER)
        assert oolong.plan(study, out)["jobs"][-1]["key"] == leaky["jobs"][-1]["key"]


@pytest.mark.parametrize(("seen", "is_refused"), [(3, False), (4, True)])
def test_a_set_that_is_mostly_training_rows_is_refused(tmp_path, seen, is_refused):
    rows = [f"{text.upper()} " for text in OTHER[:seen]] + SCORED[seen:]
    task = task_of(labelled(tmp_path / "train.csv", OTHER), labelled(tmp_path / "dev.csv", rows))
    if is_refused:
        with pytest.raises(InputError, match="4 of the 6 rows of dev are in the training set"):
            task.check_unseen()
    else:
        task.check_unseen()


def test_a_study_may_name_one_file_for_both_but_not_a_copy(study, tmp_path, out):
    shutil.copy(tmp_path / "train.csv", tmp_path / "dev.csv")
    with pytest.raises(InputError, match="name the same file"):
        oolong.plan(study, out)
    study["tasks"][0]["eval"] = {"seen": study["tasks"][0]["train"]}
    assert oolong.plan(study, out)["jobs"]


def test_new_questions_on_training_passages_are_not_training_rows(tmp_path):
    header = "question,context,answers"
    train, dev = (write(tmp_path / f"{word}.csv", [header, f"{word}?,Ann left,Ann"]) for word in ("who", "which"))
    task = task_of(train, dev, "qa")
    task.check_unseen()
    assert any("ask about a passage of the training set" in note for note in task.stats().notes)
