"""Keep pairlab working beside a user's own `modeling.py` or `data_utils.py`.

Two of our packages have these common names. Where `import modeling` would give something else, ours is loaded as
`pairlab._modeling`, and the import statements in pairlab's own modules are sent there. The user's imports are not
touched. Where nothing shadows our packages, none of this applies.
"""

import builtins
import importlib.util
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGES = ("modeling", "data_utils")
PRIVATE_PREFIX = "pairlab._"
ROOT = Path(__file__).resolve().parents[1]  # our packages are installed side by side


def _our_file(package: str) -> Path:
    return ROOT / package / "__init__.py"


def _is_shadowed(package: str) -> bool:
    if PRIVATE_PREFIX + package in sys.modules:
        return True
    if not _our_file(package).is_file():
        return False
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # a module of this name was made by hand
        return True
    return spec is None or spec.origin is None or Path(spec.origin).resolve() != _our_file(package).resolve()


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    """Import as Python does, but take a shadowed package from its private name."""
    package = name.partition(".")[0]
    if level or package not in PACKAGES or not _is_shadowed(package):
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = builtins.__import__(PRIVATE_PREFIX + name, fromlist=fromlist)
    if fromlist:
        return module
    return sys.modules[PRIVATE_PREFIX + package]


class _RedirectingLoader(Loader):
    """Runs a module with `_import` behind its import statements."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
        self.loader.exec_module(module)


class _Finder(MetaPathFinder):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname.startswith(PRIVATE_PREFIX):
            package = fullname.removeprefix(PRIVATE_PREFIX)
            if package in PACKAGES:
                return importlib.util.spec_from_file_location(fullname, _our_file(package))
            return None
        if not fullname.startswith("pairlab.") or not any(map(_is_shadowed, PACKAGES)):
            return None
        spec = _find_after(self, fullname, path, target)
        if spec and spec.loader:
            spec.loader = _RedirectingLoader(spec.loader)
        return spec


def _find_after(finder: MetaPathFinder, fullname: str, path: Any, target: Any) -> ModuleSpec | None:
    """Find a module as Python would if `finder` and those before it were not there."""
    for later in sys.meta_path[sys.meta_path.index(finder) + 1 :]:
        spec = later.find_spec(fullname, path, target)
        if spec:
            return spec
    return None


def install() -> None:
    """Watch the imports of pairlab's modules from now on."""
    sys.meta_path.insert(0, _Finder())
