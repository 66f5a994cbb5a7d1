"""After any fault, running again gives the results of an undisturbed run. OOLONG_ROUNDS repeats the kill tests."""

import errno
import json
import os
import random
import signal
import threading

import pytest
import tiny
import victim

import oolong
from oolong.data.text import grammar
from oolong.executors import local
from oolong.jobs import shift_text
from oolong.store.folder import Store
from oolong.tasks.kinds.base import TaskKind
from oolong.training import trainer
from oolong.training.interruption import stop_requested

ROUNDS = int(os.environ.get("OOLONG_ROUNDS", 1))


@pytest.fixture
def everything(study, tmp_path):
    """A study with every kind of job that needs no parser, and a checkpoint after each step."""
    for name, seed in (("target", 1), ("source", 2)):
        (tmp_path / f"{name}.txt").write_text("\n".join(grammar.text(300, seed)))
    return study | {
        "conditions": ["word-swap", "token-swap"],
        "repairs": ["none", {"method": "frequency", "train": {"embeddings": 6, "all": 6}}],
        "repair": {side: str(tmp_path / f"{side}.txt") for side in ("target", "source")},
        "regimes": ["continued"],
        "checkpoint_minutes": 1e-9,
        "threads": 1,
    }


@pytest.fixture
def words(study, tmp_path):
    sizes = {"text": str(tmp_path / "corpus.txt"), "width": 16, "epochs": 1}
    return study | {"models": [{"method": "elmo", "pretrain": sizes}], "checkpoint_minutes": 1e-9, "threads": 1}


@pytest.fixture
def parsed(study):
    return study | {"conditions": ["galactic:ja@N+ja@V"], "parser": "spacy", "threads": 1}


def results(store):
    return tiny.outputs(store), (store / "report/results.csv").read_text()


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("everything", ["count", "shift", "tokenize", "pretrain", "finetune", "repair", "report"]),
        ("words", ["pretrain-words"]),
        pytest.param("parsed", ["parse"], marks=pytest.mark.system),
    ],
)
def test_kills_in_every_kind_of_job(request, tmp_path, monkeypatch, name, kinds):
    study, whole = request.getfixturevalue(name), tmp_path / "whole"
    victim.log_steps(tmp_path / "steps", monkeypatch.setattr)
    assert not oolong.run(study, whole).failures
    steps = (tmp_path / "steps").stat().st_size
    for number in range(ROUNDS):
        rng, out = random.Random(number), tmp_path / str(number)
        (tmp_path / "steps").write_text("")
        for kind in kinds:
            process, key = victim.start(study, out, tmp_path / "steps", kind)
            seconds = Store(whole).record(key)["seconds"] if key else 0.2
            assert victim.stop(process, signal.SIGKILL, rng.uniform(0, seconds)) == -signal.SIGKILL
            print("killed in", kind, "after it" if key and Store(out).is_done(key) else "")
        assert not oolong.run(study, out).failures
        assert results(out) == results(whole)
        assert steps <= (tmp_path / "steps").stat().st_size <= steps + len(kinds)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_loses_no_step(study, tmp_path, monkeypatch, number):
    study["finetune"]["epochs"] = 12
    study |= {"conditions": "original", "threads": 1}
    oolong.run(study, tmp_path / "whole")
    process, _ = victim.start(study, tmp_path / "resumed", tmp_path / "steps", "finetune")
    while not (tmp_path / "steps").exists():
        process.join(0.005)
    assert victim.stop(process, number, 0) != 0
    victim.log_steps(tmp_path / "steps", monkeypatch.setattr)
    oolong.run(study, tmp_path / "resumed")
    assert (tmp_path / "steps").stat().st_size == 60 and results(tmp_path / "resumed") == results(tmp_path / "whole")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler and not stop_requested.is_set()


def test_two_runs_at_once_share_the_work(everything, tmp_path, monkeypatch):
    runs = [victim.start(everything, tmp_path / "shared", tmp_path / "steps")[0] for _ in range(2)]
    victim.log_steps(tmp_path / "alone", monkeypatch.setattr)
    oolong.run(everything, tmp_path / "whole")
    assert [(run.join(), run.exitcode)[1] for run in runs] == [0, 0]
    assert results(tmp_path / "shared") == results(tmp_path / "whole")
    assert (tmp_path / "steps").read_text() == (tmp_path / "alone").read_text()


def test_a_run_reports_its_own_study_when_another_began_in_its_store(study, out, monkeypatch):
    run_job, others = local.run_job, [study | {"conditions": ["random"]}]

    def interleaved(job, context):
        if others:
            assert [row["condition"] for row in oolong.run(others.pop(), out).rows] == ["random"]
            with pytest.raises(oolong.InputError, match="running"):
                oolong.prune(out, "earlier")
        return run_job(job, context)

    monkeypatch.setattr(local, "run_job", interleaved)
    assert [row["condition"] for row in oolong.run(study, out).rows] == ["original", "reverse"]


def test_any_truncated_file_is_made_again(everything, tmp_path, out):
    oolong.run(everything, out)
    whole, files = results(out), [path for path in sorted(out.glob("jobs/**/*")) if path.is_file()]
    for damaged in (
        [out / "store.json"],
        *([p for p in files if (p.name == "record.json") == each] for each in (0, 1)),
    ):
        for path in damaged:
            os.truncate(path, path.stat().st_size // 2)
        assert not oolong.run(everything, out).failures and results(out) == whole
        assert all(Store(out).is_done(folder.name) for folder in out.glob("jobs/*"))


@pytest.mark.parametrize("share", [0, 0.01, 0.9])
def test_a_full_disk_stops_the_study_and_a_truncated_checkpoint_is_skipped(study, tmp_path, monkeypatch, share):
    study |= {"checkpoint_minutes": 1e-9}
    oolong.run(study, tmp_path / "whole")
    save, saved = trainer.save_checkpoint, []

    def until_full(path, *state):
        saved.append(path)
        if len(saved) == 3:
            raise RuntimeError(f"Error while serializing: {OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))}")
        save(path, *state)

    monkeypatch.setattr(trainer, "save_checkpoint", until_full)
    with pytest.raises(oolong.InputError, match="the disk is full"):
        oolong.run(study, tmp_path / "resumed")
    assert len(saved) == 3 and oolong.status(tmp_path / "resumed")["counts"]["waiting"] == 1
    os.truncate(saved[0], int(saved[0].stat().st_size * share))
    oolong.run(study, tmp_path / "resumed")
    assert results(tmp_path / "resumed") == results(tmp_path / "whole")


def test_shifting_resumes_from_its_last_shard(study, tmp_path, monkeypatch):
    study |= {"conditions": [["random", {"shift": "word-swap", "vocabulary": tmp_path / "dev.csv"}]]}
    oolong.run(study, tmp_path / "whole")
    row, rows = TaskKind.shift_example, []

    def counted(*arguments):
        rows.append(None)
        return row(*arguments) if len(rows) != 30 else signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(shift_text, "SHARD_ROWS", 7)
    monkeypatch.setattr(TaskKind, "shift_example", counted)
    with pytest.raises(KeyboardInterrupt):
        oolong.run(study, tmp_path / "resumed")
    oolong.run(study, tmp_path / "resumed")
    assert len(rows) == 60 + 30 - 28 and results(tmp_path / "resumed") == results(tmp_path / "whole")
    (resumed,), (whole,) = (tiny.records(tmp_path / name, "shift") for name in ("resumed", "whole"))
    assert all(resumed[key] == whole[key] and resumed[key] for key in ("counts", "words", "changed_examples", "sample"))


@pytest.mark.parametrize("edited", ["train.csv", "stop"])
def test_what_is_shifted_while_a_file_is_edited_is_not_kept(study, tmp_path, monkeypatch, edited):
    (tmp_path / "stop").write_text("the")
    (tmp_path / "mine.py").write_text(
        "import oolong, pathlib\n@oolong.shift\ndef terse(words):\n"
        "    return [word for word in words if word != pathlib.Path(__file__).with_name('stop').read_text()]"
    )
    study |= {"plugins": [tmp_path / "mine.py"], "conditions": "terse" if edited == "stop" else "reverse"}
    oolong.run(study, tmp_path / "whole")
    row, before = TaskKind.shift_example, (tmp_path / edited).read_bytes()

    def editing(kind, example, *rest):
        if example.row == 10:
            (tmp_path / edited).write_bytes(before.replace(b"the", b"one"))
        return row(kind, example, *rest)

    monkeypatch.setattr(shift_text, "SHARD_ROWS", 7)
    with monkeypatch.context() as patch:
        patch.setattr(TaskKind, "shift_example", editing)
        assert "changed after planning" in next(iter(oolong.run(study, tmp_path / "resumed").failures.values()))
    assert len(list(tmp_path.glob("resumed/work/*/*.arrow"))) == (edited == "train.csv")
    (tmp_path / edited).write_bytes(before)
    oolong.run(study, tmp_path / "resumed")
    assert results(tmp_path / "resumed") == results(tmp_path / "whole")


def test_a_job_that_runs_again_keeps_the_users_files(study, out):
    oolong.run(study | {"conditions": "original"}, out)
    (shift,), (run,) = (tiny.records(out, kind) for kind in ("shift", "finetune"))
    (folder := Store(out).folder(run["key"]) / "mine").mkdir()
    (folder / "notes.txt").write_text("mine")
    (folder.parent / "curve.parquet").unlink()
    assert Store(out).is_done(run["key"])
    (folder.parent / "predictions.parquet").unlink()
    (Store(out).folder(shift["key"]) / "0.parquet").write_text("")  # an indirect dependency of the run
    assert not oolong.run(study, out).failures and Store(out).is_done(run["key"])
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_model_that_changes_in_mid_study_is_never_mixed_in(study, zoo, tmp_path, out, monkeypatch):
    model = zoo.load("roberta")
    model.save(model.language_model(0), tmp_path / "model")
    run_job = local.run_job

    def then_edit(job, context):
        cause, config = run_job(job, context), tmp_path / "model/config.json"
        if job.kind == "finetune":
            config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_act": "relu"}))
        return cause

    monkeypatch.setattr(local, "run_job", then_edit)
    report = oolong.run(study | {"models": [tmp_path / "model"]}, out)
    assert len(report.rows) == 1 and "changed after the study was planned" in next(iter(report.failures.values()))


def test_a_file_that_a_plug_in_names_is_part_of_it(study, tmp_path, out):
    (tmp_path / "mine.py").write_text(
        "import oolong, pathlib\nSTOP = pathlib.Path(__file__).with_name('stop.txt').read_text().split()\n"
        "@oolong.shift\ndef terse(words):\n    return [word for word in words if word not in STOP]"
    )
    study, keys = study | {"plugins": [tmp_path / "mine.py"], "conditions": "terse"}, set()
    for stop in ("the", "a"):
        (tmp_path / "stop.txt").write_text(stop)
        keys.add(oolong.plan(study, out)["jobs"][-1]["key"])
    assert len(keys) == 2


def test_a_study_runs_outside_the_main_thread(study, out):
    reports = []
    (thread := threading.Thread(target=lambda: reports.append(oolong.run(study, out)))).start()
    thread.join()
    assert len(reports[0].rows) == 2


def test_output_goes_through_a_link_and_never_overwrites_another_programs_report(study, out, tmp_path):
    (tmp_path / "a.txt").write_text("a b\n")
    (tmp_path / "link.txt").symlink_to(tmp_path / "target.txt")
    oolong.transform_file("reverse", tmp_path / "a.txt", tmp_path / "link.txt")
    assert (tmp_path / "link.txt").is_symlink() and (tmp_path / "target.txt").read_text() == "b a\n"
    oolong.run(study, out)
    (tmp_path / "report.json").write_text('{"mine": 1}')
    with pytest.raises(oolong.InputError, match="not a report's"):
        oolong.write_report(out, out=tmp_path)
