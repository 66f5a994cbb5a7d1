"""The files that a kept model needs beside its weights, so that it can process new text as it did its task's."""

import shutil
from pathlib import Path
from typing import Any

from oolong.common.files import write_json
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.store.folder import Store
from oolong.tasks.builtin import BUILTIN_TASKS

FORMAT = 2
DESCRIPTION, WORD_COUNTS, WORD_REPAIR = "task.json", "word-counts.json", "word-repair.json"
LEXICONS = "lexicons.json"  # those that `gloss` learnt, by key
LANGUAGES = "languages"  # has a folder for each language of an adapted model


def export_preprocessing(tokens: TokenizeJob, store: Store, training: dict[str, Any], folder: Path) -> None:
    """Write task.json, with the fine-tuning job's entries `training`, and copy any word lists that the text needs."""
    text, task, tokenizer = tokens.text, tokens.text.data.task, tokens.tokenizer.resolve(store)
    assert task
    # A built-in task's columns have one set of names in its official files, and another on the hub.
    builtin = [BUILTIN_TASKS[task.name].hub_text] if task.name in BUILTIN_TASKS else []
    columns = [task.splits["train"].text or task.kind.text_columns, *builtin]
    description = {
        "format": FORMAT,
        "fields": len(text.data.stats.samples["train"][0]),
        "columns": [names for names in columns if all(isinstance(name, str) for name in names)],
        "whole_spans": text.data.has_spans and task.whole_spans,
        "max_length": tokens.max_length,
        "causal": bool(tokenizer and tokenizer.causal),
        "text_shifts": text.identities,
        "language": text.data.language("train"),
        "drops_added_spaces": True,
    }
    write_json(folder / DESCRIPTION, description | training)
    shifted = [job for job in (text, *tokens.other_texts) if isinstance(job, ShiftTextJob)]
    if lexicons := {job.key: job.lexicon(store) for each in shifted for job in each.lexicons}:
        write_json(folder / LEXICONS, lexicons, indent=None)
    for job, name in (*((each.words, WORD_COUNTS) for each in shifted), (tokens.word_repair, WORD_REPAIR)):
        if job:
            shutil.copyfile(store.folder(job.key) / "words.json", folder / name)
