"""Embed texts with a frozen encoder, and keep each vector on disk for later runs."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from modeling.encoders import embedding_width
from modeling.modeling_fewshot import embed_chunks
from modeling.processing_fewshot import encode_chunks
from modeling.processing_text import TextProcessor
from pairlab.inference.batching import in_batches, make_batches
from pairlab.inference.caches import VectorCache
from pairlab.inference.precision import Precision

BATCH_SIZE = 32


@dataclass
class FrozenEncoder:
    """A sentence encoder with its cache.

    Attributes:
        model: The encoder, on the device that it is to run on.
        processor: Its tokenizer and length.
        chunks: The most chunks of that length in which a text is read.
        pooling: How it pools token states.
        version: All else that its vectors depend on, as JSON data.
        cache_dir: The folder of the cache, which holds hashes of texts and not the texts.
        precision: The number format to run the encoder in.
    """

    model: PreTrainedModel
    processor: TextProcessor
    chunks: int
    pooling: str
    version: object
    cache_dir: Path
    precision: Precision

    def _cache(self, dtype: str) -> VectorCache:
        lengths = [self.processor.max_length, self.chunks]
        identity = json.dumps([self.version, self.pooling, lengths, dtype])
        return VectorCache(self.cache_dir / f"vectors-{hashlib.sha256(identity.encode()).hexdigest()[:32]}.sqlite")

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        batch = encode_chunks(self.processor.tokenizer, texts, self.processor.max_length, self.chunks)
        ids, mask = (batch[name].to(self.model.device) for name in ("input_ids", "attention_mask"))
        return embed_chunks(self.model.eval(), ids, mask, self.pooling).cpu().numpy()

    def vectors(self, texts: Sequence[str], progress: bool = True) -> np.ndarray:
        """Return a vector of length 1 for each text: (texts, width). Each batch is cached as soon as it is done."""
        count = len(set(texts))  # with those in the cache, so that it has no say in the number format
        cache = self._cache(self.precision.wanted_for(count))
        found = cache.read(texts)
        missing = [text for text in dict.fromkeys(texts) if text not in found]
        split = partial(make_batches, size=BATCH_SIZE, device=self.model.device, processor=self.processor)
        compute = partial(self.precision.run_all, self._embed, embedded=count)
        with tqdm(desc="Embedding", total=len(missing), delay=1, unit=" texts", disable=not progress) as bar:
            for batch, vectors in in_batches(missing, split, compute):
                computed = dict(zip(batch, vectors, strict=True))
                cache.write(computed)
                found |= computed
                bar.update(len(batch))
        width = embedding_width(self.model.config, self.pooling)
        return np.array([found[text] for text in texts], np.float32).reshape(len(texts), width)
