"""`oolong pretrain` and a study's model from scratch follow one recipe."""

import json

import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file

import oolong
from oolong.data.text import grammar
from oolong.data.text.selection import hold_out

SIZES = {"width": 16, "layers": 1, "vocabulary_size": 400, "epochs": 1}


@pytest.mark.parametrize(("kind", "condition", "words"), [("gpt", "original", None), ("bert", "random", 500)])
def test_the_command_and_a_study_pretrain_the_same_model(kind, condition, words, tmp_path, out):
    text, folder = tmp_path / "text.txt", tmp_path / "model"
    text.write_text("\n".join(f"{line} हिन्दी" for line in grammar.text(120)), "utf-8")
    oolong.pretrain(kind, text, folder, condition=condition, words=words, seed=3, **SIZES)
    (tmp_path / "dev.txt").write_text("a line that the text lacks")
    study = {
        "models": [{"label": "new", "pretrain": {"kind": kind, "text": str(text), "words": words, **SIZES}}],
        "tasks": [{"name": "text", "kind": "lm", "eval": str(tmp_path / "dev.txt")}],
        "conditions": [condition],
        "seeds": [3],
    }
    assert not oolong.run(study, out).failures
    (record,) = tiny.records(out, "pretrain")
    trained = out / "jobs" / record["key"] / "model"
    expected, found = (load_file(each / "model.safetensors") for each in (trained, folder))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-6)
    expected, found = (json.loads((each / "tokenizer.json").read_bytes()) for each in (trained, folder))
    assert found["model"] == expected["model"] and found["pre_tokenizer"] == expected["pre_tokenizer"]
    word = transformers.AutoTokenizer.from_pretrained(trained).tokenize("हिन्दी")
    assert len(word) == 1  # it is not cut at its vowel signs


@pytest.mark.parametrize(
    ("budget", "limit", "trained", "held_out"),
    [(50, 99, 50, 5), (50, 2, 50, 2), (95, 99, 90, 10), (float("inf"), 99, 90, 10), (float("inf"), 3, 97, 3)],
)
def test_the_items_after_the_budget_are_held_out_or_else_the_last(budget, limit, trained, held_out):
    parts = hold_out(range(100), lambda item: 1, budget, limit=limit)
    assert parts == (list(range(trained)), list(range(trained, trained + held_out)))
