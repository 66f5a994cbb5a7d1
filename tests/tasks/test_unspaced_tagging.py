"""In a script without spaces, a word is tagged at its own first piece, and not at the space that was put before it."""

import json

import pytest
import tiny
import transformers

import oolong
from oolong.inference import batches
from oolong.models.heads.labels import SpanHead, WordHead
from oolong.training.objectives.token_classification import TokenClassification

WORDS = ["the", "猫", "は", "Ω", "น้ำ", "。"]


@pytest.mark.parametrize("name", ["XLMRoberta", "Roberta"])
def test_only_the_spaces_before_such_words_are_dropped(name):
    lines = ["the猫はΩน้ำ。", "theは猫。น้ำΩ", *tiny.SENTENCES]
    tokenizer = getattr(transformers, f"{name}Tokenizer")().train_new_from_iterator([lines], 420)
    text = " ".join(WORDS)
    kept, windows = (head.tokenize(tokenizer, [[text]], 64) for head in (SpanHead(), WordHead()))
    assert kept.ids.tolist() == tokenizer.encode(text) and len(kept.ids) - len(windows.ids) == 4
    assert tokenizer.decode(windows.ids, skip_special_tokens=True) == "the猫は Ωน้ำ。"
    (instance,) = TokenClassification(windows, [[text.index(word) for word in WORDS]])._instances(0)
    starts = [*instance.positions, len(windows.ids) - 1]
    assert [tokenizer.decode(windows.ids[starts[i] : starts[i + 1]]) for i in (1, 4, 5)] == ["猫", "น้ำ", "。"]


def tag(study, model, words, folder):
    (folder / "tags.jsonl").write_text(f"{json.dumps({'tokens': words, 'tags': ['A', 'B']})}\n" * 4)
    task = {"name": "tags", "kind": "tagging", "train": folder / "tags.jsonl", "eval": folder / "tags.jsonl"}
    settings = study["finetune"] | {"keep_models": True}
    oolong.run(
        study | {"models": [model], "tasks": [task], "conditions": ["original"], "finetune": settings}, folder / "s"
    )
    return folder / "s"


def test_a_kept_tagger_reads_text_as_it_was_trained_to(study, zoo, tmp_path, monkeypatch):
    store, lengths, split = (
        tag(study, zoo.subword_folder("xlm-roberta"), ["the", "猫"], tmp_path),
        [],
        batches.ShiftedSplit,
    )
    monkeypatch.setattr(batches, "ShiftedSplit", lambda *parts: lengths.append(len(parts[2].ids)) or split(*parts))
    (path,) = store.glob("jobs/*/model/task.json")
    oolong.predict(path.parent, ["the 猫"])
    first_release = json.loads(path.read_text()) | {"format": 1}
    del first_release["head_options"]
    path.write_text(json.dumps(first_release))
    oolong.predict(path.parent, ["the 猫"])
    assert lengths[1] == lengths[0] + 1
