"""Choose the encoder of a classifier of single texts, and build it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from modeling import CrnnConfig, CrnnForSequenceClassification, TextProcessor
from modeling.backbones import encoder_config
from modeling.sentence_encoder import stored_pooling
from pairlab.errors import UsageError
from pairlab.tasks.classification.arguments import ENCODERS, METHODS, TEXT_LENGTH, TextModelArguments
from pairlab.tasks.methods import Method, refuse_flag, refuse_foreign_flags
from pairlab.tasks.models import ModelAndProcessor, record_max_length
from pairlab.tasks.resolver import continues, refuse_cutting_layers
from pairlab.training import presets
from pairlab.training.heads import Targets, fit_head, start_from_tag_rates
from pairlab.training.vocabulary import build_tokenizer

Rows = Sequence[Mapping[str, Any]]


def _choose_frozen_encoders(args: TextModelArguments, language: str) -> TextModelArguments:
    if not args.model_name_or_path:
        first, second = presets.FEWSHOT_ENCODERS[language]
        args = replace(
            args, model_name_or_path=first, second_model_name_or_path=args.second_model_name_or_path or second
        )
    for name in filter(None, (args.model_name_or_path, args.second_model_name_or_path)):
        encoder_config(name, args.trust_remote_code)
    return args


def choose_encoder(
    method: Method, args: TextModelArguments, language: str, stored: Mapping[str, Any], preset: str = "paper"
) -> TextModelArguments:
    """Check the model's flags, fill in its encoder and pooling, and check that the encoder exists.

    Args:
        method: The resolved method.
        args: The model's flags.
        language: `en`, `zh` or `other`, which chooses the default encoder.
        stored: The flags of the run that the output folder holds already.
        preset: `paper` or `cpu`, which also chooses the default encoder.
    """
    refuse_foreign_flags(METHODS, method, args, stored)
    args = replace(args, model=method.name)
    is_frozen = method.name == "fewshot"
    if is_frozen and args.aeda:
        raise UsageError("--aeda changes the texts in each epoch, and fewshot has no epochs. Leave it out.")
    if continues(method, METHODS, args):
        refuse_cutting_layers(args, stored)
        for name in ("second_model_name_or_path", "pooling", "prompt", "max_seq_length") if is_frozen else ():
            refuse_flag(args, name, f"cannot change the encoders of {args.model_name_or_path}", stored)
        return args
    if is_frozen:
        return _choose_frozen_encoders(args, language)
    if not method.has_encoder:
        if args.model_name_or_path:
            raise UsageError(f"{method.name} has no pretrained encoder. Leave out --model_name_or_path.")
        return args
    encoders = presets.CLASSIFIER_ENCODERS if preset == "cpu" else ENCODERS
    name = args.model_name_or_path or encoders[language]
    encoder_config(name, args.trust_remote_code)
    pooling: Any = args.pooling or stored_pooling(name) or method.pooling
    return replace(args, model_name_or_path=name, pooling=pooling)


def build_crnn(method: Method, args: TextModelArguments, settings: Mapping[str, Any], train: Rows) -> ModelAndProcessor:
    """Build a CRNN, with a vocabulary from the training texts."""
    tokenizer = build_tokenizer(row["texts"][0] for row in train)
    model = CrnnForSequenceClassification(CrnnConfig(vocab_size=len(tokenizer), **settings))
    return model, TextProcessor(tokenizer, args.max_seq_length or TEXT_LENGTH)


def build_text_model(
    args: TextModelArguments, targets: Targets, train: Rows, weights: Mapping[str, float] | None
) -> ModelAndProcessor:
    """Build a new model, or fit a trained one of the same method to `targets`.

        args = TextModelArguments(model="encoder", model_name_or_path="distilroberta-base")
        model, processor = build_text_model(args, Targets(["negative", "positive"]), rows, weights=None)

    Args:
        args: The model's flags, with the method and the encoder named.
        targets: The labels. A trained model may reorder their classes.
        train: The training rows, if any.
        weights: The weight of each class in the loss.
    """
    method = METHODS[str(args.model)]
    if method.restore and continues(method, METHODS, args):
        model, processor = method.restore(method, args)
        model = fit_head(model, targets, bool(train))
    else:
        model, processor = method.build(method, args, targets.settings, train)
        if targets.tags:
            start_from_tag_rates(model, targets, train)
    record_max_length(processor)
    model.config.class_weights = targets.in_label_order(weights)
    return model, processor
