"""Choose the encoder and the guide for pre-training, and build the model."""

from dataclasses import replace
from typing import Any

from modeling.backbones import encoder_config, load_config
from modeling.modeling_tsdae import check_decodable
from modeling.sentence_encoder import stored_pooling
from modeling.tokenization import set_case_folding
from pairlab.tasks.classification.arguments import ENCODERS
from pairlab.tasks.models import ModelAndProcessor, record_max_length
from pairlab.tasks.pretraining.arguments import CONTRAST_FLAGS, GUIDES, METHODS, PretrainingArguments
from pairlab.training.presets import PRETRAINING_ENCODERS


def choose_encoders(args: PretrainingArguments, language: str, preset: str = "paper") -> PretrainingArguments:
    """Fill in the encoder, its pooling and the guide, and check that the models exist.

    Args:
        args: The model's flags.
        language: `en`, `zh` or `other`, which chooses the defaults.
        preset: `paper` or `cpu`.
    """
    method = METHODS[args.objective]
    default_encoder, default_guide = ENCODERS[language], GUIDES[language]
    if preset == "cpu":
        default_encoder, default_guide = PRETRAINING_ENCODERS[language]
    name = args.model_name_or_path or default_encoder
    config = encoder_config(name, args.trust_remote_code)
    pooling: Any
    if method.name == "tsdae":
        check_decodable(config)
        pooling = args.pooling or method.pooling  # whatever the encoder's own is
    else:
        pooling = args.pooling or stored_pooling(name) or method.pooling
    guide = None
    if args.weighting:
        guide = args.guide_model_name_or_path or default_guide
        load_config(guide, args.trust_remote_code)
    return replace(args, model_name_or_path=name, guide_model_name_or_path=guide, pooling=pooling)


def build_pretraining_model(args: PretrainingArguments, threshold: float | None) -> ModelAndProcessor:
    """Build the objective's model on the encoder that `args` name.

        args = PretrainingArguments(objective="simcse", model_name_or_path="distilroberta-base")
        model, processor = build_pretraining_model(args, threshold=None)

    Args:
        args: The model's flags.
        threshold: The guide's cosine from which a negative is masked, or None for the model's default.
    """
    method = METHODS[args.objective]
    loss_flags = (*CONTRAST_FLAGS, "neighbour_weight")
    settings = {name: getattr(args, name) for name in loss_flags if getattr(args, name) is not None}
    if threshold is not None:
        settings["threshold"] = threshold
    model, processor = method.build(method, args, settings)
    # sentence-transformers has to read the encoder as we do, so only what the tokenizer does by itself is kept.
    set_case_folding(processor.tokenizer, False)
    record_max_length(processor)
    return model, processor
