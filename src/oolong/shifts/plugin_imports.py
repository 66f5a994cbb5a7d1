"""Giving a plug-in its own copies of the user's modules, so that an edit to one takes effect without a restart."""

import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import ModuleType

from oolong.shifts.plugin_source import local_imports


class PluginImports:
    """The modules that one loaded plug-in has imported, apart from libraries."""

    def __init__(self, plugin: Path) -> None:
        self.folder = str(plugin.parent)
        self.siblings = {str(file) for file in local_imports(plugin, plugin.parent, set())}
        self.own: dict[str, ModuleType] = {}
        # Modules beside the plug-in are loaded again even if the caller has imported them.
        self.hidden = [name for name, module in list(sys.modules.items()) if self._is_sibling(name, module)]

    @contextmanager
    def active(self) -> Iterator[None]:
        """Run plug-in code, which can import from its folder, both when it is loaded and inside its functions."""
        earlier = {name: sys.modules.pop(name) for name in (*self.hidden, *self.own) if name in sys.modules}
        sys.modules.update(self.own)
        count = len(sys.modules)
        wrote_bytecode = sys.dont_write_bytecode
        sys.path.insert(0, self.folder)
        sys.dont_write_bytecode = True  # cached bytecode could hide an edit made within the same second
        try:
            yield
        finally:
            sys.path.remove(self.folder)
            sys.dont_write_bytecode = wrote_bytecode
            if len(sys.modules) > count:
                for name, module in list(sys.modules.items())[count:]:
                    if self._is_sibling(name, module) or _is_users(name, module):
                        self.own[name] = module
            for name in self.own:
                sys.modules.pop(name, None)
            sys.modules.update(earlier)

    def _is_sibling(self, name: str, module: object) -> bool:
        return _file_of(module) in self.siblings and name.partition(".")[0] != "oolong"


def _file_of(module: object) -> str:
    return getattr(module, "__dict__", {}).get("__file__") or ""  # getattr would wake a lazy module


def _is_users(name: str, module: object) -> bool:
    """Whether a module is loose source code, and not part of Python or of an installed package."""
    path = Path(_file_of(module))
    package = name.partition(".")[0]
    if path.suffix != ".py" or package == "oolong" or path.is_relative_to(sysconfig.get_path("stdlib")):
        return False
    return {"site-packages", "dist-packages"}.isdisjoint(path.parts) and not any(metadata.distributions(name=package))
