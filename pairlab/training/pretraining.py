"""The flags of run_contrastive_pretrain.py's objectives, their models, and watching them train."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Literal

from transformers import PreTrainedModel, TrainerCallback

from modeling import SimCSEModel, TextProcessor, TsdaeModel, WeightedContrastModel
from modeling.backbones import encoder_config, load_config, load_tokenizer
from modeling.modeling_tsdae import check_decodable
from modeling.sentence_encoder import stored_pooling
from pairlab.training.arguments import BackboneArguments, flag, require_positive
from pairlab.training.errors import UsageError
from pairlab.training.presets import PRETRAINING_ENCODERS
from pairlab.training.steps import input_length
from pairlab.training.text_models import ENCODERS

logger = logging.getLogger(__name__)

GUIDES = {
    "en": "thenlper/gte-base",
    "zh": "thenlper/gte-base-zh",
    "other": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
_CONTRAST = {"temperature": 0.05, "noise_negatives": False, "gradient_cache": None}
# The flags that each objective takes, with their defaults. It refuses the others.
OBJECTIVE_FLAGS: dict[str, dict[str, Any]] = {
    "weighted": {
        **_CONTRAST,
        **{"weighting": True, "guide_model_name_or_path": None, "threshold": None, "threshold_quantile": None},
        **{"augmentations": ["si", "aav", "dn", "pr", "ae", "nt"], "hard_negatives": 1.0, "corpus_negatives": 1.0},
    },
    "simcse": {**_CONTRAST, "pairs": "auto"},
    "tsdae": {"deletion_ratio": 0.6},
}


@dataclass
class PretrainingArguments(BackboneArguments):
    objective: Literal["weighted", "simcse", "tsdae"] = flag("weighted", "The pre-training method.")
    temperature: float | None = flag(None, "Divides the cosines in the loss (0.05).")
    weighting: bool | None = flag(None, "Mask the negatives that the guide finds similar (true).")
    guide_model_name_or_path: str | None = flag(None, "The frozen model that weights negatives (GTE).")
    guide_cache_dir: str | None = flag(None, "Where the guide's vectors are kept ($HF_HOME/pairlab).")
    threshold: float | None = flag(None, "The guide's cosine from which a negative is masked (0.9).")
    threshold_quantile: float | None = flag(None, "In place of --threshold: 0.8 masks the most similar fifth.")
    augmentations: list[str] | None = flag(None, "Rules from si aav dn pr ae nt aeda (all but aeda), or none.")
    augmentation_language: Literal["auto", "en", "zh", "other"] = flag("auto", "By default judged text by text.")
    hard_negatives: float | None = flag(None, "The share of texts that get a hard negative from nt (1).")
    corpus_negatives: float | None = flag(None, "Negatives that each text brings from the whole corpus (1).")
    noise_negatives: bool | None = flag(None, "Add optimised Gaussian vectors as negatives (false).")
    gradient_cache: int | None = flag(None, "Keep activations of only so many texts at a time, for large batches.")
    pairs: Literal["auto", "dropout", "nli"] | None = flag(None, "simcse's positives; auto takes nli on NLI labels.")
    deletion_ratio: float | None = flag(None, "The share of words that tsdae deletes (0.6).")
    preview: int | None = flag(None, "Print so many examples of each augmentation rule, and do not train.")

    def __post_init__(self) -> None:
        super().__post_init__()
        own = OBJECTIVE_FLAGS[self.objective]
        for objective, names in OBJECTIVE_FLAGS.items():
            for name in names:
                if getattr(self, name) is None:
                    setattr(self, name, own.get(name))
                elif name not in own:
                    raise UsageError(f"--{name} is for --objective {objective}. Leave it out.")
        require_positive(self, "temperature", "gradient_cache")
        limits = {"threshold": (-1, 1), "corpus_negatives": (0, 1024), "preview": (0, 2000)}
        for name in (*limits, "threshold_quantile", "hard_negatives", "deletion_ratio"):
            low, high = limits.get(name, (0, 1))
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise UsageError(f"--{name} must lie between {low} and {high}.")
        if self.threshold is not None and self.threshold_quantile is not None:
            raise UsageError("Give --threshold or --threshold_quantile, not both.")

    @property
    def rules(self) -> list[str]:
        return [rule.lower() for rule in self.augmentations or () if rule.lower() != "none"]


def resolve_models(args: PretrainingArguments, language: str, preset: str = "paper") -> PretrainingArguments:
    """Choose encoder and guide by the corpus's language, and check that they exist before any is loaded."""
    default_encoder, default_guide = ENCODERS[language], GUIDES[language]
    if preset == "cpu":
        default_encoder, default_guide = PRETRAINING_ENCODERS[language]
    name, guide = args.model_name_or_path or default_encoder, None
    config = encoder_config(name, args.trust_remote_code)
    if args.objective == "tsdae":
        check_decodable(config)
    if args.weighting:
        guide = args.guide_model_name_or_path or default_guide
        load_config(guide, args.trust_remote_code)
    pooling: Any = args.pooling or ("cls" if args.objective == "tsdae" else stored_pooling(name) or "mean")
    return replace(args, model_name_or_path=name, guide_model_name_or_path=guide, pooling=pooling)


def build_pretraining_model(args: PretrainingArguments, threshold: float | None) -> tuple[PreTrainedModel, Any]:
    name, trust = str(args.model_name_or_path), args.trust_remote_code
    processor = TextProcessor(load_tokenizer(name, trust), input_length(args.max_seq_length or 128, name, trust))
    processor.tokenizer.model_max_length = processor.max_length
    settings = {key: getattr(args, key) for key in ("pooling", *_CONTRAST)} | {"threshold": threshold}
    kind: Any = {"weighted": WeightedContrastModel, "simcse": SimCSEModel, "tsdae": TsdaeModel}[args.objective]
    given = {key: value for key, value in settings.items() if value is not None}
    return kind.from_backbone(name, args.loading, **given), processor


class WarnOfIdleContrast(TrainerCallback):
    """Says, once for each cause, when the logged statistics show that the loss teaches nothing."""

    def __init__(self) -> None:
        self.said: set[str] = set()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **kwargs: Any) -> None:
        faults = {
            "Nearly all negatives are masked. Raise --threshold, use --threshold_quantile 0.9, or remove repeated "
            "texts.": logs.get("masked_share", 0) > 0.9,
            "The embeddings have collapsed: all texts have almost the same vector. Lower --learning_rate or "
            "--temperature, or mask fewer negatives.": logs.get("uniformity", -1) > -0.02,
        }
        for message, found in faults.items():
            if found and message not in self.said:
                self.said.add(message)
                logger.warning(f"Step {state.global_step}: {message}")
