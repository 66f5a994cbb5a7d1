"""Fine-tuning a model on a task's shifted splits, and evaluating its last checkpoint."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from torch import Tensor

from oolong.common.hashing import derive_seed
from oolong.models.languages import using_embeddings
from oolong.models.pretrained import Pretrained
from oolong.models.transfer.base import TaskModel, TaskVocabulary, TransferMethod
from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS
from oolong.tasks.evaluation import Scored, evaluate
from oolong.tasks.kinds.base import ShiftedSplit
from oolong.tasks.kinds.prompting import choose_demonstrations
from oolong.training.config import Runtime, TrainConfig, Validation
from oolong.training.early_stopping import prune_learning_rates, train_with_early_stopping
from oolong.training.objective import Objective, Subset, all_instances
from oolong.training.runner import MicroBatchRunner
from oolong.training.trainer import Trainer


class Candidate(NamedTuple):
    """One learning rate's configuration, and the function that loads the model it starts from."""

    config: TrainConfig
    load_model: Callable[[], Pretrained | WordModel]


@dataclass
class FineTuner:
    """Trains on one split, and evaluates on others. `record` collects what the job stores about the training.

    `trained` is "all", "embeddings" (with any new head), or "body", which is all but the word embeddings.
    """

    splits: Sequence[ShiftedSplit]  # the training split, and then all that the model will read
    transfer: TransferMethod
    trained: str
    runtime: Runtime
    gradient_checkpointing: bool = False
    embeddings: Tensor | None = None  # those that the training split is read with, if not the model's

    def __post_init__(self) -> None:
        self.train_split = self.splits[0]
        self.task_format = self.train_split.task_format
        self.vocabulary = self._task_vocabulary()
        self.truncated: Counter[str] = Counter()
        self.record: dict[str, Any] = {"labels": self.task_format.labels}
        self.word_vectors: WordModel | None = None

    def train(self, candidates: Sequence[Candidate], validation: Validation) -> tuple[TaskModel, Trainer]:
        """Train the one candidate or, if there are several, the one with the lowest held-out loss early on."""
        chosen = candidates[0]
        if validation.prune_at:
            losses = prune_learning_rates(self._trials(candidates, validation), validation.prune_at)
            chosen = candidates[losses.index(min(loss for loss in losses if loss is not None))]
            rates = (candidate.config.learning_rate for candidate in candidates)
            self.record["held_out_loss_by_rate"] = [*map(list, zip(rates, losses, strict=True))]
        model, trainer, held_out = self._set_up(chosen, validation)
        with using_embeddings(trainer.runner.model, self.embeddings):
            if validation.patience:
                train_with_early_stopping(trainer, held_out, validation.patience, after=validation.prune_at or 0)
            else:
                trainer.run()
        self.record["trained_parameters"] = sum(each.numel() for each in trainer.parameters) if trainer.step else 0
        if model.frozen and trainer.step:
            self.record["layer_weights"] = model.frozen.weights.softmax(0).tolist()
        return model, trainer

    def evaluate(
        self, trainer: Trainer, sets: Iterable[tuple[str, ShiftedSplit, Tensor | None]]
    ) -> tuple[Scored, pa.Table]:
        """Score each named set, with its own word embeddings if it has any. Return the record and the predictions."""
        demonstrations = choose_demonstrations(self.train_split, trainer.config.seed)
        evaluations = {}
        tables = []
        truncated = self.truncated.copy()
        read = [self.train_split]
        for name, split, embeddings in sets:
            split = replace(split, demonstrations=demonstrations)
            objective = self.task_format.kind.objective(split, trainer.runner.forward, training=False)
            with using_embeddings(trainer.runner.model, embeddings):
                evaluations[name], columns = evaluate(split, objective, trainer.runner, self.train_split)
            truncated.update(_truncation_counts(objective))
            read.append(split)
            tables.append(pa.table({"eval_set": [name] * len(columns["row"])} | columns))
        without_vector = self._share_without_vector(self.word_vectors, read) if self.word_vectors else None
        record = Scored(evaluations=evaluations, counts=dict(+truncated), without_vector=without_vector)
        return record, pa.concat_tables(tables, promote_options="permissive")

    def score_held_out(self, split: ShiftedSplit, runner: MicroBatchRunner) -> None:
        objective = self.task_format.kind.objective(split, runner.forward, training=False)
        with using_embeddings(runner.model, self.embeddings):
            self.record["held_out"] = evaluate(split, objective, runner, self.train_split)[0]["scores"]

    def _trials(self, candidates: Sequence[Candidate], validation: Validation) -> Iterator[tuple[Trainer, Objective]]:
        for candidate in candidates:
            trainer, held_out = self._set_up(candidate, validation)[1:]
            with using_embeddings(trainer.runner.model, self.embeddings):
                yield trainer, held_out
            del trainer, held_out  # so that only one model is in memory at a time

    def _set_up(self, candidate: Candidate, validation: Validation) -> tuple[TaskModel, Trainer, Objective]:
        """Build the network, its trainer, and the objective on the held-out training rows."""
        config = candidate.config
        start = candidate.load_model()
        head_seed = derive_seed(config.seed, "head")
        # Weight decay also changes the rows of unused tokens, so the network needs them all.
        vocabulary = self.vocabulary._replace(used_ids=None) if config.weight_decay else self.vocabulary
        model = self.transfer.build(start, self.task_format.head, self.task_format.labels, vocabulary, head_seed)
        if self.trained == "embeddings" and isinstance(start, Pretrained):
            start.train_embeddings_only(model.forward.model)
        if self.trained == "body":
            model.forward.model.get_input_embeddings().requires_grad_(False)
        if isinstance(start, WordModel) and start.words:
            self.word_vectors = start
        if self.gradient_checkpointing:
            model.forward.use_gradient_checkpointing()
        runner = MicroBatchRunner(model.forward, self.runtime.hardware)
        learns = bool(config.steps) or self.transfer.probes_layers
        objective = self.task_format.kind.objective(self.train_split, model.forward, training=learns)
        self.truncated = Counter(_truncation_counts(objective) if config.steps else {})
        if (frozen := model.frozen) and config.steps * config.batch_size > len(objective):  # over one epoch
            instances = all_instances(objective)
            pad = runner.forward.padded
            runner.evaluate(instances, lambda batch: frozen.cache_states(**pad([i.inputs for i in batch])))
        held_out = validation.rows(len(objective), config.seed)
        training_set = Subset(objective, np.setdiff1d(np.arange(len(objective)), held_out))
        checkpoint = self.runtime.checkpoint(f"checkpoint-{config.learning_rate}")
        trainer = Trainer(runner, training_set, config, checkpoint, self.runtime.checkpoint_seconds)
        return model, trainer, Subset(objective, held_out)

    def _token_counts(self, splits: Iterable[ShiftedSplit]) -> np.ndarray:
        ids = np.concatenate([split.tokens.ids for split in splits])
        return np.bincount(ids, minlength=len(self.train_split.tokenizer))

    def _task_vocabulary(self) -> TaskVocabulary:
        tokenizer = self.train_split.tokenizer
        if self.trained == "body":  # no row is trained, and some ids are those of other tables
            return TaskVocabulary(tokenizer, None)
        if not self.transfer.word_model:
            return TaskVocabulary(tokenizer, np.flatnonzero(self._token_counts(self.splits)))
        counts = self._token_counts([self.train_split])
        words = {word: int(counts[id]) for word, id in tokenizer.get_vocab().items() if counts[id]}
        return TaskVocabulary(tokenizer, None, words)

    def _share_without_vector(self, model: WordModel, splits: Iterable[ShiftedSplit]) -> float:
        """The share of word occurrences, over these splits, for which the model has no vector."""
        counts = self._token_counts(splits)
        vocabulary = self.train_split.tokenizer.get_vocab()
        words = {word: counts[id] for word, id in vocabulary.items() if word not in SPECIAL_TOKENS}
        missing = sum(count for word, count in words.items() if model.lookup_form(word) not in model.rows)
        return float(missing / max(sum(words.values()), 1))


def _truncation_counts(objective: Any) -> dict[str, int]:
    """Only objectives with prompts or answers lose tokens beyond those that `max_length` removed."""
    return objective.truncation_counts() if hasattr(objective, "truncation_counts") else {}
