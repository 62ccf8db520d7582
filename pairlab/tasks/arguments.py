"""The flags that the models of all tasks share."""

from dataclasses import dataclass
from typing import Any, Literal

from data_utils.arguments import flag
from pairlab.errors import UsageError
from pairlab.training.arguments import require_positive

ENCODER_FLAGS = ("num_layers", "pooling", "prompt")
HEAD_FLAGS = ("head_hidden_size", "head_dropout", "feature_dropout")  # each is also an entry of a config


@dataclass
class BackboneArguments:
    """The flags that choose a pretrained encoder."""

    model_name_or_path: str | None = flag(None, "A pretrained encoder, or a run folder to continue from.")
    num_layers: int | None = flag(None, "Keep only the first layers of each pretrained encoder.")
    max_seq_length: int | None = flag(None, "Cut inputs to this many tokens. Default: follows your data.")
    pooling: Literal["mean", "max", "cls", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"] | None = flag(
        None, "How to pool token states. Default: the encoder's pooling, else the method's."
    )
    trust_remote_code: bool = flag(False, "Run the code that comes with a pretrained model.")
    prompt: str | None = flag(None, "A prefix for each text that is encoded alone, such as 'query: ' for E5.")
    fold_case: bool | None = flag(None, "Lower-case the texts whose capitals would blind the model. Default: true.")

    def __post_init__(self) -> None:
        require_positive(self, "num_layers")
        for name, value in self.head_settings.items():
            if name.endswith("dropout") and not 0 <= value < 1:
                raise UsageError(f"--{name} must be at least 0 and below 1.")
        if self.max_seq_length is not None and self.max_seq_length < 6:
            raise UsageError("--max_seq_length must be at least 6, to leave room beside the special tokens.")

    @property
    def loading(self) -> dict[str, Any]:
        """The keywords for `load_encoder`."""
        return {"num_layers": self.num_layers, "trust_remote_code": self.trust_remote_code}

    @property
    def head_settings(self) -> dict[str, Any]:
        """The entries of the model's config that flags have set."""
        return {name: getattr(self, name) for name in HEAD_FLAGS if getattr(self, name, None) is not None}
