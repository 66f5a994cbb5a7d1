"""Carrying out continued pretraining, with the model's own objective."""

from pathlib import Path
from typing import Any

from oolong.common.hashing import derive_seed
from oolong.jobs.base import JobContext
from oolong.jobs.fitting import account, make_runner, make_training
from oolong.jobs.train import ContinuedPretrainingJob
from oolong.models.forward import ForwardPass
from oolong.models.pretrained import Pretrained
from oolong.models.tokens import Tokens
from oolong.training.distributed import ProcessGroup
from oolong.training.objective import Objective
from oolong.training.objectives.language_modeling import CausalLM, MaskedLM, SpanCorruption


def pretrain(
    job: ContinuedPretrainingJob, context: JobContext, out: Path, process_group: ProcessGroup | None = None
) -> dict[str, Any]:
    start, seed = job.model.load(context.store, job.config.seed), job.config.seed
    assert isinstance(start, Pretrained)
    network = start.language_model(derive_seed(seed, "lm head"))
    if job.train == "embeddings":
        start.train_embeddings_only(network)
    runner = make_runner(context, ForwardPass(network, segments=start.uses_segments, pad_id=start.pad_id))
    corpus, held_out = (
        _objective(start, job.tokens.tokens(context.store, split), job.mask_rate) for split in ("train", "held_out")
    )
    before = runner.mean_loss(held_out)
    training = make_training(job, context, runner, corpus, context.store.work(job.key), process_group)
    training.run()
    if not training.is_main_process:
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
