"""The kinds of run that the papers' recipes make, with their flags, on random encoders and made-up rows.

Sentence-CROBI's own run is the candidate "pairlab".
"""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pairlab

Pairs = Sequence[Sequence[str]]
Rows = list[dict[str, Any]]

LARGE, BASE = "random-large", "random-base"
PAIRS_IN_REVIEW = 16  # more than fill 512 tokens, so the figures are those of the longest reviews
REVIEWS = 512


def _labelled(pairs: Pairs) -> Rows:
    return [{"text1": first, "text2": second, "label": number % 2} for number, (first, second) in enumerate(pairs)]


def _scored(pairs: Pairs) -> Rows:
    draws = random.Random(0)
    return [{"text1": first, "text2": second, "score": draws.random()} for first, second in pairs]


def _sentences(pairs: Pairs) -> Rows:
    return [{"text": first} for first, _ in pairs]


def _reviews(pairs: Pairs) -> Rows:
    draws = random.Random(0)
    texts = (" ".join(map(" ".join, draws.choices(pairs, k=PAIRS_IN_REVIEW))) for _ in range(REVIEWS))
    return [{"text": text, "label": number % 2} for number, text in enumerate(texts)]


class PaperRun(NamedTuple):
    """The function that trains, how its rows are made from pairs, its flags, and those that name an encoder."""

    train: Callable[..., Any]
    rows: Callable[[Pairs], Rows]
    flags: dict[str, Any]
    encoders: dict[str, str]

    def keywords(self, inputs: Path) -> dict[str, Any]:
        """Return all its flags, with the encoders that lie in `inputs`."""
        return self.flags | {flag: inputs / name for flag, name in self.encoders.items()} | {"fold_case": False}


ON_BASE = {"model_name_or_path": BASE}
ON_REVIEWS = {"max_seq_length": 512, "per_device_train_batch_size": 64}
PAPER_RUNS = {
    "contrast-pretraining": PaperRun(
        pairlab.pretrain, _reviews, ON_REVIEWS | {"gradient_cache": 32}, ON_BASE | {"guide_model_name_or_path": BASE}
    ),
    "iitk-regressor": PaperRun(pairlab.train_relatedness, _scored, {"model": "regressor"}, ON_BASE),
    "contrast-classifier": PaperRun(pairlab.train_classifier, _reviews, ON_REVIEWS | {"model": "encoder"}, ON_BASE),
    "crobi-cross-smart": PaperRun(
        pairlab.train_pairs, _labelled, {"model": "cross", "smart": True}, {"model_name_or_path": LARGE}
    ),
    "iitk-tsdae": PaperRun(pairlab.pretrain, _sentences, {"objective": "tsdae", "max_seq_length": 128}, ON_BASE),
    "iitk-simcse": PaperRun(
        pairlab.pretrain, _sentences, {"objective": "simcse", "max_seq_length": 32, "num_layers": 6}, ON_BASE
    ),
}
