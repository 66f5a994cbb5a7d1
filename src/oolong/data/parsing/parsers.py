"""Dependency parsing with Stanza or spaCy. Neither library is imported until a text is parsed."""

import functools
import importlib.util
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import platformdirs

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, unknown_name
from oolong.common.hashing import digest
from oolong.common.versions import result_version
from oolong.data.parsing.clearnlp import to_universal
from oolong.data.text.words import ROOT, Word, tree_word

Parse = Callable[[Sequence[str]], list[list[Word]]]  # returns, for each text, the words of all its sentences

DEFAULT_PARSER = "stanza"
_STANZA_PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse")


@dataclass(frozen=True)
class Parser:
    """An installed dependency parser. Calling it loads the model on first use, and parses a batch of texts."""

    library: str
    model: str  # a language for Stanza; a package or folder for spaCy
    revision: str  # a hash of the library's version and the model's files

    def identity(self) -> dict[str, Any]:
        """Return the values that identify this parser in job keys and in the cache."""
        return {"library": self.library, "revision": self.revision, "version": result_version("parse")}

    def __call__(self, texts: Sequence[str]) -> list[list[Word]]:
        normalized = [" ".join(text.split()) for text in texts]
        parse = _load_stanza(self.model) if self.library == "stanza" else _load_spacy(self.model)
        trees = iter(parse([text for text in normalized if text]) if any(normalized) else [])
        return [next(trees) if text else [] for text in normalized]


def check_parser_name(name: str) -> str:
    if (library := name.partition(":")[0]) not in ("stanza", "spacy"):
        raise unknown_name("parser", library, ["stanza", "spacy"])
    return name


def find_parser(name: str, base: Path, language: str | None = None) -> Parser:
    """Locate the installed parser named `stanza`, `stanza:LANGUAGE`, `spacy` or `spacy:MODEL`.

    `language` is the language of the text, if it is known. If the parser is missing, raise `InputError` with the
    command that installs it.
    """
    library, _, model = check_parser_name(name).partition(":")
    if library == "stanza":
        model = language or model or "en"
        install = f"pip install stanza && python -c \"import stanza; stanza.download('{model}')\""
        files = _stanza_files(model)
    else:
        model = model or "en_core_web_sm"
        install = f"pip install spacy && python -m spacy download {model}"
        if language and not Path(model).name.startswith(f"{language}_"):
            raise InputError(f"spaCy's {model} is not for the language '{language}'; use `parser: stanza`")
        if (base / model).is_dir():
            model = str((base / model).resolve())
        files = _spacy_files(model)
    if not files or importlib.util.find_spec(library) is None:
        other = "spacy" if library == "stanza" else "stanza"
        remedy = f"give CoNLL-U files, choose the parser {other}, or run: {install}"
        raise InputError(f"trees are needed, but the parser {library} ({model}) is not installed; {remedy}")
    return Parser(library, model, digest(metadata.version(library), [file_digest(path) for path in files]))


def _stanza_files(language: str) -> list[Path]:
    """Return Stanza's model files for a language, or an empty list if its parser is not installed."""
    if importlib.util.find_spec("stanza") is None:
        return []
    folder = _stanza_folder() / {"zh": "zh-hans"}.get(language, language)
    files = sorted(path for part in _STANZA_PROCESSORS for path in folder.glob(f"{part}/*.pt"))
    return files if any(path.parent.name == "depparse" for path in files) else []


def _stanza_folder() -> Path:
    if configured := os.environ.get("STANZA_RESOURCES_DIR"):
        return Path(configured)
    # Stanza keeps a cache for each version of its models; asking it would import torch.
    cache = Path(platformdirs.user_cache_dir("stanza", "StanfordNLP"))
    minor = ".".join(metadata.version("stanza").split(".")[:2])
    return max(cache.glob(f"{minor}.*/resources"), default=Path.home() / "stanza_resources")


def _spacy_files(model: str) -> list[Path]:
    """Return the weights and configuration files of a spaCy package or folder, or an empty list if it is missing."""
    if Path(model).is_absolute():
        folder = Path(model)
    elif model.isidentifier() and (spec := importlib.util.find_spec(model)) and spec.origin:
        folder = Path(spec.origin).parent
    else:
        return []
    names = ("model", "config.cfg", "tokenizer")
    return sorted(path for path in folder.rglob("*") if path.name in names and path.is_file())


@functools.cache
def _load_stanza(language: str) -> Parse:
    import stanza

    # Stanza adds the `mwt` (multiword token) processor by itself for the languages that have one.
    processors = "tokenize,pos,lemma,depparse"
    folder = str(_stanza_folder())
    # On the CPU, so that the trees don't depend on the device, and no GPU memory is held while other jobs train.
    options = {"download_method": None, "verbose": False, "use_gpu": False}
    pipeline = stanza.Pipeline(language, dir=folder, processors=processors, **options)
    return lambda texts: [stanza_words(document) for document in pipeline.bulk_process(list(texts))]


def stanza_words(document: Any) -> list[Word]:
    """Convert a Stanza document to words, with positions and heads counted from the start of the document."""
    words: list[Word] = []
    for number, sentence in enumerate(document.sentences):
        start = len(words)
        for word in sentence.words:
            head = start + word.head - 1 if word.head else ROOT
            labels = (label or "_" for label in (word.upos, word.deprel, word.lemma, word.feats))
            words.append(tree_word(word.text, len(words), number, head, *labels))
    return words


@functools.cache
def _load_spacy(model: str) -> Parse:
    import spacy

    pipeline = spacy.load(model)
    if not pipeline.has_pipe("parser"):
        raise InputError(f"spaCy's {model} has no dependency parser; choose another model")
    clearnlp = "pobj" in pipeline.get_pipe("parser").labels
    return lambda texts: [spacy_words(document, clearnlp) for document in pipeline.pipe(texts, batch_size=64)]


def spacy_words(document: Any, clearnlp: bool) -> list[Word]:
    """Convert a spaCy document to words. If `clearnlp` is set, convert its trees to Universal Dependencies."""
    words = []
    for number, sentence in enumerate(document.sents):
        if clearnlp:
            arcs = to_universal(sentence)
        else:
            arcs = [(t.pos_, ROOT if t.head == t else t.head.i - sentence.start, t.dep_.lower()) for t in sentence]
        for token, (upos, head, deprel) in zip(sentence, arcs, strict=True):
            head = ROOT if head == ROOT else sentence.start + head
            words.append(tree_word(token.text, token.i, number, head, upos, deprel, token.lemma_, str(token.morph)))
    return words
