"""The stages of adapting: read, hold out, vocabulary, starting rows, training, check and folder."""

import importlib
import pkgutil
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oolong.adaptation import sources
from oolong.adaptation.base import Candidate, Problem, Source
from oolong.adaptation.checks import Check, choose_check, kept_english, nearest_words
from oolong.adaptation.extending import Extension
from oolong.adaptation.extension import calibration, frequencies
from oolong.adaptation.extension.evidence import TokenEvidence
from oolong.adaptation.folder import write_folder
from oolong.adaptation.held_out import hold_out
from oolong.adaptation.lexicon.corrections import Corrections
from oolong.adaptation.lexicon.table import stored_corrections
from oolong.adaptation.record import CORRECTED, Record
from oolong.adaptation.request import Request
from oolong.adaptation.vocabulary import new_tokenizer, tokenizer_quality
from oolong.common.cache import named_digests
from oolong.common.errors import Diverged, InputError, unknown_name
from oolong.common.progress import log
from oolong.data.corpus import count_words
from oolong.models.donor import RECOMMENDED
from oolong.models.pretrained import Pretrained
from oolong.models.sentence_files import model_file, sentence_files
from oolong.models.tokenization.tokenizer import vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel.corpus import BilingualCorpus
from oolong.training.config import Runtime


class Pipeline:
    """One adaptation. Making it finds the request's sources and checks their options."""

    def __init__(self, request: Request) -> None:
        self.request = request
        kinds = list(_source_classes())
        given = [kind for kind in kinds if kind.is_given(request)]
        if not given and not request.files.corrections:
            raise InputError(
                f"nothing to adapt from; try --donor {RECOMMENDED}, which needs no files, or give translations with "
                "--parallel, a --dictionary, or --text in the new language"
            )
        owners = {name: kind for kind in (*kinds, *given) for name in kind.options}
        for name in request.options:
            if name not in owners:
                raise unknown_name("option", name, owners)
            if owners[name] not in given:
                raise InputError(f"`{name}` is for adapting from {owners[name].title}; leave it out")
        self.sources = [kind(request) for kind in given]
        extending = [source for source in self.sources if source.extends]
        self.extension = Extension(request, extending) if extending else None
        self.files: dict[str, Any] = {role: named_digests(paths) for role, paths in request.files.by_role.items()}
        self.inputs: dict[str, Any] = {}
        for source in self.sources:
            self.inputs |= source.inputs()

    def run(self, runtime: Runtime, out: Path) -> Record:
        """Adapt the model, and write the folder `out` unless the check raises `AdaptationFailed`."""
        request = self.request
        hardware = vars(runtime.hardware)
        record = Record(request.model.name, request.model.revision, request.seed, hardware, self.inputs, **self.files)
        record.languages = list(request.languages)
        copied_files = sentence_files(request.model.location)  # first, since the hub may be out of reach
        model = request.model.load()
        if not self.sources:
            write_folder(self._only_corrected(model, record, runtime), request, copied_files, record, out)
            return record
        for file in request.files.corrections:  # so that a bad file is refused before the work
            Corrections(model, TokenEvidence.read(model, request.model.location), ()).read(file, [])
        corpus = BilingualCorpus(notes=record.notes)
        for source in self._stages:
            source.read(model, corpus)

        held_out = hold_out(corpus, request.seed, scores_text=not self.extension)
        record.pairs = {"train": len(corpus.pairs), "held_out": len(held_out.pairs), "dictionary": len(corpus.entries)}
        parts = {"train": corpus.texts, "selection": held_out.selection, "test": held_out.test}
        record.words = {name: sum(map(count_words, texts)) for name, texts in parts.items()}

        offered = (source.tokenizer(model, corpus) for source in self.sources)
        given = next(filter(None, offered), None)
        extended = self.extension.tokenizer(model, corpus) if self.extension and not given else None
        tokenizer = new_tokenizer(model, corpus, given, extended, request.vocabulary_size)
        if request.donor and tokenizer is not extended:
            raise InputError(f"{request.model.name}: its tokenizer can't be extended; leave out --donor")
        if self._has_corrections and tokenizer is not extended:
            remedy = "adapt an encoder with --donor, --parallel or --dictionary"
            raise InputError(
                f"{request.model.name}: corrections need its vocabulary, which would be replaced; {remedy}"
            )
        record.vocabulary = vocabulary_size(tokenizer)
        if held_out.texts:
            tokenizers = {"original": model.tokenizer, "new": tokenizer}
            record.tokenizers = {name: tokenizer_quality(each, held_out.texts) for name, each in tokenizers.items()}

        problem = Problem(
            model,
            size=record.vocabulary,
            target=Tokens.encode(tokenizer, corpus.texts),
            source_text=corpus.source_texts,
            hardware=runtime.hardware,
            seed=request.seed,
            tokenizer=tokenizer,
            target_text=corpus.texts,
            corpus=corpus,
            runtime=runtime,
            is_extended=tokenizer is extended,
        )
        check = choose_check(problem, held_out)
        record.unadapted = check.measure(model)
        best = self._best_start(problem, check, record)
        best, scores = self._train(problem, best, check, record)

        record.chosen = best.name
        record.retrieval = {name: each["retrieval"] for name, each in record.scores() if "retrieval" in each}
        record.warning = check.verdict(scores, record)
        if self._has_corrections:
            best = self._corrected(best, record)
        if problem.is_extended:
            record.english = kept_english(best.model, model, runtime.hardware)
        sample = corpus.new_texts or [translation for _, translation in calibration.pairs()]
        record.nearest_words = nearest_words(best.model, model, sample)
        write_folder(best, request, copied_files, record, out)
        return record

    @property
    def _has_corrections(self) -> bool:
        return bool(self.request.files.corrections or stored_corrections(self.request.model.location))

    def _corrected(self, candidate: Candidate, record: Record) -> Candidate:
        """Apply the model's earlier corrections, and then the new ones."""
        assert candidate.evidence
        corrections = Corrections(candidate.model, candidate.evidence, stored_corrections(self.request.model.location))
        for file in self.request.files.corrections:
            corrections.read(file, record.notes)
        corrected = corrections.applied_to(candidate)
        record.corrected = len(corrections.senses)
        record.vocabulary = corrected.model.token_count
        return corrected

    def _only_corrected(self, model: Pretrained, record: Record, runtime: Runtime) -> Candidate:
        location = self.request.model.location
        if not hasattr(model.config, frequencies.ORIGINAL_SIZE):
            raise InputError(
                f"{location.name}: corrections need an encoder whose vocabulary adapting has extended; give them "
                "with the base model and --donor, --parallel or --dictionary"
            )
        saved = model_file(location, frequencies.FILE)

        def copy_frequencies(folder: Path) -> None:
            if saved:
                shutil.copyfile(saved, folder / frequencies.FILE)

        evidence = TokenEvidence.read(model, location)
        corrected = self._corrected(
            Candidate(CORRECTED, model, "", save_more=copy_frequencies, evidence=evidence), record
        )
        record.chosen = CORRECTED
        record.english = kept_english(corrected.model, model, runtime.hardware)
        return corrected

    @property
    def _stages(self) -> list[Source]:
        return [*self.sources, self.extension] if self.extension else self.sources

    def _best_start(self, problem: Problem, check: Check, record: Record) -> Candidate:
        starts = {name: start for source in self._stages for name, start in source.starts(problem).items()}
        best: Candidate | None = None
        for name, start in starts.items():
            log(f"Making embeddings: {name}.")
            started = time.monotonic()
            try:
                candidate = start()
            except InputError as error:
                record.failed[name] = str(error)
                continue
            seconds = round(time.monotonic() - started, 1)
            scores = check.measure(candidate.model)
            record.methods[name] = scores | {"seconds": seconds} | candidate.details
            if best is None or check.quality(scores) > check.quality(record.methods[best.name]):
                best = candidate
        if best is None:
            raise InputError("; ".join(dict.fromkeys(record.failed.values())))
        return best

    def _train(
        self, problem: Problem, best: Candidate, check: Check, record: Record
    ) -> tuple[Candidate, dict[str, float]]:
        """Return the model to save, and its scores."""
        best_scores = record.methods[best.name]
        if self.request.steps == 0:
            return best, best_scores
        for source in self._stages:
            try:
                trained = source.train(problem, best)
            except Diverged as error:
                raise Diverged("the loss became infinite or NaN; use --precision fp32, or --steps 0") from error
            if trained is None:
                continue
            scores = check.measure(trained.model)
            kept = check.quality(scores) >= check.quality(best_scores)
            record.training = scores | {"name": trained.name, "kept": kept} | trained.details
            record.steps += trained.details["steps"]
            if kept:
                best = trained
                best_scores = scores
        return best, best_scores


def _source_classes() -> Iterator[type[Source]]:
    for name in sorted(module.name for module in pkgutil.iter_modules(sources.__path__)):
        yield from importlib.import_module(f"{sources.__name__}.{name}").SOURCES
