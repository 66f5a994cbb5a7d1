"""A new kind of task, whose metric is better when lower, is this one module and needs no edit elsewhere."""

import json

import numpy as np
import pytest
import tiny

import oolong
from oolong.models.heads.labels import SequenceHead
from oolong.tasks.kinds import registry
from oolong.tasks.kinds.base import TaskKind
from oolong.tasks.metrics.base import Metric, mean_over_examples
from oolong.training.objectives.sequence_classification import SequenceClassification


def absolute_error(prediction):
    return mean_over_examples(np.abs(np.subtract(prediction.gold, prediction.predicted)))


class Counting(TaskKind):
    """Predict how many items the label column lists."""

    name = "counting"
    head = SequenceHead()
    metrics = {"mae": Metric(absolute_error, higher_is_better=False, bounds=(0, np.inf))}  # noqa: RUF012
    label_column = "items"

    def parse_table(self, table):
        return table.records(lambda cells, items: (tuple(cells), float(len(items))))

    def objective(self, split, forward, training):
        return SequenceClassification(
            split.tokens, np.array(self.gold(split)) if training else np.zeros(len(split.tokens))
        )

    def predict(self, split, objective, runner):
        return {"prediction": objective.predict(runner)[:, 0].tolist()}

    def baselines(self, split, train):
        return {"mae": np.full(len(split.tokens), np.median(self.gold(train)))}


@pytest.fixture
def counting(study, tmp_path, monkeypatch):
    """The count depends on the first word alone, which the shift `drop-first` removes."""
    monkeypatch.setitem(registry.KINDS, "counting", Counting())
    rows = [
        {"text": f"{['dog', 'king'][i % 2]} {word}", "items": [0] * (i % 2 * 4 + 1)}
        for i, word in enumerate(tiny.WORDS)
    ]
    for name, part in (("train", rows[:60]), ("eval", rows[60:100])):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, part)))
    (tmp_path / "drop.py").write_text("import oolong\n@oolong.shift\ndef drop_first(words): return words[1:]\n")
    task = {"name": "count", "kind": "counting", "train": tmp_path / "train.jsonl", "eval": tmp_path / "eval.jsonl"}
    return study | {
        "tasks": [task],
        "conditions": ["original", "drop-first"],
        "plugins": tmp_path / "drop.py",
        "finetune": {"learning_rates": [1e-6, 1e-2], "epochs": 12, "batch_size": 10, "keep_models": True},
    }


@pytest.mark.draws("svg")
def test_the_report_picks_the_learning_rate_with_the_lowest_error(counting, out):
    report = oolong.run(counting, out)
    assert not report.failures
    errors = {row["learning_rate"]: row["score"] for row in report.rows if row["condition"] == "original"}
    original, shifted = report.summary
    assert original["score"] == errors[1e-2] < 1 < errors[1e-6]
    assert (original["metric"], original["baseline"]) == ("mae", 2)
    # A drop is a change for the worse, whichever way the metric runs.
    assert shifted["drop"] == pytest.approx(shifted["score"] - original["score"]) and shifted["drop"] > 1
    assert "For mae, lower is better, so a rise counts as a drop. The drop is" in " ".join(str(report).split())
    page = report.path.read_text("utf-8")
    assert "Averaged over seeds and windows of steps" in page and "A loss over tokens" not in page
    kept = oolong.predict(out, ["king cat", "dog cat"], where={"condition": "original", "learning_rate": 1e-2})
    assert [row["prediction"] for row in kept.rows] == pytest.approx([5, 1], abs=1)


def test_an_error_is_not_averaged_with_an_accuracy(counting, study, out):
    both = counting | {"tasks": [*counting["tasks"], *study["tasks"]], "finetune": study["finetune"]}
    assert {row["task"] for row in oolong.run(both, out).summary} == {"count", "toy"}
