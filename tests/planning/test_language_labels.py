"""Training splits in a study's `languages`."""

import numpy as np
import pandas
import pytest
import tiny
import torch
import transformers

import oolong
from oolong.config.file import load_study
from oolong.models.tokenization.tokens import tokenize
from oolong.models.tokenization.windows import tokenize_windows
from oolong.planning.plan import make_plan
from oolong.training.hardware import Hardware
from oolong.training.objective import all_instances
from oolong.training.trainer import Trainer


def in_armenian(text):
    return "".join(chr(ord(letter) + 0x500) if "a" <= letter <= "z" else letter for letter in text)


SPELLINGS = {"kat": tiny.in_cipher, "hye": in_armenian}


@pytest.fixture
def labelled(study, tmp_path, monkeypatch):
    """A study with 40 labels in English and 40 in kat. There are files of hye too."""
    monkeypatch.chdir(tmp_path)
    english = [source for source, _ in tiny.write_parallel(tmp_path / "kat.tsv")]
    for name, spell in SPELLINGS.items():
        (tmp_path / f"{name}.tsv").write_text("".join(f"{text}\t{spell(text)}\n" for text in english), "utf-8")
        for split in ("train", "dev"):
            table = pandas.read_csv(f"{split}.csv", dtype=str)
            table.assign(text=table["text"].map(spell)).to_csv(f"{split}-{name}.csv", index=False)
    train = ["train.csv", {"file": "train-kat.csv", "language": "kat"}]
    return study | {
        "languages": {"kat": {"parallel": "kat.tsv", "steps": 0}},
        "models": [{"name": study["models"][0], "adapt": True}],
        "tasks": [{"name": "toy", "train": train, "eval": {"kat": "dev-kat.csv"}}],
        "conditions": ["original"],
    }


def add_armenian(study):
    study["languages"]["hye"] = {"parallel": "hye.tsv", "steps": 0}
    study["tasks"][0]["train"].insert(0, {"file": "train-hye.csv", "language": "hye"})


def planned(study, out):
    return make_plan(load_study(study), out, Hardware("cpu", "fp32")).runs


def test_each_training_row_is_cut_and_embedded_as_its_languages_own_model_would(labelled, out, monkeypatch):
    seen = []
    run = Trainer.run

    def record_inputs(trainer, *arguments, **options):
        table = trainer.runner.model.get_input_embeddings()
        seen[:] = [table(torch.from_numpy(item.inputs.ids)) for item in all_instances(trainer.objective)]
        run(trainer, *arguments, **options)

    monkeypatch.setattr(Trainer, "run", record_inputs)
    add_armenian(labelled)
    labelled["finetune"]["max_length"] = 8
    assert not oolong.run(labelled, out).failures
    folders = {each["title"].split()[-1]: out / "jobs" / each["key"] / "model" for each in tiny.records(out, "adapt")}
    files = {
        "train-hye.csv": folders["hye"],
        "train.csv": labelled["models"][0]["name"],
        "train-kat.csv": folders["kat"],
    }
    (shifted,) = tiny.records(out, "shift")
    cut = iter(pandas.read_parquet(out / "jobs" / shifted["key"] / "0.parquet")["text"])
    expected = []
    for file, folder in files.items():
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        table = transformers.AutoModel.from_pretrained(folder).get_input_embeddings()
        for whole, (text,) in zip(pandas.read_csv(file)["text"], cut, strict=False):
            ids = tokenizer(text, return_tensors="pt")["input_ids"][0]
            one_more_word = " ".join(whole.split()[: len(text.split()) + 1])
            assert len(ids) <= 8 and (text == whole or len(tokenizer(one_more_word)["input_ids"]) > 8)
            expected.append(table(ids))
    assert len(seen) == 120 and shifted["cut"][0] > 0
    torch.testing.assert_close(seen, expected, atol=0, rtol=0)


@pytest.mark.draws("svg")
def test_labels_in_the_language_are_learnt_and_the_kept_model_reads_it(labelled, zoo, out):
    for name in ("train-kat.csv", "dev-kat.csv"):  # a class that the English rows never have
        table = pandas.read_csv(name, dtype=str)
        table.assign(label="local", text="კაკალი " + table["text"]).to_csv(name, index=False)
    finetune = {"learning_rates": [1e-7, 5e-3], "drop_rates_after": 0.5, "epochs": 6, "keep_models": True}
    report = oolong.run(labelled | {"train_sizes": [0, 30], "finetune": finetune | {"batch_size": 16}}, out)
    without, with_labels = sorted(report.rows, key=lambda row: row["train_size"])
    assert without["score"] == 0 and with_labels["score"] > 0.9
    assert "training examples in the language" in (out / "report" / "figures" / "learning-toy.svg").read_text("utf-8")
    rows = oolong.predict(out, file="dev-kat.csv", where={"train_size": with_labels["train_size"]}, language="kat").rows
    assert np.mean([row["prediction"] == "local" for row in rows]) == with_labels["score"]
    for folder in out.glob("jobs/*/model/languages/.."):
        assert torch.equal(tiny.load(folder.resolve()).embeddings, zoo.load("roberta").embeddings)


def test_held_out_rows_are_scored_in_their_language(labelled, out):
    """With the training set as the evaluation set, the held-out score is that of some of its predictions."""
    task = labelled["tasks"][0]
    task |= {"train": task["train"][1:], "eval": {"kat": "train-kat.csv"}}
    labelled["finetune"] |= {"learning_rates": [3e-3, 5e-3], "epochs": 8, "held_out": 0.5}
    assert not oolong.run(labelled, out).failures
    for run in planned(labelled, out):
        table = pandas.read_parquet(out / "jobs" / run.job.key / "predictions.parquet")
        held_out = table.iloc[run.job.validation.rows(40, 1)]
        (record,) = (each for each in tiny.records(out, "finetune") if each["key"] == run.job.key)
        assert record["held_out"]["accuracy"] == pytest.approx((held_out["prediction"] == held_out["gold"]).mean())


def test_glossed_training_text_is_read_as_the_language(labelled, out, tmp_path):
    """With every word of the cipher in its lexicon, the glossed English set trains as the set in kat does."""
    words = sorted(set(" ".join(pandas.read_csv("train.csv")["text"]).split()))
    (tmp_path / "words.tsv").write_text("".join(f"{word}\t{tiny.in_cipher(word)}\n" for word in words), "utf-8")
    labelled["languages"]["kat"]["dictionary"] = "words.tsv"
    task = labelled["tasks"][0]
    english, local = task["train"]
    gloss = {"conditions": [{"shift": "gloss:kat", "apply": "train"}]}
    with pytest.raises(oolong.InputError, match="would also rewrite its training rows in kat"):
        oolong.plan(labelled | gloss, out)
    keys = []
    for train, change in ((local, {}), (english, gloss)):
        study = labelled | change | {"tasks": [task | {"train": train}]}
        study["finetune"]["keep_models"] = True
        assert not oolong.run(study, out).failures
        keys.append(planned(study, out)[-1].job.key)
    assert keys[0] != keys[1]
    translated, glossed = (next(out.glob(f"jobs/{key}/curve.parquet")) for key in keys)
    pandas.testing.assert_frame_equal(pandas.read_parquet(translated), pandas.read_parquet(glossed))
    stated, default = (
        oolong.predict(translated.parent / "model", file="dev-kat.csv", language=each) for each in ("kat", None)
    )
    assert stated.rows == default.rows


def test_sizes_count_the_rows_of_each_language_for_every_model(labelled, out):
    add_armenian(labelled)
    labelled["models"].append({"name": labelled["models"][0]["name"]})
    labelled |= {"train_sizes": [0, 5, 20, 99], "seeds": [1, 2]}
    rows = {}
    for run in planned(labelled, out):
        own = [example.row for example in run.job.tokens.text.data.examples("train", "reading")]
        assert rows.setdefault((run.labels["size"], run.labels["seed"]), own) == own
        count = 40 if run.labels["size"] == "all" else run.labels["size"]
        assert np.bincount(np.array(own) // 40, minlength=3).tolist() == [count, 40, count]
    assert set(rows[5, 1]) < set(rows[20, 1]) != set(rows[20, 2]) and len(rows) == 8

    labelled["finetune"]["max_train"] = 7
    sizes = {run.labels["size"]: run.labels["train_size"] for run in planned(labelled, out)}
    assert sizes == {0: 7, 5: 17, 20: 47, "all": 87}


def test_with_no_english_rows_a_trained_head_is_the_first_point_and_the_start(labelled, zoo, out, tmp_path):
    labelled["tasks"][0]["train"].pop(0)
    labelled |= {"train_sizes": [0, 8], "finetune": {"learning_rates": 1e-12, "epochs": 1}}
    with pytest.raises(oolong.InputError, match="0 leaves toy no training row"):
        oolong.plan(labelled, out)

    names = dict(enumerate(sorted(set(tiny.LABELS), reverse=True)))
    network = transformers.AutoModelForSequenceClassification.from_pretrained(zoo.folder("roberta"), id2label=names)
    network.save_pretrained(tmp_path / "tuned")
    transformers.AutoTokenizer.from_pretrained(zoo.folder("roberta")).save_pretrained(tmp_path / "tuned")
    labelled["models"][0]["name"] = "tuned"
    assert not oolong.run(labelled, out).failures
    (adapted,) = (out / "jobs" / record["key"] / "model" for record in tiny.records(out, "adapt"))
    texts = list(pandas.read_csv("dev-kat.csv")["text"])
    inputs = transformers.AutoTokenizer.from_pretrained(adapted)(texts, padding=True, return_tensors="pt")
    expected = transformers.AutoModelForSequenceClassification.from_pretrained(adapted)(**inputs).logits.flip(1)
    assert sorted(record["steps"] for record in tiny.records(out, "finetune")) == [0, 1]
    for logits in tiny.outputs(out).values():
        np.testing.assert_allclose(logits, expected.detach(), atol=1e-5)


def test_a_tagger_is_scored_on_the_same_entity_types_at_every_size(labelled, zoo, out, tmp_path):
    names = dict(enumerate(["O", "B-PER", "B-LOC", "B-MISC"]))
    network = transformers.AutoModelForTokenClassification.from_pretrained(zoo.folder("roberta"), id2label=names)
    network.classifier.bias.data[1] = 100  # every word is a person
    network.save_pretrained(tmp_path / "tuned")
    transformers.AutoTokenizer.from_pretrained(zoo.folder("roberta")).save_pretrained(tmp_path / "tuned")
    tags = ["B-PER", "B-LOC", "B-DATE", "O"]
    sentences = (zip(tiny.in_cipher(text).split()[:4], tags, strict=False) for text in tiny.SENTENCES)
    blocks = ["".join(f"{word}\t{tag}\n" for word, tag in each) for each in sentences]
    (tmp_path / "kat.conll").write_text("\n".join([each for each in blocks if each.count("\n") == 4][:9]), "utf-8")
    labelled["models"][0]["name"] = "tuned"
    labelled["tasks"] = [{"name": "names", "kind": "tagging", "train": "kat.conll", "eval": "kat.conll"}]
    report = oolong.run(labelled | {"train_sizes": [0, 4], "finetune": {"learning_rates": 1e-12, "epochs": 1}}, out)
    precision, recall = 1 / 4, 1 / 3
    assert [row["score"] for row in report.rows] == pytest.approx([2 * precision * recall / (precision + recall)] * 2)


@pytest.mark.parametrize("has_english", [True, False])
@pytest.mark.parametrize("is_swapped", [True, False])
def test_labels_in_the_language_do_not_confuse_the_sides_of_its_pairs(labelled, out, has_english, is_swapped):
    pairs = pandas.read_table("kat.tsv", header=None)
    pairs[[1, 0] if is_swapped else [0, 1]].to_csv("kat.tsv", sep="\t", header=False, index=False)
    train = labelled["tasks"][0]["train"]
    train[:1] = [{"file": "train.csv", "first": 8}] if has_english else []
    (run,) = planned(labelled, out)
    assert run.job.adapted.jobs["kat"].request.files.swapped == (is_swapped,)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"train": ["train.csv", "train-kat.csv"]}, "the training split train-kat may be in kat"),
        ({"train": "train-kat.csv"}, "the training split train-kat may be in kat"),
        ({"train": {"file": "train-kat.csv", "language": "kat"}, "eval": "dev-kat.csv"}, "give the set its `language`"),
        ({"train": ["train.csv", {"file": "copy.csv", "language": "kat"}]}, "would measure memory"),
    ],
)
def test_rows_that_would_be_misread_or_leak_are_refused(labelled, out, task, cause):
    pandas.read_csv("dev-kat.csv").to_csv("copy.csv", index=False)
    labelled["tasks"][0] |= task
    with pytest.raises(oolong.InputError, match=cause):
        oolong.plan(labelled, out)


def test_a_tasks_language_is_that_of_all_its_splits(labelled, out):
    labelled["tasks"][0] |= {
        "train": "train-kat.csv",
        "eval": {"dev": "dev-kat.csv", "eng": "dev.csv"},
        "language": "kat",
    }
    (run,) = planned(labelled, out)
    assert (run.job.adapted.sources, run.job.adapted.sets) == (("kat",), ("kat", None))


@pytest.mark.parametrize("split", [tokenize, lambda *arguments: tokenize_windows(*arguments, overlap=2)])
def test_tokens_that_are_joined_equal_those_of_the_whole(zoo, split):
    tokenizer = zoo.load("bert").tokenizer
    texts = [[text] for text in tiny.SENTENCES[:30]]
    whole = split(tokenizer, texts, 8)
    joined = whole.joined([split(tokenizer, part, 8) for part in (texts[:1], texts[1:17], texts[17:])])
    for name, array in vars(whole).items():
        np.testing.assert_array_equal(getattr(joined, name), array, strict=True)
