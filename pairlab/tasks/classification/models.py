"""Build the classifiers that do not stand on one pretrained encoder: CRNN, and the few-shot model."""

from collections.abc import Mapping, Sequence
from typing import Any

from data_utils.rows import Row
from data_utils.tags import MULTI_LABEL
from modeling import (
    CrnnConfig,
    CrnnForSequenceClassification,
    FewShotConfig,
    FewShotForSequenceClassification,
    FewShotProcessor,
    TextProcessor,
)
from modeling.backbones import load_tokenizer
from modeling.sentence_encoder import load_sentence_encoder, stored_pooling
from modeling.tokenization import set_case_folding, set_prompt
from pairlab.tasks.classification.arguments import TEXT_LENGTH, TextModelArguments
from pairlab.tasks.methods import Method, ModelAndProcessor
from pairlab.training.tokens import input_length
from pairlab.training.vocabulary import build_tokenizer

VECTOR_WEIGHTS = {1: [1.0], 2: [0.6, 0.4]}  # by the number of encoders
TAG_TERM_WEIGHT = 1.5  # a tag often hangs on a few words, which a whole text's vector blurs
MOST_BUCKETS = 2**17
MOST_TERM_WEIGHTS = 2**22  # buckets times classes
MOST_CHUNKS = 8  # of one text. Each is as long as the encoder takes: shorter ones drown a telling sentence.


def build_crnn(
    method: Method, args: TextModelArguments, settings: Mapping[str, Any], train: Sequence[Row]
) -> ModelAndProcessor:
    """Build a CRNN, with a vocabulary from the training texts."""
    tokenizer = build_tokenizer(row["texts"][0] for row in train)
    model = CrnnForSequenceClassification(CrnnConfig(vocab_size=len(tokenizer), **settings))
    return model, TextProcessor(tokenizer, args.max_seq_length or TEXT_LENGTH)


def bucket_count(settings: Mapping[str, Any]) -> int:
    return min(MOST_BUCKETS, MOST_TERM_WEIGHTS // len(settings["id2label"]))


def new_fewshot_model(
    encoders: Sequence[Any], poolings: Sequence[str], settings: Mapping[str, Any]
) -> FewShotForSequenceClassification:
    config = FewShotConfig(
        encoder_config=encoders[0].config,
        second_encoder_config=encoders[-1].config,
        poolings=list(poolings),
        vector_weights=VECTOR_WEIGHTS[len(encoders)],
        buckets=bucket_count(settings),
        **settings,
    )
    if config.problem_type == MULTI_LABEL:
        config.term_weight = TAG_TERM_WEIGHT
    return FewShotForSequenceClassification(config, encoders)


def build_fewshot(method: Method, args: TextModelArguments, settings: Mapping[str, Any], *_: Any) -> ModelAndProcessor:
    """Put one or two pretrained encoders under a head that is yet to be fitted."""
    names = [name for name in (args.model_name_or_path, args.second_model_name_or_path) if name]
    encoders, poolings, tokenizers, lengths = [], [], [], []
    for name in names:
        poolings.append(args.pooling or stored_pooling(name) or method.pooling)
        encoders.append(load_sentence_encoder(name, poolings[-1], **args.loading))
        tokenizers.append(load_tokenizer(name, args.trust_remote_code))
        set_case_folding(tokenizers[-1], args.fold_case)
        lengths.append(input_length(args.max_seq_length or method.max_length or 0, name, args.trust_remote_code))
    set_prompt(tokenizers[0], args.prompt)
    second_length = lengths[1] if len(names) > 1 else 0
    in_chunks = not args.max_seq_length and all(tokenizer.is_fast for tokenizer in tokenizers)
    chunks = MOST_CHUNKS if in_chunks else 1
    buckets = bucket_count(settings)
    processor = FewShotProcessor(tokenizers[0], tokenizers[-1], lengths[0], second_length, buckets, chunks)
    return new_fewshot_model(encoders, poolings, settings), processor
