"""The checkpoint-* folders of an unfinished run. One counts only once its manifest matches its files."""

import re
import shutil
from pathlib import Path

from pairlab.evaluation.records import read_json, write_json

MANIFEST = "manifest.json"


def checkpoint_path(folder: str | Path, step: int) -> Path:
    return Path(folder) / f"checkpoint-{step}"


def all_checkpoints(folder: str | Path) -> list[Path]:
    """Oldest first, whole or not."""
    found = [path for path in Path(folder).glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(found, key=lambda path: int(path.name.partition("-")[2]))


def _file_sizes(checkpoint: Path) -> dict[str, int]:
    return {
        path.relative_to(checkpoint).as_posix(): path.stat().st_size for path in checkpoint.rglob("*") if path.is_file()
    }


def seal(checkpoint: Path) -> None:
    sizes = _file_sizes(checkpoint)
    write_json(checkpoint / MANIFEST, {name: size for name, size in sizes.items() if MANIFEST not in name})


def is_whole(checkpoint: Path) -> bool:
    try:
        return bool(read_json(checkpoint / MANIFEST).items() <= _file_sizes(checkpoint).items())
    except (OSError, ValueError):
        return False


def latest_checkpoint(folder: str | Path) -> Path | None:
    """The newest checkpoint that is whole, and whose best-so-far checkpoint is too."""
    for checkpoint in reversed(all_checkpoints(folder)):
        if is_whole(checkpoint):
            state = read_json(checkpoint / "trainer_state.json")
            if not state["best_model_checkpoint"] or is_whole(checkpoint_path(folder, state["best_global_step"])):
                return checkpoint
    return None


def remove_checkpoints(folder: str | Path, keep_newest: int = 0, best: str | None = None) -> None:
    """Remove all but the best and the newest whole checkpoints."""
    checkpoints = all_checkpoints(folder)
    kept = [path for path in reversed(checkpoints) if is_whole(path)][:keep_newest]
    for path in checkpoints:
        if path not in kept and (best is None or path != Path(best)):
            shutil.rmtree(path)
