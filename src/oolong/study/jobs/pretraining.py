"""Carrying out continued masked-LM pretraining."""

import math
from pathlib import Path
from typing import Any

from oolong.common.hashing import stream
from oolong.study.jobs.base import Context
from oolong.study.jobs.fitting import account, make_runner, make_training
from oolong.study.jobs.train import Pretrain
from oolong.training.loop import Diverged
from oolong.training.objectives import MaskedLM
from oolong.training.team import Team


def pretrain(job: Pretrain, context: Context, out: Path, team: Team | None = None) -> dict[str, Any]:
    start = job.model.load(context.store, job.schedule.seed)
    runner = make_runner(job, context, start, start.language_model(stream(job.schedule.seed, "lm head")))
    corpus, held_out = (
        MaskedLM(job.tokens.tokens(context.store, split), start.tokenizer, job.mask_rate)
        for split in ("train", "held_out")
    )
    before = runner.mean_loss(held_out)
    training = make_training(job, context, runner, corpus, context.store.work(job.key), team)
    training.run()
    if not training.leads:
        return {}
    after = runner.mean_loss(held_out)
    if after is not None and not math.isfinite(after):
        raise Diverged(f"the held-out loss is {after}; lower the learning rate")
    start.save(runner.model, out / "model")
    return account(job, training, out) | {
        "held_out_loss": {"before": before, "after": after},
        "new_lm_head": list(start.missing_lm_head),
    }
