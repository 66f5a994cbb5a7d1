"""Each metric against an independent reference, on whole sets and on bootstrap resamples."""

import random
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import sacrebleu
import seqeval.metrics
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats
from sklearn import metrics
from torchmetrics.functional.text import squad

from oolong.report.statistics import bootstrap
from oolong.tasks.evaluation import evaluate
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat
from oolong.tasks.kinds.question_answering import best_overlap
from oolong.tasks.kinds.registry import KINDS
from oolong.tasks.metrics.base import EvalPrediction
from oolong.tasks.tags import most_frequent_tags

WORDS = ["The", "a", "cat", "cat,", "U.S.", "an-other", "1,000", "isn't", "3.5", "dog's"]


def scores(kind, gold, predicted, passage="a passage"):
    prediction = EvalPrediction(gold, predicted, [("a question", passage)] * len(gold))
    return {name: metric.score(prediction) for name, metric in KINDS[kind].metrics.items()}


def draw_examples(kind, rng, size, prefixes="BIES"):
    if kind == "tagging":
        tags = ["O", "O", *(f"{prefix}-{name}" for prefix in prefixes for name in ("A", "b-c"))]
        gold = [rng.choices(tags, k=rng.randint(1, 9)) for _ in range(size)]
        return gold, [[tag if rng.random() < 0.8 else rng.choice(tags) for tag in row] for row in gold]
    if kind in ("qa", "generation"):
        words = WORDS + ["théâtre", "“b”"] * (kind == "qa")
        texts = (" ".join([*rng.choices(words, k=rng.randint(0, 8)), rng.choice(words[2:])]) for _ in range(3 * size))
        gold = [[next(texts) for _ in range(rng.randint(1, 2))] for _ in range(size)]
        return gold, [rng.choice([row[0], next(texts)]) for row in gold]
    gold = [round(rng.random(), 2) if kind == "regression" else rng.randrange(3) for _ in range(size)]
    return gold, [value if rng.random() < 0.6 else rng.choice(gold) for value in gold]


def reference_scores(kind, gold, predicted):
    if kind == "classification":
        return {
            "accuracy": metrics.accuracy_score(gold, predicted),
            "matthews": metrics.matthews_corrcoef(gold, predicted),
            "macro_f1": metrics.f1_score(gold, predicted, average="macro"),
            "f1": metrics.f1_score(gold, predicted, labels=[1], average="macro"),
        }
    if kind == "regression":
        return {"pearson": stats.pearsonr(gold, predicted)[0], "spearman": stats.spearmanr(gold, predicted)[0]}
    if kind == "tagging":
        types = [[tag[2:] for row in side for tag in row] for side in (gold, predicted)]
        return {
            "accuracy": seqeval.metrics.accuracy_score(gold, predicted),
            "entity_f1": seqeval.metrics.f1_score(gold, predicted),
            "word_f1": metrics.f1_score(*types, labels=["A", "b-c"], average="micro"),
        }
    if kind == "qa":
        answers = [{"id": str(i), "prediction_text": text} for i, text in enumerate(predicted)]
        found = squad(answers, [{"id": str(i), "answers": {"text": texts}} for i, texts in enumerate(gold)])
        return {name: float(value) / 100 for name, value in found.items()}
    rouge = [*map(RougeScorer(["rouge1", "rouge2", "rougeL"]).score_multi, gold, predicted)]
    streams = [[[*texts, None][i] for texts in gold] for i in range(2)]
    return {name: np.mean([each[name].fmeasure for each in rouge]) for name in rouge[0]} | {
        "bleu": sacrebleu.corpus_bleu(predicted, streams).score / 100,
        "chrf": sacrebleu.corpus_chrf(predicted, streams).score / 100,
    }


BUILT_IN = ["classification", "regression", "tagging", "qa", "generation"]


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
@pytest.mark.parametrize("kind", BUILT_IN)
def test_scores_are_those_of_the_reference_libraries(kind, prefixes):
    gold, predicted = draw_examples(kind, random.Random(prefixes), 200, prefixes)
    tolerance = 1e-5 if kind == "qa" else 1e-12  # torchmetrics computes in single precision
    assert scores(kind, gold, predicted) == pytest.approx(reference_scores(kind, gold, predicted), abs=tolerance)


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_resamples_score_is_the_metric_on_those_examples(kind, monkeypatch):
    # Spearman keeps the whole set's ranks, which is close only for a large set.
    gold, predicted = draw_examples(kind, random.Random(0), 800 if kind == "regression" else 40)
    weights = bootstrap.resample_weights(len(gold))[:4]
    monkeypatch.setattr(bootstrap, "resample_weights", lambda _: weights)
    drawn = [np.repeat(np.arange(len(gold)), row.astype(int)) for row in weights]
    expected = [reference_scores(kind, [gold[i] for i in rows], [predicted[i] for i in rows]) for rows in drawn]
    prediction = EvalPrediction(gold, predicted, [("a question", "a passage")] * len(gold))
    for name, metric in KINDS[kind].metrics.items():
        found = bootstrap.replicates(metric.statistics(prediction))
        assert found == pytest.approx([each[name] for each in expected], abs=0.01 if name == "spearman" else 1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(30))
def test_tiny_sets_with_absent_classes_match_scikit_learn(seed):
    gold, predicted = draw_examples("classification", random.Random(seed), 1 + seed % 4)
    assert scores("classification", gold, predicted) == pytest.approx(
        reference_scores("classification", gold, predicted)
    )


def test_edge_cases():
    assert scores("regression", np.arange(4.0), np.ones(4)) == {"pearson": 0, "spearman": 0}
    assert scores("qa", [[], []], ["", "cat"]) == {"f1": 0.5, "exact_match": 0.5}
    assert scores("qa", [["黑豹队"]], ["黑豹。"], "黑豹队的防守只丢了")["f1"] == pytest.approx(0.8)
    assert scores("generation", [["кот сидел"]], ["кот спал"])["rouge1"] == 0.5


def baselines(kind, labels=(), **columns):
    split = ShiftedSplit(TaskFormat(KINDS[kind], labels), None, None, columns.get)
    return KINDS[kind].baselines(split, split)


def test_baselines():
    constant = baselines("classification", ("a", "b"), label="aaab")
    found = {name: scores("classification", [0, 0, 0, 1], answers)[name] for name, answers in constant.items()}
    assert found == pytest.approx({"accuracy": 0.75, "matthews": 0, "macro_f1": 3 / 7, "f1": 0.4})
    training = [(["a", "saw", "saw"], ["D", "N", "V"]), (["saw", "b"], ["V", "V"])]
    assert most_frequent_tags(training, [["saw", "a", "new"]]) == [["V", "D", "V"]]
    assert best_overlap("Who built the bridge?", "It rains a lot. Ann Lee built the bridge. Bo sat.") == "Ann Lee"
    copied = baselines("generation", original=[["Cats sit . Dogs run far ."]])
    assert (copied["rougeL"], copied["chrf"]) == (["Cats sit ."], ["Cats sit . Dogs run far ."])


@pytest.mark.parametrize("positive", [0, 1])
def test_f1_and_its_baseline_score_the_positive_class(monkeypatch, positive):
    rng, kind = np.random.default_rng(0), KINDS["classification"]
    gold, predicted = (rng.random((2, 60)) < 0.8).astype(int)
    columns = {"label": [("hate", "ok")[i] for i in gold], "row": range(60)}
    task_format = TaskFormat(kind, ("hate", "ok"), positive=positive)
    split = ShiftedSplit(task_format, None, SimpleNamespace(ids=[0], full_lengths=np.ones(1)), columns.get)
    monkeypatch.setattr(kind, "predict", lambda *_: {"prediction": predicted})
    record, _ = evaluate(split, None, None, split)
    assert record["scores"]["f1"] == pytest.approx(metrics.f1_score(gold, predicted, pos_label=positive))
    assert record["baseline"]["f1"] == pytest.approx(metrics.f1_score(gold, [positive] * 60, pos_label=positive))
    assert task_format.key_fields()["positive"] == positive


@pytest.mark.parametrize(
    ("kind", "labels", "gold", "predicted", "undefined"),
    [
        ("regression", (), [0.1] * 3, [1, 2, 4], {"pearson", "spearman"}),
        ("regression", (), [1, 2, 4], [1e6 / 3] * 3, {"pearson", "spearman"}),
        ("regression", (), [1, 2, 3], [1, 0, 1], set()),
        ("classification", ("a", "b"), "aaa", [0, 1, 0], {"matthews", "f1"}),
        ("classification", ("a", "b"), "aba", [0, 0, 0], set()),
    ],
)
def test_an_undefined_score_is_missing(monkeypatch, kind, labels, gold, predicted, undefined):
    tokens = MagicMock(ids=[0], full_lengths=np.ones(1), __len__=lambda _: 3)
    split = ShiftedSplit(TaskFormat(KINDS[kind], labels), None, tokens, {"label": gold, "row": range(3)}.get)
    monkeypatch.setattr(KINDS[kind], "predict", lambda *_: {"prediction": predicted})
    record, _ = evaluate(split, None, None, split)
    assert {name for name, score in record["scores"].items() if score is None} == undefined
