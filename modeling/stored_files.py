"""Finding a model's files in its folder or on the Hub, and saying why one cannot be read."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import get_cached_repo_tree, try_to_load_from_cache
from huggingface_hub.errors import CachedRepoTreeNotFoundError, GatedRepoError
from safetensors import SafetensorError
from transformers.utils import cached_file
from transformers.utils import logging as transformers_logging

from .errors import CheckpointError
from .hub import cached_folder, hub_source, loadable

logger = logging.getLogger("pairlab.modeling")

HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")


def hub_options(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Pick the arguments of a `from_pretrained` that say where its files are."""
    return {key: kwargs[key] for key in HUB_OPTIONS if key in kwargs}


def needs_trust(name: object) -> CheckpointError:
    return CheckpointError(f"{name} needs its own code to run. Read that code, then pass --trust_remote_code.")


def _load_error(name: str, part: str, error: Exception) -> CheckpointError:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    reason = lines[0].strip().rstrip(".")
    if "trust_remote_code" in str(error):
        return needs_trust(name)
    if isinstance(error, ImportError):
        message = f"The {part} of {name} needs a package that is not installed: {reason}. Install it."
    elif (Path(name) / "model.onnx").is_file() and part in ("model", "weights"):
        message = f"{name} is an ONNX export, which can only predict. Name the run that it was made from."
    elif Path(name).is_dir():
        message = f"Cannot read the {part} in {name}: {reason}. Name the folder of a finished run or a model."
    elif isinstance(error.__cause__, GatedRepoError):
        message = f"{name} is a gated model. Ask for access on its page on the Hub, and log in with `hf auth login`."
    elif cached_folder(name):  # so the model exists
        message = f"Cannot load the {part} of {name}: {reason}."
    else:
        message = (
            f"Cannot get the {part} of {name!r}: it is no folder here, and the Hub is unreachable or has no "
            "such model. Check the name and the connection, or give the path of a downloaded copy."
        )
    return CheckpointError(message)


@contextmanager
def checkpoint_errors(name: str, part: str) -> Iterator[None]:
    """Turn a failure to load into a CheckpointError. Load reports are silenced: the callers check the weights."""
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    try:
        yield
    except CheckpointError:
        raise
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise _load_error(name, part, error) from error
    finally:
        transformers_logging.set_verbosity(verbosity)


def files_on_hub(name: str) -> list[str]:
    """List a Hub model's files. The list is empty for a folder, and where neither the Hub nor the cache tells."""
    if not hub_source(name):
        return []
    try:
        return [file.path for file in get_cached_repo_tree(name)]
    except CachedRepoTreeNotFoundError:
        return []


def find_file(name: Any, file: str, **where: Any) -> Path | None:
    """Return the local path of one of a model's files, or None if it cannot be had. `where` has `hub_options`."""
    if not where:
        where = hub_source(name)
        listed = files_on_hub(str(name))
        if listed and file not in listed:
            return None
        name = loadable(str(name))
    with checkpoint_errors(str(name), file):
        path = cached_file(
            name,
            file,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
            **where,
        )
    if path is None:
        return None
    return Path(path)


def require_file(name: Any, file: str, **where: Any) -> Path:
    """Return the local path of a file without which the model would give other answers."""
    path = find_file(name, file, **where)
    if path is not None:
        return path
    if Path(name).is_dir():
        raise CheckpointError(f"{name} lacks its {file}. Copy the whole folder again.")
    raise CheckpointError(
        f"Cannot get {file} of {name}, without which it would give other answers. "
        "Run this once with a connection to the Hub, or give the path of a complete copy."
    )


def _may_be_unreachable(name: str, file: str) -> bool:
    """True if a file that was not found may yet be on the Hub."""
    if Path(name).is_dir():
        return False
    if files := files_on_hub(name):
        return file in files
    return "local_files_only" in hub_source(name) and try_to_load_from_cache(name, file) is None


@cache
def _warn_of_unreachable_settings(name: str) -> None:
    logger.warning(
        f"The Hub is unreachable, so the sentence-transformers settings of {name}, if it has any, cannot all be "
        "read. Defaults stand in for them. Run this once with a connection."
    )


def read_json_file(name: str, file: str, required: bool = False) -> Any:
    """Read one of a model's JSON files. A file that is absent and not `required` reads as {}."""
    path = require_file(name, file) if required else find_file(name, file)
    if path is None:
        if _may_be_unreachable(name, file):
            _warn_of_unreachable_settings(name)
        return {}
    with checkpoint_errors(name, file):
        return json.loads(path.read_text("utf-8"))
