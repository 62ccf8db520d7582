"""The frozen guide of Eq. 3, which embeds the corpus once, into a file that later runs share."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm.auto import tqdm

from data_utils.loading import Data
from modeling import TextProcessor
from modeling.backbones import load_tokenizer
from modeling.encoders import embed, embedding_width
from modeling.sentence_encoder import load_sentence_encoder, stored_length, stored_pooling
from modeling.tokenization import set_prompt
from modeling.unpadded import use_unpadded_layers
from pairlab.inference.batching import in_batches, make_batches
from pairlab.inference.caches import cached_outputs, model_version
from pairlab.inference.precision import Precision
from pairlab.tasks.pretraining.arguments import TEXT_LENGTH, PretrainingArguments
from pairlab.training.arguments import RunArguments
from pairlab.training.tokens import input_length

logger = logging.getLogger(__name__)

SAMPLED_PAIRS = 20_000
BATCH_SIZE = 64


def _write_vectors(
    path: Path, name: str, texts: Sequence[str], processor: TextProcessor, trust: bool, args: RunArguments
) -> None:
    pooling = stored_pooling(name) or "mean"
    encoder = load_sentence_encoder(name, pooling, trust_remote_code=trust).to(args.device).eval()
    if args.uses_fast_path:
        use_unpadded_layers(encoder)
    vectors = np.lib.format.open_memmap(path, "w+", np.float16, (len(texts), embedding_width(encoder.config, pooling)))

    @torch.inference_mode()
    def unit_vectors(batch: Sequence[str]) -> np.ndarray:
        inputs = processor(batch).to(args.device)
        pooled = embed(encoder, inputs["input_ids"], inputs["attention_mask"], pooling)
        return torch.nn.functional.normalize(pooled.float(), dim=-1).cpu().numpy()

    rows_of_text = defaultdict(list)
    for row, text in enumerate(texts):
        rows_of_text[text].append(row)
    split = partial(make_batches, size=BATCH_SIZE, device=args.device, processor=processor)
    compute = partial(Precision(encoder, "auto", name).run_all, unit_vectors)
    with tqdm(desc="guide", total=len(rows_of_text), unit=" texts", disable=args.disable_tqdm) as bar:
        for batch, computed in in_batches(texts, split, compute):
            for text, vector in zip(batch, computed, strict=True):
                vectors[rows_of_text[text]] = vector
            bar.update(len(batch))
    vectors.flush()


def guide_vectors(
    name: str,
    texts: Sequence[str],
    max_length: int,
    cache_dir: str | None,
    trust: bool,
    args: RunArguments,
    prompt: str | None = None,
) -> np.ndarray:
    """Return the guide's unit vector for each text, mapped from disk."""
    length = input_length(min(max_length, stored_length(name) or max_length), name, trust)
    processor = TextProcessor(load_tokenizer(name, trust), length)
    set_prompt(processor.tokenizer, prompt)
    key = ([model_version(name, trust), stored_pooling(name), length, prompt], *texts)
    return cached_outputs(
        "guide", key, cache_dir, lambda path: _write_vectors(path, name, texts, processor, trust, args)
    )


def cosine_quantile(vectors: np.ndarray, quantile: float) -> float:
    """Estimate a quantile of the cosines between different rows, from random pairs."""
    generator = np.random.default_rng(0)
    first = generator.integers(len(vectors), size=SAMPLED_PAIRS)
    second = (first + generator.integers(1, len(vectors), size=SAMPLED_PAIRS)) % len(vectors)
    return float(np.quantile(np.einsum("pg,pg->p", vectors[first], vectors[second], dtype=np.float32), quantile))


def load_guide(method: PretrainingArguments, data: Data, args: RunArguments) -> tuple[np.ndarray | None, float | None]:
    """Return the guide's vector for each row id, and the threshold of Eq. 3. Both are None without a guide."""
    name = method.guide_model_name_or_path
    if not name:
        return None, None
    texts = [row["texts"][0] for rows in data.splits.values() for row in rows]
    length = method.max_seq_length or TEXT_LENGTH
    vectors = guide_vectors(
        name, texts, length, method.guide_cache_dir, method.trust_remote_code, args, method.guide_prompt
    )
    if method.threshold_quantile is None:
        return vectors, method.threshold
    threshold = cosine_quantile(vectors[: len(data.splits["train"])], method.threshold_quantile)
    logger.info(f"--threshold_quantile {method.threshold_quantile} is a threshold of {threshold:.3f}.")
    return vectors, threshold
