"""One model behind a predictor: a classifier, a scorer or a sentence encoder. It computes one batch at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from modeling import TextProcessor, load_checkpoint
from modeling.activations import SOFTMAX, build_activation, output_activation
from modeling.backbones import backbone_path, load_config, load_tokenizer
from modeling.base import PairlabConfig
from modeling.classifier import Classifier
from modeling.encoders import embed
from modeling.sentence_encoder import load_sentence_encoder, sentence_length, stored_pooling
from modeling.tokenization import set_prompt
from modeling.unpadded import UnpaddedLayers, use_unpadded_layers
from pairlab.evaluation.decision import DecisionRule
from pairlab.evaluation.records import label_names
from pairlab.inference.errors import InferenceError
from pairlab.inference.sentence_cache import SentenceCache
from pairlab.runs.files import RUN_FILE

Examples = Sequence[tuple[str, ...]]

_shortcut_lock = threading.Lock()


class Member:
    """What a predictor needs from a model, whether PyTorch or onnxruntime runs it.

    Attributes:
        name: The model's folder or Hub name.
        encoder_only: True for a plain sentence encoder, which scores a pair by the cosine of its embeddings.
        classes: The names of the classes, or None if the model gives a score.
        positive: The positive class of a binary classifier.
        texts: The number of texts in one example, or None if the model does not say.
        rule: The stored decision rule.
        activation: The name of the function that turns logits into probabilities or a score.
        prompt: The prompt that was given in place of the model's own, or None.
        reader: Tokenizes the inputs of `vectors`. None if the model gives no sentence embeddings.
    """

    model: Any
    processor: Any
    reader: TextProcessor | None = None

    def __init__(self, name: str, config: Any, encoder_only: bool) -> None:
        self.name = name
        self.encoder_only = encoder_only
        self.texts: int | None = 2
        self.classes: list[str] | None = None
        self.positive: str | None = None
        self.rule = DecisionRule()
        self.activation = "Identity"
        self.prompt: str | None = None
        if not encoder_only:
            self.texts = getattr(config, "texts_per_example", None)
            self.classes = label_names(config)
        if self.classes:
            self.activation = SOFTMAX
            self.positive = getattr(config, "positive_label", None)
            self.rule = DecisionRule(**(getattr(config, "decision_rule", None) or {}))

    @property
    def gives_tags(self) -> bool:
        """True if a row can have any number of the classes."""
        return bool(self.classes) and self.activation != SOFTMAX

    def use_prompt(self, prompt: str | None) -> None:
        """Put `prompt` before each text that a sentence encoder reads. None keeps the model's own."""
        if prompt is None:
            return
        if not self.encoder_only:
            raise InferenceError(f"{self.name} keeps the prompt that it was trained with. Leave out --prompt.")
        set_prompt(self.processor.tokenizer, prompt)
        self.prompt = prompt

    def logits(self, batch: Any) -> np.ndarray:
        """Run the model on a batch from its processor."""
        raise NotImplementedError

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Compute a sentence embedding for each text."""
        raise NotImplementedError

    def values(self, examples: Examples) -> np.ndarray:
        """Compute probabilities of shape (examples, classes), or scores of shape (examples, 1)."""
        if self.encoder_only:
            vectors = unit(self.vectors([text for example in examples for text in example]))
            return (vectors[::2] * vectors[1::2]).sum(1, keepdims=True, dtype=float)
        batch = self.processor(*zip(*examples, strict=True))
        logits = torch.from_numpy(self.logits(batch).astype(float))
        return build_activation(self.activation)(logits).numpy()


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def is_encoder(name: str, config: Any) -> bool:
    """True if `name` is a plain encoder, without a head."""
    if isinstance(config, PairlabConfig):
        return False
    if any(architecture.endswith("ForSequenceClassification") for architecture in config.architectures or ()):
        return False
    # A run has trained a head, even if its config no longer names the architecture.
    is_supervised_run = backbone_path(name) == name and (Path(name) / RUN_FILE).is_file()
    return not is_supervised_run


class Checkpoint(Member):
    """A PyTorch model. With `stock` it runs as it was saved, without the fast path or the sentence cache."""

    def __init__(self, name: str, device: str | None, trust_remote_code: bool, stock: bool = False) -> None:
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

        self.caches: list[SentenceCache] = []
        self._first_token_layers: list[UnpaddedLayers] = []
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

    def _install_fast_path(self, config: Any) -> None:
        use_unpadded_layers(self.model)
        for module in self.model.modules():
            if isinstance(module, UnpaddedLayers) and module.first_token_only:
                self._first_token_layers.append(module)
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

    @contextmanager
    def _first_token_shortcut(self) -> Iterator[None]:
        """Let the last layer skip the tokens that the head ignores. Whoever calls `model` directly gets them all."""
        self._count_batches(+1)
        try:
            yield
        finally:
            self._count_batches(-1)

    def values(self, examples: Examples) -> np.ndarray:
        for cache in self.caches:
            cache.active = True
        try:
            return super().values(examples)
        finally:
            for cache in self.caches:
                cache.active = False

    @torch.inference_mode()
    def logits(self, batch: Any) -> np.ndarray:
        with self._first_token_shortcut():
            logits = self.model(**batch.to(self.model.device)).logits
        return logits.float().cpu().numpy()

    @torch.inference_mode()
    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        assert self.reader
        batch = self.reader(texts).to(self.model.device)
        with self._first_token_shortcut():
            vectors = embed(self.encoder, batch["input_ids"], batch["attention_mask"], self.pooling)
        return vectors.float().cpu().numpy()
