"""Building the scorers that stand on one pretrained encoder."""

import logging
from collections import Counter
from typing import Any

from modeling import (
    BiEncoderForSequenceClassification,
    BiEncoderProcessor,
    MetricMlpModel,
    MetricProcessor,
    RegressorModel,
    TextProcessor,
    load_checkpoint,
)
from modeling.backbones import load_tokenizer
from modeling.sentence_encoder import stored_pooling
from modeling.words import split_words
from pairlab.training.heads import Targets
from pairlab.training.relatedness.arguments import PAIR_LENGTH, SENTENCE_LENGTH, ScorerArguments, trained_method
from pairlab.training.relatedness.scoring import Rows, at_most, by_language
from pairlab.training.steps import UNKNOWN_SHARE, input_length

logger = logging.getLogger(__name__)

MOST_NEW_WORDS = 10_000


def warn_of_unspelled(tokenizer: Any, rows: Rows, name: str) -> None:
    for group in by_language(rows):
        texts = [text[:2000] for row in at_most(group, 200) for text in row["texts"]]
        ids = [one for text in tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"] for one in text]
        if (unknown := ids.count(tokenizer.unk_token_id)) > UNKNOWN_SHARE * len(ids):
            logger.warning(
                f"{name} cannot spell {group[0].get('language', 'these texts')}: {unknown / len(ids):.0%} of its "
                "tokens are unknown. Choose another encoder, or pass --extend_vocabulary for a cross-encoder."
            )


def extend_vocabulary(tokenizer: Any, encoder: Any, train: Rows) -> None:
    """Add each character that the tokenizer cannot spell, and each such word that occurs twice."""
    counts = Counter(word for row in train for text in row["texts"] for word in split_words(text))
    characters = sorted(
        {character for row in train for text in row["texts"] for character in text if character.strip()}
    )

    def unspelled(pieces: list[str]) -> list[str]:
        encoded = tokenizer(pieces, add_special_tokens=False)["input_ids"] if pieces else []
        return [piece for piece, ids in zip(pieces, encoded, strict=True) if tokenizer.unk_token_id in ids]

    words = unspelled([word for word, count in counts.most_common() if count > 1])[:MOST_NEW_WORDS]
    logger.info(f"Added {tokenizer.add_tokens(unspelled(characters) + words)} words and characters to the vocabulary.")
    if len(tokenizer) > encoder.config.vocab_size:
        encoder.resize_token_embeddings(len(tokenizer), mean_resizing=False)


def build_scorer(args: ScorerArguments, train: Rows, rows: Rows) -> tuple[Any, Any]:
    """The model of bi, metric_mlp or regressor, or the stack's cross-encoder. A run of the first or last goes on."""
    name, trust = str(args.model_name_or_path), args.trust_remote_code
    kinds: dict[Any, Any] = {
        "bi": (BiEncoderForSequenceClassification, BiEncoderProcessor, SENTENCE_LENGTH, "mean"),
        "metric_mlp": (MetricMlpModel, MetricProcessor, SENTENCE_LENGTH, "mean"),
        "regressor": (RegressorModel, TextProcessor, PAIR_LENGTH, "cls"),
        "stack": (RegressorModel, TextProcessor, PAIR_LENGTH, "mean"),
    }
    kind, processor_kind, length, pooling = kinds["bi" if args.siamese else args.model]
    if args.model in ("bi", "regressor") and not args.frozen and trained_method(name, trust) == args.model:
        model, processor = load_checkpoint(name, trust)
        model.config.update({"score_range": None, "pooling": args.pooling or model.config.pooling})
        processor.max_length = input_length(args.max_seq_length or processor.max_length, name, trust)
    else:
        processor = processor_kind(
            load_tokenizer(name, trust), input_length(args.max_seq_length or length, name, trust)
        )
        pooling = args.pooling or stored_pooling(name) or pooling
        model = kind.from_backbone(name, args.loading, pooling=pooling, **Targets(None).settings)
    if args.extend_vocabulary:
        extend_vocabulary(processor.tokenizer, model.encoder, train)
    warn_of_unspelled(processor.tokenizer, rows, name)
    processor.tokenizer.model_max_length = processor.max_length
    return model, processor
