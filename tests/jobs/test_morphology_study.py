"""Morphology shifts in a study: what is scored, what is refused, and what the report says."""

import numpy as np
import pandas
import pytest
import tiny
import transformers
from trees import order_task, to_conllu

import oolong
from oolong.data.formats.treebank import read_treebank
from oolong.data.parsing import parsers
from oolong.models.tokenization.affixes import count_affixes
from oolong.models.tokenization.windows import tokenize_windows
from oolong.training.objectives.token_classification import TokenClassification

PIECES = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "be",
    "bet",
    "dog",
    "in",
    "do",
    "doin",
    "##o",
    "##the",
    "猫",
    "的",
]
WORDPIECE = transformers.BertTokenizer({piece: i for i, piece in enumerate(PIECES)})


@pytest.fixture
def tagging(study, zoo, tmp_path):
    for name, rows in zip(("train", "dev"), order_task(16, 8), strict=True):
        (tmp_path / f"{name}.conllu").write_text("".join(to_conllu(*row) for row in rows))
    files = {"train": str(tmp_path / "train.conllu"), "eval": str(tmp_path / "dev.conllu")}
    task = {"name": "toy", "kind": "tagging", "label": "deprel"} | files
    return study | {"models": [str(zoo.subword_folder("bert"))], "tasks": [task]}


def test_each_way_to_misread_an_affix_is_counted():
    words = [["dog", "the"], ["dog", "the", "the"], ["be", "to"], ["猫", "的"], ["dog ", "in"], ["dog", "ja"]]
    assert count_affixes(WORDPIECE, words) == {"boundaries": 7, "merged": 1, "split_off": 2, "unknown": 1}


def test_a_joined_word_is_tagged_at_a_token_of_its_own_if_it_has_one():
    windows = tokenize_windows(WORDPIECE, [["beto doin dogthe"]], 16, 0)  # bet ##o doin dog ##the
    tokens = TokenClassification(windows, [[2, 0, 5, 7, 13, 10, -1]]).tokens_of(0)
    assert [token and token[1] for token in tokens] == [2, 1, 3, 3, 5, 4, None]


def test_every_condition_is_scored_on_the_same_words(tagging, tmp_path, out):
    half = {"shift": "drop:DET", "strength": 0.5}
    conditions = ["original", "drop:DET", half, "agglutinate", "case-marking", "reverse"]
    report = oolong.run(tagging | {"conditions": conditions}, out)
    assert not report.failures
    train, dev = ([each.words for each in read_treebank(tmp_path / f"{name}.conllu")] for name in ("train", "dev"))
    gold = [[word.deprel for word in words if word.upos != "DET"] for words in dev]
    for record in tiny.records(out, "finetune"):
        found = tiny.predictions(out, record)
        predicted = np.concatenate(found["prediction"])
        assert found["gold"] == gold and all(predicted != "")
        assert record["evaluations"]["dev"]["scores"]["accuracy"] == np.mean(predicted == np.concatenate(gold))
    for note in ("no condition is scored on them", "give some away"):
        assert any(note in each for each in report.notes)

    (path,) = out.glob("report/tables/morphology*.csv")
    table = pandas.read_csv(path, index_col="condition")
    words = [word for words in train + dev for word in words]
    assert table["words changed"]["case-marking"] == sum(word.deprel in ("nsubj", "obj") for word in words)
    determiners = [word for word in words if word.upos == "DET"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tagging["models"][0])
    assert table["words changed"]["drop:DET"] == len(determiners)
    assert table["tokens added"]["drop:DET"] == -len(tokenizer.tokenize(" ".join(determiners)))
    assert "reverse" not in table.index and "DET" in table["removes"]["drop:DET"]
    assert "morphology: drop:DET, agglutinate, case-marking" in report.path.read_text()


def test_a_suffix_that_the_tokenizer_lacks_is_reported(tagging, out):
    report = oolong.run(tagging | {"conditions": ["original", {"shift": "case-marking", "subject": "ガ"}]}, out)
    assert any("of the affixes" in note and "unknown token" in note for note in report.notes)


def test_plan_refuses_what_would_mislead(tagging, out):
    with pytest.raises(oolong.InputError, match="toy: lemmatize finds no word that differs from its lemma"):
        oolong.plan(tagging | {"conditions": ["original", "lemmatize"]}, out)
    text = {"name": "text", "kind": "lm", "eval": tagging["tasks"][0]["eval"]}
    with pytest.raises(oolong.InputError, match="would count as a gain"):
        oolong.plan(tagging | {"tasks": [text], "conditions": ["drop:DET"], "finetune": {}}, out)


def test_a_parsers_trees_are_checked_before_training(study, tmp_path, out, monkeypatch):
    path = tmp_path / "all.conllu"
    path.write_text("".join(to_conllu(*row) for rows in order_task(40, 20) for row in rows))
    trees = {" ".join(sentence.words): sentence.words for sentence in read_treebank(path)}
    monkeypatch.setattr(parsers, "_spacy_files", lambda _: [path])
    monkeypatch.setattr(parsers, "_load_spacy", lambda _: lambda texts: [trees[text] for text in texts])
    report = oolong.run(study | {"conditions": ["drop:DET", "drop:PRON"], "parser": "spacy"}, out)
    assert [row["condition"] for row in report.rows] == ["drop:DET"]
    assert any("drop finds no word in the class PRON" in cause for cause in report.failures.values())
