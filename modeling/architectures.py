"""What differs between backbone architectures: their class, their longest input, and the token that sums up a text."""

from typing import Any

import torch
from transformers import AutoModel, AutoModelForTextEncoding, PreTrainedConfig, PreTrainedModel

from .errors import CheckpointError

UNLIMITED = 10**6
# Of these encoder-decoder models, only the encoder is run.
ENCODER_HALVES = ("t5", "mt5", "umt5")
# These count positions from the padding id + 1.
POSITIONS_AFTER_PADDING = (
    "camembert",
    "data2vec-text",
    "ibert",
    "longformer",
    "luke",
    "roberta",
    "roberta-prelayernorm",
    "xlm-roberta",
    "xlm-roberta-xl",
    "xmod",
)


def encoder_class(config: PreTrainedConfig) -> Any:
    """Return the Auto class that builds a backbone as an encoder."""
    if config.model_type in ENCODER_HALVES:
        return AutoModelForTextEncoding
    return AutoModel


def longest_input(config: PreTrainedConfig) -> int:
    """Return the most tokens that a backbone takes."""
    positions = getattr(config, "max_position_embeddings", None) or -1
    if positions < 0:  # relative positions, as in T5 and XLNet
        return UNLIMITED
    if config.model_type in POSITIONS_AFTER_PADDING:
        return positions - (config.pad_token_id or 0) - 1
    if config.model_type == "mpnet" or positions % 8 == 2:  # the latter: other models derived from RoBERTa
        return positions - 2
    return positions


def ends_with_class_token(config: PreTrainedConfig) -> bool:
    """True for a backbone such as XLNet, whose stock classifier reads the last position of the batch."""
    return getattr(config, "summary_type", None) == "last"


@torch.no_grad()
def _trial_states(encoder: PreTrainedModel) -> torch.Tensor:
    """Run an encoder, without dropout, on two inputs that have only their first token in common."""
    input_ids = torch.full((2, 8), 5, device=encoder.device)
    input_ids[1, 1:] = 6
    was_training = encoder.training
    try:
        return encoder.eval()(input_ids=input_ids, attention_mask=torch.ones_like(input_ids)).last_hidden_state
    finally:
        encoder.train(was_training)


def check_encodes_text(encoder: PreTrainedModel, name: str) -> None:
    """Refuse a model that does not turn token ids into one state for each token."""
    remedy = "Name a text encoder, such as a BERT model."
    try:
        shape = _trial_states(encoder).shape
    except (AttributeError, TypeError, ValueError) as error:
        raise CheckpointError(f"{name} ({encoder.config.model_type}) cannot encode text alone. {remedy}") from error
    if shape != (2, 8, getattr(encoder.config, "hidden_size", None)):
        raise CheckpointError(f"{name} ({encoder.config.model_type}) gives no state for each token. {remedy}")


def summary_pooling(encoder: PreTrainedModel) -> str:
    """Name the pooling that reads the token which sums up a text: the last if the first sees only itself."""
    if ends_with_class_token(encoder.config):
        return "lasttoken"
    first, second = _trial_states(encoder)[:, 0]
    if torch.allclose(first, second, rtol=1e-6, atol=1e-7):
        return "lasttoken"
    return "cls"
