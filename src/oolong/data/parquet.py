"""Parquet files."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet as pq

from oolong.common.errors import InputError, first_line


def read_schema(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """The columns, and the names of any classes that the datasets library stored as numbers."""
    with _reading(path):
        schema = pq.read_schema(path)
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        columns = schema.names
    return columns, {name: names for name, kind in features.items() if (names := _class_names(kind))}


def _class_names(kind: Any) -> list[str] | None:
    if isinstance(kind, list):
        return _class_names(kind[0]) if kind else None
    if not isinstance(kind, dict):
        return None
    return kind["names"] if isinstance(kind.get("names"), list) else _class_names(kind.get("feature"))


def read_rows(path: Path) -> Iterator[tuple[Any, ...]]:
    with _reading(path), pq.ParquetFile(path) as file:
        for batch in file.iter_batches(4096):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: not a whole Parquet file ({first_line(error)}); write it again") from None
