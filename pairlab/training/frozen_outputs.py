"""Cache a frozen model's outputs in a file that later runs share."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from huggingface_hub.constants import HF_HOME

from data_utils.atomic import atomic_write
from modeling.backbones import backbone_path, load_config
from modeling.stored_files import require_file
from pairlab.errors import UsageError

logger = logging.getLogger(__name__)


def model_version(name: str, trust_remote_code: bool) -> str:
    """Return a string that changes with the model: its Hub revision, or the files of its folder."""
    folder = Path(backbone_path(name))
    if folder.is_dir():
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return str([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    load_config(name, trust_remote_code)  # says why, if the model cannot be had
    return f"{name}@{require_file(name, 'config.json').parent.name}"  # the cache names this folder by the revision


def cache_folder(given: str | None) -> Path:
    """Return the folder that a flag names for a cache, or else $HF_HOME/pairlab."""
    if given:
        return Path(given).expanduser()
    return Path(HF_HOME) / "pairlab"


def cached_outputs(role: str, key: Iterable[Any], cache_dir: str | None, write: Callable[[Path], None]) -> np.ndarray:
    """Return an array mapped from disk, and compute it first if it is not cached.

    Args:
        role: `guide` or `teacher`, for the file's name and for messages.
        key: All that the array depends on, as JSON data.
        cache_dir: The cache's folder. Default: $HF_HOME/pairlab.
        write: Stores the array at the path that it is given.
    """
    digest = hashlib.sha256()
    for part in key:
        digest.update(json.dumps(part).encode())
    folder = cache_folder(cache_dir)
    path = folder / f"{role}-{digest.hexdigest()[:32]}.npy"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # one process writes, and the others wait
            if path.is_file():
                logger.info(f"Reading the {role}'s outputs from {path}")
            else:
                with atomic_write(path) as temporary:
                    write(temporary)
        return np.load(path, mmap_mode="r")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another --{role}_cache_dir.") from error
