"""The table of objectives for pre-training. The first is the default."""

from dataclasses import dataclass

from modeling import SimCSEModel, TsdaeModel, WeightedContrastModel
from pairlab.tasks.arguments import ENCODER_FLAGS
from pairlab.tasks.methods import Method
from pairlab.tasks.models import build_on_encoder
from pairlab.tasks.pretraining.arguments import TEXT_LENGTH

SCHEDULE = {
    "learning_rate": 3e-5,
    "num_train_epochs": 3.0,
    "max_seq_length": TEXT_LENGTH,
    "load_best_model_at_end": False,
}
CONTRAST_FLAGS = ("temperature", "noise_negatives", "gradient_cache")
CONTRAST_DEFAULTS = {
    **SCHEDULE,
    "per_device_train_batch_size": 64,
    "train_sampling_strategy": "random",  # batches of like length would not be a fair sample of negatives
    "temperature": 0.05,
    "noise_negatives": False,
}


@dataclass(kw_only=True)
class Objective(Method):
    """An objective. `build` is given the method, the model's flags, and the loss's config entries.

    A pre-training run stands for its encoder, so there is nothing to restore.

    Attributes:
        decodes: True if a decoder restores each text. It then pools in its own way, whatever the encoder's is.
    """

    decodes: bool = False


ROWS = (
    Objective(
        name="weighted",
        summary="Contrast of augmented texts, in which a frozen guide masks false negatives.",
        model_class=WeightedContrastModel,
        defaults={
            **CONTRAST_DEFAULTS,
            "weighting": True,
            "neighbour_weight": 0.0,
            "augmentations": ["si", "aav", "dn", "pr", "ae", "nt"],
            "hard_negatives": 1.0,
            "corpus_negatives": 1.0,
        },
        flags=(
            *ENCODER_FLAGS,
            *CONTRAST_FLAGS,
            "weighting",
            "guide_model_name_or_path",
            "guide_prompt",
            "threshold",
            "threshold_quantile",
            "neighbour_weight",
            "augmentations",
            "hard_negatives",
            "corpus_negatives",
        ),
        build=build_on_encoder,
        max_length=TEXT_LENGTH,
    ),
    Objective(
        name="simcse",
        summary="SimCSE: contrast of two dropout views of a text, or of NLI pairs.",
        model_class=SimCSEModel,
        defaults={**CONTRAST_DEFAULTS, "pairs": "auto"},
        flags=(*ENCODER_FLAGS, *CONTRAST_FLAGS, "pairs"),
        build=build_on_encoder,
        max_length=TEXT_LENGTH,
    ),
    Objective(
        name="tsdae",
        summary="TSDAE: a decoder restores each text from the embedding of a damaged copy. Pools by cls.",
        model_class=TsdaeModel,
        defaults={**SCHEDULE, "per_device_train_batch_size": 8, "deletion_ratio": 0.6},
        flags=(*ENCODER_FLAGS, "deletion_ratio"),
        build=build_on_encoder,
        max_length=TEXT_LENGTH,
        pooling="cls",
        decodes=True,
    ),
)
METHODS = {method.name: method for method in ROWS}
