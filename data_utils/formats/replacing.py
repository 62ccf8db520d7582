"""Replace an output file without losing what a person has typed into it.

For each file that it writes, pairlab notes a hash of the content and of the input's name. A file that no longer has
that content has been edited, or is someone else's, and is copied before it is replaced.
"""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..atomic import atomic_write

logger = logging.getLogger(__name__)


def notes_folder() -> Path:
    from huggingface_hub.constants import HF_HOME

    return Path(HF_HOME, "pairlab", "written")


def _path_hash(path: str | Path) -> str:
    return hashlib.sha256(bytes(Path(path).resolve())).hexdigest()


def _content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_as_written(path: Path, source: str | None = None) -> bool:
    """True if the file is just as pairlab wrote it, and with `source`, if it was also made from that input."""
    try:
        content, origin = (notes_folder() / _path_hash(path)).read_text().split()
    except (OSError, ValueError):
        return False
    return content == _content_hash(path) and (source is None or origin == _path_hash(source))


def _keep_copy(path: Path) -> None:
    """Copy `labelled.xlsx` to `labelled.backup-1.xlsx`, or to the first such name that is free."""
    stem, dot, suffixes = path.name.partition(".")
    names = (path.with_name(f"{stem}.backup-{number}{dot}{suffixes}") for number in count(1))
    copy = next(name for name in names if not name.exists())
    shutil.copy2(path, copy)
    logger.warning(f"{path} is not as pairlab wrote it, so its old content is kept in {copy}.")


@contextmanager
def replacing(path: Path, source: str = "") -> Iterator[Path]:
    """Write `path` as `atomic_write` does, but keep a copy of a file there that someone else has written or edited.

    Args:
        path: The file to create or replace.
        source: The input that it is made from.
    """
    with atomic_write(path) as temporary:
        yield temporary
        note = f"{_content_hash(temporary)} {_path_hash(source)}"
        if path.is_file() and path.stat().st_size and not is_as_written(path):
            _keep_copy(path)
    with suppress(OSError):  # without its note, the file is merely copied next time
        notes_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        (notes_folder() / _path_hash(path)).write_text(note)
