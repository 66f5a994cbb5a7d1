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
    kinds = {name: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for name, kind in features.items()}
    return columns, {name: kind["names"] for name, kind in kinds.items() if isinstance(kind.get("names"), list)}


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
