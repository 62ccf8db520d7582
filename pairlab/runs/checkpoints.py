"""The checkpoint-* folders of an unfinished run. One counts only once its manifest matches its files."""

import logging
import re
import shutil
from pathlib import Path

from pairlab.runs.checksums import CHECKSUM_FILE, changed_files, write_checksums
from pairlab.runs.files import read_json, write_json

logger = logging.getLogger(__name__)

MANIFEST = "manifest.json"


def checkpoint_path(folder: str | Path, step: int) -> Path:
    """Return the path of the checkpoint after `step`."""
    return Path(folder) / f"checkpoint-{step}"


def all_checkpoints(folder: str | Path) -> list[Path]:
    """List the checkpoints in `folder`, complete or not, oldest first."""
    found = [path for path in Path(folder).glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def _file_sizes(checkpoint: Path) -> dict[str, int]:
    sizes = {}
    for path in checkpoint.rglob("*"):
        if path.is_file() and MANIFEST not in path.name:
            sizes[path.relative_to(checkpoint).as_posix()] = path.stat().st_size
    return sizes


def write_manifest(checkpoint: Path) -> None:
    """Mark a checkpoint as complete, once its files are synced and have checksums, by listing their sizes."""
    write_checksums(checkpoint, [name for name in _file_sizes(checkpoint) if name != CHECKSUM_FILE])
    write_json(checkpoint / MANIFEST, _file_sizes(checkpoint))


def is_complete(checkpoint: Path) -> bool:
    """True if the checkpoint has a manifest, and every file that it lists."""
    try:
        return bool(read_json(checkpoint / MANIFEST).items() <= _file_sizes(checkpoint).items())
    except (OSError, ValueError):
        return False


def is_intact(checkpoint: Path) -> bool:
    """True if the checkpoint is complete, and every file has the bytes that were saved. This reads them all."""
    if not is_complete(checkpoint):
        return False
    try:
        changed = changed_files(checkpoint)
    except ValueError:
        changed = [CHECKSUM_FILE]
    if changed:
        logger.warning(f"{checkpoint / changed[0]} is damaged, so that checkpoint is not used.")
    return not changed


def latest_checkpoint(folder: str | Path) -> Path | None:
    """Find the newest checkpoint that is intact, and whose best-so-far checkpoint is too."""
    for checkpoint in reversed(all_checkpoints(folder)):
        if not is_intact(checkpoint):
            continue
        state = read_json(checkpoint / "trainer_state.json")
        if not state["best_model_checkpoint"] or state["best_global_step"] == state["global_step"]:
            return checkpoint
        if is_intact(checkpoint_path(folder, state["best_global_step"])):
            return checkpoint
    return None


def remove_checkpoints(folder: str | Path, keep_newest: int = 0, best: str | None = None) -> None:
    """Remove all checkpoints but the `best` and the `keep_newest` newest complete ones."""
    checkpoints = all_checkpoints(folder)
    kept = [path for path in reversed(checkpoints) if is_complete(path)][:keep_newest]
    if best is not None:
        kept.append(Path(best))
    for path in checkpoints:
        if path not in kept:
            shutil.rmtree(path)
