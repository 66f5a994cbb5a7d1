"""The job that continues a model's pretraining on a shifted corpus."""

import math
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from oolong.common.files import atomic_folder
from oolong.jobs.base import JobContext
from oolong.jobs.cost import Cost, Workload
from oolong.jobs.providers import ModelJob, checkpoint_name
from oolong.jobs.training import TrainingJob
from oolong.models.transfer.registry import DEFAULT_METHOD
from oolong.store.folder import Store
from oolong.store.records import PretrainRecord, Record
from oolong.training.hardware import Hardware


@dataclass(frozen=True, eq=False)
class ContinuedPretrainingJob(TrainingJob, ModelJob):
    """Trains with the model's own objective, and saves the model for fine-tuning jobs to start from."""

    kind = "pretrain"

    mask_rate: float
    gpus: int  # not part of the key: like the thread count, it changes only rounding and dropout masks
    checkpoints: tuple[int, ...] = ()  # the earlier steps at which the model is saved too

    @property
    def processes(self) -> int:
        return self.gpus

    def key_fields(self) -> dict[str, Any]:
        return super().key_fields() | {"mask_rate": self.mask_rate, "checkpoints": self.checkpoints}

    @property
    def workload(self) -> Workload:
        steps = self.config.steps
        work = Workload(DEFAULT_METHOD, self.tokens.head, steps, self.epochs(steps), self.train != "all")
        is_causal = self.model.info and self.model.info.family == "causal"
        return work._replace(lm_share=1 if is_causal else self.mask_rate, evaluations=2)  # before and after

    def cost(self, hardware: Hardware) -> Cost:
        return self.training_cost(hardware, saved_models=1 + len(self.checkpoints))

    def run(self, context: JobContext, out: Path) -> Record:
        from oolong.training.language_model import lm_objective, lm_runner, train_lm

        runtime = context.start_training(self)
        model = self.model.load(context.store, self.config.seed)
        runner = lm_runner(model, context.hardware, self.config.seed)
        if self.train == "embeddings":
            model.train_embeddings_only(runner.model)
        if self.gradient_checkpointing:
            runner.forward.use_gradient_checkpointing()
        splits = (self.tokens.tokens(context.store, split) for split in ("train", "held_out"))
        corpus, held_out = (lm_objective(model.config, model.tokenizer, tokens, self.mask_rate) for tokens in splits)
        checkpoint = f"checkpoint-{self.config.learning_rate}"
        # They wait in the work folder, which a resumed job keeps.
        saved = {step: context.store.work(self.key) / checkpoint_name(step) for step in self.checkpoints}

        def save(folder: Path) -> None:
            if not folder.exists():
                with atomic_folder(folder) as scratch:
                    model.save(runner.model, scratch)

        at_steps = {step: partial(save, folder) for step, folder in saved.items()}
        trainer, held_out_loss = train_lm(runner, corpus, self.config, runtime, checkpoint, held_out, at_steps=at_steps)
        if not trainer.is_main_process:
            return {}
        model.save(runner.model, out / "model")
        for folder in saved.values():
            shutil.copytree(folder, out / folder.name)
        scale = self._bits_per_byte_scale(context.store, model)
        return PretrainRecord(
            **self.record_training(trainer, out),
            held_out_loss=held_out_loss,
            held_out_bits_per_byte={when: loss and loss * scale for when, loss in held_out_loss.items()},
            new_lm_head=list(model.missing_lm_head),
        )

    def _bits_per_byte_scale(self, store: Store, model: Any) -> float:
        """Return the factor from the held-out loss per token to bits per byte of the unshifted text.

        A loss per token favours conditions that split the text into more tokens. A loss per unshifted byte does not.
        """
        tokens = self.tokens.tokens(store, "held_out")
        examples = self.tokens.text.unshifted(store, "held_out")
        # A causal model predicts an end token in place of its start token. Other models predict no special token.
        special = 0 if model.causal else model.tokenizer.num_special_tokens_to_add() * len(tokens)
        size = sum(len(text.encode()) for example in examples for text in example.fields)
        return float(tokens.full_lengths.sum() - special) / math.log(2) / max(size, 1)
