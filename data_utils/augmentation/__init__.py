"""Seeded text augmentation for contrastive pre-training, in English and Chinese. See docs/augmentation.md."""

from .language import detect_language
from .report import change_rates, preview
from .rules import POSITIVE_RULES, RULES, augment, hard_negative, positive

__all__ = [
    "POSITIVE_RULES",
    "RULES",
    "augment",
    "change_rates",
    "detect_language",
    "hard_negative",
    "positive",
    "preview",
]
