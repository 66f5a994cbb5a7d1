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
from oolong.jobs.pretrain_word_model import PretrainWordModelJob, WordStart
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenizer import TokenizerSource
from oolong.models.transfer import WORD_LEVEL_METHODS, TransferMethod
from oolong.models.wordlevel.source import WordModelSource, read_description
from oolong.pretraining.recipe import FORMAT, RECORD, Recipe
from oolong.tasks.split import Split

LORA_RANK = 8
ENGLISH_FRENCH = "english-french"


@dataclass(frozen=True, eq=False)
class ResolvedModel:
    title: str
    source: ModelSource | WordStart
    transfer: TransferMethod

    @property
    def transformer(self) -> ModelSource | None:
        return self.source if isinstance(self.source, ModelSource) else None

    @functools.cached_property
    def pretraining(self) -> dict[str, Any] | None:
        """Its record, if `oolong pretrain` made it."""
        origin = self.source.location.folder if isinstance(self.source, ModelSource) else self.source.origin
        folder = origin.path if isinstance(origin, WordModelSource) else origin
        return (
            read_versioned_json(folder / RECORD, FORMAT)
            if isinstance(folder, Path) and (folder / RECORD).exists()
            else None
        )

    @property
    def family(self) -> str:
        return self.transformer.info.family if self.transformer else "words"

    @property
    def tokenizer(self) -> TokenizerSource | None:
        return self.transformer.tokenizer if self.transformer else None

    @property
    def max_length(self) -> int | None:
        return self.transformer.info.max_length if self.transformer else None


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

    def _source(self, entry: ModelEntry) -> tuple[ModelSource | WordStart, str]:
        name, method = entry.name or "scratch", entry.method
        if entry.pretrain and method:
            with error_prefix(f"{entry.title}: pretrain"):
                return WordStart(entry.title, self._pretraining(WORD_LEVEL_METHODS[method], entry.pretrain)), method
        path = self.base / Path(name).expanduser()
        if method == "scratch" or (name == "scratch" and not method and not path.exists()):
            if name != "scratch" and (path.exists() or "/" in name):
                raise InputError(f"{name}: the method scratch uses no model; for random weights, the method is random")
            return WordStart("scratch", None), "scratch"
        if found := WordModelSource.at(path):
            fitting = [each for each, kind in WORD_LEVEL_METHODS.items() if kind == found.kind]
            if method not in (None, *fitting):
                raise InputError(f"{name} holds {found.kind}, so its method is {' or '.join(fitting)}, not {method}")
            return WordStart(str(found.path), found), method or fitting[0]
        if method in WORD_LEVEL_METHODS:
            raise InputError(f"{path}: for {method}, name a file of vectors or a folder from `oolong pretrain`")
        model = ModelSource(locate(name, self.base, entry.revision))
        if model.info.family == "seq2seq" and method == "frozen":
            raise InputError(f"{name} is an encoder-decoder, which answers in text; `frozen` is for other models")
        return model, method or "finetune"

    def _pretraining(self, kind: str, entry: Pretraining) -> PretrainWordModelJob:
        recipe, vectors = Recipe.of(kind, entry), None
        if kind == "cove":
            text, vectors = self._parallel_text(entry), self._vectors(entry.vectors) if entry.vectors else None
        else:
            text = Split(find_corpus(entry.text, 1, self.base, self.data_dir).paths)
        if kind == "vectors" or (kind == "cove" and not vectors):
            require_package("gensim", "training word vectors")
        return PretrainWordModelJob(f"pretrain {kind} on {text.paths[0].name}", recipe, text, text.identity(), vectors)

    def _vectors(self, name: str) -> WordStart:
        named = next((entry for entry in self.study.models if entry.title == name), None)
        if named and named.method not in (None, "vectors-frozen", "vectors-tuned"):
            raise InputError(f"vectors: the entry {name} is not one of word vectors")
        source, method = self._source(named or ModelEntry(name=name, method="vectors-frozen"))
        if not isinstance(source, WordStart) or WORD_LEVEL_METHODS[method] != "vectors":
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


def _top_layer(source: ModelSource | WordStart) -> int:
    if isinstance(source, ModelSource):
        return source.info.layers
    if isinstance(source.origin, WordModelSource):
        return int(read_description(source.origin.path)["layers"])
    return source.origin.recipe.layers if source.origin else 0
