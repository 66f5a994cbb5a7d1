"""Hash the code that a user's shift depends on, so that editing it runs the shift's jobs again."""

import ast
import functools
import hashlib
import inspect
import io
import os
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from oolong.common.cache import file_digest
from oolong.common.hashing import Hash, digest, files_behind

Function = Callable[..., Any]


def is_marked(function: object) -> bool:
    """Whether the function was decorated with `@oolong.shift`."""
    return hasattr(function, "oolong_shift")


def source_of(function: Function) -> tuple[str, tuple[Path, ...]]:
    """Return a hash of the function's code, and the files whose paths occur in that code.

    The hash covers the function's module, without comments and without the other shifts that it does not use. It also
    covers the modules imported from the same folder.
    """
    function = inspect.unwrap(function)
    path = Path(function.__code__.co_filename)
    namespace = function.__globals__
    body = ast.parse(path.read_bytes()).body
    functions = (node for node in body if isinstance(node, ast.FunctionDef) and node.name != function.__name__)
    unused = {node.name: node for node in functions if is_marked(namespace.get(node.name))}  # the other shifts
    kept = [node for node in body if node not in unused.values()]
    for node in kept:  # the list grows, so shifts that are used indirectly are kept too
        kept += [unused.pop(name.id) for name in ast.walk(node) if isinstance(name, ast.Name) and name.id in unused]
    imported = sorted(local_imports(path, path.parent, set()) - {path})
    data_files = _named_files([*kept, *(ast.parse(file.read_bytes()) for file in imported)], path.parent)
    code = digest(function.__name__, [ast.unparse(node) for node in kept], [*map(file_digest, imported)])
    return Hash.of_files(code, files_behind([code, file_digest(path)])), data_files


def content_digest(function: Function) -> str:
    """Return a hash of a function's compiled code, and of the values and the other functions that it refers to."""
    seen: dict[int, int] = {}

    def content(value: Any) -> object:
        if isinstance(value, types.CodeType):  # without its file and line numbers, which change with a notebook's cells
            return [value.co_code.hex(), value.co_names, value.co_varnames, content(value.co_consts)]
        if inspect.isfunction(value) and value.__module__ in (function.__module__, inspect.unwrap(function).__module__):
            if id(value) in seen:
                return seen[id(value)]
            seen[id(value)] = len(seen)
            used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return content([value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), cells, used])
        if _is_cached(value):
            return content(value.__wrapped__)
        if isinstance(value, set | frozenset):
            return sorted(digest(content(item)) for item in value)
        if isinstance(value, list | tuple | dict):
            return [*map(content, value.items() if isinstance(value, dict) else value)]
        if isinstance(value, str | bytes | int | float | None):
            return repr(value)
        return value.__name__ if inspect.ismodule(value) else hashlib.sha256(cloudpickle.dumps(value)).hexdigest()

    return digest(content(function))


def pickled(value: object) -> bytes:
    """Pickle a value for another process, with the code of any functions that it can't import."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """cloudpickle saves a function under `functools.cache` by its name, which a worker can't find in a notebook."""

    def reducer_override(self, value: Any) -> Any:
        if _is_cached(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _is_cached(value: object) -> bool:
    return hasattr(type(value), "cache_info")


def _cached(function: Function, parameters: dict[str, Any]) -> Function:
    return functools.lru_cache(**parameters)(function)


def _names(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _named_files(code: list[ast.AST], folder: Path) -> tuple[Path, ...]:
    """Return the files that string literals name, such as a word list, relative to `folder` or the current one."""
    constants = (node.value for tree in code for node in ast.walk(tree) if isinstance(node, ast.Constant))
    paths = (base / value for value in constants if isinstance(value, str) for base in (folder, Path.cwd()))
    # Path.is_file would raise for a string too long to be a name.
    return tuple(dict.fromkeys(path.resolve() for path in paths if os.path.isfile(path)))  # noqa: PTH113


def local_imports(path: Path, folder: Path, seen: set[Path]) -> set[Path]:
    """Add to `seen` the files in `folder` that the module at `path` may import, directly or not, and return it."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            for part in {part for name in names for part in name.split(".") if part.isidentifier()}:
                package = (folder / part).rglob("*.py") if (folder / part).is_dir() else []
                for file in (folder / f"{part}.py", *package):
                    if file.is_file() and file not in seen:
                        seen.add(file)
                        local_imports(file, folder, seen)
    return seen
