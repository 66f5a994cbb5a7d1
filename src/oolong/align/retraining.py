"""Training a model after a vocabulary map: the embeddings alone, then the outer layers, then everything."""

import numpy as np

from oolong.align.stages import OUTER_LAYERS, Stages
from oolong.common.hashing import derive_seed
from oolong.models.architecture import named_parameters
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokens import Tokens
from oolong.training.config import Runtime, TrainConfig
from oolong.training.language_model import lm_runner, train_lm
from oolong.training.objective import Objective
from oolong.training.objectives.language_modeling import CausalLM, MaskedLM

WARMUP = 0.1  # as a share of each stage's steps


def retrain(
    model: Pretrained, text: Tokens, stages: Stages, runtime: Runtime, seed: int
) -> tuple[Pretrained, dict[str, list[float]]]:
    """Run each stage in turn. Return the trained model, and the losses by stage."""
    runner = lm_runner(model, runtime.hardware, seed)
    objective = objective_for(model, text, stages.max_length)
    parameters = named_parameters(runner.model)
    losses = {}
    # Frozen layers rely on the special tokens' embeddings, so those rows are frozen with them.
    tables = (parameters[name].data for name in model.token_names if name in parameters)
    special_rows = [(table, model.tokenizer.all_special_ids) for table in tables]
    for stage, steps in stages.steps.items():
        if stage == "all":
            runner.model.requires_grad_(True)
        else:
            model.train_embeddings_only(runner.model, OUTER_LAYERS if stage == "outer" else 0)
        rate = stages.embedding_rate if stage == "embeddings" else stages.learning_rate
        config = TrainConfig(steps, stages.batch_size, rate, WARMUP, derive_seed(seed, "relearn", stage))
        frozen_rows = [] if stage == "all" else special_rows
        trainer, _ = train_lm(runner, objective, config, runtime, stage, frozen_rows=frozen_rows)
        trainer.save()  # resuming a later stage replays the checkpoints of the earlier ones
        losses[stage] = trainer.losses
    return model.with_weights_of(runner.model), losses


def objective_for(model: Pretrained, text: Tokens, max_length: int) -> Objective:
    """Return the model's own pretraining objective, masked or causal, on chunks of at most `max_length` tokens."""
    before, after = model.boundary_ids
    # The end token is added before chunking, so that only a passage's last chunk has one.
    if model.causal and (end := model.tokenizer.eos_token_id) is not None:
        text = Tokens.of(np.append(ids, end) for ids in text.passages())
    chunk_length = min(max_length, model.info().max_length or max_length) - len(before) - len(after)
    tokens = Tokens.of(np.concatenate([before, ids, after]) for ids in text.chunked(chunk_length).passages())
    return CausalLM(tokens) if model.causal else MaskedLM(tokens, model.tokenizer)
