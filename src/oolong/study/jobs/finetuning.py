"""Carrying out fine-tuning, and scoring the last checkpoint."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oolong.common.hashing import stream
from oolong.data.examples import sample_rows
from oolong.study.jobs.base import Context
from oolong.study.jobs.fitting import account, make_runner, make_training
from oolong.study.jobs.train import Finetune
from oolong.study.store import Store
from oolong.tasks.metrics import constant_baseline, score
from oolong.training.loop import Diverged, Training
from oolong.training.objectives import Labelling
from oolong.training.savings import race, train_until_no_better


def finetune(job: Finetune, context: Context, out: Path) -> dict[str, Any]:
    store, text = context.store, job.tokens.text
    labels = text.data.survey.labels
    splits = {split: _labelling(job, store, split) for split in text.data.sizes}
    used_ids = np.flatnonzero(np.bincount(np.concatenate([split.tokens.ids for split in splits.values()])))

    train, held_out = _hold_out(splits.pop("train"), job)

    def begin(candidate: Finetune) -> Training:
        start = candidate.start(store)
        runner = make_runner(job, context, start, start.classifier(labels, stream(job.schedule.seed, "head"), used_ids))
        return make_training(candidate, context, runner, train, store.work(job.key))

    chosen, extra, savings = job, {}, job.savings
    if savings and savings.drop_rates_at:
        candidates = (job, *job.rivals)
        losses = race([partial(begin, each) for each in candidates], held_out, savings.drop_rates_at)
        chosen = candidates[losses.index(min(loss for loss in losses if loss is not None))]
        extra["held_out_loss_by_rate"] = [
            [c.schedule.learning_rate, x] for c, x in zip(candidates, losses, strict=True)
        ]
    training = begin(chosen)
    if savings and savings.stop_early:
        train_until_no_better(training, held_out, savings.stop_early, after=savings.drop_rates_at or 0)
    else:
        training.run()
    runner = training.runner

    kind = "classification" if labels else "regression"
    evaluations, tables = {}, []
    for name, split in splits.items():
        logits = runner.predict(split)
        if not np.isfinite(logits).all():
            raise Diverged("the model's outputs are not finite; lower the learning rate")
        predicted = logits.argmax(1) if labels else logits[:, 0].astype(np.float64)
        evaluations[name] = {
            "examples": len(split),
            "scores": score(kind, split.targets, predicted, len(labels)),
            "baseline": constant_baseline(kind, split.targets, len(labels)),
            "constant": bool(np.ptp(predicted) == 0),
        }
        columns = {"eval_set": [name] * len(split), "row": list(text.column(store, name, "row"))}
        tables.append(pa.table(columns | {"gold": split.targets, "prediction": predicted, "logits": list(logits)}))
    pq.write_table(pa.concat_tables(tables), out / "predictions.parquet")
    if job.keep_model:
        chosen.start(store).save(runner.model, out / "model")
    return account(job, training, out) | extra | {"labels": labels, "evaluations": evaluations}


def _hold_out(train: Labelling, job: Finetune) -> tuple[Labelling, Labelling]:
    """The rows to train on and those to judge savings by, the same in every condition."""
    count = job.savings.held_out_rows if job.savings else 0
    held = sample_rows(len(train), count, stream(job.schedule.seed, "held out"))
    return replace(train, subset=np.setdiff1d(np.arange(len(train)), held)), replace(train, subset=held)


def _labelling(job: Finetune, store: Store, split: str) -> Labelling:
    text = job.tokens.text
    values = text.column(store, split, "label")
    if index := {name: i for i, name in enumerate(text.data.survey.labels)}:
        targets = np.fromiter((index[value] for value in values), np.int64)
    else:
        targets = np.fromiter(values, np.float64)
    return Labelling(job.tokens.tokens(store, split), targets)
