"""Studies over every kind of task and transfer method, and prediction with the models that they keep."""

import json
import shutil

import pytest
import tiny
import transformers

import oolong
from oolong import InputError
from oolong.report.results import read_results
from oolong.report.statistics.summary import summarise
from oolong.store.folder import Store

LEARN = {"epochs": 40, "batch_size": 12, "learning_rates": 1e-2, "keep_models": True, "max_answer_length": 6}


@pytest.fixture
def tasks(tmp_path):
    return tiny.write_tasks(tmp_path)


@pytest.fixture
def models(zoo, tmp_path):
    (tmp_path / "vectors.txt").write_text("".join(f"{w} {i % 7} {i % 5} {i % 3}\n" for i, w in enumerate(tiny.WORDS)))
    folders = {"bert": zoo.folder("bert"), "gpt2": zoo.writer("gpt2"), "t5": zoo.writer("t5")}
    return {name: str(path) for name, path in (folders | {"vectors": tmp_path / "vectors.txt"}).items()}


@pytest.mark.parametrize(
    ("model", "method", "task", "condition"),
    [
        ("bert", "finetune", "pos", "galactic:ja@N+ja@V"),
        ("bert", "lora", "chunks", "reverse"),
        ("bert", "random", "qa", "random"),
        ("gpt2", "frozen", "pos", "word-swap"),
        ("gpt2", "finetune", "generation", "script"),
        ("t5", "finetune", "generation", "reverse"),
        ("vectors", "vectors-tuned", "qa", ["word-swap", "reverse"]),
        (None, "scratch", "chunks", "random"),
    ],
)
def test_a_shifted_task_is_learnt_and_the_kept_model_repeats_its_answers(
    study, models, tasks, out, model, method, task, condition
):
    entry = {"name": models.get(model), "method": method}
    settings = LEARN | {"epochs": 100 if task == "generation" else 40}
    report = oolong.run(
        study | {"models": [entry], "tasks": [tasks[task]], "conditions": [condition], "finetune": settings}, out
    )
    assert not report.failures
    (row,), (record,) = report.rows, tiny.records(out, "finetune")
    assert (row["method"], row["train_size"]) == (method, 12) and row["score"] > 0.7
    if task != "chunks":  # for chunks, the shifted order depends on gold entities, which new text lacks
        found = oolong.predict(out, file=tasks[task]["eval"]).rows
        assert [each["prediction"] for each in found] == tiny.predictions(out, record)["prediction"]


def test_kept_models_load_in_plain_transformers(study, models, tasks, out):
    study |= {"models": [{"name": models["bert"], "method": "lora"}], "tasks": [tasks["pos"]], "conditions": "original"}
    oolong.run(study | {"finetune": LEARN | {"epochs": 5}}, out)
    (record,) = tiny.records(out, "finetune")
    folder = shutil.move(out / "jobs" / record["key"] / "model", out.parent / "moved")
    expected = [each["entity"] for each in transformers.pipeline("ner", str(folder))(tiny.SENTENCES[0])]
    assert oolong.predict(folder, tiny.SENTENCES[0]).rows[0]["prediction"] == expected


@pytest.mark.draws("pdf")
def test_several_transfer_methods_give_one_table_and_its_figures(study, models, tasks, tmp_path, out):
    text = {"text": str(tmp_path / "corpus.txt"), "words": 500, "width": 8, "epochs": 1}
    study["models"] = [
        "scratch",
        {"label": "w2v", "method": "vectors-frozen", "pretrain": text},
        {"method": "cove", "pretrain": text | {"target": text["text"], "vectors": "w2v"}},
        {"method": "elmo", "pretrain": text},
        {"label": "characters", "method": "elmo", "pretrain": text, "layers": 0},
        {"label": "T5", "name": models["t5"], "tasks": ["toy"]},
    ]
    study |= {"tasks": [*study["tasks"], tasks["pos"]], "conditions": "original", "train_sizes": [4, 16]}
    report = oolong.run(study, out)
    assert not report.failures and len(tiny.records(out, "pretrain-words")) == 3
    assert {(row["task"], row["train_size"]) for row in report.rows} == {
        ("toy", 4),
        ("toy", 16),
        ("pos", 4),
        ("pos", 12),
    }
    tables, _, _finding = str(report).rpartition("\n\n")
    for model in ("scratch", "w2v", "cove", "elmo", "characters", "T5"):
        (line,) = (line for line in tables.splitlines() if line.startswith(f"{model} "))
        scores = [f"{row['score']:.3f}" for row in report.rows if row["model"] == model]
        assert [text for text in line.split()[1:] if text[0].isdigit() and not text.endswith("]")] == scores
    assert (
        sorted(len(r["layer_weights"]) for r in tiny.records(out, "finetune") if "layer_weights" in r)
        == [1] * 8 + [3] * 4
    )
    drawn = {path.stem for path in (out / "report/figures").glob("*.pdf") if path.read_bytes().startswith(b"%PDF")}
    assert {"models-toy-original", "models-pos-original", "learning-toy-original"} <= drawn


def test_each_size_has_its_own_scores_and_a_small_sample_is_part_of_a_large_one(study, out):
    study["finetune"] |= {"learning_rates": [1e-3, 1e-2], "select": "published"}
    rows = oolong.run(study | {"models": "scratch", "train_sizes": [8, 24, "all"]}, out).rows
    for panel, size in zip(summarise(read_results(Store(out))), (8, 24, 40), strict=True):
        best = [
            max(r["score"] for r in rows if (r["train_size"], r["condition"]) == (size, c)) for c in study["conditions"]
        ]
        assert [cell.score.mean for cell in panel.cells] == best and panel.examples == size
    samples = {
        frozenset(tiny.pq.read_table(out / "jobs" / record["key"] / "0.parquet")["row"].to_pylist())
        for record in tiny.records(out, "shift")
    }
    small, middle, large = sorted(samples, key=len)
    assert small < middle < large


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_generative_models_take_the_shifts_with_continued_pretraining_and_in_context(
    study, zoo, models, tasks, out, name
):
    study["continued"] |= {"learning_rate": 5e-3, "words": 300, "batch_size": 8}
    study |= {"models": [models[name]], "regimes": ["continued", "in-context"], "in_context": {"examples": [0, 2]}}
    study["conditions"] = [["reverse", "token-swap"], f"tokenizer:{zoo.tokenizer('bert')}"]
    study["tasks"][0] |= {
        "label_words": dict(zip(sorted({*tiny.LABELS}), ("dog", "cat"), strict=True)),
        "cue": " again",
    }
    study["tasks"].append(tasks["generation"] | {"shift_target": True})
    study["finetune"] |= {"max_eval": 4, "max_answer_length": 4}
    report = oolong.run(study, out)
    assert not report.failures and len(report.rows) == 12
    assert {(row["train_size"], row["learning_rate"]) for row in report.rows if row["regime"] == "in-context"} == {
        (0, None),
        (2, None),
    }
    assert all(r["held_out_loss"]["after"] < r["held_out_loss"]["before"] for r in tiny.records(out, "pretrain"))
    prompted = [record for record in tiny.records(out, "finetune") if "in-context" in record["title"]]
    assert len(prompted) == 8 and not any(record["steps"] or record["trained_parameters"] for record in prompted)
    golds = {
        tiny.predictions(out, r)["gold"][0][0].split()[-1] == "the" for r in prompted if "generation" in r["title"]
    }
    assert golds == {True, False}


def test_training_in_one_language_and_evaluating_in_others(shared, zoo, out):
    data = shared / "data"
    treebanks = {name: str(next(data.glob(f"ud/*/{name}_*-test.conllu"))) for name in ("ga", "nl", "zh")}
    questions = {name: {"file": str(data / f"xquad/xquad.{name}.json"), "last": 1} for name in ("en", "es", "zh")}
    tasks = [
        {"name": "xnli/en", "train": "dev", "eval": ["xnli/es", "xnli/zh:test"]},
        {"name": "ud", "kind": "tagging", "train": treebanks.pop("ga"), "eval": treebanks},
        {"name": "xquad", "kind": "qa", "train": questions.pop("en"), "eval": questions},
    ]
    study = {"models": [zoo.subword_folder("roberta")], "tasks": tasks, "conditions": "reverse", "data_dir": data}
    settings = {"learning_rates": 1e-3, "epochs": 1, "max_train": 4, "max_eval": 3}
    report = oolong.run(study | {"seeds": 1, "finetune": settings}, out)
    assert not report.failures
    assert [row["eval_set"] for row in report.rows] == ["xnli/es", "xnli/zh:test", "nl", "zh", "es", "zh"]


@pytest.mark.parametrize(
    ("entry", "task", "more", "reason"),
    [
        ({"name": "bert"}, "generation", {}, "an encoder, which can't generate"),
        ({"name": "gpt2", "method": "frozen"}, "generation", {}, "under a task network"),
        ({"name": "bert"}, "pos", {"regimes": "in-context"}, "in context"),
        ({"name": "gpt2"}, "pos", {"regimes": "in-context"}, "not tagging"),
        ({"name": "gpt2"}, "qa", {}, "use an encoder"),
        ({"name": "t5"}, "pos", {}, "not tagging"),
        ({"name": "t5", "method": "frozen"}, "generation", {}, "encoder-decoder"),
        ({"name": "bert", "finetune": {"epochs": 0}}, "qa", {}, "stay random"),
        ({"name": "bert", "method": "frozen", "layers": 3}, "pos", {}, "layers 0 to 2"),
        ({"name": "bert", "method": "elmo"}, "pos", {}, "oolong pretrain"),
        ({"name": "bert", "rank": 4}, "pos", {}, "for the method lora"),
        ({"name": "bert", "tasks": "poss"}, "pos", {}, "did you mean 'pos'"),
        ({"name": "vectors", "method": "finetune"}, "pos", {}, "vectors-frozen or vectors-tuned"),
        ({"name": "vectors"}, "pos", {"regimes": "continued"}, "word-level"),
        ({"name": "vectors"}, "pos", {"conditions": "tokenizer:{bert}"}, "no tokenizer"),
        ({"name": "bert"}, "pos", {"conditions": "word-swap", "repairs": "oracle"}, "tied to the swapped text"),
        ({"name": "bert", "finetune": {"max_train": 5}}, "pos", {"train_sizes": 4}, "keep one"),
    ],
)
def test_a_combination_that_cannot_work_is_refused_with_the_reason(
    study, models, tasks, out, entry, task, more, reason
):
    more = {key: value.format(**models) if isinstance(value, str) else value for key, value in more.items()}
    with pytest.raises(InputError, match=reason):
        oolong.plan(study | {"models": [entry | {"name": models[entry["name"]]}], "tasks": [tasks[task]]} | more, out)


def test_each_method_has_its_own_rates_and_a_study_wide_rate_that_is_far_off_is_noted(study, models, out):
    entries = [
        "scratch",
        models["t5"],
        *({"name": models["bert"], "method": m} for m in ("finetune", "lora", "random")),
    ]
    study |= {"models": entries, "conditions": "original"}
    jobs = oolong.plan(study | {"finetune": {}}, out)["jobs"]
    rates = [float(job["title"].split()[-1]) for job in jobs if job["kind"] == "finetune"]
    assert rates == [1e-3, 3e-3, 3e-4, 1e-3, 2e-5, 4e-5, 3e-4, 1e-3, 1e-4, 3e-4]
    notes = oolong.plan(study | {"finetune": {"learning_rates": 2e-5}}, out)["notes"]
    assert [note.split()[0] for note in notes if "far from" in note] == ["scratch", models["t5"], models["bert"]]


def test_predict_picks_a_run_and_notices_a_changed_shift(study, out, tmp_path, cli):
    plugin = tmp_path / "mine.py"
    plugin.write_text("import oolong\n@oolong.shift\ndef rotate(words): return words[1:] + words[:1]\n")
    study |= {"conditions": ["original", "rotate"], "plugins": [plugin], "models": "scratch"}
    oolong.run(study, out)
    (tmp_path / "new.txt").write_text("the dog ran\n\nthe cat\n")
    assert "keep_models" in cli("predict", out, "new.txt", code=2)
    oolong.run(study, out, overrides={"finetune.keep_models": True})
    assert "--where condition=original|rotate" in cli("predict", out, "new.txt", code=2)
    arguments = ["predict", out, "new.txt", "--where", "condition=rotate", "--where", "learning_rate=1e-3"]
    rows = json.loads(cli(*arguments, "--json"))
    assert [row["read"] for row in rows] == [["dog ran the"], [""], ["cat the"]]
    assert cli(*arguments).splitlines() == [
        f"{row['prediction']}\t{max(row['probabilities'].values()):.3f}" for row in rows
    ]
    plugin.write_text(plugin.read_text().replace("1", "2"))
    assert "has changed" in cli(*arguments, code=2)


def test_blanks_are_filled_as_transformers_fills_them_before_and_after_a_shift(zoo, cli):
    folder = str(zoo.subword_folder("roberta"))
    before, after = oolong.predict(folder, "the ___ saw the [MASK]", condition="reverse", top=3).rows
    assert after["read"] == "[MASK] the saw [MASK] the"
    pipeline = transformers.pipeline("fill-mask", folder, top_k=3)
    for row, order in ((before, 1), (after, -1)):
        expected = pipeline(row["read"].replace("[MASK]", "<mask>"))[::order]
        assert row["prediction"] == [
            [[e["token_str"].strip(), pytest.approx(e["score"], rel=1e-4)] for e in blank] for blank in expected
        ]
    printed = cli("predict", folder, "--condition", "[token-swap, script]")
    assert printed.count("  original: ") == printed.count("  token-swap+script: ") == 14 and "(arithmetic)" in printed
    with pytest.raises(InputError, match="no blank"):
        oolong.predict(folder, "the dog")


def test_the_report_says_what_no_model_could_have_scored(study, models, tasks, tmp_path, out):
    rows = [{"question": "who", "context": "a b c d e f", "answers": "b c d", "source": "a", "target": "the 猫"}] * 2
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    study["models"] = [
        {"label": "V", "name": models["vectors"], "tasks": "qa"},
        {"label": "T5", "name": models["t5"], "tasks": "generation"},
    ]
    study |= {
        "tasks": [tasks["qa"], tasks["generation"]],
        "conditions": ["interleave"],
        "plugins": tmp_path / "mine.py",
    }
    study["plugins"].write_text(
        "import oolong\n@oolong.shift\ndef interleave(words): return words[::2] + words[1::2]\n"
    )
    notes = " ".join(oolong.run(study, out, overrides={"finetune.max_answer_length": 8}).notes)
    # The span `b d` has two of the answer's three words; T5 can generate one of the reference's two words.
    assert "100% of the running words have no vector; a flawless model would score 0.800" in notes
    assert "would score 0.667 on rows, as its tokenizer" in notes and "4 spans torn apart" in notes


def test_word_vectors_on_texts_that_are_truncated_before_their_rarest_word(study, models, tmp_path, out):
    (tmp_path / "dev.csv").write_text(f"text,label\n{'the dog ' * 9}zzz,{tiny.LABELS[0]}\n")
    report = oolong.run(study | {"models": [models["vectors"]]}, out, overrides={"finetune.max_length": 8})
    assert not report.failures


def test_predict_reads_a_pair_in_its_tasks_order(study, tmp_path, out):
    (tmp_path / "pairs.csv").write_text("premise,hypothesis,label\nthe dog,a cat,x\nthe cat,a dog,y\n")
    task = {"name": "t", "text": ["premise", "hypothesis"]} | dict.fromkeys(("train", "eval"), tmp_path / "pairs.csv")
    oolong.run(
        study | {"models": "scratch", "tasks": [task], "conditions": "original"},
        out,
        overrides={"finetune.keep_models": True},
    )
    (tmp_path / "new.jsonl").write_text('{"hypothesis": "H", "premise": "P"}')
    assert oolong.predict(out, file=tmp_path / "new.jsonl").rows[0]["read"] == ["P", "H"]
    (tmp_path / "new.jsonl").write_text('{"sentence1": "P", "sentence2": "H"}')
    with pytest.raises(InputError, match="--column"):
        oolong.predict(out, file=tmp_path / "new.jsonl")
