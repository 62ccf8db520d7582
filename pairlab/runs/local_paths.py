"""Take the paths of this machine out of the files that leave it. They name its users, projects and customers."""

import re
from pathlib import Path
from typing import Any

from pairlab.runs.files import is_hub_name

HIDDEN = "(local)"
CONFIG_FILES = ("config.json", "tokenizer_config.json", "processor_config.json")

# The keys of a run's record whose values are always paths, and those whose values are paths or names on the Hub.
_PATH_KEY = re.compile(r"(.*_(file|files|dir|checkpoint)|source)")
_NAME_KEY = re.compile(r"(.*name_or_path|path|teacher|task|dataset_name|hub_model_id)")


def _is_path(key: str, value: str) -> bool:
    if _PATH_KEY.fullmatch(key):
        return True
    if key == "task" and not re.search(r"[/\\]", value):  # a known task, of which there may also be a folder
        return False
    if _NAME_KEY.fullmatch(key):
        return not is_hub_name(value)
    return bool(re.search(r"[/\\]", value))


def _hide(key: str, value: Any, found: set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _hide(name, item, found) for name, item in value.items()}
    if isinstance(value, list):
        return [_hide(key, item, found) for item in value]
    if isinstance(value, str) and _is_path(key, value):
        found.add(value)
        return HIDDEN
    return value


def hide_paths(record: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Return a copy of a run's record without its paths, and those paths."""
    found: set[str] = set()
    hidden = {key: _hide(key, value, found) for key, value in record.items() if key != "hardware"}
    return record | hidden, found


def without_origins(config: Any) -> Any:
    """Return a config without the entries in which transformers notes where it read a model or a vocabulary."""
    if not isinstance(config, dict):
        return config
    kept = {}
    for key, value in config.items():
        is_origin = key.endswith(("name_or_path", "_file", "cache_dir")) and isinstance(value, str)
        if not is_origin:
            kept[key] = without_origins(value)
    return kept


def is_config(path: Path) -> bool:
    """True for the files of a saved model that `without_origins` is for."""
    return path.name in CONFIG_FILES
