"""Calls that map a new vocabulary onto a model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.align.base import AlignmentMethod
from oolong.align.methods import METHODS, make_method
from oolong.api.paths import PathLike, Texts, named_digests, paths_of
from oolong.common.errors import InputError, unknown_name
from oolong.common.files import check_empty
from oolong.data.corpus import read_raw_text
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenizer import TokenizerSource
from oolong.report.adaptation import Adapted
from oolong.training.hardware import choose_hardware

if TYPE_CHECKING:
    from oolong.align.id_files import Alignment

ADAPTING_STEPS = 200


def align_ids(
    model: PathLike,
    target_ids: PathLike,
    out: PathLike | None = None,
    *,
    source: Texts = (),
    method: str = "decipher",
    tokenizer: PathLike | None = None,
    seed: int = 42,
    **options: Any,
) -> "Alignment":
    """Map the ids in a file to the model's, and write the table to `out`. `options` are the method's."""
    chosen = _method(method, options, bool(source))
    if not chosen.reads or "truth" in chosen.reads:
        raise InputError(f"{method} finds no map from text; it is for a study's `repairs`")
    if not chosen.blind and tokenizer is None:
        raise InputError(f"{method} reads the tokens' spelling; name their tokenizer with --tokenizer")
    if out is not None:
        inputs = [Path(target_ids), *paths_of(source)]
        if Path(out).is_dir() or any(Path(out).resolve() == path.resolve() for path in inputs):
            raise InputError(f"{out}: this is a folder or an input; give --map a new file")
        Path(out).parent.mkdir(parents=True, exist_ok=True)

    from oolong.align import id_files

    text, source_text = id_files.read_ids(Path(target_ids)), _read(source)
    new = None if tokenizer is None else TokenizerSource(_borrowed(tokenizer).location).load()
    found = id_files.align_ids(_source(model).load(), text, chosen, source_text, new, seed)
    if out is not None:
        found.write(Path(out))
    return found


def adapt(
    model: PathLike,
    text: Texts,
    out: PathLike,
    *,
    tokenizer: PathLike | None = None,
    vocabulary_size: int | None = None,
    source: Texts = (),
    methods: Sequence[str] = (),
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 42,
    **options: Any,
) -> Adapted:
    """Move a model to the language of `text`, and write it to `out`. Each method takes those `options` that it has."""
    if (steps is not None and minutes is not None) or not 0 <= (steps or minutes or 0) < 1e9:
        raise InputError("give --steps or --minutes, not both, and zero or more")
    if vocabulary_size is not None and (tokenizer is not None or vocabulary_size < 300):
        raise InputError("--vocabulary-size is 300 or more, and only for a trained tokenizer, without --tokenizer")
    chosen = _applicable([methods] if isinstance(methods, str) else methods, options, bool(source))

    from oolong.align import adapt as adapting

    folder, texts, source_text = Path(out).absolute(), _read(text), _read(source)
    check_empty(folder)
    origin = _source(model)
    start, taken = origin.load(), None
    if not start.has_lm_head:
        raise InputError(f"{model} has no language-model head to judge or train it by; choose a checkpoint with one")
    if tokenizer is not None:
        borrowed = _borrowed(tokenizer)
        taken = (TokenizerSource(borrowed.location) if start.causal else borrowed).load()
    adaptation = adapting.Adaptation(start, texts, source_text, chosen, choose_hardware(), seed)
    adapted, record = adaptation.run(taken, vocabulary_size, ADAPTING_STEPS if steps is None else steps, minutes)
    inputs = {
        "model": os.fspath(model),
        "revision": origin.location.revision,
        "tokenizer": "trained" if tokenizer is None else os.fspath(tokenizer),
        "text": named_digests(text),
        "source": named_digests(source),
        "seed": seed,
        "hardware": vars(adaptation.hardware),
    }
    return Adapted(folder, adapting.write(adapted, inputs | record, folder))


def _method(name: str, options: dict[str, Any], has_source: bool) -> AlignmentMethod:
    if name == "wechsel" and "dictionary" not in options:
        raise InputError("wechsel needs a bilingual word list; give one with --dictionary")
    method = make_method(name, options).located(Path.cwd())
    if "source" in method.reads and not has_source:
        raise InputError(f"{name} needs text in the model's own language; give some with --source")
    return method


def _applicable(names: Sequence[str], options: dict[str, Any], has_source: bool) -> list[AlignmentMethod]:
    """The methods that were named, or else all that the inputs allow. No input goes unused."""
    known = [name for name in METHODS if name != "oracle"]
    if not names:
        lacking = set() if has_source else {"decipher", "vecmap", "frequency"}
        names = [name for name in known if name not in lacking and (name != "wechsel" or "dictionary" in options)]
    methods = []
    for name in dict.fromkeys(names):
        if name not in known:
            raise unknown_name("method", name, known)
        own = {key: value for key, value in options.items() if key in METHODS[name].model_fields}
        methods.append(_method(name, own, has_source))
    for key in options.keys() - {key for method in methods for key in method.model_fields_set}:
        raise InputError(f"none of the methods to try takes `{key}`; leave it out, or give what its method needs")
    return methods


def _source(model: PathLike) -> ModelSource:
    source = ModelSource(locate(os.fspath(model), Path.cwd()))
    if source.info.family == "seq2seq":
        raise InputError(f"{model} is an encoder-decoder; this needs an encoder or a causal model")
    return source


def _borrowed(tokenizer: PathLike) -> TokenizerSource:
    return TokenizerSource.borrow(os.fspath(tokenizer), Path.cwd())


def _read(texts: Texts) -> list[str]:
    lines = []
    for path in paths_of(texts):
        if not (own := [text for text in read_raw_text(path) if text]):
            raise InputError(f"{path}: the file has no text")
        lines += own
    return lines
