"""`--preset`: the papers' settings, or the encoders and schedule that do best in minutes on a CPU."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from data_utils.arguments import flag
from pairlab.training.arguments import RunArguments

logger = logging.getLogger(__name__)

# With any of these flags, the user has a schedule of their own, and its best epoch is kept.
SCHEDULE_FLAGS = {"num_train_epochs", "max_steps", "early_stopping_patience", "metric_for_best_model"}
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/paraphrase-mpnet-base-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
# By language: the cross-encoder and the bi-encoder.
PAIR_ENCODERS = {
    "en": ("cross-encoder/nli-deberta-v3-small", MINILM),
    "zh": ("google-bert/bert-base-chinese", MULTILINGUAL_MINILM),
    "other": ("cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", MULTILINGUAL_MINILM),
}
# By language: the encoder, and a larger guide, from which it has something to learn.
PRETRAINING_ENCODERS = {
    "en": (MINILM, MPNET),
    "zh": (MULTILINGUAL_MINILM, MULTILINGUAL_MPNET),
    "other": (MULTILINGUAL_MINILM, MULTILINGUAL_MPNET),
}
# By language: the encoders of the few-shot classifier.
FEWSHOT_ENCODERS: dict[str, tuple[str, str | None]] = {
    "en": (MPNET, MINILM),
    "zh": (MULTILINGUAL_MPNET, "google-bert/bert-base-chinese"),
    "other": (MULTILINGUAL_MPNET, None),
}
# By language: the stack's two frozen encoders, and the weight of each in its label-free score. The English ones know
# their language far better than characters do.
RELATEDNESS_ENCODERS = {
    "en": (MPNET, MINILM, 8.0),
    "other": ("sentence-transformers/LaBSE", MULTILINGUAL_MINILM, 2.0),
}
# From this many labels on, a classifier's encoder is fine-tuned: one of these, with these flags.
MANY_LABELS = 20_000
CLASSIFIER_ENCODERS = {"en": MINILM, "zh": MULTILINGUAL_MINILM, "other": MULTILINGUAL_MINILM}
CLASSIFIER_SETTINGS = {"learning_rate": 1e-4, "num_train_epochs": 2.0, "freeze_embeddings": True}


@dataclass
class PresetArguments:
    preset: Literal["paper", "cpu"] = flag(
        "paper", "The papers' models, which want a GPU, or those that do best in minutes on a CPU. Flags override it."
    )


def point_to_cpu_preset(args: RunArguments) -> None:
    """Warn a user who is about to train the paper's models on a CPU."""
    if args.device.type == "cpu":
        logger.warning("The paper's models take hours on a CPU. --preset cpu trains smaller ones in minutes.")


def pair_epochs(pairs: int) -> float:
    """Choose the number of epochs: the fewer pairs there are, the more often each is read."""
    if pairs < 1_000:
        return 5.0
    if pairs < 10_000:
        return 3.0
    if pairs < 30_000:
        return 2.0
    return 1.0


def pair_settings(pairs: int, chained: bool, given: Collection[str]) -> dict[str, Any]:
    """Return the CPU preset's flags for a pair model.

    Args:
        pairs: The number of training pairs.
        chained: True if intermediate tasks come first.
        given: The names of the flags that the user gave.
    """
    settings: dict[str, Any] = {
        "learning_rate": 5e-5,
        "per_device_train_batch_size": 16,
        "num_train_epochs": pair_epochs(pairs),
        "freeze_embeddings": True,
        "reuse_head": True,
    }
    if SCHEDULE_FLAGS.isdisjoint(given):  # in so short a run, an earlier epoch that leads on validation leads by chance
        settings["load_best_model_at_end"] = False
    if chained:
        settings["intermediate_epochs"] = [1.0]
    return settings


def pretraining_settings(taken: Collection[str], given: Any) -> dict[str, Any]:
    """Return the CPU preset's flags for an objective that has the flags `taken`. `given` holds the user's own."""
    settings: dict[str, Any] = {"num_train_epochs": 1.0, "max_train_samples": 10_000, "freeze_embeddings": True}
    if "temperature" in taken:  # a contrast, whose negatives are the batch
        settings["per_device_train_batch_size"] = 32
    if "weighting" in taken:
        settings |= {"learning_rate": 1e-4, "temperature": 0.2, "corpus_negatives": 0.25}
        settings |= {"augmentations": ["none"], "hard_negatives": 0.25}  # the second is for users who turn on nt
        if given.weighting is not False:
            settings["neighbour_weight"] = 1.0
            if given.threshold is None:
                settings["threshold_quantile"] = 0.5
    return settings
