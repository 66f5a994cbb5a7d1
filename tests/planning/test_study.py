"""End-to-end studies on tiny models."""

import json
import math
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import tiny
import torch
import transformers
from scipy.stats import pearsonr
from sklearn.metrics import matthews_corrcoef

import oolong
from oolong.common.versions import RESULT_VERSIONS
from oolong.config.file import load_study
from oolong.data.corpus import find_corpus
from oolong.planning.plan import make_plan
from oolong.training.hardware import choose_hardware


def to_run(study, out):
    return [job["title"] for job in oolong.plan(study, out)["jobs"] if job["state"] == "to run"]


def predictions(out, record):
    return pq.read_table(out / "jobs" / record["key"] / "predictions.parquet").to_pydict()


@pytest.mark.parametrize("name", ["roberta", "xlm-roberta", "bert", "deberta", "deberta-v3"])
def test_every_shift_runs_in_both_regimes(study, zoo, out, name):
    conditions = ["original", "random", "token-swap", "word-swap", ["reverse", "reinit"]]
    study |= {"models": [str(zoo.folder(name))], "regimes": ["direct", "continued"]}
    report = oolong.run(study | {"conditions": [*conditions, f"tokenizer:{zoo.tokenizer('bert')}"]}, out)
    assert not report.failures and len(report.rows) == 12
    assert len({tuple(predictions(out, record)["logits"][0]) for record in tiny.records(out, "finetune")}) == 12


def test_a_model_learns_and_its_score_is_that_of_the_kept_model(study, out, tmp_path):
    study["tasks"][0] |= {"eval": {"seen": study["tasks"][0]["train"]}, "metric": "matthews"}
    study["finetune"] |= {"epochs": 40, "learning_rates": 3e-3, "keep_models": True}
    (row,) = oolong.run(study | {"conditions": ["reverse"]}, out).rows
    (record,) = tiny.records(out, "finetune")
    folder = out / "jobs" / record["key"] / "model"
    texts, gold = zip(*(line.split(",") for line in (tmp_path / "train.csv").read_text().splitlines()[1:]), strict=True)
    answers = transformers.pipeline("text-classification", str(folder))([" ".join(t.split()[::-1]) for t in texts])
    assert row["score"] == pytest.approx(matthews_corrcoef(gold, [answer["label"] for answer in answers]))
    assert row["score"] > 0.5


def test_regression(study, out, tmp_path):
    rows = [{"a": line, "b": "the dog", "n": len(line.split())} for line in tiny.SENTENCES[:40]]
    (tmp_path / "n.jsonl").write_text("\n".join(map(json.dumps, rows)))
    files = dict.fromkeys(("train", "eval"), tmp_path / "n.jsonl")
    study |= {"tasks": [{"name": "n", "kind": "regression", "text": ["a", "b"], "label": "n", **files}]}
    (row,) = oolong.run(study | {"conditions": "original"}, out).rows
    found = predictions(out, *tiny.records(out, "finetune"))
    assert found["gold"] == [each["n"] for each in rows]
    assert (row["metric"], row["score"]) == ("pearson", pytest.approx(pearsonr(found["gold"], found["prediction"])[0]))


def test_one_pretraining_serves_all_tasks_and_weights_are_shifted_once(study, out):
    study["tasks"].append(study["tasks"][0] | {"name": "again", "finetune": {"max_train": 16}})
    study["continued"] |= {"learning_rate": 3e-3, "epochs": 4}
    study["finetune"] |= {"learning_rates": [1e-9, 2e-9], "keep_models": True}
    oolong.run(study | {"conditions": ["token-swap"], "regimes": ["continued"]}, out)
    (pretraining,), runs = tiny.records(out, "pretrain"), tiny.records(out, "finetune")
    assert len(runs) == 4 and all(pretraining["key"] in run["needs"] for run in runs)
    assert pretraining["held_out_loss"]["after"] < pretraining["held_out_loss"]["before"] - 0.2
    tables = [tiny.load(out / "jobs" / record["key"] / "model").embeddings for record in (pretraining, runs[0])]
    torch.testing.assert_close(*tables)


def test_only_what_is_missing_runs(study, out):
    first = oolong.run(study, out)
    stamps = {path: path.stat().st_mtime_ns for path in out.glob("jobs/*/*")}
    assert to_run(study, out) == [] and oolong.run(study, out).rows == first.rows
    assert [title.split()[2:] for title in to_run(study | {"seeds": [1, 2]}, out)] == [
        [condition, "direct", "seed", "2", "lr", "0.001"] for condition in ("original", "reverse")
    ]
    assert len(to_run(study | {"conditions": ["reinit", {"shift": "reverse", "label": "back"}]}, out)) == 1
    assert len(oolong.run(study | {"seeds": [1, 2]}, out).rows) == 4
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}


def test_a_result_does_not_depend_on_what_else_ran(study, tmp_path):
    oolong.run(study | {"conditions": ["reinit", "random", "token-swap"]}, tmp_path / "a")
    oolong.run(study | {"conditions": ["token-swap"]}, tmp_path / "b")
    (record,) = tiny.records(tmp_path / "b", "finetune")
    assert predictions(tmp_path / "a", record) == predictions(tmp_path / "b", record)


def test_conditions_share_examples_order_head_and_dropout(study, out):
    study["finetune"] |= {"max_train": 16, "max_eval": 9}
    # Reversing twice gives the text of `original`, but in a separate job.
    oolong.run(study | {"conditions": ["original", ["reverse", "reverse"]], "seeds": [1, 2]}, out)
    by_seed = {}
    for record in tiny.records(out, "finetune"):
        by_seed.setdefault(record["settings"]["seed"], []).append(predictions(out, record))
    assert by_seed[1][0] == by_seed[1][1] != by_seed[2][0]
    assert by_seed[1][0]["row"] == by_seed[2][0]["row"] != list(range(9))


def test_one_word_map_serves_both_stages_and_splits(study, out):
    planned = make_plan(
        load_study(study | {"conditions": ["word-swap"], "regimes": ["continued"]}), out, choose_hardware()
    )
    oolong.run(study | {"conditions": ["word-swap"], "regimes": ["continued"]}, out)
    pairs = set()
    for job in (job for job in planned.jobs if job.kind == "shift"):
        for split in job.data.sizes:
            shifted = job.column(planned.context.store, split, "text")
            for example, (text,) in zip(job.data.source.examples(split), shifted, strict=True):
                pairs |= set(zip(example.fields[0].split(), text.split(), strict=True))
    assert len(pairs) == len(dict(pairs)) and sum(old != new for old, new in pairs) > 50


@pytest.mark.parametrize(
    "change",
    [
        {"finetune.epochs": 2},
        {"finetune.batch_size": 4},
        {"finetune.max_length": 8},
        {"finetune.max_train": 9},
        {"finetune.max_eval": 9},
        {"finetune.warmup": 0.5},
        {"finetune.train": "embeddings"},
        {"continued.words": 500},
        {"continued.learning_rate": 0.1},
        {"continued.mask_rate": 0.3},
        {"continued.train": "embeddings"},
        {"precision": "bf16"},
        {"conditions": [{"shift": "reinit", "scale": "matched"}]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_decides_a_result_is_in_its_key(study, out, change):
    study |= {"conditions": ["reinit"], "regimes": ["continued"]}
    before, after = (
        make_plan(load_study(study, each), out, choose_hardware(precision=each.get("precision", "auto")))
        .runs[0]
        .job.key
        for each in ({}, change)
    )
    assert before != after


def test_changed_files_are_never_served_from_the_store(study, zoo, out, tmp_path):
    model = zoo.load("roberta")
    network = model.language_model(0)
    model.save(network, tmp_path / "model")
    study |= {"models": [tmp_path / "model"], "conditions": ["original"]}
    oolong.run(study, out)
    network.roberta.embeddings.LayerNorm.bias.data += 1
    model.save(network, tmp_path / "model")
    assert len(to_run(study, out)) == 1
    (tmp_path / "dev.csv").write_text("text,label\nthe dog,animal\n")
    assert len(to_run(study, out)) == 3


def test_a_fix_marks_old_records_stale(study, out, monkeypatch):
    oolong.run(study, out)
    monkeypatch.setitem(RESULT_VERSIONS, "tokenize", 99)
    report = oolong.write_report(out)
    assert len(report.rows) == 2 and any("2 runs are stale" in note for note in report.notes)
    assert len(to_run(study, out)) == 4


def test_one_failure_does_not_stop_the_others(study, out):
    study["finetune"]["learning_rates"] = [1e20, 1e-3]
    report = oolong.run(study, out)
    assert len(report.failures) == 2 and [row["learning_rate"] for row in report.rows] == [1e-3, 1e-3]
    failed = [job for job in oolong.status(out)["jobs"] if job["state"] == "failed"]
    assert len(failed) == 2 and "lower the learning rate" in failed[0]["cause"]
    assert "Traceback" in Path(failed[0]["log"]).read_text()


def test_a_missing_lm_head_is_never_silent(study, zoo, out):
    study |= {"models": [str(zoo.folder("deberta-v3", head=False))], "regimes": ["continued"]}
    with pytest.raises(oolong.InputError, match="new_head: true"):
        oolong.plan(study, out)
    report = oolong.run(study, out, overrides={"continued.new_head": True})
    assert any("initialised at random" in note for note in report.notes) and "newly drawn" in report.path.read_text()


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.mark.parametrize(
    ("preset", "runs", "pretraining"),
    [("paper", 1404, 78), ("three-models", 4212, 234), ("xnli", 12, 0), ("starter", 4, 0)],
)
def test_presets_plan_even_with_no_hub(offline, tmp_path, preset, runs, pretraining):
    found = oolong.plan(oolong.init(preset, tmp_path / "study.yaml"))
    assert (found["runs"], found["counts"]["finetune"], found["counts"].get("pretrain", 0)) == (runs, runs, pretraining)
    assert any("roberta" in name for name in found["unreachable"])


def test_what_is_unreachable_fails_and_the_rest_runs(offline, study, out):
    report = oolong.run(study | {"conditions": ["tokenizer:flaubert", "original"]}, out)
    assert len(report.rows) == 1 and "flaubert_base_cased" in next(iter(report.failures.values()))


def test_the_protocols_steps_and_metrics(shared, zoo, out):
    study = {"models": [str(zoo.folder("roberta"))], "tasks": ["glue"], "conditions": ["original"], "seeds": [1]}
    study["finetune"] = {"select": "published", "min_steps": None}
    runs = make_plan(load_study(study | {"data_dir": shared / "data"}), out, choose_hardware()).runs
    found = {run.labels["task"][5:]: (run.labels["metric"], run.job.config.steps) for run in runs}
    assert len(found) == 9 and {run.labels["learning_rate"] for run in runs} == {2e-5, 4e-5}
    for task, metric, rows, epochs in [
        ("cola", "matthews", 8551, 3),
        ("stsb", "pearson", 5749, 3),
        ("mrpc", "accuracy", 3668, 5),
        ("wnli", "accuracy", 635, 5),
        ("rte", "accuracy", 2490, 3),
    ]:
        assert found[task] == (metric, epochs * np.ceil(rows / 32))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "did you mean 'seeds'"),
        ({"finetune.epoch": 1}, "finetune: unknown key 'epoch'; did you mean 'epochs'"),
        ({"finetune.batch_size": 0}, "finetune.batch_size: should be greater than 0"),
        ({"finetune.max_length": 512}, "at most 128 tokens"),
        ({"tasks": ["glue/sst-2"]}, "did you mean 'glue/sst2'"),
        ({"tasks": [{"name": "x", "train": "none.csv", "eval": "none.csv"}]}, "none.csv: no such file"),
        ({"conditions": ["reverse", "reverse"]}, "listed twice"),
        ({"seeds": [1, 1]}, "listed twice"),
        ({"models": ["./nowhere"]}, "no such folder"),
        ({"data_dir": "nowhere"}, "not a folder"),
    ],
)
def test_plan_finds_mistakes(study, out, change, message):
    with pytest.raises(oolong.InputError, match=message):
        oolong.plan(study, out, overrides=change)
    assert not out.exists()


def test_other_peoples_folders_and_newer_stores_are_left_alone(study, out):
    (out / "report").mkdir(parents=True)
    with pytest.raises(oolong.InputError, match="didn't write"):
        oolong.run(study, out)
    (out / "store.json").write_text('{"format": 99}')
    with pytest.raises(oolong.InputError, match="newer Oolong"):
        oolong.run(study, out)


def test_a_corpus_that_loses_most_of_its_tokens_is_reported_and_still_trains(study, out, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join([" ".join(tiny.SENTENCES[:60])] * 3))
    report = oolong.run(study | {"conditions": ["original"], "regimes": ["continued"]}, out)
    assert any("cut off by `max_length`" in note for note in report.notes)
    (record,) = tiny.records(out, "pretrain")
    assert record["steps"] == 1 and record["held_out_loss"]["after"] < record["held_out_loss"]["before"]


def test_bits_per_byte_are_of_the_unshifted_text(study, zoo, out):
    study |= {"models": [zoo.writer("gpt2")], "regimes": "continued", "conditions": "script"}
    study["continued"] |= {"words": 100, "max_length": 130}
    oolong.run(study, out, overrides={"finetune.max_train": 2, "finetune.max_eval": 2})
    (record,) = tiny.records(out, "pretrain")
    corpus = find_corpus(study["continued"]["corpus"], 100, out, None)
    texts = [example.fields[0] for example in corpus.examples("held_out")]
    model, nats = transformers.AutoModelForCausalLM.from_pretrained(study["models"][0]), 0
    tokenizer = transformers.AutoTokenizer.from_pretrained(study["models"][0])
    for text in oolong.transform("script", texts):
        ids = tokenizer(f"{tokenizer.bos_token}{text}{tokenizer.eos_token}", return_tensors="pt").input_ids
        nats += model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    expected = nats / math.log(2) / len("".join(texts).encode())
    assert record["held_out_bits_per_byte"]["before"] == pytest.approx(expected, rel=1e-4)
