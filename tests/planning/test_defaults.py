"""The default settings choose nothing on a reported set, and train long enough and in a precision that works."""

import json
from pathlib import Path

import pytest
import tiny
import torch

import oolong
from oolong.common.errors import InputError
from oolong.config.file import load_study
from oolong.config.presets import write_preset
from oolong.jobs.finetune import FinetuneJob
from oolong.planning.plan import make_plan
from oolong.report.published import paper
from oolong.shifts.condition import Condition
from oolong.training.hardware import Hardware, check_hardware, choose_hardware

TWO_RATES = {"learning_rates": [1e-6, 1e-2], "batch_size": 8, "max_answer_length": 4}


def finetune_jobs(study, out):
    jobs = make_plan(load_study(study | {"conditions": "original"}), out, Hardware("cpu", "fp32")).jobs
    return [job for job in jobs if isinstance(job, FinetuneJob)]


def test_the_rate_is_not_the_one_that_suits_the_evaluation_set(study, tmp_path, out):
    """The evaluation labels are the opposite of the training labels, so the rate that learns nothing scores best."""
    rows = [("the king", "a"), ("the dog", "b")]
    (tmp_path / "train.csv").write_text(
        "text,label\n" + "".join(f"{t} {w},{y}\n" for w in tiny.WORDS[:20] for t, y in rows)
    )
    (tmp_path / "dev.csv").write_text(
        "text,label\n"
        + "".join(f"{t} {w},{y}\n" for w in tiny.WORDS[20:30] for t, y in (("the king", "b"), ("the dog", "a")))
    )
    study |= {"models": "scratch", "conditions": "original", "finetune": TWO_RATES | {"epochs": 8, "held_out": 0.3}}
    report = oolong.run(study, out)
    scores = {row["learning_rate"]: row["score"] for row in report.rows}
    assert report.summary[0]["score"] == scores[1e-2] < scores[1e-6]
    assert {row["train_size"] for row in report.rows} == {28}
    assert "held-out training rows" in " ".join(str(report).split())
    report = oolong.run(study, out, overrides={"finetune.select": "published"})
    assert report.summary[0]["score"] == max(row["score"] for row in report.rows) > scores[1e-2]


def test_every_kind_of_task_scores_its_held_out_rows(study, zoo, tmp_path, out):
    tasks = tiny.write_tasks(tmp_path)
    rows = [
        {"text": a, "label": i % 2, "choices": ["dog", "king"], "context": a, "sentence_good": a, "sentence_bad": b}
        for i, (a, b) in enumerate(zip(tiny.SENTENCES[:30], tiny.SENTENCES[30:], strict=False))
    ]
    for name, part in (("a", rows[:24]), ("b", rows[24:])):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, part)))
    for kind in ("regression", "multiple-choice", "lm", "minimal-pairs"):
        tasks[kind] = {"name": kind, "kind": kind, "train": tmp_path / "a.jsonl", "eval": tmp_path / "b.jsonl"}
    tasks["regression"]["text"] = "text"
    study["models"] = [
        {"name": zoo.subword_folder("roberta"), "tasks": ["chunks", "qa", "regression", "multiple-choice"]},
        {"name": zoo.subword_folder("gpt2"), "tasks": ["generation", "lm", "minimal-pairs"]},
    ]
    del tasks["pos"]
    study |= {"tasks": [*tasks.values()], "conditions": "reverse", "finetune": TWO_RATES | {"epochs": 1}}
    report = oolong.run(study, out)
    assert not report.failures and len(report.summary) >= len(tasks)
    records = tiny.records(out, "finetune")
    assert len(records) == 2 * len(tasks)
    for record in records:
        assert record["held_out"].keys() == next(iter(record["evaluations"].values()))["scores"].keys()


@pytest.mark.parametrize(
    ("finetune", "steps", "rows"),
    [
        ({}, 200, 18),
        ({"learning_rates": 2e-5}, 200, 20),
        ({"epochs": 2}, 2, 18),
        ({"min_steps": None, "select": "published"}, 3, 20),
    ],
)
def test_a_small_sample_gets_enough_steps_unless_the_study_says_otherwise(study, out, finetune, steps, rows):
    jobs = finetune_jobs(study | {"train_sizes": [20], "finetune": finetune}, out)
    assert {(job.config.steps, job.train_size) for job in jobs} == {(steps, rows)}


def test_a_small_text_is_not_repeated_for_a_language_model(study, tmp_path, out):
    for name, lines in (("a", tiny.SENTENCES[:20]), ("b", tiny.SENTENCES[20:30])):
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    task = {"name": "lm", "kind": "lm", "train": tmp_path / "a.txt", "eval": tmp_path / "b.txt"}
    assert {job.config.steps for job in finetune_jobs(study | {"tasks": [task], "finetune": {}}, out)} == {3}


def test_the_smallest_samples_hold_out_one_row(study, out):
    assert {job.train_size for job in finetune_jobs(study | {"train_sizes": [2, 4], "finetune": {}}, out)} == {1, 3}
    with pytest.raises(InputError, match="give one of `learning_rates`"):
        finetune_jobs(study | {"train_sizes": [1], "finetune": {}}, out)


@pytest.mark.parametrize("name", ["paper", "three-models", "xnli", "cpu"])
def test_the_published_presets_ask_for_the_published_protocol(name, tmp_path):
    study = load_study(write_preset(name, tmp_path / "study.yaml")).study
    settings = study.finetune.model_dump(exclude_unset=True)
    assert (settings["select"], settings["max_length"], study.cut) == ("published", 128, "after-shift")
    assert "epochs" in settings or settings["min_steps"] is None
    if name in ("paper", "three-models"):  # the report must know their conditions, to compare the scores
        shifts = (Condition.parse(entry).describe() for entry in study.conditions)
        assert set(map(paper.name_in_paper, shifts)) == paper.CONDITIONS


def test_the_examples_state_what_their_figures_were_measured_with():
    examples = Path(__file__).parents[2] / "docs/examples"
    with_current_defaults = set(examples.glob("language-*.yaml"))
    for path in set(examples.glob("*.yaml")) - with_current_defaults:
        study = load_study(path).study
        assert study.cut == "after-shift", path.name
        for task in (task for task in study.tasks if not task.task_kind.by_likelihood):
            settings = study.finetune.overridden(task.finetune)
            assert "max_length" in settings.model_fields_set, (path.name, task.name)


def test_a_shift_that_changes_nothing_for_a_model_is_refused(study, out):
    with pytest.raises(InputError, match="token-swap has nothing to change"):
        oolong.plan(study | {"models": "scratch", "conditions": ["original", "token-swap"]}, out)


@pytest.mark.parametrize(("has_bf16", "expected"), [(True, "bf16"), (False, "fp32")])
def test_a_gpu_gets_fp16_only_on_request(monkeypatch, has_bf16, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16)
    assert choose_hardware("cuda").precision == expected
    check_hardware(choose_hardware("cuda", "fp16"))
    if not has_bf16:
        with pytest.raises(InputError, match="precision: fp32"):
            check_hardware(Hardware("cuda", "bf16"))
