"""Embed texts with a frozen encoder, and keep each vector on disk for later runs."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from modeling import load_checkpoint
from modeling.encoders import embedding_width
from modeling.modeling_fewshot import embed_chunks
from modeling.processing_fewshot import encode_chunks
from modeling.processing_text import TextProcessor
from modeling.tokenization import FOLD_CASE
from modeling.unpadded import use_unpadded_layers
from pairlab.inference.batching import in_batches, make_batches
from pairlab.inference.caches import VectorCache, cache_folder, model_version
from pairlab.inference.members import Output
from pairlab.inference.precision import Precision
from pairlab.inference.processes import compute_batches
from pairlab.tasks.classification.arguments import TextModelArguments
from pairlab.tasks.classification.methods import FEWSHOT, METHODS
from pairlab.tasks.methods import ModelAndProcessor, trained_method
from pairlab.training.heads import Targets

BATCH_SIZE = 32
WRITING_SECONDS = 5  # between writes to the cache, each of which waits for the disk


class EncoderSource(NamedTuple):
    """All that it takes to load one of a model's encoders in another process. The `flags` are JSON."""

    name: str
    number: int
    flags: str
    device: str
    fast_path: bool


@dataclass
class FrozenEncoder:
    """A sentence encoder with its cache.

    Attributes:
        model: The encoder, on the device that it is to run on.
        processor: Its tokenizer and length.
        chunks: The most chunks of that length in which a text is read.
        pooling: How it pools token states.
        version: All else that its vectors depend on, as JSON data.
        cache_dir: The folder of the cache, which holds hashes of texts and not the texts. None for the default.
        precision: The number format to run the encoder in.
        present_source: What other processes load it from.
    """

    model: PreTrainedModel
    processor: TextProcessor
    chunks: int
    pooling: str
    version: object
    cache_dir: str | None
    precision: Precision
    present_source: EncoderSource

    def _cache(self, dtype: str) -> VectorCache:
        lengths = [self.processor.max_length, self.chunks]
        identity = json.dumps([self.version, self.pooling, lengths, dtype])
        name = f"vectors-{hashlib.sha256(identity.encode()).hexdigest()[:32]}.sqlite"
        return VectorCache(cache_folder(self.cache_dir) / name)

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        batch = encode_chunks(self.processor.tokenizer, texts, self.processor.max_length, self.chunks)
        ids, mask = (batch[name].to(self.model.device) for name in ("input_ids", "attention_mask"))
        return embed_chunks(self.model, ids, mask, self.pooling).cpu().numpy()

    def compute(
        self, output: Output, sample: Sequence[str], batches: Sequence[Sequence[str]], rows: int
    ) -> Iterator[np.ndarray]:
        """Yield the vectors of some batches of a job's `rows`. Fewer bits are checked on the `sample`."""
        return self.precision.run_all(self._embed, sample, batches, embedded=rows)

    def vectors(self, texts: Sequence[str], progress: bool = True) -> np.ndarray:
        """Return a vector of length 1 for each text: (texts, width). New ones are cached every few seconds."""
        count = len(set(texts))  # with those in the cache, so that it has no say in the number format
        cache = self._cache(self.precision.wanted_for(count))
        found = cache.read(texts)
        missing = [text for text in dict.fromkeys(texts) if text not in found]
        split = partial(make_batches, size=BATCH_SIZE, device=self.model.device, processor=self.processor)
        compute = partial(compute_batches, self, "vectors", job_rows=count)
        unwritten: dict[str, np.ndarray] = {}
        written_at = time.monotonic()
        with tqdm(desc="Embedding", total=len(missing), delay=1, unit=" texts", disable=not progress) as bar:
            for batch, vectors in in_batches(missing, split, compute):
                computed = dict(zip(batch, vectors, strict=True))
                found |= computed
                unwritten |= computed
                bar.update(len(batch))
                if time.monotonic() - written_at > WRITING_SECONDS:
                    cache.write(unwritten)
                    unwritten, written_at = {}, time.monotonic()
        cache.write(unwritten)
        width = embedding_width(self.model.config, self.pooling)
        return np.array([found[text] for text in texts], np.float32).reshape(len(texts), width)


def load_encoders(flags: TextModelArguments) -> ModelAndProcessor:
    """Load the few-shot model that the flags name, or else put their encoders under a head without classes."""
    if trained_method(METHODS, flags) is FEWSHOT:
        return load_checkpoint(str(flags.model_name_or_path), flags.trust_remote_code)
    return FEWSHOT.build(FEWSHOT, flags, Targets(None).settings)


def freeze_encoders(
    flags: TextModelArguments, model: Any, processor: Any, device: str, fast_path: bool
) -> list[FrozenEncoder]:
    """Move the model to a kind of `device`, and give each of its encoders its cache and its number format."""
    model.to(device).eval()
    readers = [
        TextProcessor(processor.tokenizer, processor.max_length),
        TextProcessor(processor.second_tokenizer, processor.second_max_length),
    ]
    first_version = [model_version(str(flags.model_name_or_path), flags.trust_remote_code), flags.prompt]
    versions: list[Any] = [first_version, [first_version, "its second encoder"]]
    if flags.second_model_name_or_path:
        versions[1] = [model_version(flags.second_model_name_or_path, flags.trust_remote_code), None]
    names = [str(flags.model_name_or_path), str(flags.second_model_name_or_path or flags.model_name_or_path)]
    encoders = []
    for number, encoder in enumerate(model.encoders):
        frozen = FrozenEncoder(
            encoder,
            readers[number],
            processor.chunks,
            model.config.poolings[number],
            [versions[number], flags.num_layers, readers[number].tokenizer.init_kwargs.get(FOLD_CASE)],
            flags.vector_cache_dir,
            Precision(encoder, flags.dtype or "auto", names[number]),
            EncoderSource(names[number], number, json.dumps(asdict(flags)), device, fast_path),
        )
        encoders.append(frozen)
    if fast_path:
        use_unpadded_layers(model)
    return encoders


def load_frozen_encoder(source: EncoderSource) -> FrozenEncoder:
    """Load an encoder as the first process has."""
    flags = TextModelArguments(**json.loads(source.flags))
    return freeze_encoders(flags, *load_encoders(flags), source.device, source.fast_path)[source.number]
