"""Embed texts with a frozen encoder, and keep each vector on disk for later runs."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from modeling.encoders import embed, embedding_width
from modeling.processing_text import TextProcessor
from pairlab.errors import UsageError
from pairlab.inference.batching import longest_first, make_batches, sample_of
from pairlab.inference.precision import Precision
from pairlab.runtime import HeapWatch

BATCH_SIZE = 32
LOCK_SECONDS = 120  # to wait for another process that is writing to the cache


@dataclass
class FrozenEncoder:
    """A sentence encoder with its cache.

    Attributes:
        model: The encoder, on the device that it is to run on.
        processor: Its tokenizer and length.
        pooling: How it pools token states.
        version: All else that its vectors depend on, as JSON data.
        cache_dir: The folder of the cache, which holds hashes of texts and not the texts.
        precision: The number format to run the encoder in.
    """

    model: Any
    processor: TextProcessor
    pooling: str
    version: Any
    cache_dir: Path
    precision: Precision

    def _open_cache(self) -> sqlite3.Connection:
        identity = json.dumps([self.version, self.pooling, self.processor.max_length, self.precision.wanted])
        self.cache_dir.mkdir(parents=True, exist_ok=True)
        path = self.cache_dir / f"vectors-{hashlib.sha256(identity.encode()).hexdigest()[:32]}.sqlite"
        cache = sqlite3.connect(path, timeout=LOCK_SECONDS)
        cache.execute("CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB)")
        return cache

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        batch = self.processor(texts).to(self.model.device)
        vectors = embed(self.model.eval(), batch["input_ids"], batch["attention_mask"], self.pooling)
        return torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy()

    def _fill(self, cache: sqlite3.Connection, texts: Sequence[str], progress: bool) -> None:
        """Embed and store the texts that the cache lacks. Each batch is kept, so that a stopped run loses little."""
        missing = [text for text in longest_first(texts) if _read(cache, text) is None]
        self.precision.check(self._embed, sample_of(missing))
        watch_heap = HeapWatch()
        with tqdm(desc="Embedding", total=len(missing), delay=1, unit=" texts", disable=not progress) as bar:
            for batch in make_batches(missing, BATCH_SIZE, self.model.device, self.processor):
                vectors = self.precision.run(self._embed, batch)
                rows = zip(map(_text_hash, batch), map(bytes, vectors), strict=True)
                with cache:
                    cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                bar.update(len(batch))
                watch_heap()

    def vectors(self, texts: Sequence[str], progress: bool = True) -> np.ndarray:
        """Return a vector of length 1 for each text: (texts, width)."""
        vectors = np.empty((len(texts), embedding_width(self.model.config, self.pooling)), np.float32)
        try:
            with closing(self._open_cache()) as cache:
                self._fill(cache, texts, progress)
                for row, text in enumerate(texts):
                    vectors[row] = _read(cache, text)
        except (OSError, sqlite3.Error) as error:
            raise UsageError(
                f"Cannot use the cache in {self.cache_dir}: {error}. Delete it, or name another --vector_cache_dir."
            ) from error
        return vectors


def _text_hash(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:16]


def _read(cache: sqlite3.Connection, text: str) -> np.ndarray | None:
    found = cache.execute("SELECT vector FROM vectors WHERE text_hash = ?", [_text_hash(text)]).fetchone()
    if found is None:
        return None
    return np.frombuffer(found[0], np.float32)
