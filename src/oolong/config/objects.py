"""Lets a study that is written in Python hold tables, loaded models and functions.

Tables and models are saved into the store, under a hash of their content, and the study then names those files. So they
give the scores that the files would, and reach other processes as files do.
"""

import copy
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, first_line
from oolong.common.files import follow_umask
from oolong.common.hashing import digest
from oolong.config.entries import SplitEntry
from oolong.shifts.condition import named_functions
from oolong.shifts.plugins import shift_name

INPUTS = "inputs"  # a folder of the store


class PythonObjects:
    """Replaces the objects in a study's values. `functions` collects the shifts, which stay in memory."""

    def __init__(self, store: Path) -> None:
        self.folder = store / INPUTS
        self.functions: list[Callable[..., Any]] = []

    def replace_in(self, values: dict[str, Any]) -> None:
        if "conditions" in values:
            values["conditions"] = named_functions(values["conditions"], self._name)
        if isinstance(factors := values.get("factors"), dict):
            values["factors"] = {name: named_functions(levels, self._name) for name, levels in factors.items()}
        if "models" in values:
            models = values["models"]
            is_list = isinstance(models, list) and not _is_model_pair(models)
            values["models"] = [*map(self._model, models)] if is_list else self._model(models)
        if "tasks" in values:
            tasks = values["tasks"]
            values["tasks"] = [*map(self._task, tasks)] if isinstance(tasks, list) else self._task(tasks)

    def _name(self, function: Callable[..., Any]) -> str:
        self.functions.append(function)
        return shift_name(function)

    def _task(self, entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        # One table that is given for both becomes one file, which says that its rows are scored on purpose. An
        # evaluation set is named after its file, so those are written first.
        files: dict[int, str] = {}
        return entry | {key: self._splits(entry[key], key, files) for key in ("eval", "train") if key in entry}

    def _splits(self, value: Any, name: str, files: dict[int, str]) -> Any:
        """Replace each table in a `train` or an `eval`: one split, a list of them, or splits by name.

        `files` has the file of each of the task's tables so far, by the table's `id`.
        """
        if _is_table(value):
            if id(value) not in files:
                files[id(value)] = str(self._saved(lambda folder: _write_table(value, folder, name)))
            return files[id(value)]
        if isinstance(value, list):
            return [self._splits(each, f"{name}-{i}", files) for i, each in enumerate(value, 1)]
        if isinstance(value, dict):
            return {key: self._splits(each, name, files) for key, each in value.items()}
        return value

    def _model(self, entry: Any) -> Any:
        """Replace a (model, tokenizer) pair, or the `model` and `tokenizer` of an entry, by a folder."""
        if _is_model_pair(entry) or _can_be_saved(entry):
            entry = {"name": entry}
        given: Any = entry.get("model", entry.get("name")) if isinstance(entry, dict) else None
        if not (_is_model_pair(given) or _can_be_saved(given)):
            return entry
        model, tokenizer = given if _is_model_pair(given) else [given, entry.get("tokenizer")]
        if not (hasattr(model, "config") and _can_be_saved(tokenizer)):
            raise InputError("models: give a loaded model with its tokenizer, as (model, tokenizer)")
        if hasattr(model, "peft_config"):
            raise InputError("models: this model has an adapter; give what its merge_and_unload() returns")

        def write(folder: Path) -> Path:
            from oolong.models.quiet import quiet_transformers

            with quiet_transformers():
                model.save_pretrained(folder)
                _without_call_settings(tokenizer).save_pretrained(folder)
            return folder

        options = {key: value for key, value in entry.items() if key not in ("model", "tokenizer")}
        name = entry["name"] if isinstance(entry.get("name"), str) else model.name_or_path or type(model).__name__
        label = f"{name} ({entry['method']})" if entry.get("method") else name
        return {"label": label} | options | {"name": str(self._saved(write))}

    def _saved(self, write: Callable[[Path], Path]) -> Path:
        """Call `write` on a new folder, name that by its content, and return where the written path now is."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as temporary:
            scratch = Path(temporary) / "new"
            scratch.mkdir()
            written = write(scratch).relative_to(scratch)
            follow_umask(scratch)
            folder = self.folder / _folder_digest(scratch)
            if not folder.is_dir() or _folder_digest(folder) != folder.name:
                shutil.rmtree(folder, ignore_errors=True)
                scratch.rename(folder)
        return folder / written


def _without_call_settings(tokenizer: Any) -> Any:
    """A tokenizer keeps the padding and truncation of its last call, and would save them."""
    tokenizer = copy.deepcopy(tokenizer)
    if hasattr(tokenizer, "backend_tokenizer"):
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.no_truncation()
    return tokenizer


def _folder_digest(folder: Path) -> str:
    return digest([(path.name, file_digest(path)) for path in sorted(folder.iterdir()) if path.is_file()])


def _can_be_saved(value: object) -> bool:
    return hasattr(value, "save_pretrained")


def _is_model_pair(value: Any) -> bool:
    is_pair = isinstance(value, list) and len(value) == 2
    return is_pair and all(map(_can_be_saved, value)) and not hasattr(value[1], "config")


def _is_table(value: Any) -> bool:
    """Whether it is a DataFrame, a Dataset, or a list of rows rather than of splits."""
    if not isinstance(value, list):
        return hasattr(value, "to_parquet")
    return bool(value) and all(isinstance(row, Mapping) and row.keys() - SplitEntry.model_fields for row in value)


def _write_table(table: Any, folder: Path, name: str) -> Path:
    if hasattr(type(table), "with_format"):  # a Dataset; Parquet keeps the names of its classes
        if not hasattr(table, "__len__") or table.format["type"] == "custom":
            raise InputError(f"tasks: {name} is streamed or has a transform; give its rows, as list(dataset)")
        import pyarrow.parquet as pq

        pq.write_table(table.with_format("arrow")[:], folder / f"{name}.parquet")
        return folder / f"{name}.parquet"
    if not isinstance(table, list):
        if not table.columns.is_unique:
            raise InputError(f"tasks: two columns of {name} share a name; rename one")
        table = table.astype(object).where(table.notna(), None).to_dict("records")
    try:
        lines = [json.dumps(row, ensure_ascii=False, default=_plain_value) + "\n" for row in table]
        (folder / f"{name}.jsonl").write_text("".join(lines), "utf-8")
    except (TypeError, ValueError) as error:
        raise InputError(f"tasks: {name} can't be saved ({first_line(error)}); give its columns plain values") from None
    return folder / f"{name}.jsonl"


def _plain_value(value: Any) -> Any:
    """Convert a NumPy value to Python's. Anything else, such as a date, becomes its text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
