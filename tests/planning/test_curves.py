"""Models that a study pretrains and scores at checkpoints, and probes of each layer."""

import json

import numpy as np
import pandas
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import oolong
from oolong.config.file import load_study
from oolong.jobs import continued_pretraining
from oolong.planning.plan import make_plan
from oolong.training.hardware import choose_hardware


@pytest.fixture
def scratch(study, tmp_path):
    (tmp_path / "test.txt").write_text("\n".join(tiny.SENTENCES[-20:]))
    sizes = {"words": 1200, "width": 16, "layers": 1, "vocabulary_size": 400, "epochs": 6, "learning_rate": 2e-2}
    return {
        "models": [{"pretrain": {"kind": "gpt", "text": tmp_path / "corpus.txt", "checkpoints": 3} | sizes}],
        "tasks": [{"name": "text", "kind": "lm", "eval": tmp_path / "test.txt"}],
        "conditions": ["original", ["split-pieces", "random"], "word-swap"],
        "seeds": [1],
    }


def same_words(words):
    return words[::-1]


@pytest.mark.draws("svg")
def test_each_condition_is_learnt_from_the_same_start_and_scored_along_the_way(scratch, out):
    scratch["conditions"].append(oolong.shift(same_words))
    report = oolong.run(scratch, out)
    assert not report.failures and len(tiny.records(out, "pretrain")) == 4 and len(report.rows) == 12
    curves = pandas.read_csv(report.path.parent / "curves.csv").pivot(index="step", columns="condition", values="score")
    assert len(curves) == 3 and (curves.diff()[1:] < 0).all(axis=None)
    assert curves["original"].iloc[-1] < curves["split-pieces+random"].iloc[-1]
    assert "at step" not in report.text and any(report.path.parent.glob("figures/step-*.svg"))

    plan = make_plan(load_study(scratch, out=out), out, choose_hardware())
    starts = [job.model.load(plan.context.store, 1) for job in plan.jobs if job.kind == "pretrain"]
    assert all(torch.equal(value, start.tensors[name]) for start in starts for name, value in starts[0].tensors.items())
    assert [start.tokenizer.get_vocab() == starts[0].tokenizer.get_vocab() for start in starts] == [
        True,
        True,
        False,
        True,
    ]
    assert len(tiny.records(out, "count")) == 1  # the corpus and the task get one word swap


def test_a_new_model_resumes_with_its_checkpoints_and_is_fine_tuned_at_each(scratch, study, out, tmp_path, monkeypatch):
    scratch["models"][0]["pretrain"] |= {"kind": "bert", "checkpoints": 2}
    scratch |= {
        "conditions": ["original"],
        "tasks": study["tasks"],
        "finetune": study["finetune"],
        "checkpoint_minutes": 1e-9,
    }
    oolong.run(scratch, tmp_path / "whole")
    with monkeypatch.context() as patch:
        patch.setattr(continued_pretraining.shutil, "copytree", lambda *_: 1 / 0)
        assert oolong.run(scratch, out).failures
    assert not oolong.run(scratch, out).failures and tiny.records(out, "pretrain")[0]["resumed_at_step"]
    first, last = tiny.outputs(out).values()
    assert tiny.outputs(out) == tiny.outputs(tmp_path / "whole") and first != last


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"conditions": ["token-swap"]}, "has nothing to change"), ({"regimes": ["continued"]}, "pretrained on each")],
)
def test_what_a_new_model_cannot_take_is_refused(scratch, study, out, change, cause):
    with pytest.raises(oolong.InputError, match=cause):
        oolong.plan(scratch | {"continued": study["continued"]} | change, out)


@pytest.mark.draws("svg")
def test_probes_and_similarities_are_those_of_scikit_learn_on_the_models_states(study, zoo, out, tmp_path):
    folder, conditions = zoo.folder("roberta"), ["original", "reverse", {"shift": "reverse", "apply": "eval"}]
    report = oolong.run(study | {"models": [{"name": folder, "method": "probe"}], "conditions": conditions}, out)
    assert not report.failures and len(tiny.records(out, "finetune")) == 2 and len(report.rows) == 9
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )

    @torch.no_grad()
    def states(texts):
        layers = (
            torch.cat(model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states)
            for text in texts
        )
        return torch.stack([torch.nn.functional.layer_norm(each, [32]).mean(1) for each in layers], 1).numpy()

    train, dev = (pandas.read_csv(tmp_path / f"{name}.csv") for name in ("train", "dev"))
    seen, plain, backwards = (
        states(train["text"]),
        states(dev["text"]),
        states(oolong.transform("reverse", dev["text"])),
    )
    runs = {(run["condition"], run["layer"]): run for run in json.loads((out / "store.json").read_text())["runs"]}
    curves = pandas.read_csv(report.path.parent / "curves.csv").set_index(["condition", "layer"])["score"]
    cka = pandas.read_csv(report.path.parent / "cka.csv").set_index(["condition", "layer"])["cka"]
    for layer in range(3):
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(seen[layer], train["label"])
        table = pandas.read_parquet(
            out / "jobs" / runs["original", layer]["key"] / f"layer-{layer}/predictions.parquet"
        )
        np.testing.assert_allclose(np.stack(table["logits"])[:, 1], probe.decision_function(plain[layer]), atol=0.05)
        assert curves["reverse(apply=eval)", layer] == pytest.approx(
            probe.score(backwards[layer], dev["label"]), abs=0.051
        )
        x, y = (each[layer] - each[layer].mean(0) for each in (plain, backwards))
        expected = np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)
        assert [cka["reverse", layer], cka["reverse(apply=eval)", layer]] == pytest.approx([expected] * 2, abs=2e-3)
    assert "at layer" not in report.text and len([*report.path.parent.glob("figures/[lc][ak][ya]*.svg")]) == 2


def test_a_probe_reads_tags_and_scores(study, zoo, out, tmp_path):
    rows = pandas.DataFrame({"text": tiny.SENTENCES[:60], "label": [len(line.split()) for line in tiny.SENTENCES[:60]]})
    tasks = [tiny.write_tasks(tmp_path)["pos"], {"name": "length", "kind": "regression", "train": rows, "eval": rows}]
    models = [{"name": zoo.folder("roberta"), "method": "probe", "layers": [1]}]
    report = oolong.run(study | {"models": models, "tasks": tasks, "conditions": ["original"]}, out)
    assert [row["score"] > 0.8 for row in report.rows] == [True, True]


@pytest.mark.parametrize("scheduler", ["linear", "cosine", "constant"])
def test_weight_decay_and_schedulers_are_those_of_transformers(study, zoo, out, scheduler):
    from oolong.training.config import TrainConfig

    optimizer, config = torch.optim.SGD([torch.zeros(1)], lr=0.1), TrainConfig(10, 1, 0.1, 0.2, 0, 0, scheduler)
    reference = transformers.get_scheduler(scheduler.replace("constant", "constant_with_warmup"), optimizer, 2, 10)
    assert [*map(config.rate, range(10))] == pytest.approx([0.1 * reference.lr_lambdas[0](step) for step in range(10)])

    settings = study["finetune"] | {"weight_decay": 0.5, "scheduler": scheduler, "keep_models": True}
    oolong.run(study | {"conditions": ["original"], "finetune": settings}, out)
    folder = out / "jobs" / tiny.records(out, "finetune")[0]["key"]
    # A position that no text reaches has no gradient, so only the decay changes it.
    name, rates = (
        "roberta.embeddings.position_embeddings.weight",
        pandas.read_parquet(folder / "curve.parquet")["learning_rate"],
    )
    expected = zoo.load("roberta").tensors[name][-1] * np.prod(1 - 0.5 * rates)
    torch.testing.assert_close(load_file(folder / "model/model.safetensors")[name][-1], expected, rtol=1e-5, atol=0)


def test_tensorboard_gets_each_stages_losses_and_the_scores(study, out):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    study |= {"conditions": ["original"], "regimes": ["continued"]}
    study["continued"] |= {"weight_decay": 0.1, "scheduler": "constant", "warmup": 0}
    report = oolong.run(study | {"trackers": ["tensorboard"]}, out)
    assert oolong.plan(study, out)["seconds"] == 0  # tracking is in no key
    for record in (*tiny.records(out, "pretrain"), *tiny.records(out, "finetune")):
        events = EventAccumulator(str(next((out / "trackers").glob(f"*{record['key'][:8]}")))).Reload()
        curve = pandas.read_parquet(out / "jobs" / record["key"] / "curve.parquet")
        assert [event.value for event in events.Scalars("loss")] == pytest.approx(list(curve["loss"]))
        assert (curve["learning_rate"].nunique() == 1) == (record["kind"] == "pretrain")
    assert events.Scalars("dev/accuracy")[0].value == pytest.approx(report.rows[0]["score"])


def test_new_models_of_two_sizes_are_not_pooled_as_seeds(scratch, tmp_path):
    for seed, width in ((1, 16), (2, 24)):
        scratch["models"][0]["pretrain"] |= {"width": width, "epochs": 1, "checkpoints": 1, "weight_decay": 0.1}
        oolong.run(scratch | {"conditions": ["original"], "seeds": [seed]}, tmp_path / str(seed))
    assert len(oolong.write_report(tmp_path / "1", tmp_path / "2", out=tmp_path / "both").summary) == 2
    assert tiny.records(tmp_path / "1", "pretrain")[0]["settings"]["weight_decay"] == 0.1


@pytest.mark.draws("svg")
@pytest.mark.parametrize("regimes", [["direct", "continued"], ["continued", "direct"]])
def test_continued_pretraining_is_scored_along_the_way(study, out, tmp_path, regimes):
    """At a constant rate, the model at a checkpoint is the one that a run of that length ends with."""
    settings = study["continued"] | {"scheduler": "constant", "warmup": 0, "learning_rate": 1e-2}
    study |= {"conditions": ["original", "reinit"], "regimes": regimes, "seeds": [1]}
    report = oolong.run(study | {"continued": settings | {"epochs": 2, "checkpoints": 2}}, out)
    assert not report.failures and len(tiny.records(out, "pretrain")) == 2 and len(report.rows) == 6
    for epochs in (1, 2):
        store = tmp_path / f"epochs-{epochs}"
        whole = oolong.run(study | {"continued": settings | {"epochs": epochs}}, store)
        assert all(each in tiny.outputs(out).values() for each in tiny.outputs(store).values())
        assert not (whole.path.parent / "curves.csv").exists()

    steps = tiny.records(out, "pretrain")[0]["steps"]
    curves = pandas.read_csv(report.path.parent / "curves.csv").fillna({"step": 0})
    expected = {("direct", 0): 2, ("continued", steps // 2): 2, ("continued", steps): 2}
    assert curves.groupby(["regime", "step"]).size().to_dict() == expected
    table = pandas.read_csv(next(report.path.parent.glob("tables/step-*.csv")))
    assert list(table.condition) == ["original, continued", "reinit, continued"]
    assert "at step" not in report.text
