"""Record the SHA-256 of a folder's files, to tell later whether one has been damaged."""

import hashlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from pairlab.errors import UsageError
from pairlab.runs.files import read_json, write_json

logger = logging.getLogger(__name__)

CHECKSUM_FILE = "checksums.json"
WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin", "*.onnx")


def sha256(path: Path) -> str:
    """Return the checksum of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[str]:
    """List all files below `folder`, by their paths within it."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def weights_checksum(folder: Path) -> str:
    """Return a short checksum of the weights in a model's folder."""
    paths = sorted(path for pattern in WEIGHT_FILES for path in folder.glob(pattern))
    return hashlib.sha256("".join(map(sha256, paths)).encode()).hexdigest()[:12]


def write_checksums(folder: Path, names: Iterable[str]) -> None:
    """Sync the files `names` to disk, and then record their checksums in `folder`."""
    checksums = {}
    for name in names:
        with (folder / name).open("rb+") as file:
            os.fsync(file.fileno())
        checksums[name] = sha256(folder / name)
    write_json(folder / CHECKSUM_FILE, checksums)


def read_checksums(folder: Path) -> dict[str, str]:
    """Return the recorded checksum of each file. What release 0.1 saved has none."""
    if not (folder / CHECKSUM_FILE).is_file():
        return {}
    return read_json(folder / CHECKSUM_FILE)


def changed_files(folder: Path) -> list[str]:
    """List the recorded files that are missing, or are no longer as they were saved."""
    changed = []
    for name, checksum in read_checksums(folder).items():
        if not (folder / name).is_file() or sha256(folder / name) != checksum:
            changed.append(name)
    return changed


def verify_model(folder: Path) -> None:
    """Refuse a saved model that has lost a file, or in which one has changed. An edited config.json gets a warning."""
    for name in changed_files(folder):
        if name.endswith(".py"):  # pairlab runs its installed code
            continue
        if not (folder / name).is_file():
            raise UsageError(f"{folder} lacks its {name}. Copy the whole folder again.")
        if name != "config.json":
            raise UsageError(
                f"{folder / name} is not as the run saved it. Copy the folder again or, if you changed the file "
                f"yourself, delete {CHECKSUM_FILE} beside it."
            )
        read_json(folder / name)  # refuses a file that is damaged and not just edited
        logger.warning(f"{folder / name} has been changed since the run saved it.")
