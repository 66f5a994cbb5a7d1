"""All that a user's shift depends on, so that an edit to any of it runs its jobs again."""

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
    return hasattr(function, "oolong_shift")


def source_of(function: Function) -> tuple[str, tuple[Path, ...]]:
    """A hash of its code, and the files that this names.

    The code is its module, less comments and the other shifts that it doesn't use, and the local modules imported.
    """
    function = inspect.unwrap(function)
    path, namespace = Path(function.__code__.co_filename), function.__globals__
    body = ast.parse(path.read_bytes()).body
    others = {
        node.name: node
        for node in body
        if isinstance(node, ast.FunctionDef) and node.name != function.__name__ and is_marked(namespace.get(node.name))
    }
    kept = [node for node in body if node not in others.values()]
    for node in kept:
        kept += [others.pop(name.id) for name in ast.walk(node) if isinstance(name, ast.Name) and name.id in others]
    imported = sorted(local_imports(path, path.parent, set()) - {path})
    named = _named_files([*kept, *(ast.parse(file.read_bytes()) for file in imported)], path.parent)
    return digest(function.__name__, [ast.unparse(node) for node in kept], [*map(file_digest, imported)]), named


def _named_files(code: list[ast.AST], folder: Path) -> tuple[Path, ...]:
    """Those whose path stands in the code, such as a word list, from its folder or from the current one."""
    constants = (node.value for each in code for node in ast.walk(each) if isinstance(node, ast.Constant))
    paths = (base / value for value in constants if isinstance(value, str) for base in (folder, Path.cwd()))
    # Path.is_file would raise for a string too long to be a name.
    return tuple(dict.fromkeys(path.resolve() for path in paths if os.path.isfile(path)))  # noqa: PTH113


def local_imports(path: Path, folder: Path, found: set[Path]) -> set[Path]:
    """The files in `folder` that the module at `path` may import, directly or not."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            for part in {part for name in names for part in name.split(".") if part.isidentifier()}:
                package = (folder / part).rglob("*.py") if (folder / part).is_dir() else []
                for file in (folder / f"{part}.py", *package):
                    if file.is_file() and file not in found:
                        found.add(file)
                        local_imports(file, folder, found)
    return found
