"""The objectives of pre-training, and their flags."""

from dataclasses import dataclass
from typing import Literal

from data_utils.arguments import SourceArguments, flag
from pairlab.errors import UsageError
from pairlab.tasks.methods import BUILD_ON_ENCODER, ENCODER_FLAGS, Method, method_flag, refuse_foreign_flags
from pairlab.training.flags import BackboneArguments, require_positive
from pairlab.training.presets import PresetArguments

# By the language of the corpus.
GUIDES = {
    "en": "thenlper/gte-base",
    "zh": "thenlper/gte-base-zh",
    "other": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
TEXT_LENGTH = 128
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
RANGES = {
    "threshold": (-1, 1),
    "threshold_quantile": (0, 1),
    "neighbour_weight": (0, 1000),
    "hard_negatives": (0, 1),
    "corpus_negatives": (0, 1024),
    "deletion_ratio": (0, 1),
    "preview": (0, 2000),
}

# `build` is given the method, the model's flags, and the loss's config entries. A pre-training run stands for its
# encoder, so there is nothing to restore.
_ROWS = (
    Method(
        name="weighted",
        summary="Contrast of augmented texts, in which a frozen guide masks false negatives.",
        model_type="pairlab-weighted",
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
        build=BUILD_ON_ENCODER,
        max_length=TEXT_LENGTH,
    ),
    Method(
        name="simcse",
        summary="SimCSE: contrast of two dropout views of a text, or of NLI pairs.",
        model_type="pairlab-simcse",
        defaults={**CONTRAST_DEFAULTS, "pairs": "auto"},
        flags=(*ENCODER_FLAGS, *CONTRAST_FLAGS, "pairs"),
        build=BUILD_ON_ENCODER,
        max_length=TEXT_LENGTH,
    ),
    Method(
        name="tsdae",
        summary="TSDAE: a decoder restores each text from the embedding of a damaged copy. Pools by cls.",
        model_type="pairlab-tsdae",
        defaults={**SCHEDULE, "per_device_train_batch_size": 8, "deletion_ratio": 0.6},
        flags=(*ENCODER_FLAGS, "deletion_ratio"),
        build=BUILD_ON_ENCODER,
        max_length=TEXT_LENGTH,
        pooling="cls",
    ),
)
METHODS = {method.name: method for method in _ROWS}


@dataclass
class PretrainingArguments(BackboneArguments):
    """The flags of pre-training. Those that the objective does not take stay None."""

    objective: str = method_flag(METHODS, "The method.", default="weighted")
    temperature: float | None = flag(None, "Divides the cosines in the loss.")
    weighting: bool | None = flag(None, "Mask the negatives that the guide finds similar.")
    guide_model_name_or_path: str | None = flag(None, "The frozen guide. Default: GTE, or MiniLM in other languages.")
    guide_cache_dir: str | None = flag(None, "Where to cache the guide's vectors. Default: $HF_HOME/pairlab.")
    threshold: float | None = flag(None, "The guide's cosine from which a negative is masked. Default: 0.9.")
    threshold_quantile: float | None = flag(None, "In place of --threshold: 0.8 masks the most similar fifth.")
    augmentations: list[str] | None = flag(None, "Rules from si aav dn pr ae nt aeda, or none.")
    augmentation_language: Literal["auto", "en", "zh", "other"] = flag("auto", "auto judges each text on its own.")
    hard_negatives: float | None = flag(None, "The fraction of texts that get a hard negative from the rule nt.")
    corpus_negatives: float | None = flag(None, "Negatives that each text brings from the whole corpus.")
    noise_negatives: bool | None = flag(None, "Add optimised Gaussian vectors as negatives.")
    gradient_cache: int | None = flag(None, "Keep the activations of only this many texts at once, for large batches.")
    pairs: Literal["auto", "dropout", "nli"] | None = flag(None, "simcse's positives; auto takes nli on NLI labels.")
    deletion_ratio: float | None = flag(None, "The fraction of words that tsdae deletes.")
    preview: int | None = flag(None, "Print this many examples of each augmentation rule, and do not train.")
    guide_prompt: str | None = flag(None, "The guide's prefix for each text, such as 'query: ' for E5.")
    neighbour_weight: float | None = flag(None, "The weight of a term that draws the guide's neighbours together.")

    def __post_init__(self) -> None:
        super().__post_init__()
        method = METHODS[self.objective]
        refuse_foreign_flags(METHODS, method, self, stored={}, chosen_by="--objective")
        for name in method.flags:
            if getattr(self, name) is None:
                setattr(self, name, method.defaults.get(name))
        require_positive(self, "temperature", "gradient_cache")
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise UsageError(f"--{name} must lie between {low} and {high}.")
        if self.threshold is not None and self.threshold_quantile is not None:
            raise UsageError("Give --threshold or --threshold_quantile, not both.")
        if self.neighbour_weight and not self.weighting:
            raise UsageError("--neighbour_weight needs the guide. Leave out --weighting false.")

    @property
    def rules(self) -> list[str]:
        """The names of the augmentation rules, in lower case."""
        return [rule.lower() for rule in self.augmentations or () if rule.lower() != "none"]


FLAG_GROUPS = (PresetArguments, PretrainingArguments, SourceArguments)
