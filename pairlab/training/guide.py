"""The frozen guide of Eq. 3: it embeds the corpus once, into a file that later runs share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm.auto import tqdm

from modeling import TextProcessor
from modeling.backbones import load_encoder, load_tokenizer
from modeling.encoders import embed
from modeling.sentence_encoder import stored_pooling
from modeling.unpadded import use_unpadded_layers
from pairlab.training.arguments import RunArguments
from pairlab.training.frozen_outputs import cached_outputs, model_version
from pairlab.training.steps import input_length

SAMPLED_PAIRS = 20_000


@torch.inference_mode()
def _write_vectors(path: Path, name: str, texts: Sequence[str], length: int, trust: bool, args: RunArguments) -> None:
    encoder = load_encoder(name, trust_remote_code=trust).to(args.device).eval()
    use_unpadded_layers(encoder)
    processor, pooling = TextProcessor(load_tokenizer(name, trust), length), stored_pooling(name) or "mean"
    vectors = np.lib.format.open_memmap(path, "w+", np.float16, (len(texts), encoder.config.hidden_size))
    order = np.argsort([len(text) for text in texts], kind="stable")
    for start in tqdm(range(0, len(texts), 64), desc="guide", disable=args.disable_tqdm):
        chosen = order[start : start + 64]
        batch = processor([texts[index] for index in chosen]).to(args.device)
        pooled = embed(encoder, batch["input_ids"], batch["attention_mask"], pooling)
        vectors[chosen] = torch.nn.functional.normalize(pooled, dim=-1).cpu().numpy()
    vectors.flush()


def guide_vectors(
    name: str, texts: Sequence[str], max_length: int, cache_dir: str | None, trust: bool, args: RunArguments
) -> np.ndarray:
    """A unit vector for each text, mapped from disk."""
    length = input_length(max_length, name, trust)
    key = ([model_version(name, trust), length], *texts)
    return cached_outputs("guide", key, cache_dir, lambda path: _write_vectors(path, name, texts, length, trust, args))


def cosine_quantile(vectors: np.ndarray, quantile: float) -> float:
    """The cosine that this share of random pairs of different rows stays below."""
    generator = np.random.default_rng(0)
    first = generator.integers(len(vectors), size=SAMPLED_PAIRS)
    second = (first + generator.integers(1, len(vectors), size=SAMPLED_PAIRS)) % len(vectors)
    return float(np.quantile(np.einsum("pg,pg->p", vectors[first], vectors[second], dtype=np.float32), quantile))
