"""Watch contrastive pre-training for signs that it learns nothing."""

import logging
from typing import Any

from transformers import TrainerCallback

logger = logging.getLogger(__name__)

MOST_MASKED = 0.9  # of the negatives
COLLAPSED_UNIFORMITY = -0.02


class WarnOfIdleContrast(TrainerCallback):
    """Warns, once for each cause, when the logged statistics show that the loss teaches nothing."""

    def __init__(self) -> None:
        self.said: set[str] = set()

    def _warn_once(self, step: int, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            logger.warning(f"Step {step}: {message}")

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **kwargs: Any) -> None:
        if logs.get("masked_share", 0) > MOST_MASKED:
            self._warn_once(
                state.global_step,
                "Nearly all negatives are masked. Raise --threshold, use --threshold_quantile 0.9, or remove repeated "
                "texts.",
            )
        if logs.get("uniformity", -1) > COLLAPSED_UNIFORMITY:
            self._warn_once(
                state.global_step,
                "The embeddings have collapsed: all texts have almost the same vector. Lower --learning_rate or "
                "--temperature, or mask fewer negatives.",
            )
