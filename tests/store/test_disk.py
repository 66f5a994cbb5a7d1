"""Measuring a store's disk use, and pruning it."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

import oolong
from oolong.executors.slurm.cluster import record_submission
from oolong.store.folder import Store


def files(store):
    return {path: path.stat().st_size for path in store.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.fixture
def used(study, out):
    """Fill the store with an earlier study's jobs, this study's pretrained and kept models, and some leftovers."""
    oolong.run(study | {"conditions": "random"}, out)
    study |= {"regimes": "continued", "conditions": "reverse", "finetune": study["finetune"] | {"keep_models": True}}
    oolong.run(study, out)
    (out / "jobs/notes").mkdir()
    (out / "jobs/notes/mine.txt").write_text("mine")
    (out / "work" / tiny.records(out, "pretrain")[0]["key"]).mkdir()
    (out / "work" / tiny.records(out, "pretrain")[0]["key"] / "checkpoint").write_text("old")
    return study


def test_pruning_frees_what_was_shown_and_keeps_the_results(used, out):
    usage, before = oolong.disk_usage(out), oolong.write_report(out, out=out.with_name("before"))
    assert sum(category["bytes"] for category in usage.values()) == sum(files(out).values())
    for kind in ("leftovers", "earlier", "models", "intermediate"):
        total = sum(files(out).values())
        assert oolong.prune(out, kind) == usage[kind]["bytes"] == total - sum(files(out).values()) > 0
    assert not list(out.rglob("*.safetensors")) and (out / "jobs/notes/mine.txt").exists()
    assert oolong.write_report(out, out=out.with_name("after")).path.read_text() == before.path.read_text()
    assert oolong.plan(used, out)["seconds"] == 0 and not oolong.status(out)["counts"]["waiting"]


def test_what_was_pruned_is_made_again_for_a_new_run(used, out):
    oolong.prune(out, "intermediate")
    more = used | {"finetune": used["finetune"] | {"epochs": 2}}
    oolong.run(more, out), oolong.run(more, out.with_name("fresh"))
    assert tiny.outputs(out.with_name("fresh")).items() <= tiny.outputs(out).items()


def test_pruned_indirect_dependencies_are_recomputed(study, out):
    oolong.run(study | {"conditions": "word-swap"}, out)
    oolong.prune(out, "intermediate")
    assert not oolong.run(study | {"conditions": "word-swap"}, out, overrides={"finetune.keep_models": True}).failures


def test_a_store_with_jobs_on_a_cluster_is_not_pruned_from_elsewhere(used, out, monkeypatch):
    monkeypatch.setenv("PATH", "")
    record_submission(Store(out), {"1": ["0" * 20]})
    with pytest.raises(oolong.InputError, match="may be queued"):
        oolong.prune(out, "earlier")


def test_what_an_unfinished_run_needs_stays(used, out):
    oolong.prepare(used | {"finetune": used["finetune"] | {"epochs": 2}}, out)
    oolong.prune(out, "intermediate", "leftovers")
    left = [job for job in oolong.status(out)["jobs"] if job["state"] != "done"]
    assert [job["kind"] for job in left] == ["finetune"] and oolong.disk_usage(out)["needed"]["bytes"] > 0


def test_jobs_of_an_unreachable_model_are_not_mistaken_for_earlier_ones(used, out, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    oolong.run(used | {"models": ["nobody/nothing"]}, out)
    with pytest.raises(oolong.InputError, match="was unreachable"):
        oolong.prune(out, "earlier")


def test_the_command_asks_first(used, out, cli, monkeypatch):
    before = files(out)
    assert json.loads(cli("disk", out, "--json"))["earlier"]["prunable"] and "intermediate" in cli("disk", out)
    assert "unknown kind to prune 'results'" in cli("prune", out, "results", code=2)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert "finished runs among them: 1\nDelete these" in cli("prune", out, "earlier", code=1) and files(out) == before
    assert cli("prune", out, "earlier", "--yes").startswith("Freed") and files(out).keys() < before.keys()


def test_a_store_is_measured_by_a_process_that_has_planned_nothing(tmp_path):
    store = shutil.copytree(Path(__file__).parents[1] / "fixtures/release-0.2.0/kept", tmp_path / "store")
    usage = json.loads(subprocess.check_output([sys.executable, "-m", "oolong", "disk", store, "--json"]))
    assert usage["models"]["bytes"] > 0 and usage == oolong.disk_usage(store)
