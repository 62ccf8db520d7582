"""Run a PyTorch model behind a predictor."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import BatchEncoding, PreTrainedConfig

from modeling import TextProcessor, load_checkpoint
from modeling.activations import output_activation
from modeling.backbones import backbone_path, load_config, load_tokenizer
from modeling.base import is_pairlab_config
from modeling.classifier import Classifier
from modeling.encoders import embed
from modeling.sentence_encoder import load_sentence_encoder, sentence_length, stored_pooling
from modeling.unpadded import UnpaddedDebertaLayers, UnpaddedLayers, use_unpadded_layers
from modeling.words import LONGEST_TEXT
from pairlab.inference.batching import Examples, Item, make_batches
from pairlab.inference.caches import SentenceCache, with_caches
from pairlab.inference.errors import InferenceError
from pairlab.inference.members import BATCH_SIZE, Member, Output
from pairlab.inference.precision import Precision
from pairlab.runs.files import RUN_FILE

COUNTING_BATCH_SIZE = 256  # for models that count words and have no tokenizer

_shortcut_lock = threading.Lock()


def is_encoder(name: str, config: PreTrainedConfig) -> bool:
    """True if `name` is a plain encoder, without a head."""
    if is_pairlab_config(config):
        return not config.has_head
    if any(architecture.endswith("ForSequenceClassification") for architecture in config.architectures or ()):
        return False
    # A run has trained a head, even if its config no longer names the architecture.
    is_supervised_run = backbone_path(name) == name and (Path(name) / RUN_FILE).is_file()
    return not is_supervised_run


class Checkpoint(Member):
    """A PyTorch model. With `stock` it runs as it was saved, without the fast path or the sentence cache."""

    def __init__(
        self, name: str, device: str | None, trust_remote_code: bool, stock: bool = False, dtype: str = "float32"
    ) -> None:
        config = load_config(name, trust_remote_code)
        super().__init__(name, config, is_encoder(name, config))
        self.trust_remote_code = trust_remote_code
        self._pooled_only = True
        if self.encoder_only:
            self._load_encoder()
        else:
            self._load_with_head()
            self.activation = output_activation(name, config)
        try:
            self.model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()
        except (RuntimeError, AssertionError) as error:
            raise InferenceError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}") from error

        self.precision = Precision(self.model, dtype, name)
        self.caches: list[SentenceCache] = []
        self._first_token_layers: list[UnpaddedLayers] = []
        self._deberta_layers: list[UnpaddedDebertaLayers] = []
        self._kept_positions: dict[Any, torch.Tensor] = {}
        self._running_batches = 0
        if not stock:
            self._install_fast_path(config)

    def _load_encoder(self) -> None:
        name, trust = self.name, self.trust_remote_code
        self.pooling = stored_pooling(name) or "mean"
        self.model = self.encoder = load_sentence_encoder(name, self.pooling, None, trust, normalize=True)
        self.processor = self.reader = TextProcessor(load_tokenizer(name, trust), sentence_length(name, trust))

    def _load_with_head(self) -> None:
        self.model, self.processor = load_checkpoint(self.name, self.trust_remote_code)
        part = self.model.sentence_encoder() if isinstance(self.model, Classifier) else None
        if part:
            self.encoder, self.pooling, prefix, self._pooled_only = part
            tokenizer = getattr(self.processor, f"{prefix}tokenizer")
            self.reader = TextProcessor(tokenizer, getattr(self.processor, f"{prefix}max_length"))

    def _install_fast_path(self, config: PreTrainedConfig) -> None:
        use_unpadded_layers(self.model)
        for module in self.model.modules():
            if isinstance(module, UnpaddedLayers) and module.first_token_only:
                self._first_token_layers.append(module)
            if isinstance(module, UnpaddedDebertaLayers):
                self._deberta_layers.append(module)
        if self.reader and self.texts == 2:
            self.caches.append(SentenceCache(self.encoder, self.pooling if self._pooled_only else None))
        if getattr(config, "siamese", False):
            self.caches.append(SentenceCache(self.model.cross_encoder, config.pooling))
        self._count_batches(0)

    def _count_batches(self, change: int) -> None:
        with _shortcut_lock:
            self._running_batches += change
            for layers in self._first_token_layers:
                layers.first_token_only = self._running_batches > 0
            for deberta in self._deberta_layers:
                deberta.kept_positions = self._kept_positions if self._running_batches else None

    @contextmanager
    def _shortcuts(self) -> Iterator[None]:
        """Let the last layer skip the tokens that the head ignores, and DeBERTa reuse its projected positions.

        Whoever calls `model` directly gets all tokens, and may change its weights.
        """
        self._count_batches(+1)
        try:
            yield
        finally:
            self._count_batches(-1)

    def batches(self, output: Output, items: Sequence[Item], size: int | None) -> list[Sequence[Item]]:
        processor = self.reader if output == "vectors" else self.processor
        default = BATCH_SIZE if hasattr(processor, "tokenizer") else COUNTING_BATCH_SIZE
        return make_batches(items, size or default, self.model.device, processor)

    def inputs_for(self, output: Output, examples: Examples) -> Any:
        if output == "vectors":
            return self.reader([text for (text,) in examples])
        return self.model_inputs(examples)

    def count_tokens(self, output: Output, examples: Examples) -> list[int]:
        if output == "vectors" or hasattr(self.processor, "tokenizer"):
            return super().count_tokens(output, examples)
        return [len(" ".join(texts).split()) for texts in examples]

    def count_cut(self, examples: Examples, output: Output = "values") -> int:
        if output == "vectors" or hasattr(self.processor, "tokenizer"):
            return super().count_cut(examples, output)
        return sum(max(map(len, texts)) > LONGEST_TEXT for texts in examples)  # it counts words

    def compute(
        self, output: Output, sample: Sequence[Item], batches: Sequence[Sequence[Item]], rows: int
    ) -> Iterator[np.ndarray]:
        if output == "vectors":
            return self.precision.run_all(self.vectors, sample, batches, embedded=rows)
        return self.precision.run_all(
            partial(self.values, cached=False),
            sample,
            batches,
            probabilities=bool(self.classes),
            cached=self.values if self.caches else None,
        )

    @torch.inference_mode()
    def logits(self, batch: BatchEncoding, cached: bool = False) -> np.ndarray:
        model = with_caches(self.model, self.caches) if cached else self.model
        with self._shortcuts():
            output = model(**batch.to(self.model.device))
        logits = torch.hstack([output.logits, output.familiarity]) if self.marks_unfamiliar else output.logits
        return logits.float().cpu().numpy()

    @torch.inference_mode()
    def vectors(self, texts: Sequence[str], cached: bool = False) -> np.ndarray:
        assert self.reader
        encoder = with_caches(self.encoder, self.caches) if cached else self.encoder
        batch = self.reader(texts).to(self.model.device)
        with self._shortcuts():
            vectors = embed(encoder, batch["input_ids"], batch["attention_mask"], self.pooling)
        return vectors.float().cpu().numpy()
