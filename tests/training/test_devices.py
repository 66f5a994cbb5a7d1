"""The GPU path, on a simulated device and with simulated faults."""

import subprocess
import sys
from pathlib import Path

import check_gpu
import numpy as np
import pytest
import tiny
import torch
from simulated_device import MisplacedTensor, simulated_device

import oolong
from oolong.align.decipher.lm_scoring import LMScorer
from oolong.data.text import grammar
from oolong.executors import local
from oolong.models.execution.forward import ForwardPass
from oolong.models.heads.labels import SequenceHead
from oolong.training.config import TrainConfig
from oolong.training.hardware import Hardware
from oolong.training.objectives.sequence_classification import SequenceClassification
from oolong.training.runner import autocast
from oolong.training.trainer import Trainer

# The waits that a step is known to have. Any other fails the test.
PADDED_WAITS = {"masking_utils.py:_ignore_causal_mask_sdpa", "masking_utils.py:_ignore_bidirectional_mask_sdpa"}
FROZEN_WAITS = {"frozen.py:_cache_keys", "frozen.py:states"}  # the cache of states is on the host


@pytest.fixture
def device():
    with simulated_device() as device, device.watch(Trainer, "update"):
        yield device


def run_on(device, study, out):
    report = oolong.run(study, out)
    assert not report.failures and device.steps
    assert {record["device"] for record in tiny.records(out, "finetune")} == {"simulated"}


def test_the_simulation_finds_misplaced_tensors_and_waits(device):
    there, here = torch.ones(3).to("cuda") * 2, torch.ones(3)
    for mistake in (lambda: there + here, there.numpy, lambda: here[there.long()]):
        with pytest.raises(MisplacedTensor):
            mistake()
    device.watching = True
    there + here.to("cuda", non_blocking=True)
    assert not device.waits
    for wait in (there.sum().item, there.cpu, lambda: here.to("cuda"), lambda: there[there > 0], lambda: there[[0]]):
        device.waits.clear()
        wait()
        assert device.waits


@pytest.mark.parametrize(
    ("model", "method", "task", "regime", "allowed"),
    [
        ("roberta", "finetune", "toy", "continued", set()),
        ("bert", "lora", "chunks", "direct", set()),
        ("bert", "random", "qa", "direct", set()),
        ("bert", "finetune", "regression", "direct", set()),
        ("deberta", "finetune", "toy", "continued", PADDED_WAITS),
        ("gpt2", "finetune", "generation", "continued", PADDED_WAITS),
        ("t5", "finetune", "toy", "continued", PADDED_WAITS),
        ("bert", "frozen", "pos", "direct", PADDED_WAITS | FROZEN_WAITS),
        ("elmo", "elmo", "toy", "direct", FROZEN_WAITS | {"elmo.py:contexts", "elmo.py:forward"}),
        ("cove", "cove", "toy", "direct", FROZEN_WAITS | {"cove.py:forward"}),
    ],
)
def test_every_objective_trains_on_the_device(study, zoo, device, tmp_path, out, model, method, task, regime, allowed):
    if method in ("frozen", "elmo", "cove") and torch.version.cuda:
        pytest.skip("a CUDA build of torch sends an LSTM to cuDNN, which the simulated device lacks")
    toy, corpus = study["tasks"][0], study["continued"]["corpus"]
    tasks = tiny.write_tasks(tmp_path) | {"toy": toy, "regression": toy | {"kind": "regression"}}
    if task == "regression":
        for name, texts in (("train", tiny.SENTENCES[:16]), ("dev", tiny.SENTENCES[16:32])):
            rows = "".join(f"{text},{i / 7}\n" for i, text in enumerate(texts))
            (tmp_path / f"{name}.csv").write_text(f"text,label\n{rows}")
    if model in ("elmo", "cove"):
        target = {"target": corpus} if model == "cove" else {}
        entry = {"method": method, "pretrain": {"text": corpus, "epochs": 1, "words": 200, "width": 16} | target}
    else:
        entry = {"name": str(zoo.writer(model) if model in ("gpt2", "t5") else zoo.folder(model)), "method": method}
    study |= {"models": [entry], "tasks": [tasks[task]], "regimes": [regime], "conditions": ["original"]}
    study["finetune"] |= {"keep_models": True, "epochs": 2, "max_answer_length": 3}
    study["continued"]["words"] = 200
    run_on(device, study, out)
    assert device.waits <= allowed
    assert oolong.predict(out, file=tasks[task]["eval"]).rows


@pytest.mark.parametrize("kind", ["gpt", "bert"])
def test_likelihood_tasks_and_probes_run_on_the_device(study, zoo, device, out, kind):
    texts = tiny.SENTENCES[:6]
    choices = [{"context": text, "choices": ["dog", "king"], "label": i % 2} for i, text in enumerate(texts)]
    pairs = [{"sentence_good": text, "sentence_bad": text[::-1]} for text in texts]
    new = {"kind": kind, "text": study["continued"]["corpus"], "words": 200, "width": 16, "layers": 1, "epochs": 1}
    study["models"] = [
        {"pretrain": new | {"vocabulary_size": 300}, "tasks": ["pairs", "choices"]},
        {"name": study["models"][0], "method": "probe", "tasks": ["toy"]},
    ]
    study["tasks"] += [
        {"name": "pairs", "kind": "minimal-pairs", "train": pairs, "eval": pairs},
        {"name": "choices", "kind": "multiple-choice", "train": choices, "eval": choices},
    ]
    run_on(device, study | {"conditions": ["original"]}, out)
    assert device.waits <= PADDED_WAITS


def test_repairs_run_on_the_device(study, zoo, device, tmp_path, out, monkeypatch):
    beats_unigram = LMScorer.beats_unigram  # a random model doesn't, and would then not be used
    monkeypatch.setattr(LMScorer, "beats_unigram", lambda *arguments: beats_unigram(*arguments) or True)
    for name, seed in (("target", 1), ("source", 2)):
        (tmp_path / f"{name}.txt").write_text("\n".join(grammar.text(300, seed)))
    study["repair"] = {side: str(tmp_path / f"{side}.txt") for side in ("target", "source")}
    stages = {"embeddings": 1, "outer": 1, "all": 1}
    repairs = [{"method": "decipher", "effort": 1}, "vecmap", "frequency", {"method": "oracle", "train": stages}]
    run_on(device, study | {"conditions": ["token-swap"], "repairs": repairs}, out)
    assert not device.waits


def test_adapting_runs_on_the_device(study, zoo, device, tmp_path, out):
    pairs = tiny.write_parallel(tmp_path / "pairs.tsv", 200)
    (tmp_path / "kat.txt").write_text("\n".join(target for _, target in pairs), "utf-8")
    oolong.adapt(zoo.subword_folder("roberta"), tmp_path / "kat.txt", tmp_path / "a", vocabulary_size=300, steps=2)
    assert device.steps == 2 and not device.waits
    for name in ("cpu", "cuda"):
        arguments = {"parallel": tmp_path / "pairs.tsv", "out": tmp_path / name, "precision": "fp32", "steps": 2}
        assert oolong.adapt(zoo.folder("bert"), device=name, **arguments).record["hardware"]["device"] == name
    torch.testing.assert_close(tiny.load(tmp_path / "cuda").embeddings, tiny.load(tmp_path / "cpu").embeddings)
    study |= {"languages": {"kat": {"parallel": str(tmp_path / "pairs.tsv"), "steps": 2}}, "conditions": ["original"]}
    study["models"] = [{"name": study["models"][0], "adapt": True}]
    study["tasks"][0]["eval"] = {"kat": study["tasks"][0]["eval"]}
    run_on(device, study, out)
    assert device.waits <= PADDED_WAITS


def test_the_gpu_checks_pass_on_the_simulated_device(device, tmp_path):
    checks = check_gpu.Checks(Hardware("cuda", "bf16", 1), tiny.SIZE | {"vocab_size": 200}, tmp_path)
    for check in (checks.matches_the_cpu, checks.packed_matches_padded, checks.resumes_exactly):
        assert check() is None


def test_the_gpu_checks_need_only_torch_and_transformers():
    absent = "import sys; sys.modules.update(dict.fromkeys(['pydantic', 'conllu', 'openpyxl', 'platformdirs']))"
    subprocess.run(
        [sys.executable, "-c", f"{absent}; import check_gpu"], check=True, cwd=Path(check_gpu.__file__).parent
    )


def test_cudnn_attention_is_off():
    with autocast(Hardware("cpu", "fp32")):
        assert not torch.backends.cuda.cudnn_sdp_enabled() and torch.backends.cuda.flash_sdp_enabled()


def losses_with_memory_for(zoo, tokens, error=None, max_tokens=None):
    model = zoo.load("bert")
    runner = tiny.runner(model, SequenceHead().build(model, ["a", "b"], 0), max_tokens=max_tokens)

    def logits(batch):
        result = ForwardPass.sequence_logits(runner.forward, batch)  # which draws random numbers
        if sum(len(example.ids) for example in batch) > tokens:
            raise error
        return result

    runner.forward.sequence_logits = logits
    objective = SequenceClassification(tiny.encode(model, tiny.pairs(8))[0], np.arange(8) % 2)
    trainer = Trainer(runner, objective, TrainConfig(1, 8, 1e-3, 0, 0))
    trainer.run()
    return trainer.losses, runner.max_tokens


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated")])
def test_a_batch_that_ran_out_of_memory_is_redone_as_if_it_had_been_split_at_first(zoo, error):
    losses, max_tokens = losses_with_memory_for(zoo, 200, error)
    assert max_tokens < 1024 and losses == losses_with_memory_for(zoo, 200, max_tokens=max_tokens)[0]


def test_other_errors_are_not_retried(zoo):
    with pytest.raises(RuntimeError, match="shape"):
        losses_with_memory_for(zoo, 200, RuntimeError("wrong shape"))


def test_a_deterministic_study_fails_when_out_of_memory_and_restores_torchs_setting(study, out, monkeypatch):
    assert not oolong.run(study | {"deterministic": True}, out).failures
    assert all(record["deterministic"] for record in tiny.records(out, "finetune"))
    assert not torch.are_deterministic_algorithms_enabled()

    def out_of_memory(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(ForwardPass, "sequence_logits", out_of_memory)
    failures = oolong.run(study | {"deterministic": True, "seeds": [2]}, out).failures
    assert len(failures) == 2 and all("`deterministic`" in cause for cause in failures.values())


def test_after_a_lasting_cuda_error_the_other_jobs_run_in_a_new_process(study, out, monkeypatch):
    failed = []

    def fail(*_):
        failed.append(True)
        raise RuntimeError("CUDA error: device-side assert triggered")

    monkeypatch.setattr(ForwardPass, "sequence_logits", fail)  # a new process has no such patch
    monkeypatch.setattr(local, "cuda_has_failed", lambda: bool(failed))
    assert len(oolong.run(study, out).failures) == 1 and len(tiny.records(out, "finetune")) == 1


def test_jobs_per_gpu_starts_that_many_workers_on_it(study, out, device, monkeypatch):
    started = []

    def run_here(jobs, context, count, gpus):
        started.append((count, gpus))
        return local.run_jobs(jobs, context, 1, gpus)

    monkeypatch.setattr(local, "_run_in_parallel", run_here)
    assert not oolong.run(study | {"jobs_per_gpu": 3}, out).failures and started == [(3, ["0"])]
