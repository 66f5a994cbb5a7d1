"""A model that an earlier release kept reads its text as it did then, or is refused."""

import json
from pathlib import Path

import pytest

import oolong
from oolong.common.cache import file_digest
from oolong.data.examples import Example
from oolong.inference.predictor import Predictor

KEPT = Path(__file__).parents[1] / "fixtures/release-0.2.0/kept/jobs/505b4dd05b46ba7fb2a5/model"


def open_kept(folder, **changes):
    (folder / "task.json").write_text(json.dumps(json.loads((KEPT / "task.json").read_bytes()) | changes))
    return Predictor.open(folder, {})


@pytest.mark.parametrize(
    ("condition", "identity", "text", "read"),
    [
        ("reverse", {"shift": "reverse"}, "ልጁ፡ዛሬ መጣ", "መጣ ልጁ፡ዛሬ"),
        (["original", "ngram-shuffle:3"], {"shift": "ngram-shuffle", "size": 3}, "a፡b፡c፡d e", "a፡b፡c፡d e"),
        ("word-swap", {"shift": "word-swap", "vocabulary": None}, "Má mà", "ma ma"),
        ({"shift": "split-punctuation", "lowercase": True}, None, "Má, Й", "ma , й"),
        ({"shift": "split-punctuation"}, None, "Má, Й", "Má , Й"),
    ],
)
def test_old_shifts_give_the_old_text(tmp_path, condition, identity, text, read):
    predictor = open_kept(tmp_path, condition=condition, text_shifts=[(identity or condition) | {"version": 1}])
    assert predictor._load_shifts()  # it checks them against the stored identities
    assert oolong.transform(predictor.saved.condition, text) == read


@pytest.mark.parametrize(("name", "delimiter"), [("words.tsv", "\t"), ("words.csv", ",")])
def test_an_old_gloss_keeps_whole_cells_and_the_first_row(tmp_path, name, delimiter):
    rows = ["word", "translation"], ["cat", "chat / matou"], ["dog", "chien"], ["dog", "clebs"], ["a/the", "un"]
    (path := tmp_path / name).write_text("".join(delimiter.join(row) + "\n" for row in rows))
    identity = {"shift": "gloss", "version": 1, "lexicon": {"file": file_digest(path)}}
    old = {"condition": f"gloss:{name}", "base": str(tmp_path), "text_shifts": [identity]}

    def read():
        predictor = open_kept(tmp_path, **old)
        examples = [Example(0, ("the word cat dog",), None)]
        return predictor._shift_examples(examples, predictor._load_shifts(), None, None, False)[0]["text"]

    assert read() == ["the translation chat / matou chien"]
    path.write_text(f"cat{delimiter}chat\n")
    with pytest.raises(oolong.InputError, match="has changed since the model was trained"):
        read()


def test_a_causal_model_that_was_trained_after_cls_is_refused(tmp_path):
    tokens = {"bos_token": "<s>", "eos_token": "</s>", "cls_token": "<s>", "sep_token": "</s>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(tokens))
    assert open_kept(tmp_path, causal=True).saved.causal
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(tokens | {"cls_token": "[CLS]"}))
    assert not open_kept(tmp_path).saved.causal
    with pytest.raises(oolong.InputError, match=r"\[CLS\] in place of its own <s>.*run the study again"):
        open_kept(tmp_path, causal=True)
