"""Fit each method's scorer. Only the labels of train and validation are read; other splits give their texts alone."""

import logging
from contextlib import nullcontext
from itertools import chain
from typing import Any

from transformers import set_seed

from data_utils import lexicon
from data_utils.atomic import write_text
from data_utils.cooccurrence import Cooccurrences, count_cooccurrences, read_paragraphs
from modeling import WordProcessor
from modeling.words import split_words
from pairlab.runs.folder import Run
from pairlab.runtime import peak_memory
from pairlab.tasks.methods import ModelAndProcessor
from pairlab.tasks.models import record_max_length
from pairlab.tasks.relatedness import counted
from pairlab.tasks.relatedness.arguments import ENCODER_WEIGHT, MOST_WORDS
from pairlab.tasks.relatedness.encoding import reusing_states
from pairlab.tasks.relatedness.metric_mlp import fit_metric_mlp
from pairlab.tasks.relatedness.records import ScorerSetup
from pairlab.tasks.relatedness.scoring import Scorer
from pairlab.tasks.relatedness.stack import fit_stack
from pairlab.tasks.relatedness.stack_model import build_stack, is_sentence_encoder
from pairlab.training.heads import Targets, rescale_scores
from pairlab.training.tokens import USUAL_LIMIT
from pairlab.training.vocabulary import extend_vocabulary

logger = logging.getLogger(__name__)


def build_network(setup: ScorerSetup) -> ModelAndProcessor:
    """Build or restore the model of bi, metric_mlp or regressor, or the stack's cross-encoder."""
    method, args = setup.network, setup.model_args
    if method.restore and setup.restores_network:
        model, processor = method.restore(method, args)
        model.config.score_range = None
    else:
        model, processor = method.build(method, args, Targets(None).settings)
    if args.extend_vocabulary:
        extend_vocabulary(processor.tokenizer, model.encoder, setup.train_rows)
    record_max_length(processor)
    return model, processor


def _calibrated(setup: ScorerSetup, scorer: Scorer) -> Scorer:
    if setup.train_rows:
        scorer.calibrate(setup.train_rows)
    return scorer


def network_scorer(run: Run, setup: ScorerSetup, tuned: Scorer | None) -> Scorer:
    """Take the fine-tuned network. Without one, take a frozen bi-encoder's cosine."""
    if tuned:
        return tuned
    model, processor = build_network(setup)
    rescale_scores(model, 1 / 4, 1 / 2)  # a new model gives 4 x cosine - 2
    return _calibrated(setup, Scorer(model, processor, setup.training_args))


def metric_mlp_scorer(run: Run, setup: ScorerSetup, tuned: Scorer | None) -> Scorer:
    """Train the network on a frozen encoder's distances."""
    scorer = Scorer(*build_network(setup), setup.training_args)
    fit_metric_mlp(scorer, setup.train_rows, setup.validation_rows, setup.restores_network, setup.callbacks)
    return scorer


def _cosine_weights(setup: ScorerSetup, config: Any) -> tuple[float, float]:
    """Weigh the frozen encoders' own cosines for the label-free score."""
    flags = setup.model_args
    weight = ENCODER_WEIGHT if flags.encoder_weight is None else flags.encoder_weight
    first = second = weight
    if flags.bi_num_layers or not is_sentence_encoder(str(flags.bi_model_name_or_path), flags.trust_remote_code):
        first = 0.0  # the cosine of a masked language model, or of an encoder's first layers, says little
    if not config.second_pooling or config.second_is_tuned:
        second = 0.0
    if flags.encoder_weight and not (first or second):
        logger.warning("--encoder_weight has no effect: the stack has no whole, frozen sentence encoder.")
    return first, second


def stack_scorer(run: Run, setup: ScorerSetup, tuned: Scorer | None) -> Scorer:
    """Fit the stack's other members, beside its `tuned` cross-encoder if it has one, and then their blend."""
    set_seed(setup.training_args.seed)  # the same random numbers whether or not training has resumed
    scorer = build_stack(setup.model_args, setup.training_args, tuned, setup.train_rows, setup.data.texts())
    labelled_splits = ("train", "validation") if setup.train_rows else ()
    weights = _cosine_weights(setup, scorer.model.config)
    with reusing_states(scorer.model, setup.frozen_states) if setup.training_args.fast_path else nullcontext():
        fit_stack(scorer, setup.train_rows, setup.validation_rows, setup.data.texts(but=labelled_splits), weights)
    return scorer


def lexical_scorer(run: Run, setup: ScorerSetup, tuned: Scorer | None) -> Scorer:
    """Count the character n-grams of all texts, or compare words."""
    rows = setup.data.texts()
    stop_words = None
    if setup.model_args.drop_stop_words:
        stop_words = lexicon.stop_words(rows, split_words)
    model, processor = counted.fit_lexical(rows, setup.model_args.measure or "tfidf", stop_words)
    return _calibrated(setup, Scorer(model, processor, setup.training_args))


def _count_words(setup: ScorerSetup, run: Run) -> tuple[Cooccurrences, WordProcessor]:
    """Count co-occurring words. Each distinct text is a document: which texts are paired is not counted."""
    flags = setup.model_args
    rows = setup.data.texts()
    stop_words = lexicon.stop_words(rows, split_words)
    texts = dict.fromkeys(text for row in rows for text in row["texts"])
    sources: list[Any] = [((True, text) for text in texts)]  # True starts a new document
    for file in flags.corpus_files or ():
        sources.append(read_paragraphs(file, setup.data_args.encoding))
    counts = count_cooccurrences(chain(*sources), split_words, stop_words, flags.max_vocabulary or MOST_WORDS)
    logger.info(f"Counted {len(counts.pairs)} pairs of {len(counts.words)} words in {counts.sentences} sentences.")
    if flags.export_bigrams and setup.training_args.should_save:
        write_text(run.folder / "bigrams.tsv", counts.table())
    return counts, WordProcessor(counts.words, stop_words, USUAL_LIMIT)


def _counted_scorer(setup: ScorerSetup, model: Any, processor: WordProcessor, counts: Cooccurrences) -> Scorer:
    results = {
        "counted_sentences": counts.sentences,
        "counted_pairs": len(counts.pairs),
        "train_peak_memory_gb": peak_memory(model.device) / 1e9,
    }
    return _calibrated(setup, Scorer(model, processor, setup.training_args, results))


def ngd_scorer(run: Run, setup: ScorerSetup, tuned: Scorer | None) -> Scorer:
    """Count words for the normalised Google distance."""
    counts, processor = _count_words(setup, run)
    word_classes = lexicon.word_classes(counts.words, setup.data.texts(), split_words)
    return _counted_scorer(setup, counted.fit_ngd(counts, word_classes), processor, counts)


def bigram_scorer(run: Run, setup: ScorerSetup, tuned: Scorer | None) -> Scorer:
    """Count words, and learn vectors and clusters from the counts."""
    counts, processor = _count_words(setup, run)
    return _counted_scorer(setup, counted.fit_bigram(counts, setup.training_args.seed), processor, counts)
