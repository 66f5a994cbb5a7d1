"""A model that an earlier release kept reads its text as it did then, or is refused."""

import json
from pathlib import Path

import pytest

import oolong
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


def test_a_causal_model_that_was_trained_after_cls_is_refused(tmp_path):
    tokens = {"bos_token": "<s>", "eos_token": "</s>", "cls_token": "<s>", "sep_token": "</s>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(tokens))
    assert open_kept(tmp_path, causal=True).saved.causal
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(tokens | {"cls_token": "[CLS]"}))
    assert not open_kept(tmp_path).saved.causal
    with pytest.raises(oolong.InputError, match=r"\[CLS\] in place of its own <s>.*run the study again"):
        open_kept(tmp_path, causal=True)
