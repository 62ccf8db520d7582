"""Cache a frozen model's outputs in a file that later runs share."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from huggingface_hub.constants import HF_HOME

from data_utils.atomic import atomic_write, write_text
from modeling.backbones import backbone_path, load_config
from modeling.hub import latest_revision
from pairlab.errors import UsageError
from pairlab.runs.checksums import sha256

logger = logging.getLogger(__name__)

PRIVATE = 0o700
CACHE_FILE = re.compile(r"\.?(vectors|guide|teacher)-[0-9a-f]{32}\.")


def model_version(name: str, trust_remote_code: bool) -> str:
    """Return a string that changes with the model: its Hub revision, or the files of its folder."""
    if Path(name).is_dir():
        files = sorted(path for path in Path(backbone_path(name)).rglob("*") if path.is_file())
        return str([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    load_config(name, trust_remote_code)  # says why, if the model cannot be had
    return f"{name}@{latest_revision(name)}"


def _own_folder(folder: Path, is_default: bool) -> Path:
    """Choose the folder to close to other users: `folder` itself, unless they may need it."""
    if not hasattr(os, "getuid"):  # on Windows, a user's own folders are private already
        return folder
    own_name = f"pairlab-{os.getuid()}"
    status = folder.stat()
    if status.st_uid != os.getuid():
        return folder.with_name(own_name) if is_default else folder / own_name
    others = [path for path in folder.iterdir() if not CACHE_FILE.match(path.name)]
    if is_default or not others or status.st_mode & 0o777 == PRIVATE:
        return folder
    for path in set(folder.iterdir()) - set(others):
        with suppress(OSError):  # it may be another user's
            path.chmod(0o600)
    return folder / own_name


def cache_folder(given: str | None) -> Path:
    """Make and return a folder for caches that only this user can read: the `given` one, or else $HF_HOME/pairlab.

    A folder that is another user's, or holds other things too, keeps its permissions. A new one takes its place.
    """
    folder = Path(given).expanduser() if given else Path(HF_HOME) / "pairlab"
    try:
        folder.mkdir(PRIVATE, parents=True, exist_ok=True)
        folder = _own_folder(folder, is_default=not given)
        folder.mkdir(PRIVATE, exist_ok=True)
        folder.chmod(PRIVATE)
    except OSError as error:
        remedy = "Name another folder for the cache" if given else "Set HF_HOME to a folder that you can write to"
        raise UsageError(f"Cannot keep a private cache in {folder}: {error.strerror}. {remedy}.") from error
    return folder


def _is_intact(path: Path) -> bool:
    with suppress(OSError):
        return path.with_suffix(".sha256").read_bytes() == sha256(path).encode()
    return False


def cached_outputs(role: str, key: Iterable[Any], cache_dir: str | None, write: Callable[[Path], None]) -> np.ndarray:
    """Return an array mapped from disk, and compute it first if it is not cached, or is damaged.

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
        with FileLock(path.with_suffix(".lock")):  # one process writes, and the others wait
            if _is_intact(path):
                logger.info(f"Reading the {role}'s outputs from {path}")
            else:
                with atomic_write(path) as temporary:
                    write(temporary)
                write_text(path.with_suffix(".sha256"), [sha256(path)])
        return np.load(path, mmap_mode="r")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another --{role}_cache_dir.") from error
