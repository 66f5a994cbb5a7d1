"""A study's model entries as models that were found, each with its way of being used."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError, require_package
from oolong.common.files import read_versioned_json
from oolong.common.options import error_prefix
from oolong.config.entries import ModelEntry, Pretraining
from oolong.config.study import Study
from oolong.data.corpus import find_corpus
from oolong.data.hub import hub_files
from oolong.data.text import require_file
from oolong.jobs.pretrain_word_model import PretrainWordModelJob
from oolong.jobs.providers import ModelProvider, TokenizerProvider
from oolong.models.info import ModelInfo
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.transfer import WORD_LEVEL_METHODS, TransferMethod
from oolong.models.wordlevel.files import read_description
from oolong.models.wordlevel.source import WordModelSource
from oolong.pretraining.recipe import FORMAT, RECORD, Recipe
from oolong.tasks.split import Split

LORA_RANK = 8
ENGLISH_FRENCH = "english-french"


@dataclass(frozen=True, eq=False)
class ResolvedModel:
    """An entry of `models` whose files have been found, with its transfer method."""

    title: str
    provider: ModelProvider
    transfer: TransferMethod

    @property
    def info(self) -> ModelInfo | None:
        """None for a word-level model."""
        return self.provider.info

    @property
    def family(self) -> str:
        return self.info.family if self.info else "words"

    @property
    def max_length(self) -> int | None:
        return self.info.max_length if self.info else None

    @functools.cached_property
    def pretraining(self) -> dict[str, Any] | None:
        """The record in its folder, if `oolong pretrain` made it."""
        path = Path(self.provider.name) / RECORD
        return (
            read_versioned_json(path, FORMAT)
            if self.provider.revision and path.is_absolute() and path.is_file()
            else None
        )


@dataclass(frozen=True)
class ModelFinder:
    study: Study
    base: Path
    data_dir: Path | None
    notes: list[str]

    def find(self, entry: ModelEntry) -> ResolvedModel:
        source, method = self._source(entry)
        with error_prefix(entry.title):
            if entry.rank and method != "lora":
                raise InputError("`rank` is for the method lora")
            if entry.layers and method not in ("elmo", "frozen"):
                raise InputError("`layers` is for the methods elmo and frozen")
            if entry.layers and max(entry.layers) > (top := _top_layer(source)):
                raise InputError(f"layers: it has the layers 0 to {top}, where 0 is the words alone")
        if method == "lora":
            require_package("peft", "LoRA")
        return ResolvedModel(
            entry.title,
            source,
            TransferMethod(method, entry.layers, entry.rank or (LORA_RANK if method == "lora" else None)),
        )

    def _source(self, entry: ModelEntry) -> tuple[ModelProvider, str]:
        name, method = entry.name or "scratch", entry.method
        if entry.pretrain and method:
            with error_prefix(f"{entry.title}: pretrain"):
                return ModelProvider(entry.title, self._pretraining(WORD_LEVEL_METHODS[method], entry.pretrain)), method
        path = self.base / Path(name).expanduser()
        if method == "scratch" or (name == "scratch" and not method and not path.exists()):
            if name != "scratch" and (path.exists() or "/" in name):
                raise InputError(f"{name}: the method scratch uses no model; for random weights, the method is random")
            return ModelProvider("scratch", None), "scratch"
        if found := WordModelSource.at(path):
            fitting = [each for each, kind in WORD_LEVEL_METHODS.items() if kind == found.kind]
            if method not in (None, *fitting):
                raise InputError(f"{name} holds {found.kind}, so its method is {' or '.join(fitting)}, not {method}")
            return ModelProvider(str(found.path), found), method or fitting[0]
        if method in WORD_LEVEL_METHODS:
            raise InputError(f"{path}: for {method}, name a file of vectors or a folder from `oolong pretrain`")
        model = ModelSource(locate(name, self.base, entry.revision))
        if model.info.family == "seq2seq" and method == "frozen":
            raise InputError(f"{name} is an encoder-decoder, which answers in text; `frozen` is for other models")
        provider = ModelProvider(model.name, model, model.info, TokenizerProvider(model.tokenizer), method == "random")
        return provider, method or "finetune"

    def _pretraining(self, kind: str, entry: Pretraining) -> PretrainWordModelJob:
        recipe, vectors = Recipe.of(kind, entry), None
        if kind == "cove":
            text, vectors = self._parallel_text(entry), self._vectors(entry.vectors) if entry.vectors else None
        else:
            text = Split(find_corpus(entry.text, 1, self.base, self.data_dir).paths)
        if kind == "vectors" or (kind == "cove" and not vectors):
            require_package("gensim", "training word vectors")
        return PretrainWordModelJob(f"pretrain {kind} on {text.paths[0].name}", recipe, text, text.identity(), vectors)

    def _vectors(self, name: str) -> ModelProvider:
        named = next((entry for entry in self.study.models if entry.title == name), None)
        if named and named.method not in (None, "vectors-frozen", "vectors-tuned"):
            raise InputError(f"vectors: the entry {name} is not one of word vectors")
        source, method = self._source(named or ModelEntry(name=name, method="vectors-frozen"))
        if source.info or WORD_LEVEL_METHODS[method] != "vectors":
            raise InputError(f"vectors: {name} has no word vectors")
        return source

    def _parallel_text(self, entry: Pretraining) -> Split:
        if entry.target:
            source, target = (require_file(self.base / Path(name).expanduser()) for name in (entry.text, entry.target))
            return Split((source,), targets=(target,))
        if entry.text != ENGLISH_FRENCH:
            raise InputError(f"CoVe learns from translations; give a `target` file, or `text: {ENGLISH_FRENCH}`")
        if self.data_dir and (source := self.data_dir / "ntrex/newstest2019-src.eng.txt").is_file():
            self.notes.append(f"{ENGLISH_FRENCH} is NTREX here, from `data_dir`.")
            return Split((source,), targets=(require_file(source.with_name("newstest2019-ref.fra.txt")),))
        self.notes.append(f"{ENGLISH_FRENCH} is OPUS Books here, from the hub.")
        return Split(hub_files("Helsinki-NLP/opus_books", "en-fr", "train"), ("translation.en",), "translation.fr")


def _top_layer(model: ModelProvider) -> int:
    if isinstance(model.origin, WordModelSource):
        return int(read_description(model.origin.path)["layers"])
    if isinstance(model.origin, PretrainWordModelJob):
        return model.origin.recipe.layers
    return model.info.layers if model.info else 0
