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

# Names that were changed in those modules: old name to new name.
NAMES = {
    "headers": {
        "LOOKED_AT": "HEADER_SEARCH_ROWS",
        "header_place": "find_header_row",
        "known_names": "count_known_names",
    },
    "text_files": {"GUESSED": "DETECTED_ENCODINGS", "MARKS": "BYTE_ORDER_MARKS", "NAME_IT": "ENCODING_HINT"},
}

# Constants that nothing uses any more, with the value that is true of them now.
RETIRED: dict[str, dict[str, object]] = {"text_files": {"RIVALS": ()}}


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, name = fullname.rpartition(".")
        if package == __package__ and name in MODULES:
            return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.rpartition(".")[2]
        successor = importlib.import_module(f".{MODULES[name]}", __package__)
        for old, new in NAMES.get(name, {}).items():
            setattr(successor, old, getattr(successor, new))
        vars(successor).update(RETIRED.get(name, {}))
        sys.modules[module.__name__] = successor


def install() -> None:
    """Serve the old paths. A module is only loaded when it is imported."""
    sys.meta_path.insert(0, _MovedModules())
