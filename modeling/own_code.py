"""Backbones that come with their own code, as newer GTE, Jina and Nomic models do.

A checkpoint that holds such a backbone holds a copy of its code too, in a subfolder that the backbone's config names
under `own_code`. That code runs only with `trust_remote_code`.
"""

import hashlib
import inspect
import shutil
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig, PreTrainedModel
from transformers.dynamic_module_utils import get_class_from_dynamic_module, get_relative_import_files
from transformers.utils import TRANSFORMERS_DYNAMIC_MODULE_NAME

from .stored_files import needs_trust, require_file

# The model class of each such backbone that this process has loaded, by the name of its subfolder.
_model_classes: dict[str, Any] = {}


class UnloadedConfig(PreTrainedConfig):
    """Holds the entries of a backbone's config until its code may be run."""

    entries: dict[str, Any] | None = None


def is_from_folder(cls: type) -> bool:
    """True for a class that transformers imported from a model's files."""
    return cls.__module__.startswith(f"{TRANSFORMERS_DYNAMIC_MODULE_NAME}.")


def _reference(cls: type) -> str:
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"


def _source_files(*classes: type) -> list[Path]:
    files: dict[str, Path] = {}
    for cls in filter(is_from_folder, classes):
        source = inspect.getfile(cls)
        for path in map(Path, [source, *get_relative_import_files(source)]):
            files[path.name] = path
    return [files[name] for name in sorted(files)]


def record_own_code(encoder: PreTrainedModel) -> None:
    """Note in a loaded encoder's config which code it runs on, if that is its own."""
    model_class = type(encoder)
    config_class = type(encoder.config)
    if not is_from_folder(model_class):
        return
    files = _source_files(model_class, config_class)
    digest = hashlib.sha256(model_class.__name__.encode())
    for path in files:
        digest.update(path.read_bytes())
    folder = f"backbone_{digest.hexdigest()[:12]}"
    _model_classes[folder] = model_class
    encoder.config.own_code = {
        "folder": folder,
        "files": [path.name for path in files],
        "model": _reference(model_class),
        "config": _reference(config_class) if is_from_folder(config_class) else None,
    }


def own_model_class(config: PreTrainedConfig) -> Any:
    """Return the model class of a backbone with its own code, and None for any other."""
    if isinstance(config, UnloadedConfig):
        raise needs_trust("This model's backbone")
    if not hasattr(config, "own_code"):
        return None
    return _model_classes[config.own_code["folder"]]


def save_own_code(config: PreTrainedConfig, checkpoint: Path) -> None:
    """Copy a backbone's own code, if it has any, into its subfolder of `checkpoint`."""
    model_class = own_model_class(config)
    if model_class is None:
        return
    folder = checkpoint / Path(config.own_code["folder"]).name
    folder.mkdir(parents=True, exist_ok=True)
    for path in _source_files(model_class, type(config)):
        shutil.copyfile(path, folder / path.name)


def load_own_code(config: PreTrainedConfig, name: Any, trust_remote_code: bool, **where: Any) -> None:
    """Import the code of each backbone in the config of the checkpoint `name`, and build that backbone's config."""
    for key in config.sub_configs:
        nested = getattr(config, key)
        if not isinstance(nested, UnloadedConfig) or nested.entries is None:
            continue
        if not trust_remote_code:
            raise needs_trust(name)
        code = nested.entries["own_code"]
        paths = [require_file(name, f"{code['folder']}/{file}", **where) for file in code["files"]]
        folder = paths[0].parent
        model_class = get_class_from_dynamic_module(code["model"], folder)
        _model_classes[code["folder"]] = model_class
        config_class = model_class.config_class
        if code["config"]:
            config_class = get_class_from_dynamic_module(code["config"], folder)
        setattr(config, key, config_class(**nested.entries))


def point_to_saved_code(model: PreTrainedModel) -> None:
    """Make a stock-format model's `auto_map` name the files that are saved with it, not another repository's."""
    if not is_from_folder(type(model)):
        return
    saved = {path.stem for path in _source_files(type(model), type(model.config))}
    auto_map = {}
    for auto_class, reference in getattr(model.config, "auto_map", {}).items():
        local = reference.rpartition("--")[2]
        if local.partition(".")[0] in saved:
            auto_map[auto_class] = local
    model.config.auto_map = auto_map
