"""Carrying out continued pretraining, with the model's own objective."""

from pathlib import Path
from typing import Any

from oolong.common.hashing import stream
from oolong.jobs.base import Context
from oolong.jobs.fitting import account, make_runner, make_training
from oolong.jobs.train import Pretrain
from oolong.models.forward import Forward
from oolong.models.pretrained import Pretrained
from oolong.models.tokens import Tokens
from oolong.training.distributed import Team
from oolong.training.objective import Objective
from oolong.training.objectives.language_modeling import CausalLM, MaskedLM, SpanCorruption


def pretrain(job: Pretrain, context: Context, out: Path, team: Team | None = None) -> dict[str, Any]:
    start, seed = job.model.load(context.store, job.schedule.seed), job.schedule.seed
    assert isinstance(start, Pretrained)
    network = start.language_model(stream(seed, "lm head"))
    if job.train == "embeddings":
        start.train_embeddings_only(network)
    runner = make_runner(context, Forward(network, segments=start.uses_segments, pad_id=start.pad_id))
    corpus, held_out = (
        _objective(start, job.tokens.tokens(context.store, split), job.mask_rate) for split in ("train", "held_out")
    )
    before = runner.mean_loss(held_out)
    training = make_training(job, context, runner, corpus, context.store.work(job.key), team)
    training.run()
    if not training.leads:
        return {}
    after = runner.mean_loss(held_out)
    start.save(runner.model, out / "model")
    return account(job, training, out) | {
        "held_out_loss": {"before": before, "after": after},
        "new_lm_head": list(start.missing_lm_head),
    }


def _objective(model: Pretrained, tokens: Tokens, rate: float) -> Objective:
    if model.family == "seq2seq":
        return SpanCorruption(tokens, model.tokenizer, model.config.decoder_start_token_id, rate)
    return CausalLM(tokens) if model.causal else MaskedLM(tokens, model.tokenizer, rate)
