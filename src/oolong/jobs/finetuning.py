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

from oolong.common.hashing import stream
from oolong.data.examples import sample_rows
from oolong.jobs.base import Context
from oolong.jobs.export import describe_kept
from oolong.jobs.fitting import account, make_runner, make_training
from oolong.jobs.train import Finetune
from oolong.models.head_inputs import cut_for
from oolong.models.pretrained import Pretrained
from oolong.models.prompts import Ids
from oolong.models.task_model import Learner, Lexicon, make_learner
from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import SPECIAL
from oolong.store.folder import Store
from oolong.tasks.evaluation import judge
from oolong.training.early_stopping import race, train_until_no_better
from oolong.training.objective import Objective, Subset, all_items
from oolong.training.objectives.span_extraction import Answering
from oolong.training.objectives.text_generation import Writing
from oolong.training.posing import Shifted, answer, flawless_answers, pose, written_answers
from oolong.training.runner import Runner
from oolong.training.trainer import Training


class _Run:
    def __init__(self, job: Finetune, context: Context) -> None:
        self.job, self.context, text = job, context, job.tokens.text
        self.splits = {
            split: Shifted(job.tokens.tokens(context.store, split), partial(text.column, context.store, split))
            for split in text.data.sizes
        }
        self.lexicon = _lexicon(job, context.store, self.splits)
        held_out = job.savings.held_out_rows if job.savings else 0
        self.held = sample_rows(text.data.sizes["train"], held_out, stream(job.schedule.seed, "held out"))
        self.counts: Counter[str] = Counter()
        self.without_vector: float | None = None

    def begin(self, candidate: Finetune) -> tuple[Learner, Training, Objective]:
        """The network, its training, and the held-out rows that judge any savings."""
        job, form, seed = self.job, self.job.form, self.job.schedule.seed
        start = candidate.start(self.context.store)
        learner = make_learner(start, job.use, form.head, form.labels, self.lexicon, stream(seed, "head"))
        if job.train == "embeddings" and isinstance(start, Pretrained):
            start.train_embeddings_only(learner.forward.model)
        if isinstance(start, WordModel) and start.words:
            self.without_vector = _share_without_vector(start, self.lexicon, self.splits)
        runner = make_runner(self.context, learner.forward)
        posed = pose(form, self.splits["train"], self.lexicon.tokenizer, learner.forward, to_train=True)
        self.counts = Counter(posed.cuts() if isinstance(posed, Writing | Answering) and job.schedule.steps else {})
        if (frozen := learner.frozen) and job.schedule.steps * job.schedule.batch_size > len(posed):
            runner.evaluate(
                all_items(posed), lambda part: frozen.remember(**runner.forward.padded([i.inputs for i in part]))
            )
        train = Subset(posed, np.setdiff1d(np.arange(len(posed)), self.held))
        work = self.context.store.work(job.key)
        return learner, make_training(candidate, self.context, runner, train, work), Subset(posed, self.held)

    def score_held_out(self, runner: Runner) -> dict[str, float]:
        job, training, rows = self.job, self.splits["train"], set(self.held.tolist())

        def column(name: str) -> list[Any]:
            return [value for row, value in enumerate(training.column(name)) if row in rows]

        texts = (fields for row, fields in enumerate(job.tokens.texts(self.context.store, "train")) if row in rows)
        held = Shifted(cut_for(job.form.head, self.lexicon.tokenizer, texts, job.tokens.max_length), column)
        return dict(self._judged(held, runner)[0]["scores"])

    def evaluate(self, runner: Runner, out: Path) -> dict[str, Any]:
        shown = _worked_examples(self.job, self.splits["train"])
        evaluations, columns = {}, []
        for name, split in list(self.splits.items())[1:]:
            evaluations[name], found, cuts = self._judged(split, runner, shown)
            self.counts.update(cuts)
            columns.append(pa.table({"eval_set": [name] * len(found["row"])} | found))
        pq.write_table(pa.concat_tables(columns, promote_options="permissive"), out / "predictions.parquet")
        shortfalls = {"counts": dict(+self.counts), "without_vector": self.without_vector}
        return {"labels": self.job.form.labels, "evaluations": evaluations} | shortfalls

    def _judged(
        self, split: Shifted, runner: Runner, shown: Sequence[tuple[Ids, str]] = ()
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, int]]:
        """Its scores, its predictions, and what was cut."""
        form = self.job.form
        posed = pose(form, split, self.lexicon.tokenizer, runner.forward, to_train=False, shown=shown)
        answers, flawless = answer(form, split, posed, runner), flawless_answers(form, split, posed)
        scores, found = judge(form, split, answers, self.splits["train"], flawless)
        return scores, found, posed.cuts() if isinstance(posed, Writing) else {}


def finetune(job: Finetune, context: Context, out: Path) -> dict[str, Any]:
    run, chosen, savings = _Run(job, context), job, job.savings
    extra: dict[str, Any] = {}
    if savings and savings.drop_rates_at:
        candidates = (job, *job.rivals)
        losses = race((run.begin(each)[1:] for each in candidates), savings.drop_rates_at)
        chosen = candidates[losses.index(min(loss for loss in losses if loss is not None))]
        rates = (each.schedule.learning_rate for each in candidates)
        extra["held_out_loss_by_rate"] = [*map(list, zip(rates, losses, strict=True))]
    learner, training, held_out = run.begin(chosen)
    if savings and savings.stop_early:
        train_until_no_better(training, held_out, savings.stop_early, after=savings.drop_rates_at or 0)
    else:
        training.run()

    extra |= run.evaluate(training.runner, out)
    if savings and savings.scored:
        extra["held_out"] = run.score_held_out(training.runner)
    extra["trained_parameters"] = sum(parameter.numel() for parameter in training.parameters) * bool(training.step)
    if learner.frozen:
        extra["layer_weights"] = learner.frozen.weights.softmax(0).tolist()
    if job.keeping:
        learner.save(out / "model")
        describe_kept(job, context.store, run.lexicon.trained_words, out / "model")
    return account(job, training, out) | extra


def _lexicon(job: Finetune, store: Store, splits: dict[str, Shifted]) -> Lexicon:
    tokenizer = job.tokens.load_tokenizer(store)
    if job.tokens.tokenizer:
        return Lexicon(tokenizer, np.flatnonzero(np.bincount(np.concatenate([s.tokens.ids for s in splits.values()]))))
    counts = np.bincount(splits["train"].tokens.ids, minlength=len(tokenizer))
    return Lexicon(tokenizer, None, {word: int(counts[id]) for word, id in tokenizer.get_vocab().items() if counts[id]})


def _share_without_vector(model: WordModel, lexicon: Lexicon, splits: dict[str, Shifted]) -> float:
    """Of the running words of all splits."""
    ids = np.concatenate([split.tokens.ids for split in splits.values()])
    counts = np.bincount(ids, minlength=len(lexicon.tokenizer))
    found = [(counts[id], word) for word, id in lexicon.tokenizer.get_vocab().items() if word not in SPECIAL]
    return float(sum(n for n, word in found if model.entry(word) not in model.rows) / max(sum(n for n, _ in found), 1))


def _worked_examples(job: Finetune, training: Shifted) -> list[tuple[Ids, str]]:
    """Those for the prompt: the classes in turn, then shuffled. They are the same rows in every condition."""
    if not job.form.shots:
        return []
    rng = np.random.default_rng(stream(job.schedule.seed, "prompt"))
    answers = written_answers(job.form, training.column("label"))
    by_class: dict[str | None, list[int]] = {}
    for row in rng.permutation(len(answers)).tolist():
        by_class.setdefault(answers[row] if job.form.labels else None, []).append(row)
    rows = [row for turn in zip_longest(*by_class.values()) for row in turn if row is not None][: job.form.shots]
    return [(training.tokens[row].ids.tolist(), " ".join(answers[row].split())) for row in rng.permutation(rows)]
