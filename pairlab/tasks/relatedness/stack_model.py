"""Put the stack together from its encoders, and count the terms of each language."""

from typing import Any

from modeling import StackConfig, StackModel, StackProcessor
from modeling.backbones import encoder_config, load_config, load_tokenizer
from modeling.base import PairlabConfig
from modeling.sentence_encoder import load_sentence_encoder, stored_pooling
from modeling.tokenization import set_case_folding, set_pair_sorting, set_prompt
from pairlab.runs.files import read_record
from pairlab.tasks.relatedness.arguments import SENTENCE_LENGTH, ScorerArguments
from pairlab.tasks.relatedness.scoring import Rows, Scorer, batches, by_language
from pairlab.training.arguments import RunArguments
from pairlab.training.tokens import input_length

LANDMARKS = 1024


def is_sentence_encoder(name: str, trust_remote_code: bool) -> bool:
    """True if the cosine of the encoder's own vectors was trained to mean something, unlike a masked model's."""
    config = load_config(name, trust_remote_code)
    is_our_scorer = isinstance(config, PairlabConfig) and config.num_labels == 1
    return is_our_scorer or bool(stored_pooling(name))


def _frozen_layers(args: ScorerArguments) -> int | None:
    """Choose how many layers of the frozen encoder to use, or None for all."""
    name = str(args.bi_model_name_or_path)
    if args.bi_num_layers:
        return args.bi_num_layers
    if is_sentence_encoder(name, args.trust_remote_code):
        return None
    # In a masked language model, the early layers tell the most.
    return max(1, encoder_config(name, args.trust_remote_code).num_hidden_layers // 3)


def _load_frozen(name: str, layers: int | None, args: ScorerArguments) -> tuple[Any, str, Any, int]:
    """Load a frozen encoder. Returns it with its pooling, its tokenizer and the most tokens that it reads."""
    trust = args.trust_remote_code
    pooling = stored_pooling(name) or "mean"
    length = input_length(args.max_seq_length or SENTENCE_LENGTH, name, trust)
    tokenizer = load_tokenizer(name, trust)
    set_case_folding(tokenizer, args.fold_case)
    set_pair_sorting(tokenizer, False)  # its features do not depend on the order
    return load_sentence_encoder(name, pooling, layers, trust), pooling, tokenizer, length


def build_stack(args: ScorerArguments, training: RunArguments, cross: Scorer | None, train: Rows, rows: Rows) -> Scorer:
    """Build the stack, and count the terms of each language.

    Args:
        args: The scorer's flags.
        training: The run's arguments.
        cross: The tuned cross-encoder, if there is one.
        train: The labelled rows.
        rows: The rows of all splits, without labels.
    """
    encoder, pooling, tokenizer, length = _load_frozen(str(args.bi_model_name_or_path), _frozen_layers(args), args)
    set_prompt(tokenizer, args.prompt)
    groups = by_language(rows)
    all_labelled = len(by_language(train)) == len(groups)
    settings: dict[str, Any] = {
        "bi_encoder_config": encoder.config,
        "bi_pooling": pooling,
        "cross_encoder_config": encoder.config,  # it stands in for each encoder that this stack lacks
        "second_encoder_config": encoder.config,
        "siamese": bool(args.siamese),
        "weights_by_language": True,
        "num_languages": len(groups),
        "num_landmarks": min(LANDMARKS, len(train)) if all_labelled else 1,
        "language_weight": 2.0 if all_labelled else 0.0,
    }
    processor = StackProcessor(tokenizer, tokenizer, length, length, settings["siamese"])
    if cross:
        settings["cross_encoder_config"] = cross.model.encoder.config
        settings |= {"use_cross_encoder": True, "pooling": cross.model.config.pooling}
        own = cross.processor
        processor = StackProcessor(own.tokenizer, tokenizer, own.max_length, length, settings["siamese"])
    second = None
    if name := args.second_model_name_or_path:
        second, pooling, processor.second_tokenizer, processor.second_max_length = _load_frozen(name, None, args)
        settings |= {"second_encoder_config": second.config, "second_pooling": pooling}
        settings["second_is_tuned"] = bool(train and read_record(name))

    model = StackModel(StackConfig(**settings), encoder, cross and cross.model, second)
    for language, group in enumerate(groups):
        for batch in batches(processor, group):
            model.terms.count(batch["term_ids"], batch["term_counts"], language)
            model.similarities.count(batch["bi_input_ids"], batch["bi_attention_mask"], language)
    if cross:
        return Scorer(model, processor, training, cross.results, cross.log)
    return Scorer(model, processor, training)
