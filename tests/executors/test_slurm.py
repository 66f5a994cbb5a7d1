"""Studies through a real one-node Slurm on loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import tiny
import torch

import oolong

pytestmark = pytest.mark.system
SCRIPT = Path(__file__).parents[2] / "scripts/local_slurm.sh"


@pytest.fixture(scope="module", autouse=True)
def slurm():
    if os.geteuid() != 0 or not shutil.which("slurmctld"):
        pytest.skip("starting Slurm needs root, and its packages")
    threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:  # socket paths must be short
        subprocess.run([SCRIPT, "start", folder], check=True)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        yield
        subprocess.run([SCRIPT, "stop", folder], check=True)
    torch.set_num_threads(threads)


@pytest.fixture
def study(study):
    return study | {"threads": 1, "slurm": {"cpus": 1, "memory_gb": 3, "minutes": 10}}


def run_slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, run_slurm("squeue")
        time.sleep(0.2)


def wait_for_training_jobs(store):
    wait_until(lambda: not run_slurm("squeue", "--noheader"))
    return [job for job in oolong.status(store)["jobs"] if job["kind"] in ("pretrain", "finetune")]


def test_two_regimes_give_the_local_results(study, tmp_path):
    store = tmp_path / "a store"
    # The hub model shows that a compute node needs no network.
    study["models"].append({"name": "sentence-transformers/all-MiniLM-L6-v2", "finetune": {"max_train": 8}})
    direct = study | {"slurm": study["slurm"] | {"bundle_minutes": 0}}
    both = study | {"models": study["models"][:1], "regimes": ["direct", "continued"], "seeds": [1]}
    both["tasks"] = [*study["tasks"], study["tasks"][0] | {"name": "again", "finetune": {"epochs": 2}}]

    run_slurm("scontrol", "update", "PartitionName=test", "State=DOWN")  # jobs queue, and none starts
    assert oolong.run(direct, store, executor="slurm").submitted == 4
    assert len(set(run_slurm("squeue", "--noheader", "--format=%F").split())) == 2  # arrays hold three
    assert oolong.run(both, store, executor="slurm").submitted == 8  # two of its ten are queued already
    assert oolong.run(both, store, executor="slurm").submitted == 0
    assert oolong.status(store)["counts"]["queued"] == 10
    listing = run_slurm("squeue", "--array", "--noheader", "--format=%E")
    assert len(listing.splitlines()) == 4 + 1 + 2 + 2 and listing.count("afterok") == 2
    run_slurm("scontrol", "update", "PartitionName=test", "State=UP")

    assert {job["state"] for job in wait_for_training_jobs(store)} == {"done"}
    for variant in (direct, both):
        local = oolong.run(variant, tmp_path / "local")
    assert tiny.outputs(store) == tiny.outputs(tmp_path / "local")
    assert oolong.run(both, store, executor="slurm").rows == local.rows


def test_a_job_that_is_warned_then_cancelled_resumes_to_the_same_result(study, tmp_path):
    store = tmp_path / "store"
    study |= {"conditions": "original", "checkpoint_minutes": 0.01}
    study["finetune"] |= {"epochs": 400}

    def step():
        from safetensors import safe_open

        for path in store.glob("work/*/checkpoint-*"):
            with safe_open(path, "pt") as file:
                return file.metadata()["progress"].count(",")
        return 0

    def job():
        return oolong.status(store)["jobs"][-1]

    oolong.run(study, store, executor="slurm")
    wait_until(step)
    assert job()["state"] == "running"
    run_slurm("scancel", "--signal=USR2", job()["slurm_id"])  # as before the time limit
    wait_until(lambda: job()["state"] == "queued")
    reached = step()
    wait_until(lambda: step() > reached)
    run_slurm("scancel", job()["slurm_id"])
    (cancelled,) = wait_for_training_jobs(store)
    assert cancelled["state"] == "failed" and "CANCELLED" in Path(cancelled["log"]).read_text()

    assert oolong.run(study, store, executor="slurm").submitted == 1
    assert wait_for_training_jobs(store)[0]["state"] == "done"
    assert tiny.records(store, "finetune")[0]["resumed_at_step"] > reached
    oolong.run(study, tmp_path / "local")
    assert tiny.outputs(store) == tiny.outputs(tmp_path / "local")


def test_a_failed_pretraining_job_frees_the_queue_and_shows_its_log(study, tmp_path):
    study |= {"conditions": "original", "regimes": "continued"}
    oolong.run(study, tmp_path / "store", executor="slurm", overrides={"continued.learning_rate": 1e20})
    pretraining, finetuning = wait_for_training_jobs(tmp_path / "store")
    assert "lower the learning rate" in Path(pretraining["log"]).read_text()
    assert (finetuning["state"], finetuning["cause"]) == ("failed", "a job that it waits for did not finish")


def test_fine_tuning_waits_for_its_repair(study, tmp_path):
    study |= {"conditions": ["token-swap", "word-swap"], "repairs": "oracle"}
    assert not oolong.run(study, tmp_path / "store", executor="slurm").failures
    assert {job["state"] for job in wait_for_training_jobs(tmp_path / "store")} == {"done"}
    oolong.run(study, tmp_path / "local")
    assert tiny.outputs(tmp_path / "store") == tiny.outputs(tmp_path / "local")


def test_a_refusal_is_explained(study, tmp_path):
    with pytest.raises(oolong.InputError, match=r"Slurm refused.*partition"):
        oolong.run(study, tmp_path / "store", executor="slurm", overrides={"slurm.partition": "nowhere"})
