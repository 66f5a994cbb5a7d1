"""The inputs of an alignment method, as the commands `align` and `adapt` are given them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oolong.align.base import AlignmentMethod
from oolong.align.methods import METHODS, make_method
from oolong.common.errors import InputError
from oolong.data.corpus import read_raw_text


def checked_method(name: str, options: dict[str, Any], has_source: bool, encoding: str | None) -> AlignmentMethod:
    """Build an alignment method, and check that the inputs that it needs were given."""
    fields = METHODS[name].model_fields if name in METHODS else {}
    if "dictionary" in fields and "dictionary" not in options:
        raise InputError(f"{name} needs a bilingual word list; give one with --dictionary")
    if "encoding" in fields:
        options = options | {"encoding": encoding}
    method = make_method(name, options).located(Path.cwd())
    if "source" in method.reads and not has_source:
        raise InputError(f"{name} needs text in the model's own language; give some with --source")
    return method


def read_texts(paths: Iterable[Path], encoding: str | None) -> list[str]:
    """Return the passages of all the files. None of the files may be empty."""
    texts = []
    for path in paths:
        passages = [text for text in read_raw_text(path, encoding) if text]
        if not passages:
            raise InputError(f"{path}: the file has no text")
        texts += passages
    return texts
