"""Long text is cut once, before any shift, so all conditions get the same words."""

import csv
import random

import pyarrow.parquet as pq
import pytest
import tiny

import oolong
from oolong.data.examples import Example
from oolong.data.text.cutting import cut_before, words_within
from oolong.data.text.words import split_words
from oolong.models.heads.language_model import TextHead
from oolong.tasks.cutting import Cutter
from oolong.tasks.kinds.registry import get_kind

WORDS = [word for word in tiny.WORDS if word.isalpha()]


def text_of(count, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=count))


def cut(cutter, *fields):
    (example,) = cutter.cut([Example(0, fields)])
    return example.fields


@pytest.fixture(scope="module")
def tokenizer():
    return tiny.make_tokenizer("bert")


@pytest.mark.parametrize(
    ("text", "position", "expected"),
    [
        ("one two three", 10, "one two"),
        ("one two three", 8, "one two"),
        ("one two three", 7, "one two"),
        ("unbreakable", 4, "unbr"),
        ("我们 明天去北京", 5, "我们 明天"),
        ("กินข้าว", 4, "กิน"),  # the next letter would lose its tone mark
        ("ሰላም፡ለዓለም፡ይሁን", 6, "ሰላም፡"),
    ],
)
def test_a_cut_falls_between_words(text, position, expected):
    assert cut_before(text, position) == expected


def test_a_tree_is_cut_with_its_text():
    assert words_within(split_words("He did n't go home ."), "He didn't go home.", 9) == ["He", "did", "n't"]


@pytest.mark.parametrize(
    ("kind", "lengths", "expected"),
    [
        ("classification", [18], [18]),
        ("classification", [40], [18]),
        ("classification", [40, 5], [12, 5]),
        ("classification", [30, 40], [8, 8]),
        ("multiple-choice", [40, 2, 6], [11, 2, 6]),  # every choice gets the same context
        ("qa", [30, 50], [8, 50]),
        ("tagging", [50], [50]),
        ("minimal-pairs", [50, 50], [50, 50]),
        ("generation", [40], [20]),
    ],
)
def test_each_kind_keeps_what_its_head_reads(tokenizer, kind, lengths, expected):
    kind = get_kind(kind)
    texts = [text_of(length) for length in lengths]
    assert cut(Cutter(kind, kind.head, tokenizer, 20), *texts) == tuple(map(text_of, expected))


def test_a_shifted_reference_is_cut_only_for_training(tokenizer):
    texts = [text_of(40)] * 2
    for answer_length, kept in ((5, 5), (None, 40)):
        cutter = Cutter(get_kind("generation"), TextHead(), tokenizer, 20, True, answer_length)
        assert cut(cutter, *texts) == (text_of(20), text_of(kept))


@pytest.mark.parametrize("model", ["roberta", "bert", "xlm-roberta"])
def test_cut_text_fits_a_subword_tokenizer(zoo, model):
    tokenizer = tiny.load(zoo.subword_folder(model)).tokenizer
    kind = get_kind("classification")
    rng = random.Random(0)
    for _ in range(30):
        pair = [" ".join(rng.choices([*WORDS, "naïve", "北京大学", "👍"], k=rng.randint(1, 40))) for _ in range(2)]
        fields = cut(Cutter(kind, kind.head, tokenizer, 32), *pair)
        assert len(tokenizer(*fields)["input_ids"]) <= 32
        assert all(field and text.startswith(field) for text, field in zip(pair, fields, strict=True))


def write_long_task(folder, length):
    for name, seeds in (("train", range(8)), ("dev", range(8, 12))):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *((text_of(length, i), "ab"[i % 2]) for i in seeds)])


def evaluation_words(store):
    """For each shift job, the sorted words of each evaluation example."""
    files = (store / "jobs" / record["key"] / "1.parquet" for record in tiny.records(store, "shift"))
    return [[sorted(text.split()) for (text,) in pq.read_table(file)["text"].to_pylist()] for file in files]


def test_conditions_and_predict_read_the_same_words_up_to_the_models_limit(study, zoo, tmp_path, out):
    write_long_task(tmp_path, 150)
    study["models"] = [str(zoo.folder("bert"))]  # it takes 130 tokens
    study["conditions"] = ["original", ["reverse", f"tokenizer:{zoo.subword_folder('roberta')}"]]
    study["finetune"] |= {"keep_models": True}
    assert not oolong.run(study, out).failures
    assert evaluation_words(out) == [[sorted(text_of(128, i).split()) for i in range(8, 12)]] * 2
    runs = {bool(run["settings"]["text_shifts"]): run for run in tiny.records(out, "finetune")}
    assert runs[False]["evaluations"]["dev"]["truncated"] == 0
    pushed_out = runs[True]["evaluations"]["dev"]["truncated"]
    assert pushed_out > 0
    page = (out / "report" / "index.html").read_text(encoding="utf-8")
    assert f"{100 * pushed_out:.3g}% of tokens" in page
    assert "Up to 100% of a set" in page
    (row,) = oolong.predict(out / "jobs" / runs[True]["key"] / "model", [text_of(200)]).rows
    assert row["read"] == [" ".join(reversed(text_of(128).split()))]


def test_the_published_way_cuts_the_shifted_text_in_a_study_and_in_predict(study, zoo, tmp_path, out):
    study |= {"models": [str(zoo.folder("bert"))], "conditions": ["reverse"], "cut": "after-shift"}
    study["finetune"] |= {"keep_models": True}
    ways = [study, study | {"cut": "before-shift"}]
    after, before = (oolong.plan(way, out)["jobs"][-1]["key"] for way in ways)
    assert after != before  # even if no text of the task is long, the kept models differ
    write_long_task(tmp_path, 150)
    assert not oolong.run(study, out).failures
    assert evaluation_words(out) == [[sorted(text_of(150, i).split()) for i in range(8, 12)]]
    (run,) = tiny.records(out, "finetune")
    assert run["evaluations"]["dev"]["truncated"] == pytest.approx(22 / 152)
    (row,) = oolong.predict(out, [text_of(200)]).rows
    assert row["read"] == [" ".join(reversed(text_of(200).split()))]

    oolong.run(study | {"conditions": ["original"], "cut": "before-shift"}, tmp_path / "before")
    merged = oolong.write_report(out, tmp_path / "before", out=tmp_path / "both")
    assert "shown apart" in str(merged.notes) and all(row["drop"] is None for row in merged.summary)


@pytest.mark.parametrize("regime", ["direct", "in-context"])
def test_text_is_cut_to_leave_room_for_the_rest_of_its_prompt(study, zoo, tmp_path, out, regime):
    write_long_task(tmp_path, 150)
    study |= {"models": [str(zoo.writer("gpt2"))], "conditions": ["original"], "regimes": [regime]}
    study["finetune"] = {"epochs": 0}
    study["in_context"] = {"examples": [2]}
    assert not oolong.run(study, out).failures
    (run,) = tiny.records(out, "finetune")
    assert (run["counts"], run["evaluations"]["dev"]["truncated"]) == ({}, 0)
    assert tiny.records(out, "shift")[0]["cut"] == [8, 4]


def test_a_corpus_is_cut_before_a_new_model_reads_it_shifted(study, tmp_path, out):
    (tmp_path / "corpus.txt").write_text("\n".join(text_of(30, i) for i in range(30)))
    pretrain = {"kind": "gpt", "text": str(tmp_path / "corpus.txt"), "width": 8, "layers": 1, "epochs": 1}
    study["models"] = [{"label": "new", "pretrain": pretrain | {"max_length": 16}}]
    assert not oolong.run(study, out).failures
    cut_texts = [
        words
        for words, record in zip(evaluation_words(out), tiny.records(out, "shift"), strict=True)
        if "cut" in record
    ]
    original, reverse = cut_texts
    assert original == reverse
    assert max(map(len, original)) < 16
