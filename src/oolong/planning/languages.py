"""Resolves a study's `languages`, and decides which evaluation sets an adapted model reads through which."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oolong.adaptation.request import Request
from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.config.entries import TaskEntry
from oolong.config.study import Language, Study
from oolong.data.corpus import read_raw_text
from oolong.data.formats.text_files import require_file
from oolong.data.text.words import plain_words
from oolong.jobs.adapt import AdaptJob
from oolong.jobs.dataset import Dataset
from oolong.jobs.lexicon import LexiconJob
from oolong.jobs.translations import Translations
from oolong.models.sentence_files import sentence_files
from oolong.models.source import ModelSource
from oolong.parallel.corpus import MIN_PAIRS, find_swapped, sample_rows
from oolong.parallel.files import LanguageFiles
from oolong.parallel.translations import group_files, read_pairs

SEED = 42  # one adapted model serves all of a study's seeds
MIN_SHARED_WORDS = 5  # a shorter text may occur in two places by chance


class Languages:
    """A study's languages, with their files located. `notes` is the plan's list, which it appends to."""

    def __init__(self, study: Study, base: Path, notes: list[str]) -> None:
        self.entries = study.languages
        self.notes = notes
        self.files: dict[str, LanguageFiles] = {}
        for name, entry in self.entries.items():
            with error_prefix(f"languages.{name}"):
                self.files[name] = files = _find_files(entry, base)
                group_files(files.parallel, files.layout)  # so that a missing partner is found before any job runs
        self.job = functools.cache(self._make_job)
        self.lexicons: dict[str, LexiconJob] = {}  # of the languages that `gloss` names

    def translations(self, name: str, source_examples: Iterable[Sequence[str]]) -> Translations:
        """Return a language's pairs. The words of these examples tell which side of a file is the source language."""
        known = {word for fields in source_examples for text in fields for word in plain_words(text)}
        files = replace(self.files[name], texts=())
        with error_prefix(f"languages.{name}"):
            if (rows := sum(map(len, sample_rows(files)))) < MIN_PAIRS:
                raise InputError(f"there are {rows} pairs and dictionary entries; give {MIN_PAIRS} or more")
            swapped = find_swapped(files, lambda word: known.issuperset(plain_words(word)))
        return Translations(files, files.identity(), swapped)

    def lexicon(self, name: str, source_examples: Iterable[Sequence[str]]) -> LexiconJob:
        if name not in self.lexicons:
            self.lexicons[name] = LexiconJob(f"learn a lexicon of {name}", self.translations(name, source_examples))
        return self.lexicons[name]

    def named_by(self, task: TaskEntry) -> list[str | None]:
        """Return the language of each evaluation set that the entry lists, or None if it is not one of these."""
        languages = (split.language or name for name, split in task.eval.items())
        return [language if language in self.files else None for language in languages]

    def of_sets(self, task: TaskEntry, data: Dataset) -> tuple[str | None, ...]:
        """Return the language of each evaluation set, or None for one that keeps the model's own embeddings."""
        trained_in = {task.language, *(split.language for split in task.train)}
        if language := next((name for name in self.files if name in trained_in), None):
            raise InputError(f"{task.name} is trained in {language}, but `adapt` trains in the model's own language")
        languages = self.named_by(task)
        own = [name for name, language in zip(task.eval, languages, strict=True) if language is None]
        if own or not task.eval:
            sets = ", ".join(own) or "every set"
            self.notes.append(f"{task.name}: an adapted model reads {sets} with its original embeddings.")
        for name, split, language in zip(task.eval, list(data.sizes)[1:], languages, strict=False):
            if language and (count := _count_shared(data, split, self.files[language])):
                self.notes.append(
                    f"{task.name}: examples of {name} that also occur in the files of {language}: {count:,}. "
                    "An adapted model has seen them, so its score is too high."
                )
        return tuple(languages) or (None,) * (len(data.sizes) - 1)

    def _make_job(self, model: ModelSource, name: str, precision: str) -> AdaptJob:
        sentence_files(model.location)  # download them now, since the job may run without a connection
        request = Request(model, self.files[name], SEED, steps=self.entries[name].steps)
        self.notes.append("All seeds share a language's embeddings, so intervals leave out the variation of adapting.")
        return AdaptJob(f"adapt {model.name} to {name}", request, request.files.identity(), precision)


def _find_files(entry: Language, base: Path) -> LanguageFiles:
    groups = (entry.parallel, entry.dictionary, entry.text)
    parallel, dictionaries, texts = (tuple(require_file(base / Path(name).expanduser()) for name in g) for g in groups)
    return LanguageFiles(parallel, dictionaries, texts, entry.encoding)


def _count_shared(data: Dataset, split: str, files: LanguageFiles) -> int:
    """Count the split's examples that have a text which is a line of the language's files, in either language."""

    def lines() -> Iterator[str]:
        for group in group_files(files.parallel, files.layout):
            yield from (text for _, *pair in read_pairs(group, files.layout) for text in pair)
        yield from itertools.chain.from_iterable(read_raw_text(path, files.encoding) for path in files.texts)

    def compute() -> int:
        examples = [{tuple(plain_words(text)) for text in each.fields} for each in data.examples(split, "reading")]
        wanted = {words for texts in examples for words in texts if len(words) >= MIN_SHARED_WORDS}
        found = wanted.intersection(tuple(plain_words(line)) for line in lines())
        return sum(not found.isdisjoint(texts) for texts in examples)

    key = ["shared with language", data.key_fields(), data.position(split), files.identity()]
    return int(disk_cached(key, compute))
