"""The task kinds that score text by its likelihood, against plain transformers."""

import json
import math

import numpy as np
import pandas
import pytest
import tiny
import torch
import transformers

import oolong
from oolong.config.entries import TaskEntry
from oolong.planning.tasks import find_task

LINES = [*tiny.SENTENCES[:5], 'naïve, "café"\t小狗', " ".join(tiny.SENTENCES[5:9])]


class Plain:
    """Log-likelihoods by the textbook loop: one forward pass for each token."""

    def __init__(self, folder, causal, window=1000):
        auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
        self.model, self.tokenizer = auto.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)
        self.causal, self.window = causal, window

    @torch.no_grad()
    def __call__(self, text, context=""):
        tokenizer, total = self.tokenizer, 0.0
        ids, skipped = (tokenizer.encode(each, add_special_tokens=False) for each in (context + text, context))
        for i in range(len(skipped), len(ids)):
            if self.causal:  # windows move by half their length
                start = max(min((i // (half := self.window // 2) + 1) * half, len(ids)) - self.window, 0)
                inputs, place = [tokenizer.bos_token_id, *ids[:i]][start * (i >= self.window) :], -1
            else:
                masked = [*ids[:i], tokenizer.mask_token_id, *ids[i + 1 :]]
                inputs, place = [tokenizer.cls_token_id, *masked, tokenizer.sep_token_id], i + 1
            total += self.model(torch.tensor([inputs])).logits[0, place].log_softmax(0)[ids[i]].item()
        return total


def run(folder, task, out, **changes):
    report = oolong.run({"models": [folder], "tasks": [task], "conditions": ["original"], "seeds": [1]} | changes, out)
    assert not report.failures
    return report


def logits(out):
    return next(iter(tiny.outputs(out).values()))


@pytest.mark.parametrize("kind", ["gpt2", "roberta"])
def test_mixed_precision_does_not_round_a_likelihood(zoo, out, tmp_path, kind):
    lines, folder = LINES[:3], zoo.subword_folder(kind)
    (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8")
    report = run(folder, {"name": "text", "kind": "lm", "eval": tmp_path / "text.txt"}, out, precision="bf16")
    bits = -sum(map(Plain(folder, kind == "gpt2"), lines)) / math.log(2)
    assert report.rows[0]["score"] == pytest.approx(bits / len("".join(lines)), abs=1e-6)


@pytest.mark.parametrize(("kind", "window"), [("gpt2", None), ("gpt2", 8), ("roberta", None)])
def test_bits_per_byte_are_those_of_the_unshifted_lines(zoo, out, tmp_path, kind, window):
    lines, folder = LINES if window else LINES[:-1], zoo.subword_folder(kind)
    (tmp_path / "text.txt").write_text("\n\n".join(lines), "utf-8")
    task = {
        "name": "text",
        "kind": "lm",
        "eval": tmp_path / "text.txt",
        "finetune": {"max_length": window} if window else {},
    }
    report = run(folder, task, out, conditions=["original", "split-punctuation"], seeds=[1, 2])
    plain, size = Plain(folder, kind == "gpt2", window or 1000), len("".join(lines).encode())
    for row in report.rows[::2]:
        expected = -sum(map(plain, oolong.transform(row["condition"], lines))) / math.log(2) / size
        assert row["score"] == pytest.approx(expected, abs=1e-5)
        assert row["metric"] == ("bits_per_byte" if kind == "gpt2" else "pseudo_bits_per_byte")
    for record in tiny.records(out, "finetune"):
        assert [*record["evaluations"]["text"]["scores"]] == [report.rows[0]["metric"]]
    assert ("pseudo-log-likelihood" in report.text) == (kind == "roberta") and "stale" not in report.text
    assert len(tiny.records(out, "finetune")) == 2  # nothing is random, so the seeds share them


@pytest.mark.parametrize("kind", ["gpt2", "roberta"])
def test_minimal_pairs_are_scored_by_group_and_get_the_same_draw(zoo, out, tmp_path, kind):
    good = [line for line in tiny.SENTENCES if len(line.split()) > 5][:12]
    bad = [" ".join(["king", *line.split()[1:]]) for line in good[:-1]] + good[-1:]
    pairs = pandas.DataFrame({"a": good, "b": bad, "term": ["x", "y", "y"] * 4})
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    task = {
        "name": "pairs",
        "kind": "minimal-pairs",
        "eval": tmp_path / "pairs.csv",
        "text": ["a", "b"],
        "group": "term",
    }
    report, plain = run(folder := zoo.subword_folder(kind), task, out), Plain(folder, kind == "gpt2")
    expected = pairs[["a", "b"]].map(plain)
    np.testing.assert_allclose(logits(out), expected, atol=1e-3)
    is_right = expected["a"] > expected["b"]
    assert report.rows[0]["score"] == pytest.approx(
        is_right.mean()
    ) and "1 examples whose likeliest texts tie" in " ".join(report.notes)
    groups = pandas.read_csv(report.path.parent / "groups.csv").set_index("group")
    assert dict(groups["score"]) == pytest.approx(dict(is_right.groupby(pairs["term"]).mean()))

    run(folder, task, shuffled := tmp_path / "shuffled", conditions=["random"])
    texts = pandas.read_parquet(shuffled / "jobs" / tiny.records(shuffled, "shift")[0]["key"] / "1.parquet")["text"]
    differences = [sum(a != b for a, b in zip(*map(str.split, pair), strict=True)) for pair in texts]
    assert differences == [1] * 11 + [0] and [pair[0] for pair in texts] != good


@pytest.fixture
def choices(tmp_path):
    rows = [
        {
            "context": line,
            "choices": np.roll(["the king", "a dog", "one boy"][: 2 + i % 2], i // 2 % 2).tolist(),
            "label": i // 2 % 2,
        }
        for i, line in enumerate(tiny.SENTENCES[:16])
    ]
    (path := tmp_path / "choices.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return rows, {"name": "choose", "kind": "multiple-choice", "eval": path}


@pytest.mark.parametrize("kind", ["gpt2", "roberta"])
def test_the_likeliest_choice_is_taken(zoo, out, choices, kind):
    report, plain = run(folder := zoo.subword_folder(kind), choices[1], out), Plain(folder, kind == "gpt2")
    expected = [[plain(f" {choice}", row["context"]) for choice in row["choices"]] for row in choices[0]]
    assert logits(out) == [pytest.approx(each, abs=1e-3) for each in expected]
    assert report.rows[0]["score"] == np.mean(
        [np.argmax(e) == row["label"] for e, row in zip(expected, choices[0], strict=True)]
    )


@pytest.mark.parametrize("kind", ["roberta", "gpt2", "t5"])
def test_with_a_training_set_the_right_choice_is_learnt(zoo, out, choices, kind):
    folder, task = (
        zoo.t5_folder() if kind == "t5" else zoo.subword_folder(kind),
        choices[1] | {"train": choices[1]["eval"]},
    )
    training = {"learning_rates": [5e-3], "epochs": 12, "batch_size": 8, "keep_models": True}
    assert run(folder, task, out, finetune=training).rows[0]["score"] == 1
    rows = oolong.predict(out, [("the boy", "a dog", "the king"), ("the boy", "the king", "a dog", "one boy")]).rows
    assert [row["prediction"] for row in rows] == [1, 0]


@pytest.mark.parametrize("kind", ["gpt2", "roberta"])
def test_training_on_a_text_lowers_its_bits(zoo, out, tmp_path, kind):
    (path := tmp_path / "text.txt").write_text("\n".join(tiny.SENTENCES[:16]))
    tasks = [
        {"name": name, "kind": "lm", "eval": path} | more for name, more in (("before", {}), ("after", {"train": path}))
    ]
    training = {"learning_rates": [1e-2], "epochs": 8, "batch_size": 8}
    before, after = run(zoo.subword_folder(kind), None, out, tasks=tasks, finetune=training).rows
    assert after["score"] < 0.9 * before["score"] and (before["train_size"], after["train_size"]) == (0, 16)


@pytest.mark.parametrize(
    ("file", "kind", "size", "fields", "label"),
    [
        ("copa/copa-dev.xml", "multiple-choice", 500, ("the grass because", "the sun was rising."), 0),
        ("xcopa/sw/val.sw.jsonl", "multiple-choice", 100, ("maji kwa hiyo", "choo kilijaa maji."), 1),
        ("piqa/valid.jsonl", "multiple-choice", 1838, ("occupants?\nAnswer:", "a food dish."), 0),
        ("blimp/blimp_200.jsonl.gz", "minimal-pairs", 13400, ("shocking Richard?", "after shocking?"), ""),
    ],
)
def test_published_files_are_read_as_they_are(shared, file, kind, size, fields, label):
    task = find_task(TaskEntry(name="t", kind=kind, eval={"set": file}), shared / "data_languages", None)
    first = next(task.examples("set"))
    assert task.stats().sizes == {"train": 0, "set": size} and first.label == label
    assert all(map(str.endswith, first.fields, fields))


@pytest.mark.parametrize(
    ("model", "change", "cause"),
    [
        ("t5", {"kind": "lm", "text": "context"}, "gives no likelihood to a text by itself"),
        ("scratch", {}, "needs a transformer's language-model head"),
        ("gpt2", {"kind": "lm", "text": "context", "label": "label"}, "has no `label`"),
        ("gpt2", {"label": "context"}, "both text and label"),
    ],
)
def test_what_cannot_be_scored_is_refused(zoo, out, choices, model, change, cause):
    folder = {"t5": zoo.t5_folder, "gpt2": lambda: zoo.subword_folder("gpt2")}.get(model, lambda: model)()
    with pytest.raises(oolong.InputError, match=cause):
        run(folder, choices[1] | change, out)


@pytest.mark.parametrize(
    ("kind", "row", "fields", "label"),
    [
        ("lm", {"text": "one\n\n two"}, ("one two",), None),
        (
            "multiple-choice",
            {"context": "q", "choices": {"text": list("xyz"), "label": list("123")}, "label": "1"},
            ("q", "x", "y", "z"),
            0,
        ),
        (
            "multiple-choice",
            {"premise": "அவள் வந்தாள்", "question": "cause", "choice1": "x", "choice2": "y", "label": 1},
            ("அவள் வந்தாள் because", "x", "y"),
            1,
        ),
    ],
    ids=["lines are joined", "choices named from 1", "a premise that ends in a mark"],
)
def test_rows_that_are_easily_misread(tmp_path, kind, row, fields, label):
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    (example,) = find_task(TaskEntry(name="t", kind=kind, eval="rows.jsonl"), tmp_path, None).examples("rows")
    assert (example.fields, example.label) == (fields, label)


def test_choices_are_not_split_into_pieces(zoo, out, choices):
    with pytest.raises(oolong.InputError, match="without the space before it"):
        run(zoo.subword_folder("gpt2"), choices[1], out, conditions=["split-pieces"])
