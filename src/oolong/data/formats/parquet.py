"""Reading Parquet files."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet as pq

from oolong.common.errors import InputError, first_line


def read_schema(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """Return the column names, and the class names of each column that the datasets library stored as integers."""
    with _as_input_error(path):
        schema = pq.read_schema(path)
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        columns = schema.names
    return columns, {name: names for name, feature in features.items() if (names := _class_names(feature))}


def _class_names(feature: Any) -> list[str] | None:
    """Return the names of a `ClassLabel` feature, which may be nested in a list or a sequence."""
    if isinstance(feature, list):
        return _class_names(feature[0]) if feature else None
    if not isinstance(feature, dict):
        return None
    return feature["names"] if isinstance(feature.get("names"), list) else _class_names(feature.get("feature"))


def read_rows(path: Path) -> Iterator[tuple[Any, ...]]:
    with _as_input_error(path), pq.ParquetFile(path) as file:
        for batch in file.iter_batches(4096):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


@contextlib.contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: not a complete Parquet file ({first_line(error)}); write it again") from None
