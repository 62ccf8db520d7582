"""The table of methods for relatedness. The first is the default."""

from modeling import (
    BiEncoderForSequenceClassification,
    BigramModel,
    LexicalModel,
    MetricMlpModel,
    NgdModel,
    RegressorModel,
    StackModel,
)
from pairlab.tasks.arguments import ENCODER_FLAGS
from pairlab.tasks.models import restore_model
from pairlab.tasks.relatedness import fitting
from pairlab.tasks.relatedness.arguments import PAIR_LENGTH, PAPER_REGRESSOR, SENTENCE_LENGTH
from pairlab.tasks.relatedness.records import ScorerMethod

FINE_TUNING = {"learning_rate": 2e-5, "weight_decay": 0.01, "per_device_train_batch_size": 16, "num_train_epochs": 4.0}
NETWORK_FLAGS = (*ENCODER_FLAGS, "max_seq_length")
CORPUS_FLAGS = ("corpus_files", "max_vocabulary", "export_bigrams")

STACK = ScorerMethod(
    name="stack",
    summary="A blend of character n-grams, a frozen encoder and, given scores, a cross-encoder.",
    model_class=StackModel,
    defaults=FINE_TUNING,
    flags=(
        *NETWORK_FLAGS,
        "bi_model_name_or_path",
        "bi_num_layers",
        "second_model_name_or_path",
        "encoder_weight",
        "cross_encoder",
        "siamese",
        "extend_vocabulary",
    ),
    fit=fitting.stack_scorer,
    max_length=PAIR_LENGTH,
    joins_pairs=True,
    counts_texts=True,
    keeps_words="all",
    blends=True,
)
LEXICAL = ScorerMethod(
    name="lexical",
    summary="Character TF-IDF cosine, or the overlap of words.",
    model_class=LexicalModel,
    defaults=FINE_TUNING,
    flags=("measure", "drop_stop_words"),
    fit=fitting.lexical_scorer,
    counts_texts=True,
    keeps_words="all",
)
NGD = ScorerMethod(
    name="ngd",
    summary="Normalised Google distance, from word co-occurrences.",
    model_class=NgdModel,
    defaults=FINE_TUNING,
    flags=CORPUS_FLAGS,
    fit=fitting.ngd_scorer,
    counts_texts=True,
    keeps_words="all",
)
BIGRAM = ScorerMethod(
    name="bigram",
    summary="Word vectors and clusters, from word co-occurrences.",
    model_class=BigramModel,
    defaults=FINE_TUNING,
    flags=CORPUS_FLAGS,
    fit=fitting.bigram_scorer,
    counts_texts=True,
    keeps_words="all",
)
BI = ScorerMethod(
    name="bi",
    summary="The cosine of a sentence encoder (multilingual MiniLM), tuned where there are scores.",
    model_class=BiEncoderForSequenceClassification,
    defaults=FINE_TUNING,
    flags=(*NETWORK_FLAGS, "frozen"),
    fit=fitting.network_scorer,
    restore=restore_model,
    max_length=SENTENCE_LENGTH,
)
METRIC_MLP = ScorerMethod(
    name="metric_mlp",
    summary="A small network on 42 distances from a frozen encoder (multilingual MiniLM). Needs scores.",
    model_class=MetricMlpModel,
    defaults={"learning_rate": 1e-3, "per_device_train_batch_size": 64, "num_train_epochs": 20.0},
    flags=NETWORK_FLAGS,
    fit=fitting.metric_mlp_scorer,
    restore=restore_model,
    max_length=SENTENCE_LENGTH,
    needs_labels=True,
    tunes_encoder=False,
)
REGRESSOR = ScorerMethod(
    name="regressor",
    summary="A cross-encoder (multilingual BERT) under three layers. Needs scores.",
    model_class=RegressorModel,
    defaults=FINE_TUNING,
    flags=("num_layers", "pooling", "max_seq_length", "extend_vocabulary"),
    fit=fitting.network_scorer,
    restore=restore_model,
    max_length=PAIR_LENGTH,
    joins_pairs=True,
    pooling="cls",
    needs_labels=True,
    encoder=PAPER_REGRESSOR,
)
METHODS = {method.name: method for method in (STACK, LEXICAL, NGD, BIGRAM, BI, METRIC_MLP, REGRESSOR)}
