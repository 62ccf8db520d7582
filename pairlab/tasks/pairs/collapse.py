"""Tell whether training has left an encoder with nearly one vector for all inputs.

A model's answers need not show this: CROBI's other encoder still varies them.
"""

import logging
import random
from collections.abc import Sequence

import torch

from modeling.architectures import summary_pooling
from modeling.backbones import load_encoder, load_tokenizer, longest_input
from modeling.encoders import encode, pool
from modeling.errors import CheckpointError
from modeling.processing_text import encode_joined
from pairlab.tasks.pairs.arguments import PAIR_LENGTH
from pairlab.tasks.pairs.setup import PairSetup

logger = logging.getLogger(__name__)

SAMPLE_PAIRS = 16
COLLAPSED_SPREAD = 0.1  # as a share of the spread before training


@torch.no_grad()
def spread(name: str, pairs: Sequence[Sequence[str]], num_layers: int | None, trust_remote_code: bool) -> float:
    """Return the mean standard deviation, over `pairs`, of the vector that the encoder `name` gives a joined pair."""
    encoder = load_encoder(name, num_layers, trust_remote_code).eval()
    first, second = zip(*pairs, strict=True)
    length = min(PAIR_LENGTH, longest_input(encoder.config))
    batch = encode_joined(load_tokenizer(name, trust_remote_code), list(first), list(second), length)
    states = encode(encoder, batch["input_ids"], batch["attention_mask"], batch.get("token_type_ids")).states
    return pool(states, batch["attention_mask"], summary_pooling(encoder)).std(0, correction=0).mean().item()


def has_collapsed(setup: PairSetup) -> bool:
    """Compare the encoder of a finished run with the one that it started from, on a sample of its training pairs."""
    args, rows = setup.model_args, setup.train_rows
    pairs = [row["texts"] for row in random.Random(0).sample(rows, min(SAMPLE_PAIRS, len(rows)))]
    try:
        before, after = (
            spread(str(name), pairs, args.num_layers, args.trust_remote_code)
            for name in (args.model_name_or_path, setup.training_args.output_dir)
        )
    except CheckpointError:  # an architecture that runs only under its stock head, such as Funnel without its decoder
        return False
    logger.info(f"The spread of the encoder's vectors went from {before:.2g} to {after:.2g}.")
    return after < COLLAPSED_SPREAD * before
