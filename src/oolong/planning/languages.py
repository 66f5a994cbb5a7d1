"""Resolves a study's `languages`, and decides which evaluation sets an adapted model reads through which."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from oolong.adaptation.request import Request
from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.common.options import error_prefix
from oolong.common.remarks import Remark
from oolong.config.entries import SplitEntry, TaskEntry
from oolong.config.study import Study
from oolong.data.corpus import count_words
from oolong.data.formats.pairs.base import ENGLISH
from oolong.data.text.overlap import MIN_CONTAINED_WORDS
from oolong.data.text.same_language import is_other_language
from oolong.jobs.adapt import AdaptJob
from oolong.jobs.dataset import Dataset
from oolong.jobs.evaluation_text import EvaluationText
from oolong.jobs.lexicon import LexiconJob
from oolong.jobs.translations import Translations
from oolong.models.donor import Donor
from oolong.models.sentence_files import sentence_files
from oolong.models.source import ModelSource
from oolong.parallel.corpus import MIN_PAIRS
from oolong.parallel.files import LanguageFiles
from oolong.parallel.sides import swapped_by_text
from oolong.tasks.builtin import BUILTIN_TASKS

SEED = 42  # one adapted model serves all of a study's seeds


def find_language_files(study: Study, base: Path) -> dict[str, LanguageFiles]:
    """Locate and open each language's files, so that a mistake in them is found before any download."""
    found = {}
    for name, entry in study.languages.items():
        with error_prefix(f"languages.{name}"):
            found[name] = files = LanguageFiles.find(entry.parallel, entry.dictionary, entry.text, entry, base)
            rows = itertools.chain.from_iterable(file.pairs.rows() for file in list(files.open()))
            if files.has_translations and (count := len(list(itertools.islice(rows, MIN_PAIRS)))) < MIN_PAIRS:
                raise InputError(f"there are {count} pairs and dictionary entries; give {MIN_PAIRS} or more")
    return found


class Languages:
    """A study's languages. `data` has the tasks that were found, and `notes` is the plan's list, to append to."""

    def __init__(
        self,
        study: Study,
        files: dict[str, LanguageFiles],
        data: Mapping[str, Dataset],
        evaluation_text: EvaluationText,
        notes: list[str],
    ) -> None:
        self.study = study
        self.files = files
        self.data = data
        self.evaluation_text = evaluation_text
        self.notes = notes
        self.job = functools.cache(self._make_job)
        self.lexicons: dict[str, LexiconJob] = {}  # of the languages that `gloss` names
        self._prepared = functools.cache(self._prepare)

    def translations(self, name: str) -> Translations:
        files = replace(self._prepared(name), texts=())
        if not files.has_translations:
            raise InputError(f"languages.{name}: `gloss` needs `parallel` files, a `dictionary`, or both")
        return Translations(files, files.identity())

    def lexicon(self, name: str) -> LexiconJob:
        if name not in self.lexicons:
            self.lexicons[name] = LexiconJob(f"learn a lexicon of {name}", self.translations(name))
        return self.lexicons[name]

    def named_by(self, task: TaskEntry) -> list[str | None]:
        """Return the language of each evaluation set, or None if it is not one of these."""
        names = ((split.language or name, _language(task, split)) for name, split in _evaluation_sets(task).items())
        return [next((name for name in candidates if name in self.files), None) for candidates in names]

    def of_sets(self, task: TaskEntry) -> tuple[str | None, ...]:
        """Return the language of each evaluation set, or None for one that keeps the model's own embeddings."""
        trained_in = _training_languages(task)
        sets = zip(_evaluation_sets(task).values(), self.named_by(task), strict=True)
        renamed = {name for split, name in sets if (code := _language(task, split)) and code in trained_in}
        if language := next((name for name in self.files if name in trained_in | renamed), None):
            raise InputError(f"{task.name} is trained in {language}, but `adapt` trains in the model's own language")
        own = self._other_sets(task)
        for name, language in own.items():
            if language and not any(_is_same(language, each or "en") for each in trained_in):
                cause = f"{name} is in {language}, which an adapted model would read with its original embeddings"
                remedy = f"add {language} to `languages`, or give the set or the task its right `language`"
                raise InputError(f"{task.name}: {cause}; {remedy}")
        self._check_all_are_read()
        if unknown := [name for name, language in own.items() if language is None]:
            self._check_words(task, unknown)
            self.notes.append(f"{task.name}: an adapted model reads {', '.join(unknown)} with its original embeddings.")
        return tuple(self.named_by(task))

    def _other_sets(self, task: TaskEntry) -> dict[str, str | None]:
        """Return the evaluation sets that are in none of these languages, each with its own if that is known."""
        sets = zip(_evaluation_sets(task).items(), self.named_by(task), strict=True)
        return {
            name: _language(task, split) or ("en" if ENGLISH.fullmatch(name) else None)
            for (name, split), language in sets
            if language is None
        }

    def _check_words(self, task: TaskEntry, names: list[str]) -> None:
        """Refuse any of these sets whose words are not those of the training set."""
        samples = self.data[task.name].stats.samples
        reference = list(itertools.chain(*samples["train"]))
        for name, split in zip(_evaluation_sets(task), list(samples)[1:], strict=True):
            if name in names and is_other_language(itertools.chain(*samples[split]), reference):
                cause = f"by its words, {name} is not in the training language, which the original embeddings read"
                remedy = "give the set its `language`: one of `languages`, or else the training language"
                raise InputError(f"{task.name}: {cause}; {remedy}")

    def _check_all_are_read(self) -> None:
        """Refuse a language in which no set is, as when a set's name is misspelt.

        One that serves `gloss` or a kept model may stay, if no set could have been meant for it.
        """
        models = [model for model in self.study.models if model.adapt]
        tasks = [task for task in self.study.tasks if any(self.study.runs_model_on_task(m, task) for m in models)]
        used = {language for task in self.study.tasks for language in self.named_by(task)}
        unknown = [name for task in tasks for name, language in self._other_sets(task).items() if language is None]
        settings = [self.study.finetune, *(model.finetune for model in models), *(task.finetune for task in tasks)]
        is_kept = any(each.keep_models for each in settings)
        for language in self.files:
            if language in used:
                continue
            cause = f"languages.{language}: no evaluation set is in this language"
            if unknown:
                raise InputError(f"{cause}; name a set so, or give the set {unknown[0]} its `language`")
            if not is_kept and language not in self.lexicons:
                raise InputError(f"{cause}; name a set so, or remove it")

    def _make_job(self, model: ModelSource, donor: Donor | None, name: str, precision: str) -> AdaptJob:
        sentence_files(model.location)  # download them now, since the job may run without a connection
        files = self._prepared(name)
        is_whole_donor = not any(files.by_role.values())  # all the languages without files then share one job
        names = () if is_whole_donor else (name,)
        request = Request(model, files, SEED, steps=self.study.languages[name].steps, donor=donor, languages=names)
        self.notes.append("All seeds share a language's embeddings, so intervals leave out the variation of adapting.")
        target = "its donor's languages" if is_whole_donor else name
        return AdaptJob(f"adapt {model.name} to {target}", request, files.identity(), precision)

    def _prepare(self, name: str) -> LanguageFiles:
        """Decide the order of each file's sides, and which texts to leave out, once for all that learn from them."""
        files = self.files[name]
        texts = self._source_texts()
        with error_prefix(f"languages.{name}"):
            swapped = disk_cached(["sides", files.identity(), digest(texts)], lambda: swapped_by_text(files, texts))
            key = ["evaluation text of a language", files.identity(), self.evaluation_text.fingerprint]
            rows = disk_cached(key, lambda: list(_evaluation_rows(files, self.evaluation_text)))
        if rows:
            self.notes.append(Remark(f"Lines of the files of {name} with evaluation text are left out: {len(rows):,}."))
        return replace(files, swapped=tuple(swapped), left_out=frozenset(itertools.chain(*rows)))

    def _source_texts(self) -> list[str]:
        """Return a sample of each task's training text, or else of its first set that is in none of these languages."""
        texts: list[str] = []
        for task in self.study.tasks:
            if data := self.data.get(task.name):
                sets = zip(list(data.sizes)[1:], self.named_by(task), strict=True)
                splits = ["train", *(split for split, language in sets if language is None)]
                examples = next(filter(None, map(data.stats.samples.get, splits)), [])
                texts += itertools.chain(*examples)
        return texts


def _evaluation_rows(files: LanguageFiles, evaluation_text: EvaluationText) -> Iterator[list[str]]:
    """Yield the evaluation texts of each row that has any. A dictionary's words are no leak, but its sentences are."""
    for file in files.open():
        shortest = MIN_CONTAINED_WORDS if file.is_dictionary else 1
        for _, *texts in file.pairs.rows():
            if found := [text for text in texts if count_words(text) >= shortest and text in evaluation_text]:
                yield found
    yield from ([text] for text in files.plain_texts() if text in evaluation_text)


def _evaluation_sets(task: TaskEntry) -> dict[str, SplitEntry]:
    return task.eval or {name: SplitEntry(file=name) for name in BUILTIN_TASKS[task.name].evals}


def _language(task: TaskEntry, split: SplitEntry) -> str | None:
    """Return the language that a split states, or else that of the built-in task that it is from."""
    own = BUILTIN_TASKS.get(task.name)
    builtin = own if own and split.file in own.splits else BUILTIN_TASKS.get((split.file or "").partition(":")[0])
    return split.language or (builtin.language if builtin else None)


def _training_languages(task: TaskEntry) -> set[str | None]:
    """Return the language of each training split, or None where nothing states it."""
    return {_language(task, split) or task.language for split in task.train or [SplitEntry(file="train")]}


def _is_same(first: str, second: str) -> bool:
    return first == second or bool(ENGLISH.fullmatch(first) and ENGLISH.fullmatch(second))
