"""Workers, multi-process jobs, interruptions, and early stopping."""

import os
import signal
import threading

import pyarrow.parquet as pq
import pytest
import tiny
import torch

import oolong
from oolong.executors import local
from oolong.training.interruption import Interrupted, stop_requested
from oolong.training.trainer import Trainer


@pytest.fixture(autouse=True)
def restore():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)
    stop_requested.clear()


def stop_after(monkeypatch, steps):
    update, taken = Trainer.update, []

    def counted(self, rows):
        update(self, rows)
        taken.append(self.step)
        if len(taken) == steps:
            stop_requested.set()

    monkeypatch.setattr(Trainer, "update", counted)
    return taken


def test_two_workers_give_the_results_of_one_and_a_death_fails_one_job(study, zoo, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import oolong\n@oolong.shift\ndef halved(words):\n    print('.')\n    return words[::2]"
    )
    study |= {"regimes": ["direct", "continued"], "threads": 1, "plugins": [tmp_path / "mine.py"]}
    study["conditions"] = ["original", ["halved", "word-swap", "token-swap"], f"tokenizer:{zoo.tokenizer('bert')}"]
    study["repairs"] = ["none", "fvt", {"method": "focus", "train": {"embeddings": 3}}]
    study["repair"] = {"target": study["continued"]["corpus"]}
    study["continued"]["words"] = 200
    whole = oolong.run(study, tmp_path / "one")
    assert len({row["repair"] for row in whole.rows}) == 3

    submit, killed = local.Worker.submit, []

    def submit_and_kill_once(worker, job, context):
        submit(worker, job, context)
        if job.kind == "finetune" and not killed:
            killed.append(job.title)
            os.kill(worker._process.pid, signal.SIGKILL)

    monkeypatch.setattr(local.Worker, "submit", submit_and_kill_once)
    report = oolong.run(study, tmp_path / "two", workers=2)
    assert list(report.failures) == killed and "worker died" in report.failures[killed[0]]
    assert len(report.rows) == len(whole.rows) - 1 and not oolong.run(study, tmp_path / "two").failures
    assert tiny.outputs(tmp_path / "two") == tiny.outputs(tmp_path / "one")


def test_each_worker_gets_a_gpu_and_a_distributed_job_gets_several(monkeypatch, tmp_path):
    from types import SimpleNamespace

    from oolong.jobs.base import JobContext

    running, seen = {}, {}

    def submit(worker, job, context):
        assert set(context.gpus).isdisjoint(gpu for gpus in running.values() for gpu in gpus)
        running[job.key] = seen[job.key] = context.gpus
        threading.Timer(0.01, lambda: (running.pop(job.key), worker.messages.put((worker, ("finished", None))))).start()

    monkeypatch.setattr(local.Worker, "submit", submit)
    jobs = [SimpleNamespace(key=i, ancestors=(), processes=n) for i, n in enumerate([1, 1, 3, 1, 2, 1])]
    assert len(list(local._run_in_parallel(jobs, JobContext(None, None, 1), 3, ["4", "5", "7"]))) == 6
    assert [len(seen[job.key]) for job in jobs] == [job.processes for job in jobs]
    assert sorted(seen[2]) == ["4", "5", "7"]


def test_two_processes_give_the_loss_of_one(study, zoo, tmp_path):
    study |= {"models": [str(zoo.folder("roberta", dropout=False))], "regimes": ["continued"], "conditions": "reinit"}
    study["continued"] |= {"batch_size": 3}  # at times, one process has nothing to do
    curves, losses = [], []
    for count in (1, 2):
        assert not oolong.run(study, tmp_path / str(count), overrides={"continued.gpus": count}).failures
        (record,) = tiny.records(tmp_path / str(count), "pretrain")
        assert record["processes"] == count
        curves.append(pq.read_table(tmp_path / f"{count}/jobs/{record['key']}/curve.parquet")["loss"].to_pylist())
        losses.append(record["held_out_loss"])
    assert len(curves[0]) > 20 and curves[1] == pytest.approx(curves[0], rel=1e-4)
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


@pytest.mark.parametrize("steps", [2, 9, 14])
def test_an_interrupted_study_resumes_to_the_same_results(study, tmp_path, monkeypatch, steps):
    study |= {"regimes": ["continued"], "conditions": "token-swap"}
    study["continued"]["learning_rate"] = 1e-3
    study["finetune"] |= {"learning_rates": [1e-3, 1e-2], "epochs": 2, "drop_rates_after": 0.3, "stop_early": 3}
    whole = stop_after(monkeypatch, None)
    oolong.run(study, tmp_path / "whole")
    total = len(whole)
    taken = stop_after(monkeypatch, steps)
    with pytest.raises(Interrupted):
        oolong.run(study, tmp_path / "resumed")
    assert len(taken) == steps and oolong.status(tmp_path / "resumed")["counts"]["failed"] == 0
    stop_requested.clear()
    oolong.run(study, tmp_path / "resumed")
    assert len(taken) == total  # no step was taken twice
    assert tiny.outputs(tmp_path / "resumed") == tiny.outputs(tmp_path / "whole")


def test_pruning_learning_rates_keeps_the_best_and_is_reported(study, tmp_path):
    study |= {"conditions": "original"}
    study["finetune"] |= {"learning_rates": [1e20, 1e-3, 3.0], "epochs": 4, "drop_rates_after": 0.25, "held_out": 0.2}
    report = oolong.run(study, tmp_path / "pruned")
    ((row,), (record,)) = report.rows, tiny.records(tmp_path / "pruned", "finetune")
    assert (row["learning_rate"], row["train_size"], record["steps"]) == (1e-3, 32, 16)
    diverged, winner, loser = (loss for _, loss in record["held_out_loss_by_rate"])
    assert diverged is None and winner < loser
    assert "Not the published protocol" in str(report) and "Not the published protocol" in report.path.read_text()

    # The best rate gives the same result as when it is trained alone on the same rows.
    study["finetune"] |= {"learning_rates": [1e-3], "stop_early": 99}
    oolong.run(study, tmp_path / "alone")
    assert list(tiny.outputs(tmp_path / "alone").values()) == list(tiny.outputs(tmp_path / "pruned").values())


def test_stopping_early_stops_an_overfitting_run(study, tmp_path):
    study["finetune"] |= {"learning_rates": [3e-3], "epochs": 40, "stop_early": 2, "held_out": 0.3}
    oolong.run(study | {"conditions": "random"}, tmp_path / "store")  # shuffled, the task can only be memorised
    (record,) = tiny.records(tmp_path / "store", "finetune")
    assert 0.3 * record["settings"]["steps"] <= record["steps"] < record["settings"]["steps"]


def test_prepare_leaves_only_training(study, tmp_path):
    study |= {"regimes": ["continued"]}
    assert oolong.prepare(study, tmp_path / "store") == {}
    left = {job["kind"] for job in oolong.plan(study, tmp_path / "store")["jobs"] if job["state"] == "to run"}
    assert left == {"pretrain", "finetune"}


def test_divergence_in_several_processes_is_reported_as_divergence(study, out):
    study |= {"regimes": ["continued"], "conditions": "original"}
    report = oolong.run(study, out, overrides={"continued.gpus": 2, "continued.learning_rate": 1e30})
    assert next(iter(report.failures.values())).startswith("Diverged: the ")
    assert [row["marks"] for row in report.summary] == ["d"]
