"""Choose the encoders of a model for pairs, and build it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from modeling import CrobiForSequenceClassification, CrobiProcessor, TextProcessor, load_checkpoint
from modeling.activations import NO_ACTIVATION
from modeling.backbones import load_config, load_tokenizer, longest_input, new_stock_classifier
from modeling.sentence_encoder import stored_pooling
from modeling.tokenization import set_case_folding, set_prompt
from pairlab.errors import UsageError
from pairlab.runs.files import read_record
from pairlab.tasks.methods import Method, refuse_foreign_flags
from pairlab.tasks.models import (
    ModelAndProcessor,
    build_on_encoder,
    fold_case,
    record_max_length,
    restore_model,
    sort_pairs,
)
from pairlab.tasks.pairs.arguments import METHODS, PAIR_LENGTH, SENTENCE_LENGTH, PairModelArguments
from pairlab.tasks.resolver import continues, refuse_cutting_layers
from pairlab.training.heads import Targets, allow_for_missing_bias, fit_head, has_classes
from pairlab.training.probing import Probe, refit_output_layer, start_crobi_head
from pairlab.training.tokens import input_length


def choose_encoders(
    method: Method, args: PairModelArguments, encoders: tuple[str, str], stored: Mapping[str, Any]
) -> PairModelArguments:
    """Check the model's flags, fill in its encoders, and check that they exist.

    Args:
        method: The resolved method.
        args: The model's flags.
        encoders: The cross-encoder and the bi-encoder to take where the flags name none.
        stored: The flags of the run that the output folder holds already.
    """
    refuse_foreign_flags(METHODS, method, args, stored)
    default_cross, default_bi = encoders
    name = args.model_name_or_path
    bi_name = args.bi_model_name_or_path
    continued = continues(method, METHODS, args)
    if continued:
        refuse_cutting_layers(args, stored)
    if not name and not method.joins_pairs:
        name = bi_name or default_bi
        bi_name = None
    if method.name == "crobi" and not continued:
        bi_name = bi_name or default_bi
    elif bi_name:
        raise UsageError("--bi_model_name_or_path is for a new crobi model only. Leave it out.")
    name = name or default_cross
    for source in filter(None, (name, bi_name)):
        load_config(source, args.trust_remote_code)
    return replace(args, model=method.name, model_name_or_path=name, bi_model_name_or_path=bi_name)


def build_crobi(method: Method, args: PairModelArguments, settings: Mapping[str, Any]) -> ModelAndProcessor:
    """Build Sentence-CROBI on two pretrained encoders."""
    name = str(args.model_name_or_path)
    bi_name = str(args.bi_model_name_or_path)
    trust = args.trust_remote_code
    processor = CrobiProcessor(
        load_tokenizer(name, trust),
        load_tokenizer(bi_name, trust),
        input_length(args.max_seq_length or PAIR_LENGTH, name, trust),
        input_length(args.bi_max_seq_length or SENTENCE_LENGTH, bi_name, trust),
    )
    set_prompt(processor.bi_tokenizer, args.prompt)
    fold_case(processor, args.fold_case)
    pooling = args.pooling or stored_pooling(bi_name) or method.pooling
    model = CrobiForSequenceClassification.from_backbones(name, bi_name, args.loading, pooling=pooling, **settings)
    return model, processor


def restore_crobi(method: Method, args: PairModelArguments) -> ModelAndProcessor:
    """Load a trained Sentence-CROBI."""
    model, processor = restore_model(method, args)
    if args.bi_max_seq_length:
        processor.bi_max_length = min(args.bi_max_seq_length, longest_input(model.config.bi_encoder_config))
    return model, processor


def build_cross(method: Method, args: PairModelArguments, settings: Mapping[str, Any]) -> ModelAndProcessor:
    """Build a stock sequence classifier."""
    name = str(args.model_name_or_path)
    tokenizer = load_tokenizer(name, args.trust_remote_code)
    set_case_folding(tokenizer, args.fold_case)
    length = input_length(args.max_seq_length or PAIR_LENGTH, name, args.trust_remote_code)
    model = new_stock_classifier(name, tokenizer, args.loading, **settings, **NO_ACTIVATION)
    return model, TextProcessor(tokenizer, length)


def restore_cross(method: Method, args: PairModelArguments) -> ModelAndProcessor:
    """Load a trained stock classifier. Only one of our runs has a length of its own."""
    if read_record(args.model_name_or_path) is None:
        args = replace(args, max_seq_length=args.max_seq_length or PAIR_LENGTH)
    model, processor = restore_model(method, args)
    model.config.update(NO_ACTIVATION)
    return model, processor


def build_bi(method: Method, args: PairModelArguments, settings: Mapping[str, Any]) -> ModelAndProcessor:
    """Build a bi-encoder. Either flag for the length applies."""
    return build_on_encoder(
        method, replace(args, max_seq_length=args.bi_max_seq_length or args.max_seq_length), settings
    )


def restore_bi(method: Method, args: PairModelArguments) -> ModelAndProcessor:
    """Load a trained bi-encoder. Either flag for the length applies."""
    return restore_model(method, replace(args, max_seq_length=args.max_seq_length or args.bi_max_seq_length))


def _start_from_stock_head(model: Any, processor: Any, args: PairModelArguments, probe: Probe) -> None:
    classifier = None
    if continues(METHODS["cross"], METHODS, args) and not args.num_layers:
        classifier, _ = load_checkpoint(str(args.model_name_or_path), args.trust_remote_code)
    start_crobi_head(model, processor, classifier, probe)


def build_pair_model(
    args: PairModelArguments,
    targets: Targets,
    train: bool,
    reset_output: bool = False,
    probe: Probe | None = None,
) -> ModelAndProcessor:
    """Build a new model on pretrained encoders, or fit a trained one of the same method to `targets`.

        args = PairModelArguments(model="cross", model_name_or_path="distilroberta-base")
        model, processor = build_pair_model(args, Targets(["no", "yes"]), train=True)

    Args:
        args: The model's flags, with the method and the encoders named.
        targets: The labels. The model may reorder their classes, or change how scores are scaled.
        train: Whether the model will be trained.
        reset_output: Give a trained model a new output layer, even if its classes fit.
        probe: Fit a new output layer to what the starting model knows, in place of a random one.
    """
    method = METHODS[str(args.model)]
    if method.restore and continues(method, METHODS, args):
        model, processor = method.restore(method, args)
        sort_pairs(processor, args.symmetric)
        allow_for_missing_bias(model, targets)
        if probe and (reset_output or not has_classes(model, targets)):
            model = refit_output_layer(model, processor, probe)
        else:
            model = fit_head(model, targets, train, reset_output)
    else:
        model, processor = method.build(method, args, targets.settings)
        sort_pairs(processor, args.symmetric)
        allow_for_missing_bias(model, targets)
        if probe and method.name == "crobi":
            _start_from_stock_head(model, processor, args, probe)
    record_max_length(processor)
    return model, processor
