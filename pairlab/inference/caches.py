"""Compute a frozen model's outputs once.

`cached_outputs` keeps the array for a whole data set on disk, and `VectorCache` a vector for each text. In both, what
is damaged counts as missing. `SentenceCache` keeps the token states of recent sentences in memory.
"""

import copy
import hashlib
import json
import logging
import os
import re
import sqlite3
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from huggingface_hub.constants import HF_HOME
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from data_utils.atomic import atomic_write, write_text
from modeling.backbones import backbone_path, load_config
from modeling.encoders import IDEMPOTENT_POOLINGS, pool
from modeling.hub import latest_revision
from pairlab.errors import UsageError
from pairlab.runs.checksums import sha256

logger = logging.getLogger(__name__)

PRIVATE = 0o700
CACHE_FILE = re.compile(r"\.?(vectors|guide|teacher)-[0-9a-f]{32}\.")

LOCK_SECONDS = 120  # to wait for another process that is writing
CREATE_TABLE = "CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB, checksum INTEGER)"
# These come from the machine, where SQLite's other errors come from what is in the file.
OUTSIDE_CAUSES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_PERM")

MOST_BYTES = 128 * 2**20
ENTRY_OVERHEAD = 600  # bytes, for the Python objects around a key and a tensor

_lock = threading.Lock()  # not one in each cache, since a model that holds a lock cannot be copied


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


def cached_outputs(
    role: str, key: Iterable[object], cache_dir: str | None, write: Callable[[Path], None]
) -> np.ndarray:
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


def _text_hash(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:16]


@dataclass
class VectorCache:
    """An SQLite file of vectors, each with a checksum that also covers its text's hash."""

    path: Path

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Open the cache for one transaction. If the file turns out to be damaged, delete it and go on."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            with closing(sqlite3.connect(self.path, timeout=LOCK_SECONDS)) as cache, cache:
                yield cache
        except (OSError, sqlite3.Error, UnicodeError) as error:
            if isinstance(error, OSError) or getattr(error, "sqlite_errorname", "").startswith(OUTSIDE_CAUSES):
                raise UsageError(
                    f"Cannot use the cache in {self.path.parent}: {error}. Name another --vector_cache_dir."
                ) from error
            logger.warning(f"The cache {self.path} is damaged, and is begun anew.")
            self.path.unlink(missing_ok=True)

    def read(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the vectors of those texts that the cache has whole."""
        found = {}
        with self._open() as cache:
            cache.execute(CREATE_TABLE)
            for text in texts:
                key = _text_hash(text)
                row = cache.execute("SELECT vector, checksum FROM vectors WHERE text_hash = ?", [key]).fetchone()
                if row and isinstance(row[0], bytes) and zlib.crc32(key + row[0]) == row[1]:
                    found[text] = np.frombuffer(row[0], np.float32)
        return found

    def write(self, vectors: Mapping[str, np.ndarray]) -> None:
        """Store a vector for each text."""
        rows = []
        for text, vector in vectors.items():
            key, content = _text_hash(text), vector.astype(np.float32).tobytes()
            rows.append((key, content, zlib.crc32(key + content)))
        with self._open() as cache:
            cache.execute(CREATE_TABLE)
            cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)


class SentenceCache(nn.Module):
    """Stands in for an encoder, and runs it only on the sentences that it has not seen lately.

        cache = SentenceCache(model.bi_encoder, "mean")
        logits = with_caches(model, [cache])(**batch).logits

    Args:
        wrapped: The encoder. Its attributes can be read through the cache.
        pooling: The pooling that the model applies next. Where it allows, only the pooled vector is stored, and is
            returned as the state of every token.
        known: Entries to share with another cache of the same encoder.
        most_bytes: The size from which entries are dropped. Default: 128 MB.
    """

    def __init__(
        self,
        wrapped: PreTrainedModel,
        pooling: str | None,
        known: OrderedDict[bytes, Tensor] | None = None,
        most_bytes: int | None = None,
    ) -> None:
        super().__init__()
        self.wrapped = wrapped
        self.pooling = pooling if pooling in IDEMPOTENT_POOLINGS else None
        self.known = OrderedDict() if known is None else known
        self.size = sum(map(self._entry_size, self.known))
        self.most_bytes = most_bytes

    def __getattr__(self, name: str) -> Any:
        encoder = super().__getattr__("wrapped")
        return encoder if name == "wrapped" else getattr(encoder, name)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, **inputs: object) -> BaseModelOutput:
        ids, mask = input_ids, attention_mask
        lengths = mask.sum(1).tolist()
        if 0 in lengths:  # a text without tokens has no states to store
            return self.wrapped(input_ids=ids, attention_mask=mask, **inputs)
        keys = [row[:length].tobytes() for row, length in zip(ids.int().cpu().numpy(), lengths, strict=True)]

        with _lock:  # what is taken out here stays in hand, whatever another thread evicts
            found = {key: self.known[key] for key in keys if key in self.known}
        missing = {key: row for row, key in enumerate(keys) if key not in found}
        if missing:
            rows = list(missing.values())
            found.update(zip(missing, self._encode(ids[rows], mask[rows]), strict=True))
        cached = [found[key] for key in keys]

        if self.pooling:
            states = torch.stack(cached).expand(-1, ids.size(1), -1)
        else:
            states = pad_sequence(cached, batch_first=True)
        if not missing or states.isfinite().all():  # else half precision overflowed, and float32 will be tried
            self._remember(found)
        return BaseModelOutput(last_hidden_state=states)

    def _encode(self, ids: Tensor, mask: Tensor) -> list[Tensor]:
        lengths = mask.sum(1).tolist()
        ids = ids[:, : max(lengths)].contiguous()
        mask = mask[:, : max(lengths)].contiguous()
        states = self.wrapped(input_ids=ids, attention_mask=mask).last_hidden_state
        if self.pooling:
            states = pool(states, mask, self.pooling)[:, None]
        return [own[:length].clone() for own, length in zip(states, lengths, strict=True)]

    def _remember(self, entries: dict[bytes, Tensor]) -> None:
        """Make these the newest entries, and drop the oldest ones that no longer fit."""
        with _lock:
            for key, states in entries.items():
                if key not in self.known:
                    self.known[key] = states
                    self.size += self._entry_size(key)
                self.known.move_to_end(key)
            while self.known and self.size > (self.most_bytes or MOST_BYTES):
                oldest = next(iter(self.known))
                self.size -= self._entry_size(oldest)
                del self.known[oldest]

    def _entry_size(self, key: bytes) -> int:
        return len(key) + self.known[key].nbytes + ENTRY_OVERHEAD


def with_caches(model: PreTrainedModel, caches: Sequence[SentenceCache]) -> PreTrainedModel:
    """Return a model that shares the weights of `model`, and calls the caches in place of their encoders.

    `model` itself stays as it is, so whoever calls or trains it gets nothing from a cache.
    """
    stand_ins = {cache.wrapped: cache for cache in caches}
    if model in stand_ins:
        return stand_ins[model]
    view = copy.copy(model)
    view._modules = {name: stand_ins.get(part, part) for name, part in model._modules.items()}
    return view
