"""Carrying out a repair, and scoring its map where the true one is known."""

import contextlib
import functools
import itertools
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError

from oolong.align.mapping import VocabularyMap, accuracy
from oolong.align.passages import Passages
from oolong.align.problem import AlignmentProblem
from oolong.align.retraining import retrain
from oolong.align.words import align_words
from oolong.common.errors import InputError
from oolong.common.files import atomic_write, write_json
from oolong.data.corpus import count_words
from oolong.data.overlap import find_shared_passages
from oolong.jobs.base import JobContext
from oolong.jobs.repair import RepairEmbeddingsJob, RepairJob, RepairWordsJob
from oolong.models.tokenizer import vocabulary_size
from oolong.shifts.condition import with_seeds
from oolong.shifts.spacing import basic_tokenize
from oolong.shifts.word_swap import WordSwap

MOST_SHARED = 0.05  # of the target's or the source's words


class _Texts(NamedTuple):
    read: list[str]
    scored: list[str]  # also what lies beyond `words`, so that a curve's points are scored alike
    source: list[str]
    shared: int  # passages left out of the source


def repair_rows(job: RepairEmbeddingsJob, context: JobContext, out: Path) -> dict[str, Any]:
    texts, model = _begin(job, context), job.model.load()
    tokenizer = job.borrowed.load() if job.borrowed else model.tokenizer
    size = vocabulary_size(tokenizer) if job.borrowed else len(model.embeddings)
    target, seed, work = Passages.encode(tokenizer, texts.read), job.seed or 0, context.store.work(job.key)
    problem = AlignmentProblem(model, size, target, texts.source, context.hardware, seed, tokenizer, texts.read)
    found = _map_for(job, problem, work / "map.safetensors")
    found.save(out / "map.safetensors")
    repaired = job.mapped(found, seed)
    record: dict[str, Any] = {"read": len(target.ids), "unit": "tokens", "fit": found.fit, "rows": found.origins()}
    record["mean_norm"] = {
        name: float(each.embeddings.norm(dim=1).mean()) for name, each in (("original", model), ("mapped", repaired))
    }
    if not job.borrowed:  # the true map takes each token to itself
        counts = Passages.encode(tokenizer, texts.scored).counts(size) if job.targets else np.ones(size)
        counts[tokenizer.all_special_ids] = counts[vocabulary_size(tokenizer) :] = 0
        record["accuracy"] = accuracy(found.best() == np.arange(size), counts)
        record["accuracy"] |= {} if job.targets else {"by_token": None}
    if job.stages.steps:
        arguments = (context.hardware, seed, work, context.checkpoint_seconds)
        trained, record["losses"] = retrain(repaired, target, job.stages, *arguments)
        trained.save(trained.language_model(seed), out / "model")
    return record | _account(job, context, texts)


def _map_for(job: RepairEmbeddingsJob, problem: AlignmentProblem, checkpoint: Path) -> VocabularyMap:
    """An interruption in the training that follows doesn't repeat the search."""
    with contextlib.suppress(OSError, SafetensorError):
        return VocabularyMap.load(checkpoint)
    found = job.method.align(problem)
    with atomic_write(checkpoint) as scratch:
        found.save(scratch)
    return found


def repair_words(job: RepairWordsJob, context: JobContext, out: Path) -> dict[str, Any]:
    texts, text = _begin(job, context), job.targets[0]
    setting = text.setting(context.store)
    swap, seed = next(
        (shift, seed) for shift, seed in with_seeds(text.shifts, setting.seed) if isinstance(shift, WordSwap)
    )
    truth, fit = {new: old for old, new in swap.word_map(setting.with_seed(seed)).items()}, None
    words = truth
    if job.method.blind:
        plain = functools.partial(basic_tokenize, lowercase=swap.lowercase)
        arguments = (texts.read, texts.source, plain, context.hardware, job.seed or 0)
        words, found = align_words(job.method, job.model.load(), *arguments)
        fit = found.fit
    write_json(out / "words.json", words, indent=None)

    counts = Counter(word for passage in texts.scored for word in passage.split())
    if swap.unseen == "keep":
        truth = {word: word for word in counts} | truth
    right = np.array([words.get(word, word) == truth.get(word) for word in counts])
    read = sum(len(passage.split()) for passage in texts.read)
    record = {"read": read, "unit": "words", "fit": fit, "accuracy": accuracy(right, np.array([*counts.values()]))}
    return record | _account(job, context, texts)


def _begin(job: RepairJob, context: JobContext) -> _Texts:
    context.set_up()
    if job.method.identity() != job.identity:
        raise InputError(f"a file that {job.method.name} reads changed after planning; run the study again")
    read, scored = [], []
    for target, unread in zip(job.targets, map(set, job.unread), strict=False):
        rows = enumerate(target.column(context.store, "train", "text"))
        passages = [text for row, fields in rows if row not in unread for text in fields]
        totals = itertools.accumulate(map(count_words, passages), initial=0)
        read += [text for text, before in zip(passages, totals, strict=False) if before < job.words]
        scored += passages
    return _Texts(read, scored, *_source_apart(job))


def _source_apart(job: RepairJob) -> tuple[list[str], int]:
    """The source text, less any passage that the target has too: on the same text, counts alone give the map."""
    if job.source is None:
        return [], 0
    unread = set(job.unread[-1])
    source = [example.fields[0] for example in job.source.examples("train", "reading") if example.row not in unread]
    examples = (example for target in job.targets for example in target.data.examples("train", "reading"))
    unshifted = [text for example in examples for text in example.fields]
    shared = find_shared_passages(source, unshifted)
    sizes = [sum(map(count_words, side)) for side in (itertools.compress(source, shared), source, unshifted)]
    if sizes[0] > MOST_SHARED * min(sizes[1:]):
        raise InputError(
            f"the repair's source and target texts share {shared.sum():,} passages, which would give the map away; "
            "set `repair.source` to other documents"
        )
    return list(itertools.compress(source, ~shared)), int(shared.sum())


def _account(job: RepairJob, context: JobContext, texts: _Texts) -> dict[str, Any]:
    return {
        "model": job.model.location.name,
        "device": context.hardware.device,
        "threads": torch.get_num_threads(),
        "source_words": sum(map(count_words, texts.source)),
        "unread_passages": sum(map(len, job.unread)),
        "shared_passages": texts.shared,
    }
