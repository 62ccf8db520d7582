"""The config of a backbone that transformers does not know. As Nomic's does, it has its own name for the width."""

from transformers import PreTrainedConfig


class OwnConfig(PreTrainedConfig):
    model_type = "own-backbone"
    attribute_map = {"hidden_size": "width"}

    vocab_size: int = 100
    width: int = 16
    num_hidden_layers: int = 1
    max_position_embeddings: int = 40
    pad_token_id: int | None = 0
    initializer_range: float = 0.2
