"""Keep earlier import paths working: `data_utils.tables` is the module `data_utils.formats.tables`."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Old path to new path, both below this package.
MODULES = {
    "cells": "formats.cells",
    "delimited": "formats.delimited",
    "headers": "formats.headers",
    "json_rows": "formats.json_rows",
    "limits": "formats.limits",
    "parquet": "formats.parquet",
    "sheets": "formats.sheets",
    "tables": "formats.tables",
    "text_files": "formats.text_files",
    "writers": "formats.writers",
}


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, name = fullname.rpartition(".")
        if package == __package__ and name in MODULES:
            return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.rpartition(".")[2]
        sys.modules[module.__name__] = importlib.import_module(f".{MODULES[name]}", __package__)


def install() -> None:
    """Serve the old paths. A module is only loaded when it is imported."""
    sys.meta_path.insert(0, _MovedModules())
