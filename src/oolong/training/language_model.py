"""Language-model training, shared by a study's pretraining and repair jobs and the commands `adapt` and `pretrain`."""

from collections.abc import Callable, Mapping, Sequence

from torch import Tensor

from oolong.common.hashing import derive_seed
from oolong.models.architecture import Config, family_of
from oolong.models.execution.forward import ForwardPass
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer, special_token_ids
from oolong.models.tokenization.tokens import Tokens
from oolong.training.config import Runtime, TrainConfig
from oolong.training.hardware import Hardware
from oolong.training.objective import Objective
from oolong.training.objectives.language_modeling import CausalLM, MaskedLM, SpanCorruption
from oolong.training.runner import MicroBatchRunner
from oolong.training.trainer import Trainer


def lm_runner(model: Pretrained, hardware: Hardware, seed: int = 0) -> MicroBatchRunner:
    """Build the model with its language-model head. `seed` initialises that head if the checkpoint has none."""
    network = model.language_model(derive_seed(seed, "lm head"))
    return MicroBatchRunner(ForwardPass(network, segments=model.uses_segments, pad_id=model.pad_id), hardware)


def lm_objective(config: Config, tokenizer: Tokenizer, tokens: Tokens, mask_rate: float = 0.15) -> Objective:
    """Return the objective that this architecture is pretrained with."""
    if family_of(config) == "seq2seq":
        return SpanCorruption(tokens, tokenizer, config.decoder_start_token_id, mask_rate)
    if family_of(config) == "causal":
        return CausalLM(tokens, special_token_ids(tokenizer).get("eos"))
    return MaskedLM(tokens, tokenizer, mask_rate)


def train_lm(
    runner: MicroBatchRunner,
    objective: Objective,
    config: TrainConfig,
    runtime: Runtime,
    checkpoint_name: str,
    held_out: Objective | None = None,
    frozen_rows: Sequence[tuple[Tensor, list[int]]] = (),
    at_steps: Mapping[int, Callable[[], None]] | None = None,
) -> tuple[Trainer, dict[str, float | None]]:
    """Train the runner's network in place, resuming from its checkpoint if there is one.

    `frozen_rows` pairs embedding tables with the rows that must not change. `at_steps` has functions that the main
    process calls after certain steps, in order.
    Returns the trainer, and the `held_out` loss "before" and "after" training.
    """
    before = None if held_out is None else runner.mean_loss(held_out)
    checkpoint = runtime.checkpoint(checkpoint_name)
    trainer = Trainer(
        runner, objective, config, checkpoint, runtime.checkpoint_seconds, runtime.process_group, frozen_rows
    )
    for step, call in (at_steps or {}).items():
        if trainer.step <= step:
            trainer.run(until=step)
            if trainer.is_main_process:
                call()
    trainer.run()
    after = None if held_out is None or not trainer.is_main_process else runner.mean_loss(held_out)
    return trainer, {"before": before, "after": after}
