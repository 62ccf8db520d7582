"""Write files atomically: a reader sees the old file or the complete new one, never a part."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def temporary_sibling(path: Path) -> Iterator[Path]:
    """Create an empty hidden file in the folder of `path`, and remove it afterwards. The folder is made if needed."""
    temporary = path.with_name(f".{path.name[:60]}.{uuid.uuid4().hex[:8]}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temporary.touch()
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block ends without an error.

        with atomic_write(Path("out/scores.json")) as temporary:
            temporary.write_text("{}")

    The content is synced to disk first. An existing file keeps its permissions, and a symbolic link is followed.

    Args:
        path: The file to create or replace.

    Raises:
        OSError: If the file cannot be written. `path` is then unchanged.
    """
    target = path.resolve()
    with temporary_sibling(target) as temporary:
        mode = temporary.stat().st_mode  # read now, since some libraries replace the file by a private one
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            mode = target.stat().st_mode
        temporary.chmod(mode)
        temporary.replace(target)


def write_text(path: Path, parts: Iterable[str]) -> None:
    """Write the strings in `parts` to `path` atomically, as UTF-8 with Unix line ends."""
    with (
        atomic_write(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
    ):
        file.writelines(parts)
