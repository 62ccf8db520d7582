"""The flags that choose a model for pairs."""

from dataclasses import dataclass

from data_utils.arguments import flag
from pairlab.tasks.arguments import BackboneArguments
from pairlab.training.arguments import require_positive

CROSS_ENCODER = "FacebookAI/roberta-large"
BI_ENCODER = "google-bert/bert-base-uncased"
PAIR_LENGTH = 128
SENTENCE_LENGTH = 35


@dataclass
class PairModelArguments(BackboneArguments):
    """The flags that choose a model for pairs."""

    model: str | None = flag(None, "The method. Default: that of a given run folder, else crobi.")
    bi_model_name_or_path: str | None = flag(None, f"The bi-encoder. Default: {BI_ENCODER}.")
    bi_max_seq_length: int | None = flag(None, "The bi-encoder's most tokens a text. Default: follows your data.")
    reuse_head: bool = flag(False, "Start the output layer from what the model's trained head knows, such as NLI.")
    class_weights: list[str] | None = flag(None, "Weigh the loss: balanced, or CLASS=WEIGHT for some classes.")
    symmetric: bool | None = flag(None, "Give one answer for both orders of a pair. Default: by the task or the data.")
    head_hidden_size: int | None = flag(None, "The width of the head. Default: both encoders' widths + 1.")
    head_dropout: float | None = flag(None, "The dropout before each layer of the head. Default: 0.1; 0 if reused.")
    feature_dropout: float | None = flag(None, "The dropout on the encoders' outputs. Default: 0.3.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "head_hidden_size")
