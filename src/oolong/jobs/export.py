"""The files that a kept model needs beside its weights, so that it can process new text as it did its task's."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from oolong.common.files import write_json
from oolong.common.options import Options
from oolong.jobs.base import WORDS
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.models.heads.base import Head
from oolong.models.transfer.base import TransferMethod
from oolong.models.transfer.registry import METHODS
from oolong.store.folder import Store
from oolong.store.records import Shifts
from oolong.tasks.builtin import BUILTIN_TASKS
from oolong.tasks.kinds.base import TaskFormat
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.task import Task

FORMAT = 2
DESCRIPTION = "task.json"
WORD_COUNTS = "word-counts.json"
WORD_REPAIR = "word-repair.json"
LEXICONS = "lexicons.json"  # those that `gloss` learnt, by key
UNSHIFTED_TOKENIZER = "unshifted-tokenizer"  # by which text is cut, if the condition gave the model another
LANGUAGES = "languages"  # has a folder for each language of an adapted model


class OtherText(Options):
    """A condition that trains the same model, and shifts the evaluation text in its own way."""

    condition: Any
    text_shifts: Shifts


class ConditionSource(Options):
    """What a kept model needs in order to rebuild its condition without the study file."""

    condition: Any  # as the study wrote it
    base: str
    plugins: list[str]
    order_models: str | None
    parser: str
    lexicons: dict[str, str]  # each language's key in LEXICONS
    other_texts: dict[str, OtherText]  # by the key of the text


class Description(ConditionSource):
    """The content of a kept model's DESCRIPTION."""

    format: int = FORMAT
    form: dict[str, Any]  # the key fields of its `TaskFormat`
    use: dict[str, Any]  # the key fields of its `TransferMethod`
    head_options: dict[str, Any]
    fields: int  # texts per example
    columns: list[list[str]]  # their names in the task, as alternatives
    whole_spans: bool
    max_length: int
    cut_length: int | None  # of a text before the shifts; None for a model that was trained on text cut only after them
    causal: bool
    text_shifts: Shifts
    language: str | None
    trained_in: str | None = None  # the one of LANGUAGES that all its training rows were in, if there is one
    seed: int
    trained_words: dict[str, int]
    read_lexicons: dict[str, dict[str, str]] = Field(default_factory=dict, exclude=True)  # by key, from a migration

    @property
    def task_format(self) -> TaskFormat:
        fields: dict[str, Any] = self.form | {name: tuple(self.form[name]) for name in ("labels", "label_words")}
        return TaskFormat(get_kind(fields.pop("kind")), **fields)

    @property
    def head(self) -> Head:
        return replace(self.task_format.head, **self.head_options)

    @property
    def transfer(self) -> TransferMethod:
        options = dict(self.use)
        return replace(METHODS[options.pop("method")], **options)


def column_names(task: Task | None) -> list[list[str]]:
    """Return the names that a task's text columns may have in a file to predict on."""
    assert task
    columns = [task.splits["train"].text or task.kind.text_columns]
    if task.name in BUILTIN_TASKS:  # its columns have other names on the hub than in its official files
        columns.append(BUILTIN_TASKS[task.name].hub_text)
    return [list(map(str, names)) for names in columns if all(isinstance(name, str) for name in names)]


def export_preprocessing(tokens: TokenizeJob, store: Store, folder: Path, **training: Any) -> None:
    """Write the `Description`, with the fine-tuning job's entries, and copy any word lists that the text needs."""
    text = tokens.text
    task = text.data.task
    assert task
    tokenizer = tokens.tokenizer.resolve(store)
    cut_length = None
    if tokens.limit:
        cutter = tokens.limit.cutter(store, text.data, "train")
        cut_length = cutter.max_length
        if tokens.limit.tokenizer.fingerprint != tokens.tokenizer.fingerprint:
            cutter.tokenizer.save_pretrained(folder / UNSHIFTED_TOKENIZER)
    languages = set(tokens.training_languages())
    description = Description(
        head_options=tokens.head.options,
        fields=len(text.data.stats.samples["train"][0]),
        columns=column_names(task),
        whole_spans=text.data.has_spans and task.whole_spans,
        max_length=tokens.max_length,
        cut_length=cut_length,
        causal=bool(tokenizer and tokenizer.causal),
        text_shifts=text.identities,
        language=text.data.language("train"),
        trained_in=languages.pop() if len(languages) == 1 else None,
        **training,
    )
    write_json(folder / DESCRIPTION, description.model_dump())
    shifted = [job for job in (text, *tokens.other_texts) if isinstance(job, ShiftTextJob)]
    if lexicons := {job.key: job.read_words(store) for each in shifted for job in each.lexicons}:
        write_json(folder / LEXICONS, lexicons, indent=None)
    for job, name in (*((each.words, WORD_COUNTS) for each in shifted), (tokens.word_repair, WORD_REPAIR)):
        if job:
            shutil.copyfile(store.folder(job.key) / WORDS, folder / name)
