"""Hash the code that a user's shift depends on, so that editing it runs the shift's jobs again."""

import ast
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.hashing import digest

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
    path, namespace = Path(function.__code__.co_filename), function.__globals__
    body = ast.parse(path.read_bytes()).body
    functions = (node for node in body if isinstance(node, ast.FunctionDef) and node.name != function.__name__)
    unused = {node.name: node for node in functions if is_marked(namespace.get(node.name))}  # the other shifts
    kept = [node for node in body if node not in unused.values()]
    for node in kept:  # the list grows, so shifts that are used indirectly are kept too
        kept += [unused.pop(name.id) for name in ast.walk(node) if isinstance(name, ast.Name) and name.id in unused]
    imported = sorted(local_imports(path, path.parent, set()) - {path})
    data_files = _named_files([*kept, *(ast.parse(file.read_bytes()) for file in imported)], path.parent)
    return digest(function.__name__, [ast.unparse(node) for node in kept], [*map(file_digest, imported)]), data_files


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
