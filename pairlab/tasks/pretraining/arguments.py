"""The flags of pre-training."""

from dataclasses import dataclass
from typing import Literal

from data_utils.arguments import flag
from pairlab.errors import UsageError
from pairlab.tasks.arguments import BackboneArguments
from pairlab.training.arguments import require_positive

# By the language of the corpus.
GUIDES = {
    "en": "thenlper/gte-base",
    "zh": "thenlper/gte-base-zh",
    "other": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
TEXT_LENGTH = 128
RANGES = {
    "threshold": (-1, 1),
    "threshold_quantile": (0, 1),
    "neighbour_weight": (0, 1000),
    "hard_negatives": (0, 1),
    "corpus_negatives": (0, 1024),
    "deletion_ratio": (0, 1),
    "preview": (0, 2000),
}


@dataclass
class PretrainingArguments(BackboneArguments):
    """The flags of pre-training. Those that the objective does not take stay None."""

    objective: str = flag("weighted", "The method.")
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
        require_positive(self, "temperature", "gradient_cache")
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise UsageError(f"--{name} must lie between {low} and {high}.")
        if self.threshold is not None and self.threshold_quantile is not None:
            raise UsageError("Give --threshold or --threshold_quantile, not both.")
        if self.neighbour_weight and self.weighting is False:
            raise UsageError("--neighbour_weight needs the guide. Leave out --weighting false.")

    @property
    def rules(self) -> list[str]:
        """The names of the augmentation rules, in lower case."""
        return [rule.lower() for rule in self.augmentations or () if rule.lower() != "none"]
