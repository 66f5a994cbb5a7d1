"""The task kinds by name. Every `TaskKind` that a module of this package defines is one."""

import importlib
import inspect
import pkgutil

from oolong.common.errors import unknown_name
from oolong.tasks import kinds
from oolong.tasks.kinds.base import TaskKind


def find_kinds() -> dict[str, TaskKind]:
    found = {}
    for entry in pkgutil.iter_modules(kinds.__path__, f"{kinds.__name__}."):
        for _, member in inspect.getmembers(importlib.import_module(entry.name), inspect.isclass):
            if issubclass(member, TaskKind) and "name" in vars(member):
                found[member.name] = member()
    return found


KINDS = find_kinds()


def get_kind(name: str) -> TaskKind:
    if name not in KINDS:
        raise unknown_name("task kind", name, KINDS)
    return KINDS[name]
