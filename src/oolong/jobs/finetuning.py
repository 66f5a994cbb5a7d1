"""Carrying out a run on a task: any training, then scoring the last checkpoint."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oolong.common.hashing import derive_seed
from oolong.data.examples import sample_rows
from oolong.jobs.base import JobContext
from oolong.jobs.export import describe_kept
from oolong.jobs.fitting import account, make_runner, make_training
from oolong.jobs.train import FinetuneJob
from oolong.models.head_inputs import tokenize_for_head
from oolong.models.pretrained import Pretrained
from oolong.models.prompts import Ids
from oolong.models.task_model import TaskModel, TaskVocabulary, build_task_model
from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS
from oolong.store.folder import Store
from oolong.tasks.evaluation import judge
from oolong.training.early_stopping import prune_learning_rates, train_with_early_stopping
from oolong.training.objective import Objective, Subset, all_instances
from oolong.training.objectives.span_extraction import SpanExtraction
from oolong.training.objectives.text_generation import TextGeneration
from oolong.training.posing import Shifted, answer, flawless_answers, pose, written_answers
from oolong.training.runner import MicroBatchRunner
from oolong.training.trainer import Trainer


class _Run:
    def __init__(self, job: FinetuneJob, context: JobContext) -> None:
        self.job, self.context, text = job, context, job.tokens.text
        self.splits = {
            split: Shifted(job.tokens.tokens(context.store, split), partial(text.column, context.store, split))
            for split in text.data.sizes
        }
        self.task_vocabulary = _lexicon(job, context.store, self.splits)
        held_out = job.savings.held_out_rows if job.savings else 0
        self.held = sample_rows(text.data.sizes["train"], held_out, derive_seed(job.config.seed, "held out"))
        self.counts: Counter[str] = Counter()
        self.without_vector: float | None = None

    def begin(self, candidate: FinetuneJob) -> tuple[TaskModel, Trainer, Objective]:
        """The network, its training, and the held-out rows that judge any savings."""
        job, task_format, seed = self.job, self.job.task_format, self.job.config.seed
        start = candidate.start(self.context.store)
        task_model = build_task_model(
            start, job.transfer, task_format.head, task_format.labels, self.task_vocabulary, derive_seed(seed, "head")
        )
        if job.train == "embeddings" and isinstance(start, Pretrained):
            start.train_embeddings_only(task_model.forward.model)
        if isinstance(start, WordModel) and start.words:
            self.without_vector = _share_without_vector(start, self.task_vocabulary, self.splits)
        runner = make_runner(self.context, task_model.forward)
        posed = pose(
            task_format, self.splits["train"], self.task_vocabulary.tokenizer, task_model.forward, to_train=True
        )
        self.counts = Counter(
            posed.truncation_counts() if isinstance(posed, TextGeneration | SpanExtraction) and job.config.steps else {}
        )
        if (frozen := task_model.frozen) and job.config.steps * job.config.batch_size > len(posed):
            runner.evaluate(
                all_instances(posed),
                lambda part: frozen.cache_states(**runner.forward.padded([i.inputs for i in part])),
            )
        train = Subset(posed, np.setdiff1d(np.arange(len(posed)), self.held))
        work = self.context.store.work(job.key)
        return task_model, make_training(candidate, self.context, runner, train, work), Subset(posed, self.held)

    def score_held_out(self, runner: MicroBatchRunner) -> dict[str, float]:
        job, training, rows = self.job, self.splits["train"], set(self.held.tolist())

        def column(name: str) -> list[Any]:
            return [value for row, value in enumerate(training.column(name)) if row in rows]

        texts = (fields for row, fields in enumerate(job.tokens.texts(self.context.store, "train")) if row in rows)
        held = Shifted(
            tokenize_for_head(job.task_format.head, self.task_vocabulary.tokenizer, texts, job.tokens.max_length),
            column,
        )
        return dict(self._judged(held, runner)[0]["scores"])

    def evaluate(self, runner: MicroBatchRunner, out: Path) -> dict[str, Any]:
        shown = _worked_examples(self.job, self.splits["train"])
        evaluations, columns = {}, []
        for name, split in list(self.splits.items())[1:]:
            evaluations[name], found, truncation_counts = self._judged(split, runner, shown)
            self.counts.update(truncation_counts)
            columns.append(pa.table({"eval_set": [name] * len(found["row"])} | found))
        pq.write_table(pa.concat_tables(columns, promote_options="permissive"), out / "predictions.parquet")
        shortfalls = {"counts": dict(+self.counts), "without_vector": self.without_vector}
        return {"labels": self.job.task_format.labels, "evaluations": evaluations} | shortfalls

    def _judged(
        self, split: Shifted, runner: MicroBatchRunner, shown: Sequence[tuple[Ids, str]] = ()
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, int]]:
        """Its scores, its predictions, and what was cut."""
        task_format = self.job.task_format
        posed = pose(task_format, split, self.task_vocabulary.tokenizer, runner.forward, to_train=False, shown=shown)
        answers, flawless = answer(task_format, split, posed, runner), flawless_answers(task_format, split, posed)
        scores, found = judge(task_format, split, answers, self.splits["train"], flawless)
        return scores, found, posed.truncation_counts() if isinstance(posed, TextGeneration) else {}


def finetune(job: FinetuneJob, context: JobContext, out: Path) -> dict[str, Any]:
    run, chosen, savings = _Run(job, context), job, job.savings
    extra: dict[str, Any] = {}
    if savings and savings.drop_rates_at:
        candidates = (job, *job.rivals)
        losses = prune_learning_rates((run.begin(each)[1:] for each in candidates), savings.drop_rates_at)
        chosen = candidates[losses.index(min(loss for loss in losses if loss is not None))]
        rates = (each.config.learning_rate for each in candidates)
        extra["held_out_loss_by_rate"] = [*map(list, zip(rates, losses, strict=True))]
    task_model, training, held_out = run.begin(chosen)
    if savings and savings.stop_early:
        train_with_early_stopping(training, held_out, savings.stop_early, after=savings.drop_rates_at or 0)
    else:
        training.run()

    extra |= run.evaluate(training.runner, out)
    if savings and savings.scored:
        extra["held_out"] = run.score_held_out(training.runner)
    extra["trained_parameters"] = sum(parameter.numel() for parameter in training.parameters) * bool(training.step)
    if task_model.frozen:
        extra["layer_weights"] = task_model.frozen.weights.softmax(0).tolist()
    if job.keeping:
        task_model.save(out / "model")
        describe_kept(job, context.store, run.task_vocabulary.trained_words, out / "model")
    return account(job, training, out) | extra


def _lexicon(job: FinetuneJob, store: Store, splits: dict[str, Shifted]) -> TaskVocabulary:
    tokenizer = job.tokens.load_tokenizer(store)
    if job.tokens.tokenizer:
        return TaskVocabulary(
            tokenizer, np.flatnonzero(np.bincount(np.concatenate([s.tokens.ids for s in splits.values()])))
        )
    counts = np.bincount(splits["train"].tokens.ids, minlength=len(tokenizer))
    return TaskVocabulary(
        tokenizer, None, {word: int(counts[id]) for word, id in tokenizer.get_vocab().items() if counts[id]}
    )


def _share_without_vector(model: WordModel, task_vocabulary: TaskVocabulary, splits: dict[str, Shifted]) -> float:
    """Of the running words of all splits."""
    ids = np.concatenate([split.tokens.ids for split in splits.values()])
    counts = np.bincount(ids, minlength=len(task_vocabulary.tokenizer))
    found = [
        (counts[id], word) for word, id in task_vocabulary.tokenizer.get_vocab().items() if word not in SPECIAL_TOKENS
    ]
    return float(sum(n for n, word in found if model.entry(word) not in model.rows) / max(sum(n for n, _ in found), 1))


def _worked_examples(job: FinetuneJob, training: Shifted) -> list[tuple[Ids, str]]:
    """Those for the prompt: the classes in turn, then shuffled. They are the same rows in every condition."""
    if not job.task_format.shots:
        return []
    rng = np.random.default_rng(derive_seed(job.config.seed, "prompt"))
    answers = written_answers(job.task_format, training.column("label"))
    by_class: dict[str | None, list[int]] = {}
    for row in rng.permutation(len(answers)).tolist():
        by_class.setdefault(answers[row] if job.task_format.labels else None, []).append(row)
    rows = [row for turn in zip_longest(*by_class.values()) for row in turn if row is not None][: job.task_format.shots]
    return [(training.tokens[row].ids.tolist(), " ".join(answers[row].split())) for row in rng.permutation(rows)]
