"""The `gloss` shift, from a dictionary file and from a study's `languages`."""

import pandas
import pytest
import tiny

import oolong


@pytest.fixture
def lexicon(tmp_path):
    entries = ["the\tle", "the\tla", "dog\tchien", "don't\tne pas", "éa\tx", "小狗\tpuppy", "小\tsmall", "跑\truns"]
    (path := tmp_path / "words.tsv").write_text("\n".join(entries), "utf-8")
    return f"gloss:{path}"


@pytest.mark.parametrize(
    ("text", "glossed"),
    [
        ('The "dog" bit the cat.', 'Le "chien" bit le cat.'),
        ("dogs don't, 12 dog/dog", "dogs ne pas, 12 chien/chien"),
        ("e\u0301a", "x"),
        ("小狗跑了。", "puppy runs 了。"),
        ("ฉันกินข้าว iPhone手机 大大的小狗", "ฉันกินข้าว iPhone手机 大大的 puppy"),
        ("", ""),
    ],
)
def test_words_are_replaced_in_place_and_the_rest_is_kept(lexicon, text, glossed):
    assert oolong.transform(lexicon, text) == glossed


def test_tags_follow_their_words_and_the_coverage_is_reported(study, lexicon, out, tmp_path):
    (path := tmp_path / "tags.conll").write_text("don't V\nbite V\nthe D\ndog N\n\nthe D\ncat N\n")
    task = {"name": "tags", "kind": "tagging", "train": path, "eval": path}
    report = oolong.run(study | {"tasks": [task], "conditions": [lexicon]}, out)
    assert "its coverage is 66.7%" in " ".join(report.notes)
    row = pandas.read_parquet(out / "jobs" / tiny.records(out, "shift")[0]["key"] / "1.parquet").iloc[0]
    assert [row["text"][0][start:].split()[0] for start in row["anchors"]] == ["ne", "bite", "le", "chien"]


def test_a_lexicon_is_learnt_from_translations_in_either_column_and_kept_with_the_model(study, out, tmp_path):
    pairs = tiny.write_parallel(tmp_path / "pairs.tsv")
    lines = (f"{' '.join(target.split()[::-1])}\t{source}\n" for source, target in pairs)
    (tmp_path / "pairs.tsv").write_text("".join(lines), "utf-8")
    study |= {"languages": {"kat": {"parallel": tmp_path / "pairs.tsv"}}, "conditions": ["gloss:kat"], "seeds": [1, 2]}
    report = oolong.run(study | {"finetune": study["finetune"] | {"keep_models": True}}, out)
    assert not report.failures and len(tiny.records(out, "lexicon")) == 1 and "are swapped" in " ".join(report.notes)
    rows = oolong.predict(out, [source for source, _ in pairs], where={"seed": 1}).rows
    assert sum(row["read"] == [target] for row, (_, target) in zip(rows, pairs, strict=True)) > 0.95 * len(pairs)


def test_an_unknown_lexicon_is_refused_and_a_plug_in_may_keep_the_name(tmp_path):
    with pytest.raises(oolong.InputError, match="swa is not one of a study's `languages`, and there is no file"):
        oolong.transform("gloss:swa", "a")
    (path := tmp_path / "own.py").write_text(
        "import oolong\n@oolong.shift\ndef gloss(words, apply=1): return words[apply:]"
    )
    assert oolong.transform({"shift": "gloss", "apply": 2}, "a b c", plugins=[path]) == "c"


def test_swapped_columns_are_found_in_a_sorted_dictionary_of_mostly_rare_words(study, out, tmp_path):
    words = sorted([*tiny.WORDS, *(f"aaa{a}{b}{c}" for a in "abcdefghij" for b in "abcdefghij" for c in "abcdefgh")])
    (tmp_path / "words.tsv").write_text("".join(f"{tiny.in_cipher(word)}\t{word}\n" for word in words), "utf-8")
    study |= {"languages": {"kat": {"dictionary": tmp_path / "words.tsv"}}, "conditions": ["gloss:kat"]}
    assert "its coverage is 99." in " ".join(oolong.run(study, out).notes)
    (tmp_path / "words.tsv").write_text("a\tb\n")
    with pytest.raises(oolong.InputError, match="give 100 or more"):
        oolong.plan(study, out)


def test_the_order_of_the_columns_is_found_when_no_task_has_a_training_set(zoo, out, tmp_path):
    entries = (f"{tiny.in_cipher(word + ending)}\t{word + ending}\n" for word in tiny.WORDS for ending in ("", "x"))
    (tmp_path / "words.tsv").write_text("".join(entries), "utf-8")
    (tmp_path / "text.txt").write_text("\n".join(tiny.SENTENCES[:20]))
    task = {"name": "text", "kind": "lm", "eval": str(tmp_path / "text.txt")}
    study = {"models": [str(zoo.subword_folder("gpt2"))], "tasks": [task], "seeds": [1], "conditions": ["gloss:kat"]}
    assert not oolong.run(study | {"languages": {"kat": {"dictionary": tmp_path / "words.tsv"}}}, out).failures
    (record,) = tiny.records(out, "lexicon")
    assert "are swapped" in record["notes"][0]


def test_a_lexicon_file_takes_a_tables_options(tmp_path):
    (path := tmp_path / "words.csv").write_text("de,fr,en\nHund,Chien; cabot,Dog\n")
    assert oolong.transform({"shift": "gloss", "lexicon": str(path), "columns": ["en", "fr"]}, "dog") == "chien"
