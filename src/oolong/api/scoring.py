"""Scoring models on one labelled file, with the metrics and the intervals that a study's report has."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oolong.common.errors import InputError
from oolong.common.iteration import batched
from oolong.common.options import error_prefix
from oolong.config.entries import TaskEntry
from oolong.inference.mistakes import Outcome, describe_error, scores_by_label, worst_rows
from oolong.inference.trained_model import TrainedModel
from oolong.jobs.dataset import Dataset
from oolong.planning.tasks import find_task
from oolong.report.statistics.bootstrap import Sample, replicates
from oolong.report.statistics.clusters import effective_size, find_clusters
from oolong.tasks.kinds.base import TaskFormat
from oolong.tasks.metrics.base import EvalPrediction
from oolong.tasks.own_head import check_metric, leaving_out
from oolong.training.hardware import Hardware

BATCH_ROWS = 2000  # only their labels and predictions are kept from one batch to the next


def score_models(models: Sequence[TrainedModel], entry: TaskEntry, errors: int, hardware: Hardware) -> dict[str, Any]:
    """Score each model on the entry's one evaluation set. Return the fields of an `Evaluation`."""
    task = find_task(entry, Path.cwd(), None)
    data = Dataset(task, task.fingerprint(), task.stats())
    (split,) = entry.eval
    kind = task.kind
    metric_name = task.main_metric(data.stats)
    metric = kind.metrics[metric_name]
    notes = [note.removeprefix(f"{entry.name}: ") for note in data.stats.notes]
    formats = _task_formats(models, entry, data, metric_name, notes)

    count = data.sizes[split] - data.stats.documents.get(split, 0)
    texts = [example.fields for example in itertools.islice(task.examples(split), count)]
    clusters = find_clusters(texts, kind)
    results: list[dict[str, Any]] = []
    samples = []
    for model, task_format in zip(models, formats, strict=True):
        outcome = _predict(model, task_format, data, split, texts, hardware)
        prediction = outcome.prediction
        metrics = kind.metrics_for(task_format, None)
        if kind.has_spans(task_format.labels) and metric_name != "accuracy":
            metrics.pop("accuracy", None)  # it would depend on the scheme of the tags
        scores = {name: each.score(prediction) for name, each in metrics.items() if each.is_defined(prediction)}
        if metric_name not in scores:
            raise InputError(
                f"{model.name}: {metric_name} is undefined, since the labels or the predictions never vary"
            )
        if kind.is_constant(prediction.predicted):
            notes.append(f"{model.name} gives the same answer throughout.")
        # As in a report, the F1 of one class rests on its examples, however many others there are.
        is_one_class = metric_name == "f1" and task_format.labels
        counted = clusters[np.array(prediction.gold) == prediction.positive] if is_one_class else clusters
        resampled = np.r_[scores[metric_name], replicates(metric.statistics(prediction), clusters)]
        samples.append(Sample({0: resampled}, metric.bounds, {split: effective_size(counted)}))
        result = {"model": model.name, **_interval(samples[-1])}
        if results:
            result["difference"] = _interval(samples[-1] - samples[0])
        worst = worst_rows(outcome, metric, errors)
        read = itertools.islice(task.examples(split), max(worst, default=-1) + 1)
        described = {example.row: describe_error(outcome, example) for example in read if example.row in worst}
        details = {"scores": scores, "by_label": scores_by_label(outcome), "errors": [described[i] for i in worst]}
        results.append(result | details)
    shared = {"kind": kind.name, "metric": metric_name, "examples": count}
    return shared | {"models": results, "left_out": list(formats[0].left_out), "notes": notes}


def _task_formats(
    models: Sequence[TrainedModel], entry: TaskEntry, data: Dataset, metric: str, notes: list[str]
) -> list[TaskFormat]:
    """Match each model's labels before any of them runs. All leave out the same entity types, to be comparable."""
    formats = []
    for model in models:
        with error_prefix(model.name):
            task_format, remarks = model.match(entry, data)
            check_metric(metric, data.stats.labels, task_format)
        if metric == "f1" and task_format.positive is None:
            raise InputError("f1 scores one of the two classes; choose it with --set positive=CLASS")
        notes += [f"{model.name}: {remark}." for remark in remarks]
        formats.append(task_format)
    left_out = {name for task_format in formats for name in task_format.left_out}
    formats = [leaving_out(task_format, left_out) for task_format in formats]
    if left_out and set(formats[0].labels) == {"O"}:
        raise InputError("the file has no entity type that all the models know; score them apart")
    return formats


def _predict(
    model: TrainedModel,
    task_format: TaskFormat,
    data: Dataset,
    split: str,
    texts: Sequence[Sequence[str]],
    hardware: Hardware,
) -> Outcome:
    kind = task_format.kind
    gold: list[Any] = []
    predicted: list[Any] = []
    margins: list[float] = []
    # A search needs all its documents at once. It embeds and ranks them in batches of its own.
    size = data.sizes[split] if data.stats.documents else BATCH_ROWS
    for batch, rows in model.run(batched(data.examples(split, "scoring"), size), task_format, data.has_spans, hardware):
        labels = kind.gold(batch)
        gold += list(labels)
        predicted += [row["prediction"] for row in rows]
        if task_format.labels and not kind.has_given_words:
            margins += [row["logits"].max() - row["logits"][label] for row, label in zip(rows, labels, strict=True)]
    return Outcome(task_format, EvalPrediction(gold, predicted, texts, task_format.positive), margins)


def _interval(sample: Sample) -> dict[str, float]:
    estimate = sample.estimate()
    assert estimate
    return {"score": estimate.mean, "low": estimate.low, "high": estimate.high}
