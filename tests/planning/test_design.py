"""Factorial designs, another reference, shifts of one side, and training sets of several files."""

import numpy as np
import pandas
import pytest
import tiny

import oolong

FACTORS = {"order": ["original", "reverse"], "words": ["original", "token-swap"]}


def one_sided(name, side):
    return {"shift": name, "apply": side, "label": f"{name} {side}"}


def keys(study, out, kind="finetune"):
    return {job["key"] for job in oolong.plan(study, out)["jobs"] if job["kind"] == kind}


def scores(report):
    return pandas.DataFrame(report.rows).groupby("condition")["score"].mean()


def test_factors_share_their_jobs_with_the_same_conditions_written_out(study, out):
    listed = study | {"conditions": ["original", "reverse", "token-swap", ["reverse", "token-swap"]]}
    crossed = {key: value for key, value in study.items() if key != "conditions"} | {"factors": FACTORS}
    assert keys(crossed, out) == keys(listed, out) and len(keys(listed, out)) == 4
    beside = crossed | {"conditions": [{"shift": "reverse", "label": "backwards"}, "random"]}
    assert oolong.plan(beside, out)["runs"] == 5


@pytest.mark.draws("svg")
def test_effects_and_drops_from_a_reference_follow_from_the_scores(study, out, tmp_path):
    study["tasks"] = [tiny.write_tasks(tmp_path)["pos"]]
    training = {"learning_rates": [5e-3], "epochs": 6, "batch_size": 8}
    report = oolong.run(study | {"factors": FACTORS, "reference": "reverse", "finetune": training}, out)
    neither, first, second, both = scores(report)[["original", "reverse", "token-swap", "reverse+token-swap"]]
    assert len({neither, first, second, both}) > 1
    table = pandas.read_csv(report.path.parent / "effects.csv")
    assert list(table)[:9] == ["model", "task", "eval_set", "regime", "kind", "effect", "estimate", "low", "high"]
    assert (table[["drop", "drop_low", "drop_high"]].values == -table[["estimate", "high", "low"]].values).all()
    assert list(table["kind"]) == ["main", "main", "interaction"] and set(table["eval_set"]) == {"pos"}
    assert table["effect"][2] == "order: reverse × words: token-swap"
    expected = [(first - neither + both - second) / 2, (second - neither + both - first) / 2]
    assert list(table["estimate"]) == pytest.approx([*expected, both - first - second + neither])
    drops = {row["condition"]: row["drop"] for row in report.summary}
    assert drops["reverse"] is None and drops["original"] == pytest.approx(first - neither)
    assert "from the score of reverse" in " ".join(report.text.split()) and "unshifted" not in report.text
    assert any(report.path.parent.glob("figures/effects-*.svg"))


def test_conditions_that_differ_only_in_evaluation_share_one_model(study, out, tmp_path):
    conditions = ["original", "reverse", *(one_sided("reverse", side) for side in ("train", "eval", "both"))]
    conditions += [one_sided("word-swap", "eval")]
    kept = study | {"finetune": study["finetune"] | {"keep_models": True}}
    report = oolong.run(kept | {"conditions": conditions}, out)
    assert not report.failures and len(report.rows) == 6 and len(tiny.records(out, "finetune")) == 2

    # The same experiments, from files that were reversed beforehand.
    for name in ("train", "dev"):
        oolong.transform_file("reverse", tmp_path / f"{name}.csv", tmp_path / f"{name}-reversed.csv")
    sets = {"plain": tmp_path / "dev.csv", "reversed": tmp_path / "dev-reversed.csv"}
    tasks = [{"name": name, "train": tmp_path / f"{name}.csv", "eval": sets} for name in ("train", "train-reversed")]
    oolong.run(study | {"tasks": tasks, "conditions": ["original"]}, other := tmp_path / "other")
    by_task = {record["title"].split()[1]: record["key"] for record in tiny.records(other, "finetune")}
    runs = {run["condition"]: run for run in pandas.read_json(out / "store.json", typ="series")["runs"]}
    cases = {"original": ("train", "plain"), "reverse eval": ("train", "reversed")}
    cases |= {"reverse train": ("train-reversed", "plain"), "reverse both": ("train-reversed", "reversed")}
    for condition, (task, name) in cases.items():
        run, table = runs[condition], pandas.read_parquet(other / "jobs" / by_task[task] / "predictions.parquet")
        file = f"predictions-{run['text']}.parquet" if "text" in run else "predictions.parquet"
        expected, logits = (
            table[table["eval_set"] == name],
            pandas.read_parquet(out / "jobs" / run["key"] / file)["logits"],
        )
        np.testing.assert_allclose(np.stack(logits), np.stack(expected["logits"]), atol=1e-6)
        assert scores(report)[condition] == pytest.approx((expected["gold"] == expected["prediction"]).mean())
        (row,) = oolong.predict(out, "a b", where={"condition": condition}).rows
        assert row["read"] == ["b a" if name == "reversed" else "a b"]
    (row,) = oolong.predict(out, "the king", where={"condition": "word-swap eval"}).rows
    assert row["read"] != ["the king"]


def test_a_shift_on_both_sides_has_the_key_that_it_has_without_apply(study, out):
    halves = [one_sided("random", "train"), one_sided("random", "eval")]
    for condition in (one_sided("random", "both"), halves):
        assert keys(study | {"conditions": [condition]}, out) == keys(study | {"conditions": ["random"]}, out)
    together, apart = (
        {"shift": ["reverse", "random"], "apply": "eval"},
        [one_sided(s, "eval") for s in ("reverse", "random")],
    )
    assert keys(study | {"conditions": [together]}, out) == keys(study | {"conditions": [apart]}, out)


def test_every_kind_of_task_and_model_scores_a_one_sided_shift_and_stores_merge(study, zoo, out, tmp_path):
    tasks = tiny.write_tasks(tmp_path)
    models = [{"name": study["models"][0], "tasks": ["chunks", "qa"]}, {"method": "scratch", "tasks": ["pos"]}]
    models += [{"name": str(zoo.t5_folder()), "tasks": ["generation"]}]
    study |= {"models": models, "tasks": list(tasks.values()), "conditions": ["original"]}
    study["finetune"] |= {"max_answer_length": 3}
    alone = oolong.run(study, tmp_path / "alone")
    report = oolong.run(study | {"conditions": ["original", one_sided(["reverse", "script"], "eval")]}, out)
    assert not report.failures and len(report.rows) == 8 and "stale" not in report.text
    assert [row for row in report.rows if row["condition"] == "original"] == alone.rows
    assert len(oolong.write_report(tmp_path / "alone", out, out=tmp_path / "merged").rows) == 8


def test_a_training_set_of_several_files_trains_as_their_concatenation(study, out, tmp_path):
    train, dev = (pandas.read_csv(tmp_path / f"{name}.csv") for name in ("train", "dev"))
    train[:25].to_csv(tmp_path / "a.csv", index=False)
    pandas.concat([train[25:], dev]).to_json(tmp_path / "b.jsonl", orient="records", lines=True)
    task = study["tasks"][0] | {"train": [tmp_path / "a.csv", {"file": tmp_path / "b.jsonl", "first": 15}]}
    report = oolong.run(study | {"tasks": [task], "conditions": ["original"]}, out)
    oolong.run(study | {"conditions": ["original"]}, tmp_path / "whole")
    assert [*tiny.outputs(out).values()] == [*tiny.outputs(tmp_path / "whole").values()]
    assert "toy: train mixes 25 rows of a.csv, 15 rows of b.jsonl." in report.notes
    alone = study["tasks"][0] | {"train": [study["tasks"][0]["train"]]}
    assert keys(study | {"tasks": [alone]}, out) == keys(study, out)

    train.assign(label="other").to_csv(tmp_path / "c.csv", index=False)
    plan = oolong.plan(study | {"tasks": [task | {"train": [tmp_path / "a.csv", tmp_path / "c.csv"]}]}, out)
    assert "c.csv shares no label" in " ".join(plan["notes"])
    train.assign(label=train["label"].astype(str) + "!").to_csv(tmp_path / "c.csv", index=False)
    with pytest.raises(oolong.InputError, match="spell the same classes alike"):
        oolong.plan(study | {"tasks": [task | {"train": [tmp_path / "a.csv", tmp_path / "c.csv"]}]}, out)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"conditions": [one_sided("token-swap", "eval")]}, "token-swap changes the model"),
        ({"conditions": [one_sided("reverse", "test")]}, "apply: unknown side"),
        ({"conditions": [[one_sided("random", "train"), "random"]]}, "list the random that applies to both"),
        ({"conditions": [one_sided("word-swap", "eval")], "repairs": ["oracle"]}, "fits none of the conditions"),
        ({"factors": {"order": ["reverse"]}}, "two or more levels"),
        ({"factors": {"order": ["reverse", {"shift": "reverse", "label": "again"}]}}, "again is listed twice"),
        ({"factors": {"order": ["original", "revers"]}}, "factors.order: unknown shift"),
        ({"factors": {str(i): ["original", "reverse"] for i in range(40)}}, "over 10,000 combinations"),
        ({"reference": "random"}, "reference: unknown condition"),
    ],
)
def test_a_design_that_cannot_work_is_refused(study, out, change, cause):
    with pytest.raises(oolong.InputError, match=cause):
        oolong.plan(study | change, out)


def test_apply_is_refused_outside_a_study():
    with pytest.raises(oolong.InputError, match="leave it out here"):
        oolong.transform({"shift": "reverse", "apply": "eval"}, "a b")


def test_notes_on_a_one_sided_condition_count_only_the_text_that_its_run_reads(study, out, tmp_path):
    texts = {name: " ".join(pandas.read_csv(tmp_path / f"{name}.csv")["text"]).split() for name in ("train", "dev")}
    known = sorted({*texts["train"], *texts["dev"]})
    (tmp_path / "long.tsv").write_text("".join(f"{word}\t{word} {word} {word}\n" for word in known))
    (tmp_path / "vectors.txt").write_text("".join(f"{word} {i} {len(word)}\n" for i, word in enumerate(known, 1)))
    gloss = {"shift": f"gloss:{tmp_path / 'long.tsv'}", "label": "gloss"}
    conditions = ["original", gloss | {"apply": "eval"}, gloss | {"apply": "train", "label": "trained"}]
    study |= {"models": [str(tmp_path / "vectors.txt")], "conditions": [*conditions, one_sided("script", "eval")]}
    notes = oolong.run(study | {"finetune": study["finetune"] | {"max_length": 16}}, out).notes
    for label, name in (("gloss", "dev"), ("trained", "train")):
        words = sum(word.isalpha() for word in texts[name])
        assert f"{label} on toy: {words} words glossed; its coverage is 100.0%." in notes
    for phrase, label in (("have no vector", "script eval"), ("tokens of the evaluation text", "gloss")):
        assert [note.partition(":")[0].rpartition(", ")[2] for note in notes if phrase in note] == [label]
