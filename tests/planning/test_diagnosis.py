"""`diagnose`, on made-up languages whose causes are known."""

import pandas
import pytest
import tiny

import oolong


def backwards(text):
    return " ".join(text.split()[::-1])


LANGUAGES = {"order": backwards, "words": tiny.in_cipher, "both": lambda text: backwards(tiny.in_cipher(text))}


@pytest.fixture
def diagnosed(study, tmp_path):
    pairs, table = tiny.write_parallel(tmp_path / "pairs.tsv"), pandas.read_csv(tmp_path / "dev.csv", dtype=str)
    for name, translate in LANGUAGES.items():
        (tmp_path / f"{name}.tsv").write_text("".join(f"{text}\t{translate(text)}\n" for text, _ in pairs), "utf-8")
        table.assign(text=table["text"].map(translate)).to_csv(tmp_path / f"{name}.csv", index=False)
    sets = {"both": tmp_path / "both.csv", "eng": tmp_path / "dev.csv"}
    del study["conditions"]
    return study | {
        "languages": {name: {"parallel": tmp_path / f"{name}.tsv", "steps": 0} for name in LANGUAGES},
        "tasks": [study["tasks"][0] | {"eval": sets}],
        "diagnose": "both",
    }


def test_long_text_is_cut_before_it_is_reordered_and_by_the_tokenizer_that_reads_it(diagnosed, out):
    diagnosed["models"] = [{"name": diagnosed["models"][0], "adapt": True}]
    diagnosed["languages"] = {"both": diagnosed["languages"]["both"]}
    diagnosed["finetune"] |= {"max_length": 8}
    assert not oolong.run(diagnosed, out).failures
    (record,) = tiny.records(out, "finetune")
    versions = [record, *record["other_texts"].values()]
    assert {result["truncated"] for version in versions for result in version["evaluations"].values()} == {0}
    assert all(tiny.records(out, "shift")[0]["cut"])


@pytest.mark.draws("svg")
def test_a_taggers_gap_is_split_as_the_true_alignments_would_split_it(diagnosed, out, tmp_path):
    for name in ("eng", *LANGUAGES):
        blocks = []
        for words in map(str.split, tiny.SENTENCES[:80]):  # a tag depends on the word, and on its place
            tagged = [f"{word}\tT{len(word) % 3}{min(i, 2)}\n" for i, word in enumerate(words)]
            spelled = tagged if name in ("eng", "order") else map(tiny.in_cipher, tagged)
            blocks.append("".join([*spelled][:: -1 if name in ("order", "both") else 1]))
        (tmp_path / f"{name}.conll").write_text("\n".join(blocks), "utf-8")
    sets = {name: tmp_path / f"{name}.conll" for name in ("eng", *LANGUAGES)}
    task = {"name": "tags", "kind": "tagging", "train": sets["eng"], "eval": sets}
    models = [
        {"name": diagnosed["models"][0], "label": label, "adapt": label == "adapted"} for label in ("plain", "adapted")
    ]
    changes = {"tasks": [task], "models": models, "diagnose": list(LANGUAGES)}
    report = oolong.run(
        diagnosed | changes | {"finetune": {"learning_rates": [5e-3], "epochs": 8, "batch_size": 8}}, out
    )
    assert not report.failures and len(tiny.records(out, "finetune")) == 2 and len(report.rows) == 8

    table = pandas.read_csv(report.path.parent / "diagnosis.csv")
    assert list(table) == ["model", "task", "language", "part", "estimate", "low", "high", "stale"]
    assert all(table["low"] <= table["estimate"]) and all(table["estimate"] <= table["high"])
    parts = table.pivot(index=["model", "language"], columns="part", values="estimate")
    assert list(parts["gap"]) == pytest.approx(list(parts["order"] + parts["words"]))
    a, b, c, d = (row["score"] for row in report.rows if row["model"] == "plain")
    truth = {"gap": a - d, "order": (a - b + c - d) / 2, "words": (a - c + b - d) / 2, "interaction": d - b - c + a}
    truth |= {"reordering_gain": c - d, "order_cost": a - b}
    assert min(a - b, a - c) > 0.2 and dict(parts.loc["plain", "both"]) == pytest.approx(truth, abs=0.01)
    for language in ("order", "words"):
        assert parts.loc["plain", language][language] == pytest.approx(parts.loc["plain", language]["gap"], abs=0.01)
    # Adapting mends the words, and leaves the order.
    assert abs(parts.loc["adapted", "both"]["words"]) < 0.05 and parts.loc["adapted", "both"]["order"] > 0.2

    text, page = " ".join(report.text.split()), report.path.read_text("utf-8")
    assert "In order, changing the order gains the most" in text and "gains the most, so try `adapt: true`" in text
    assert "Reordering gains" in text and "once the words are read" in text
    assert "noise floor" in page and "C: the translation, reordered" in page and "stale" not in text
    assert any(report.path.parent.glob("figures/diagnosis-*.svg"))


def test_both_texts_of_a_pair_are_reordered_beside_other_conditions(diagnosed, out, tmp_path):
    for name in ("train", "dev", "both"):
        table = pandas.read_csv(tmp_path / f"{name}.csv", dtype=str)
        table.assign(second=table["text"][::-1].to_list()).to_csv(tmp_path / f"{name}.csv", index=False)
    changes = {"tasks": [diagnosed["tasks"][0] | {"text": ["text", "second"]}], "seeds": [1, 2], "reference": "reverse"}
    changes |= {"conditions": ["reverse", {"shift": "random", "apply": "eval"}]}
    report = oolong.run(
        diagnosed | changes | {"finetune": diagnosed["finetune"] | {"max_eval": 12, "max_train": 30}}, out
    )
    assert not report.failures and len(tiny.records(out, "finetune")) == 4
    assert len(pandas.read_csv(report.path.parent / "diagnosis.csv")) == 6
    (record,) = (record for record in tiny.records(out, "reorder") if record["settings"]["target"])
    english = pandas.read_csv(tmp_path / "dev.csv")[["text", "second"]]
    for position, expected in ((1, tiny.in_cipher), (2, backwards)):
        rows = pandas.read_parquet(out / "jobs" / record["key"] / f"{position}.parquet")
        right = [list(row.text) == [*map(expected, english.iloc[row.row])] for row in rows.itertuples()]
        assert len(right) == 12 and sum(right) >= 11


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda table: table[1:], "eng and both are not parallel: they have 60 and 59 examples"),
        (lambda table: table.sample(frac=1, random_state=0), "not parallel: their labels differ in"),
        (lambda table: table.assign(text=table["text"].sample(frac=1, random_state=0).to_list()), "lengths"),
    ],
)
def test_sets_that_are_not_parallel_are_refused_with_the_reason(diagnosed, out, tmp_path, edit, cause):
    texts = [" ".join(tiny.SENTENCES[i : i + 1 + i % 7]) for i in range(60)]
    table = pandas.DataFrame({"text": texts, "label": sorted(set(tiny.LABELS))[:2] * 30})
    table.to_csv(tmp_path / "dev.csv", index=False)
    edit(table).to_csv(tmp_path / "both.csv", index=False)
    with pytest.raises(oolong.InputError, match=cause):
        oolong.plan(diagnosed, out)


@pytest.mark.parametrize(
    ("sets", "change", "cause"),
    [
        ({"both": "both", "order": "order"}, {}, "add the same examples in the source language"),
        ({"both": "both", "eng": "dev", "other": "order"}, {}, "eng and other could both be the source set"),
        ({"eng": "dev"}, {}, "no evaluation set is in both"),
        ({"eng": "dev"}, {"diagnose": "swa"}, "swa is not one of `languages`"),
        ({"eng": "dev"}, {"diagnose": [], "conditions": "original"}, "nothing reads `languages`"),
    ],
)
def test_a_diagnosis_needs_one_source_set_and_its_translation(diagnosed, out, tmp_path, sets, change, cause):
    task = diagnosed["tasks"][0] | {"eval": {name: tmp_path / f"{file}.csv" for name, file in sets.items()}}
    with pytest.raises(oolong.InputError, match=cause):
        oolong.plan(diagnosed | {"tasks": [task]} | change, out)


def test_merged_stores_keep_every_diagnosis_and_a_word_with_a_space_moves_as_one(diagnosed, tmp_path):
    for name, step in (("eng", 1), ("order", -1), ("both", -1)):
        sentences = [[" ".join(words[:2]), *words[2:]][::step] for words in map(str.split, tiny.SENTENCES[:30])]
        rows = [{"tokens": words, "tags": [f"T{len(word) % 2}" for word in words]} for words in sentences]
        pandas.DataFrame(rows).to_json(tmp_path / f"{name}.jsonl", orient="records", lines=True)
    sets = {name: tmp_path / f"{name}.jsonl" for name in ("eng", "order", "both")}
    diagnosed["tasks"] = [{"name": "tags", "kind": "tagging", "train": sets["eng"], "eval": sets}]
    reports = [oolong.run(diagnosed | {"diagnose": name}, tmp_path / name) for name in ("order", "both")]
    merged = oolong.write_report(tmp_path / "order", tmp_path / "both", out=tmp_path / "merged")
    *apart, together = (pandas.read_csv(report.path.parent / "diagnosis.csv") for report in (*reports, merged))
    pandas.testing.assert_frame_equal(together, pandas.concat(apart, ignore_index=True))
    (record,) = (record for record in tiny.records(tmp_path / "order", "reorder") if record["settings"]["target"])
    rows = pandas.read_parquet(tmp_path / "order" / "jobs" / record["key"] / "1.parquet")
    assert all(row.text[0][row.anchors[0] :].startswith(row.original[0]) for row in rows.itertuples())
