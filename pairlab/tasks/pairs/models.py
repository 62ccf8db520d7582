"""Build the model of each method for pairs, or restore a trained one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from modeling import TextProcessor
from modeling.activations import NO_ACTIVATION
from modeling.backbones import load_tokenizer, longest_input, new_stock_classifier
from modeling.sentence_encoder import stored_pooling
from modeling.tokenization import set_case_folding, set_prompt
from pairlab.runs.files import read_record
from pairlab.tasks.methods import Method, ModelAndProcessor
from pairlab.tasks.models import (
    build_on_encoder,
    fold_case,
    restore_model,
)
from pairlab.tasks.pairs.arguments import PAIR_LENGTH, SENTENCE_LENGTH, PairModelArguments
from pairlab.training.tokens import input_length


def build_crobi(method: Method, args: PairModelArguments, settings: Mapping[str, Any]) -> ModelAndProcessor:
    """Build Sentence-CROBI on two pretrained encoders."""
    name = str(args.model_name_or_path)
    bi_name = str(args.bi_model_name_or_path)
    trust = args.trust_remote_code
    processor = method.model_class.processor_class(
        load_tokenizer(name, trust),
        load_tokenizer(bi_name, trust),
        input_length(args.max_seq_length or PAIR_LENGTH, name, trust),
        input_length(args.bi_max_seq_length or SENTENCE_LENGTH, bi_name, trust),
    )
    set_prompt(processor.bi_tokenizer, args.prompt)
    fold_case(processor, args.fold_case)
    pooling = args.pooling or stored_pooling(bi_name) or method.pooling
    model = method.model_class.from_backbones(name, bi_name, args.loading, pooling=pooling, **settings)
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
