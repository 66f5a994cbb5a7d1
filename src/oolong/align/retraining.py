"""Training after a map: the embeddings alone, then the outer layers, then everything."""

import math
from pathlib import Path

import numpy as np

from oolong.align.passages import Passages
from oolong.align.stages import OUTER_LAYERS, Stages
from oolong.common.hashing import derive_seed
from oolong.models.architecture import named_parameters, parameters_sized_by
from oolong.models.forward import ForwardPass
from oolong.models.pretrained import Pretrained
from oolong.models.tokens import Tokens
from oolong.training.config import TrainConfig
from oolong.training.hardware import Hardware
from oolong.training.objectives.language_modeling import CausalLM, MaskedLM, TokenPrediction
from oolong.training.runner import MicroBatchRunner
from oolong.training.trainer import Trainer

WARMUP = 0.1


def retrain(
    model: Pretrained,
    text: Passages,
    stages: Stages,
    hardware: Hardware,
    seed: int,
    work: Path | None = None,
    checkpoint_seconds: float = math.inf,
) -> tuple[Pretrained, dict[str, list[float]]]:
    """The trained model, and each stage's losses. With a `work` folder, it resumes."""
    runner, objective = runner_for(model, hardware, seed), objective_for(model, text, stages.max_length)
    losses = {}
    for stage, steps in stages.steps.items():
        if stage == "all":
            runner.model.requires_grad_(True)
        else:
            model.train_embeddings_only(runner.model, OUTER_LAYERS if stage == "outer" else 0)
        rate = stages.embedding_rate if stage == "embeddings" else stages.learning_rate
        config = TrainConfig(steps, stages.batch_size, rate, WARMUP, derive_seed(seed, "relearn", stage))
        training = _Stage(runner, objective, config, work and work / f"{stage}.safetensors", checkpoint_seconds)
        training.hold_rows(model, [] if stage == "all" else model.tokenizer.all_special_ids)
        training.run()
        training.save()  # a later stage resumes from all the earlier ones
        losses[stage] = training.losses
    return model.trained(runner.model), losses


def runner_for(model: Pretrained, hardware: Hardware, seed: int = 0) -> MicroBatchRunner:
    network = model.language_model(derive_seed(seed, "lm head"))
    return MicroBatchRunner(ForwardPass(network, segments=False, pad_id=model.tokenizer.pad_token_id), hardware)


def objective_for(model: Pretrained, text: Passages, max_length: int) -> TokenPrediction:
    before, after = model.frame
    if model.causal and (end := model.tokenizer.eos_token_id) is not None:  # or it would learn never to stop
        text = Passages.of(np.append(ids, end) for ids in text)
    room = min(max_length, model.info().max_length or max_length) - len(before) - len(after)
    framed = Passages.of(np.concatenate([before, ids, after]) for ids in text.cut(room))
    tokens = Tokens(framed.ids, np.zeros(len(framed.ids), np.uint8), framed.offsets, np.diff(framed.offsets))
    return CausalLM(tokens) if model.causal else MaskedLM(tokens, model.tokenizer)


class _Stage(Trainer):
    def hold_rows(self, model: Pretrained, ids: list[int]) -> None:
        """A frozen body relies on the special tokens' rows, so they stay too."""
        parameters = named_parameters(self.runner.model)
        tables = [parameters[name].data for name in parameters_sized_by(model.config, "vocab_size")]
        self.ids, self.held = ids, [(table, table[ids].clone()) for table in tables]

    def update(self, rows: np.ndarray) -> None:
        super().update(rows)
        for table, values in self.held:
            table[self.ids] = values
