"""The frozen guide of Eq. 3: it embeds the corpus once, into a file that later runs share."""

import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from huggingface_hub.constants import HF_HOME
from tqdm.auto import tqdm

from modeling import TextProcessor
from modeling.backbones import backbone_path, load_config, load_encoder, load_tokenizer
from modeling.encoders import embed
from modeling.sentence_encoder import stored_pooling
from modeling.unpadded import use_unpadded_layers
from pairlab.training.arguments import RunArguments
from pairlab.training.errors import UsageError
from pairlab.training.steps import input_length

logger = logging.getLogger(__name__)

SAMPLED_PAIRS = 20_000


def _cache_key(name: str, texts: Sequence[str], max_length: int, trust_remote_code: bool) -> str:
    """Changes with the texts and with the guide: its Hub revision, or the files of its folder."""
    folder = Path(backbone_path(name))
    if folder.is_dir():
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        version = str([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    else:
        version = f"{name}@{getattr(load_config(name, trust_remote_code), '_commit_hash', None)}"
    digest = hashlib.sha256(json.dumps([version, max_length]).encode())
    for text in texts:
        digest.update(json.dumps(text).encode())
    return digest.hexdigest()[:32]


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
    folder = Path(cache_dir).expanduser() if cache_dir else Path(HF_HOME) / "pairlab"
    path = folder / f"guide-{_cache_key(name, texts, length, trust)}.npy"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # one process writes, and the others wait
            if path.is_file():
                logger.info(f"Reading the guide's vectors from {path}")
            else:
                _write_vectors(path.with_suffix(".partial"), name, texts, length, trust, args)
                path.with_suffix(".partial").replace(path)
        return np.load(path, mmap_mode="r")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another --guide_cache_dir.") from error


def cosine_quantile(vectors: np.ndarray, quantile: float) -> float:
    """The cosine that this share of random pairs of different rows stays below."""
    generator = np.random.default_rng(0)
    first = generator.integers(len(vectors), size=SAMPLED_PAIRS)
    second = (first + generator.integers(1, len(vectors), size=SAMPLED_PAIRS)) % len(vectors)
    return float(np.quantile(np.einsum("pg,pg->p", vectors[first], vectors[second], dtype=np.float32), quantile))
