"""What a kept model needs beside its weights, to read new text as it read its task's."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from oolong.common.files import write_json
from oolong.jobs.repair import TokenizeRepaired
from oolong.jobs.train import FinetuneJob
from oolong.store.folder import Store
from oolong.tasks.builtin import BUILTIN_TASKS
from oolong.tasks.reading import USUAL_COLUMNS
from oolong.tasks.task import Task

FORMAT = 1
DESCRIPTION, WORD_COUNTS, REPAIR = "task.json", "word-counts.json", "word-repair.json"


def describe_kept(job: FinetuneJob, store: Store, trained_words: Mapping[str, int], folder: Path) -> None:
    text, task = job.tokens.text, job.tokens.text.data.task
    assert task
    description = {
        "format": FORMAT,
        "form": job.task_format.key_fields(),
        "use": job.transfer.key_fields(),
        "fields": len(text.data.stats.samples["train"][0]),
        "columns": _column_names(task),
        "whole_spans": text.data.has_spans and task.whole_spans,
        "max_length": job.tokens.max_length,
        "causal": bool(job.tokens.tokenizer and job.tokens.tokenizer.causal),
        "seed": job.config.seed,
        "text_shifts": text.identities,
        "language": text.data.language("train"),
        **(job.keeping or {}),
        "trained_words": trained_words,
    }
    write_json(folder / DESCRIPTION, description)
    if text.words:
        shutil.copyfile(store.folder(text.words.key) / "words.json", folder / WORD_COUNTS)
    if isinstance(job.tokens, TokenizeRepaired):
        shutil.copyfile(store.folder(job.tokens.repair.key) / "words.json", folder / REPAIR)


def _column_names(task: Task) -> list[list[str]]:
    """The ways in which its text columns are named, each in the order in which the model reads them."""
    ways = [
        task.splits["train"].text or USUAL_COLUMNS[task.kind][0],
        *(each.hub_text for each in [BUILTIN_TASKS.get(task.name)] if each),
    ]
    return [[*map(str, names)] for names in ways if all(isinstance(name, str) for name in names)]
