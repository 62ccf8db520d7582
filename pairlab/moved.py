"""Keep the import paths of earlier releases working."""

import importlib
import pkgutil
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

# A module that is gone, and the one that has its contents now.
MODULES: dict[str, str] = {}

# A function or class that was renamed or moved on its own: old module, then old name, then "new.module:new_name".
# The old module may still exist, be a script, or be in MODULES.
NAMES: dict[str, dict[str, str]] = {
    "run_mine": {"pairs_path": "pairlab.inference.mining_files:pairs_path"},
    "run_report": {"submissions": "pairlab.evaluation.report.files:submissions"},
}


def _serve_old_names(module: ModuleType, names: dict[str, str]) -> None:
    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(names[name])

    vars(module)["__getattr__"] = find


class _LoaderWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _serve_old_names(module, NAMES[self.name])
        super().exec_module(module)


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname in MODULES:
            return ModuleSpec(fullname, self, is_package=True)
        if fullname not in NAMES:
            return None
        for finder in sys.meta_path:
            spec = None if finder is self else finder.find_spec(fullname, path, target)
            if spec and spec.origin:
                spec.loader = _LoaderWithOldNames(fullname, spec.origin)
                return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        old_path = module.__name__
        successor = importlib.import_module(MODULES[old_path])
        if old_path not in NAMES and not hasattr(successor, "__path__"):
            sys.modules[old_path] = successor
            return
        for name, value in vars(successor).items():
            if not name.startswith("__") and name not in NAMES.get(old_path, {}):
                setattr(module, name, value)
        _serve_old_names(module, NAMES.get(old_path, {}))


def install() -> None:
    """Serve the old paths. Nothing is loaded until one of them is used."""
    sys.meta_path.insert(0, _Finder())
    for path in NAMES.keys() & sys.modules.keys():  # a script, which imports pairlab while it is being imported itself
        _serve_old_names(sys.modules[path], NAMES[path])
