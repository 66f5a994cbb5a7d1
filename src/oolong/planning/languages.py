"""Resolves a study's `languages`, and decides which splits an adapted model reads through which."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from oolong.adaptation.extension import calibration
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
from oolong.shifts.condition import TRAIN, Condition
from oolong.shifts.gloss import Gloss
from oolong.tasks.builtin import BUILTIN_TASKS

SEED = 42  # one adapted model serves all of a study's seeds


class Sample(NamedTuple):
    """Some texts of a split, with its language if that is one of the study's."""

    language: str | None
    texts: list[str]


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

    def glossed_by(self, condition: Condition) -> str | None:
        """Return the language into which a condition translates the training text alone, if it is one of these."""
        shifts = zip(condition.shifts, condition.sides, strict=True)
        glosses = [(shift.lexicon, side) for shift, side in shifts if isinstance(shift, Gloss)]
        if not glosses or any(side != TRAIN for _, side in glosses):
            return None
        language, _ = glosses[-1]
        return language if language in self.files else None

    def named_by(self, task: TaskEntry) -> list[str | None]:
        """Return the language of each evaluation set, or None if it is not one of these."""
        return [self._one_of(task, split, name) for name, split in _evaluation_sets(task).items()]

    def of_sources(self, task: TaskEntry) -> list[str | None]:
        """Return the language of each source of the training set, or None if it is not one of these."""
        sets = list(zip(_evaluation_sets(task).values(), self.named_by(task), strict=True))
        languages = []
        for source in _training_sources(task):
            language = self._one_of(task, source, source.name)
            # A built-in set's code may go by another name, as in `eval: {swa: sib200/swh_Latn}`.
            if language is None and (code := _language(task, source)):
                names = sorted({name for split, name in sets if name and _language(task, split) == code})
                if len(names) > 1:
                    remedy = f"give it the `language` {' or '.join(names)}"
                    raise InputError(f"{task.name}: {source.name} could be in several of `languages`; {remedy}")
                language = next(iter(names), None)
            languages.append(language)
        return languages

    def of_training(self, task: TaskEntry) -> tuple[str | None, ...]:
        """Return `of_sources` if the study adapts a model or counts labels, and some source is in one of these."""
        is_used = self.study.only_counts_languages or any(model.adapt for model in self.study.models)
        languages = self.of_sources(task) if is_used else []
        return tuple(languages) if any(languages) else ()

    def _one_of(self, task: TaskEntry, split: SplitEntry, name: str) -> str | None:
        stated = _language(task, split) or (None if ENGLISH.fullmatch(name) else task.language)
        return next((each for each in (split.language or name, stated) if each in self.files), None)

    def of_sets(self, task: TaskEntry) -> tuple[str | None, ...]:
        """Return the language of each evaluation set, or None for one that keeps the model's own embeddings."""
        sources = zip(_training_sources(task), self.of_sources(task), strict=True)
        trained_in = {_language(task, source) or task.language for source, language in sources if language is None}
        own = self._other_sets(task)
        for name, language in own.items():
            if language and not any(_is_same(language, each or "en") for each in trained_in or [None, task.language]):
                cause = f"{name} is in {language}, which an adapted model would read with its original embeddings"
                remedy = f"add {language} to `languages`, or give the set or the task its right `language`"
                raise InputError(f"{task.name}: {cause}; {remedy}")
        self._check_all_are_read()
        self._check_sources(task)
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

    def _training_samples(self, task: TaskEntry) -> list[Sample]:
        """Return a sample of each source of the training set."""
        if not (data := self.data.get(task.name)) or not task.has_training_set:
            return []
        samples = data.stats.source_samples or [data.stats.samples["train"]]
        return [*map(_sample, self.of_sources(task), samples)]

    def _evaluation_samples(self, task: TaskEntry) -> list[Sample]:
        if not (data := self.data.get(task.name)):
            return []
        return [*map(_sample, self.named_by(task), list(data.stats.samples.values())[1:])]

    def _check_words(self, task: TaskEntry, names: list[str]) -> None:
        """Refuse any of these sets whose words are not those of the language that the original embeddings read."""
        reference = _own_texts(self._training_samples(task)) or calibration.english()
        for name, sample in zip(_evaluation_sets(task), self._evaluation_samples(task), strict=True):
            if name in names and is_other_language(sample.texts, reference):
                cause = f"by its words, {name} is not in the language that the original embeddings read"
                remedy = "give the set its `language`: one of `languages`, or else the model's own"
                raise InputError(f"{task.name}: {cause}; {remedy}")

    def _check_sources(self, task: TaskEntry) -> None:
        """Refuse a training source that states no language, and has the words of a split in one of these."""
        training = self._training_samples(task)
        known = [each for each in (*training, *self._evaluation_samples(task)) if each.language]
        for source, sample in zip(_training_sources(task), training, strict=False):
            is_stated = sample.language or _language(task, source) or task.language
            if is_stated or not is_other_language(sample.texts, calibration.english()):
                continue
            if alike := [each.language for each in known if not is_other_language(sample.texts, each.texts)]:
                cause = f"by its words, the training split {source.name} may be in {alike[0]}"
                raise InputError(f"{task.name}: {cause}; give it that `language`, or else the model's own")

    def _check_all_are_read(self) -> None:
        """Refuse a language in which no set is, as when a set's name is misspelt.

        One that serves `gloss` or a kept model may stay, if no set could have been meant for it.
        """
        models = [model for model in self.study.models if model.adapt]
        tasks = [task for task in self.study.tasks if any(self.study.runs_model_on_task(m, task) for m in models)]
        used = {language for task in self.study.tasks for language in (*self.named_by(task), *self.of_sources(task))}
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
        texts = self._source_texts() or calibration.english()
        with error_prefix(f"languages.{name}"):
            swapped = disk_cached(["sides", files.identity(), digest(texts)], lambda: swapped_by_text(files, texts))
            key = ["evaluation text of a language", files.identity(), self.evaluation_text.fingerprint]
            rows = disk_cached(key, lambda: list(_evaluation_rows(files, self.evaluation_text)))
        if rows:
            self.notes.append(Remark(f"Lines of the files of {name} with evaluation text are left out: {len(rows):,}."))
        return replace(files, swapped=tuple(swapped), left_out=frozenset(itertools.chain(*rows)))

    def _source_texts(self) -> list[str]:
        """Return a sample of each task's training text, or else of its first set, in none of these languages."""
        texts: list[str] = []
        for task in self.study.tasks:
            sets = [each for each in self._evaluation_samples(task) if each.language is None]
            texts += _own_texts(self._training_samples(task)) or _own_texts(sets[:1])
        return texts


def _sample(language: str | None, examples: list[list[str]]) -> Sample:
    """Take each example's first text, since the passage of a question or a query may be in another language."""
    return Sample(language, [fields[0] for fields in examples if fields[0]])


def _own_texts(samples: list[Sample]) -> list[str]:
    """Return the texts that are in none of the study's languages."""
    return [text for sample in samples if sample.language is None for text in sample.texts]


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


def _training_sources(task: TaskEntry) -> tuple[SplitEntry, ...]:
    return task.train or ((SplitEntry(file="train"),) if task.has_training_set else ())


def _is_same(first: str, second: str) -> bool:
    return first == second or bool(ENGLISH.fullmatch(first) and ENGLISH.fullmatch(second))
