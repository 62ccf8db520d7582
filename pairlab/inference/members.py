"""One model behind a predictor: a classifier or scorer, or a sentence encoder. Each works on one batch at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from modeling import TextProcessor, load_checkpoint
from modeling.backbones import backbone_path, load_config, load_encoder, load_tokenizer, longest_input
from modeling.base import PairlabConfig
from modeling.encoders import embed
from modeling.sentence_encoder import stored_length, stored_pooling
from modeling.unpadded import use_unpadded_layers
from pairlab.evaluation.decision import DecisionRule
from pairlab.evaluation.records import RUN_FILE, label_names
from pairlab.inference.errors import InferenceError
from pairlab.inference.sentence_cache import SentenceCache

Examples = Sequence[tuple[str, ...]]

SENTENCE_LENGTH = 256  # of an encoder that does not say


class Member:
    """`texts` is the number of texts in an example, if the model says. `classes` is None if it gives a score."""

    model: Any
    processor: Any
    reader: TextProcessor | None = None  # makes the inputs of `vectors`

    def __init__(self, name: str, config: Any, encoder_only: bool) -> None:
        self.name, self.encoder_only = name, encoder_only
        self.classes = None if encoder_only else label_names(config)
        self.texts: int | None = 2 if encoder_only else getattr(config, "texts_per_example", None)
        self.positive: str | None = getattr(config, "positive_label", None) if self.classes else None
        self.rule = DecisionRule(**(self.classes and getattr(config, "decision_rule", None) or {}))

    def logits(self, batch: Any) -> np.ndarray:
        raise NotImplementedError

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        raise NotImplementedError

    def values(self, examples: Examples) -> np.ndarray:
        """(examples, classes) probabilities, or (examples, 1) scores. An encoder's score is the cosine."""
        if self.encoder_only:
            vectors = unit(self.vectors([text for example in examples for text in example]))
            return (vectors[::2] * vectors[1::2]).sum(1, keepdims=True, dtype=float)
        logits = self.logits(self.processor(*zip(*examples, strict=True))).astype(float)
        return softmax(logits, -1) if self.classes else logits


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def is_encoder(name: str, config: Any) -> bool:
    """A stock classifier that a run saved is never taken for one, whatever its config has lost."""
    classifier = any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ())
    trained = backbone_path(name) == name and (Path(name) / RUN_FILE).is_file()
    return not (classifier or trained or isinstance(config, PairlabConfig))


class Checkpoint(Member):
    """With `stock`, the model stays as it was saved: no fast path, and no cache."""

    def __init__(self, name: str, device: str | None, trust_remote_code: bool, stock: bool = False) -> None:
        config = load_config(name, trust_remote_code)
        super().__init__(name, config, is_encoder(name, config))
        self.trust_remote_code = trust_remote_code
        if self.encoder_only:
            self.model, self.pooling = load_encoder(name, None, trust_remote_code), stored_pooling(name) or "mean"
            length = min(stored_length(name) or SENTENCE_LENGTH, longest_input(config))
            self.processor = self.reader = TextProcessor(load_tokenizer(name, trust_remote_code), length)
            self.encoder = self.model
        else:
            self.model, self.processor = load_checkpoint(name, trust_remote_code)
            self._find_sentence_encoder()
        try:
            self.model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()
        except (RuntimeError, AssertionError) as error:
            raise InferenceError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
        self.caches: list[SentenceCache] = []
        if not stock:
            use_unpadded_layers(self.model)
            if self.reader and self.texts == 2:
                token_level = config.model_type == "pairlab-stack"
                self.caches.append(SentenceCache(self.encoder, None if token_level else self.pooling))
            if getattr(config, "siamese", False):
                self.caches.append(SentenceCache(self.model.cross_encoder, config.pooling))

    def _find_sentence_encoder(self) -> None:
        model, processor, kind = self.model, self.processor, self.model.config.model_type
        if hasattr(model, "bi_encoder"):
            self.encoder, self.reader = model.bi_encoder, TextProcessor(processor.bi_tokenizer, processor.bi_max_length)
        elif kind in ("pairlab-bi", "pairlab-metric-mlp", "pairlab-encoder"):
            self.encoder, self.reader = model.encoder, TextProcessor(processor.tokenizer, processor.max_length)
        self.pooling = "mean" if kind == "pairlab-stack" else getattr(model.config, "pooling", "mean")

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
        return self.model(**batch.to(self.model.device)).logits.float().cpu().numpy()

    @torch.inference_mode()
    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        assert self.reader
        batch = self.reader(texts).to(self.model.device)
        return embed(self.encoder, batch["input_ids"], batch["attention_mask"], self.pooling).float().cpu().numpy()
