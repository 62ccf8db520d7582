"""Predictions from a run folder."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from modeling import load_checkpoint
from modeling.unpadded import use_unpadded_layers
from pairlab.evaluation.records import decode, label_names


class Predictor:
    def __init__(self, path: str, device: str | None = None, trust_remote_code: bool = False) -> None:
        self.model, self.processor = load_checkpoint(path, trust_remote_code)
        self.model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")).eval()
        use_unpadded_layers(self.model)

    @torch.inference_mode()
    def predict(self, inputs: Iterable[str | Sequence[str]], batch_size: int = 32) -> list[dict[str, Any]]:
        """For each text or pair, in order: its `prediction`, and for classes their `probabilities` by name."""
        if isinstance(inputs, str):
            raise ValueError("predict takes a list: [text], or [(text, other text)].")
        examples = [(one,) if isinstance(one, str) else tuple(one) for one in inputs]
        expected = getattr(self.model.config, "texts_per_example", None)
        for number, texts in enumerate(examples):
            count = expected or len(examples[0])
            if len(texts) != count or not all(isinstance(text, str) for text in texts):
                raise ValueError(f"Input {number} must be {'a pair of strings' if count == 2 else 'a string'}.")
        order = sorted(range(len(examples)), key=lambda index: sum(map(len, examples[index])))
        logits = np.empty((len(examples), self.model.config.num_labels))
        for start in range(0, len(order), batch_size):
            chosen = order[start : start + batch_size]
            batch = self.processor(*zip(*(examples[index] for index in chosen), strict=True))
            logits[chosen] = self.model(**batch.to(self.model.device)).logits.float().cpu().numpy()
        return decode(logits, label_names(self.model.config))
