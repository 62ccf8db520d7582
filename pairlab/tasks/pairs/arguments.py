"""The methods for pairs, and their flags."""

from dataclasses import dataclass

from data_utils.arguments import DataArguments, flag
from pairlab.tasks.methods import ENCODER_FLAGS, Method, deferred, method_flag
from pairlab.tasks.pairs.chain import ChainArguments
from pairlab.training.flags import BackboneArguments, DistillationArguments, SmartArguments
from pairlab.training.presets import PresetArguments

CROSS_ENCODER = "FacebookAI/roberta-large"
BI_ENCODER = "google-bert/bert-base-uncased"
PAIR_LENGTH = 128
SENTENCE_LENGTH = 35
PAPER_SETTINGS = {"learning_rate": 2e-5, "per_device_train_batch_size": 16, "num_train_epochs": 10.0}

# `build` is given the method, the model's flags, and the config entries that describe the labels.
_ROWS = (
    Method(
        name="crobi",
        summary=f"Sentence-CROBI: a cross-encoder ({CROSS_ENCODER}) and a bi-encoder under one head.",
        model_type="crobi",
        defaults=PAPER_SETTINGS,
        flags=(*ENCODER_FLAGS, "bi_model_name_or_path", "bi_max_seq_length"),
        build=deferred("pairs.models:build_crobi"),
        restore=deferred("pairs.models:restore_crobi"),
        max_length=PAIR_LENGTH,
        joins_pairs=True,
    ),
    Method(
        name="cross",
        summary=f"A stock sequence classifier of any architecture ({CROSS_ENCODER}).",
        model_type=None,
        defaults=PAPER_SETTINGS,
        flags=("num_layers",),
        build=deferred("pairs.models:build_cross"),
        restore=deferred("pairs.models:restore_cross"),
        max_length=PAIR_LENGTH,
        joins_pairs=True,
    ),
    Method(
        name="bi",
        summary=f"A bi-encoder ({BI_ENCODER}), which embeds each text on its own.",
        model_type="pairlab-bi",
        defaults=PAPER_SETTINGS,
        flags=(*ENCODER_FLAGS, "bi_model_name_or_path", "bi_max_seq_length"),
        build=deferred("pairs.models:build_bi"),
        restore=deferred("pairs.models:restore_bi"),
        max_length=SENTENCE_LENGTH,
    ),
)
METHODS = {method.name: method for method in _ROWS}


@dataclass
class PairModelArguments(BackboneArguments):
    """The flags that choose a model for pairs."""

    model: str | None = method_flag(METHODS, "The method. Default: that of a given run folder, else crobi.")
    bi_model_name_or_path: str | None = flag(None, f"The bi-encoder. Default: {BI_ENCODER}.")
    bi_max_seq_length: int | None = flag(None, "The bi-encoder's most tokens a text. Default: follows your data.")
    reuse_head: bool = flag(False, "Start the output layer from what the model's trained head knows, such as NLI.")
    class_weights: list[str] | None = flag(None, "Weigh the loss: balanced, or CLASS=WEIGHT for some classes.")
    symmetric: bool | None = flag(None, "Give one answer for both orders of a pair. Default: by the task or the data.")


FLAG_GROUPS = (
    PresetArguments,
    PairModelArguments,
    DataArguments,
    ChainArguments,
    SmartArguments,
    DistillationArguments,
)
