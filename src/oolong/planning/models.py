"""Resolves each entry of a study's `models` to a model provider and a transfer method."""

import functools
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError, require_package
from oolong.common.files import read_versioned_json
from oolong.common.options import error_prefix
from oolong.common.remarks import Remark
from oolong.config.entries import ModelEntry, Pretraining
from oolong.config.study import Continued, Study
from oolong.data.corpus import find_corpus
from oolong.data.formats.header import Layout
from oolong.data.formats.text_files import require_file
from oolong.data.hub import hub_files
from oolong.jobs.dataset import Dataset
from oolong.jobs.pretrain_word_model import PretrainWordModelJob
from oolong.jobs.providers import ModelProvider, TokenizerProvider
from oolong.models.donor import Donor
from oolong.models.heads.base import Head
from oolong.models.info import ModelInfo
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.transfer.base import TransferMethod
from oolong.models.transfer.registry import METHODS, SCRATCH
from oolong.models.wordlevel.files import read_description
from oolong.models.wordlevel.source import WordModelSource
from oolong.planning.leaks import Leaks
from oolong.planning.stage import PretrainingStage
from oolong.pretraining.recipe import FORMAT, RECORD, WARMUP, Recipe
from oolong.tasks.split import Split

NO_MODEL = "scratch"  # in place of a model's name
ENGLISH_FRENCH = "english-french"  # the built-in parallel text for pretraining CoVe


@dataclass(frozen=True, eq=False)
class NewModel:
    """A transformer that the study pretrains from scratch, under each condition."""

    recipe: Recipe
    corpus: Dataset
    entry: Pretraining

    @cached_property
    def stage(self) -> PretrainingStage:
        """It is pretrained by the job that does continued pretraining."""
        given = self.entry.model_dump(include={"checkpoints", "max_length", "weight_decay", "scheduler"})
        settings = Continued(epochs=self.recipe.epochs, batch_size=self.recipe.batch_size, warmup=WARMUP, **given)
        return PretrainingStage(self.corpus, settings)


@dataclass(frozen=True, eq=False)
class ResolvedModel:
    """An entry of `models` whose files have been found, with its transfer method."""

    title: str
    provider: ModelProvider
    transfer: TransferMethod
    adapts: bool = False
    new: "NewModel | None" = None  # if set, the provider has no origin until a condition is chosen
    donor: Donor | None = None

    @property
    def info(self) -> ModelInfo | None:
        """The transformer's architecture, or None for a word-level model."""
        return self.provider.info

    @property
    def family(self) -> str:
        return self.info.family if self.info else "words"

    @property
    def can_generate(self) -> bool:
        return self.family in ("causal", "seq2seq") and not self.transfer.has_task_network

    def own_head(self, head: Head) -> Head:
        """Return the head with any settings that the checkpoint has for it."""
        source = self.provider.origin
        return (
            head.for_model(source.location) if isinstance(source, ModelSource) and self.transfer.is_pretrained else head
        )

    def works_untrained(self, head: Head) -> bool:
        return bool(self.info and self.transfer.tunes_checkpoint and head.works_untrained(self.info))

    def limit(self, *uses: str) -> str | None:
        """Return why its architecture doesn't allow one of these uses, or None."""
        limits = self.info.limits if self.info else {}
        return next((limits[use] for use in uses if use in limits), None)

    @property
    def max_length(self) -> int | None:
        return self.info.max_length if self.info else None

    @functools.cached_property
    def pretraining_record(self) -> dict[str, Any] | None:
        """The record in the model's folder if `oolong pretrain` made it, or else None."""
        path = Path(self.provider.name) / RECORD
        has_record = self.provider.revision and path.is_absolute() and path.is_file()
        return read_versioned_json(path, FORMAT) if has_record else None


@dataclass(frozen=True)
class ModelFinder:
    """Resolves model entries. Relative paths start from `base`, the study file's folder."""

    study: Study
    base: Path
    data_dir: Path | None
    notes: list[str]  # the plan's notes, which it appends to
    precision: str
    leaks: Leaks

    def find(self, entry: ModelEntry) -> ResolvedModel:
        """Locate the entry's model, and check that its options suit its transfer method."""
        new = self._new_model(entry.pretrain) if entry.pretrain and entry.pretrain.kind else None
        if new:
            provider = ModelProvider(entry.title, None, _info_of(new.recipe), random_weights=True)
            method = entry.transfer
        else:
            provider, method = self._provider(entry)
        with error_prefix(entry.title):
            if entry.rank and "rank" not in method.options:
                raise InputError("`rank` is for the method lora; leave it out")
            if entry.encoding and not (self.base / Path(entry.name or "").expanduser()).is_file():
                raise InputError("`encoding` is for a file of word vectors; leave it out, or put it under `pretrain`")
            if entry.layers and "layers" not in method.options:
                raise InputError("`layers` is for the methods elmo, frozen and probe; leave it out")
            if entry.layers and max(entry.layers) > (top := _top_layer(provider)):
                raise InputError(f"layers: it has the layers 0 to {top}, where 0 is the embedding layer")
        method = method.configured(entry.layers, entry.rank, provider.info)
        is_bf16 = provider.info and provider.info.is_bf16 and "bf16 weights" not in provider.info.limits
        if is_bf16 and self.precision == "bf16" and not method.trains_transformer:
            method = replace(method, bf16_base=True)
        with error_prefix(f"{entry.title}: donor"):
            donor = Donor.find(entry.donor, self.base) if entry.donor else None
        return ResolvedModel(entry.title, provider, method, entry.adapt, new, donor)

    def _new_model(self, entry: Pretraining) -> NewModel:
        with error_prefix("pretrain"):
            corpus = find_corpus(entry.text, entry.words or sys.maxsize, self.base, self.data_dir, entry.encoding)
            corpus = self.leaks.clean_corpus(corpus)
            data = Dataset(corpus, corpus.fingerprint(), corpus.stats())
            self.notes.extend(data.stats.notes if entry.words else ())
            return NewModel(Recipe.of(entry.kind or "", entry), data, entry)

    def _provider(self, entry: ModelEntry) -> tuple[ModelProvider, TransferMethod]:
        """Return where the entry's model comes from, and its transfer method with the default filled in."""
        method = entry.transfer
        if entry.pretrain and method.word_model:
            with error_prefix(f"{entry.title}: pretrain"):
                return ModelProvider(entry.title, self._pretraining_job(method, entry.pretrain)), method
        name = entry.name or NO_MODEL
        path = self.base / Path(name).expanduser()
        if not method.needs_model or (name == NO_MODEL and not entry.method and not path.exists()):
            if name != NO_MODEL and (path.exists() or "/" in name):
                raise InputError(f"{name}: the method scratch uses no model; for random weights, the method is random")
            return ModelProvider(NO_MODEL, None), SCRATCH
        if source := WordModelSource.at(path, entry.encoding):
            allowed = [each for each in METHODS.values() if each.word_model == source.kind]
            if entry.method and method not in allowed:
                names = " or ".join(each.name for each in allowed)
                raise InputError(f"{name} holds {source.kind}, so its method is {names}, not {method.name}")
            return ModelProvider(str(source.path), source), method if entry.method else allowed[0]
        if method.word_model:
            raise InputError(f"{path}: for {method.name}, name a file of vectors or a folder from `oolong pretrain`")
        model = ModelSource(locate(name, self.base, entry.revision))
        if model.info.family == "seq2seq" and method.has_task_network:
            reason = f"{name} is an encoder-decoder, which answers in text"
            raise InputError(f"{reason}; `{method.name}` is for other models")
        if model.info.multimodal:
            self.notes.append(Remark(f"{entry.title} is multimodal; only its text model is used and saved."))
        tokenizer = TokenizerProvider(model.tokenizer)
        return ModelProvider(model.name, model, model.info, tokenizer, random_weights=not method.is_pretrained), method

    def _pretraining_job(self, method: TransferMethod, entry: Pretraining) -> PretrainWordModelJob:
        """Return the job that pretrains the method's word-level model inside the study."""
        kind = method.word_model or ""
        recipe = Recipe.of(kind, entry)
        vectors = None
        if method.needs_parallel_text:
            text = self._parallel_text(entry)
            vectors = self._vectors(entry.vectors, entry.encoding) if entry.vectors else None
        else:
            text = Split(find_corpus(entry.text, 1, self.base, self.data_dir).paths)
        text = replace(text, layout=Layout(encoding=entry.encoding))
        if kind == "vectors" or (method.needs_parallel_text and not vectors):
            require_package("gensim", "training word vectors")
        job = PretrainWordModelJob(f"pretrain {kind} on {text.paths[0].name}", recipe, text, text.identity(), vectors)
        return self.leaks.clean_word_model(job)

    def _vectors(self, name: str, encoding: str | None) -> ModelProvider:
        """Return the word vectors that CoVe starts from. `name` is another entry's title, or else a path."""
        named = next((entry for entry in self.study.models if entry.title == name), None)
        if named and named.method and named.transfer.word_model != "vectors":
            raise InputError(f"vectors: the entry {name} must have the method vectors-frozen or vectors-tuned")
        provider, method = self._provider(named or ModelEntry(name=name, method="vectors-frozen", encoding=encoding))
        if method.word_model != "vectors":
            raise InputError(f"vectors: {name} has no word vectors")
        return provider

    def _parallel_text(self, entry: Pretraining) -> Split:
        """Return the sentence pairs that CoVe is pretrained on."""
        if entry.target:
            source, target = (require_file(self.base / Path(name).expanduser()) for name in (entry.text, entry.target))
            return Split((source,), targets=(target,))
        if entry.text != ENGLISH_FRENCH:
            raise InputError(f"CoVe needs parallel text; give a `target` file, or `text: {ENGLISH_FRENCH}`")
        if self.data_dir and (source := self.data_dir / "ntrex/newstest2019-src.eng.txt").is_file():
            self.notes.append(f"{ENGLISH_FRENCH} is NTREX here, from `data_dir`.")
            return Split((source,), targets=(require_file(source.with_name("newstest2019-ref.fra.txt")),))
        self.notes.append(f"{ENGLISH_FRENCH} is OPUS Books here, from the hub.")
        return Split(hub_files("Helsinki-NLP/opus_books", "en-fr", "train"), ("translation.en",), "translation.fr")


def _info_of(recipe: Recipe) -> ModelInfo:
    def describe() -> dict[str, Any]:
        from oolong.pretraining.transformer import untrained_info

        return vars(untrained_info(recipe))

    return ModelInfo(**disk_cached(["new model", recipe.model_dump(), list(ModelInfo.__annotations__)], describe))


def _top_layer(model: ModelProvider) -> int:
    """Return the highest layer number that `layers` may name."""
    if isinstance(model.origin, WordModelSource):
        return int(read_description(model.origin.path)["layers"])
    if isinstance(model.origin, PretrainWordModelJob):
        return model.origin.recipe.layers
    return model.info.layers if model.info else 0
