"""Carrying out fine-tuning, and scoring the last checkpoint."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oolong.common.hashing import stream
from oolong.study.jobs.base import Context
from oolong.study.jobs.fitting import account, make_runner, make_training
from oolong.study.jobs.train import Finetune
from oolong.study.store import Store
from oolong.tasks.metrics import constant_baseline, score
from oolong.training.loop import Diverged
from oolong.training.objectives import Labelling


def finetune(job: Finetune, context: Context, out: Path) -> dict[str, Any]:
    store, text = context.store, job.tokens.text
    labels = text.data.survey.labels
    splits = {split: _labelling(job, store, split) for split in text.data.sizes}
    used_ids = np.flatnonzero(np.bincount(np.concatenate([split.tokens.ids for split in splits.values()])))

    start = job.start(store)
    runner = make_runner(job, context, start, start.classifier(labels, stream(job.schedule.seed, "head"), used_ids))
    training = make_training(job, context, runner, splits.pop("train"))
    training.run()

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
        start.save(runner.model, out / "model")
    return account(job, training, out) | {"labels": labels, "evaluations": evaluations}


def _labelling(job: Finetune, store: Store, split: str) -> Labelling:
    text = job.tokens.text
    values = text.column(store, split, "label")
    if index := {name: i for i, name in enumerate(text.data.survey.labels)}:
        targets = np.fromiter((index[value] for value in values), np.int64)
    else:
        targets = np.fromiter(values, np.float64)
    return Labelling(job.tokens.tokens(store, split), targets)
