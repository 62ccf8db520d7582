"""Fit each method's scorer. Only the labels of train and validation are read; other splits give their texts alone."""

import logging
from contextlib import nullcontext
from itertools import chain
from typing import TYPE_CHECKING, Any

from transformers import set_seed

from data_utils import lexicon
from data_utils.atomic import write_text
from data_utils.collators import SwappingCollator
from data_utils.cooccurrence import Cooccurrences, count_cooccurrences, read_paragraphs
from modeling import WordProcessor
from modeling.words import split_words
from pairlab.runs.folder import Run
from pairlab.runtime import peak_memory
from pairlab.tasks.models import sort_pairs
from pairlab.tasks.relatedness import counted
from pairlab.tasks.relatedness.arguments import ENCODER_WEIGHT, MOST_WORDS
from pairlab.tasks.relatedness.encoding import reusing_states
from pairlab.tasks.relatedness.metric_mlp import fit_metric_mlp
from pairlab.tasks.relatedness.models import build_network, restores_network
from pairlab.tasks.relatedness.scoring import Scorer
from pairlab.tasks.relatedness.stack import fit_stack
from pairlab.tasks.relatedness.stack_model import build_stack, is_sentence_encoder
from pairlab.training import steps, supervised
from pairlab.training.heads import Targets, rescale_scores, standardise_scores
from pairlab.training.tokens import USUAL_LIMIT

if TYPE_CHECKING:
    from pairlab.tasks.relatedness.job import RelatednessJob

logger = logging.getLogger(__name__)


def fine_tune(job: "RelatednessJob", model: Any, processor: Any, restored: bool) -> Scorer:
    """Train on standardised scores, with each pair in either order. A `restored` model has given unscaled ones."""
    targets = Targets.of(None, None, job.train_rows)
    if restored:
        standardise_scores(model, targets)
    sort_pairs(processor, False)
    trained = job.run_trainer(
        model,
        processor,
        job.train_rows,
        eval_dataset=job.validation_rows or None,
        data_collator=SwappingCollator(processor, targets.encode),
        compute_metrics=supervised.spearman_by_language(job.validation_rows),
    )
    sort_pairs(processor, job.model_args.symmetric)
    model = steps.plain_model(trained.trainer, trained.model)
    rescale_scores(model, targets.deviation, targets.mean)
    return Scorer(model, processor, job.args, trained.results, trained.trainer.state.log_history)


def _calibrated(job: "RelatednessJob", scorer: Scorer) -> Scorer:
    if job.train_rows:
        scorer.calibrate(job.train_rows)
    return scorer


def tuned_scorer(job: "RelatednessJob", run: Run) -> Scorer:
    """Fine-tune a network on the training scores."""
    model, processor = build_network(job.model_args, job.train_rows)
    return fine_tune(job, model, processor, restores_network(job.model_args))


def bi_scorer(job: "RelatednessJob", run: Run) -> Scorer:
    """Tune a bi-encoder, or take its cosine as it is."""
    if job.train_rows and not job.model_args.frozen:
        return tuned_scorer(job, run)
    model, processor = build_network(job.model_args, job.train_rows)
    rescale_scores(model, 1 / 4, 1 / 2)  # a new model gives 4 x cosine - 2
    return _calibrated(job, Scorer(model, processor, job.args))


def metric_mlp_scorer(job: "RelatednessJob", run: Run) -> Scorer:
    """Train the network on a frozen encoder's distances."""
    scorer = Scorer(*build_network(job.model_args, job.train_rows), job.args)
    fit_metric_mlp(scorer, job.train_rows, job.validation_rows, restores_network(job.model_args), job.callbacks)
    return scorer


def _cosine_weights(job: "RelatednessJob", config: Any) -> tuple[float, float]:
    """Weigh the frozen encoders' own cosines for the label-free score."""
    flags = job.model_args
    weight = ENCODER_WEIGHT if flags.encoder_weight is None else flags.encoder_weight
    first = second = weight
    if flags.bi_num_layers or not is_sentence_encoder(str(flags.bi_model_name_or_path), flags.trust_remote_code):
        first = 0.0  # the cosine of a masked language model, or of an encoder's first layers, says little
    if not config.second_pooling or config.second_is_tuned:
        second = 0.0
    if flags.encoder_weight and not (first or second):
        logger.warning("--encoder_weight has no effect: the stack has no whole, frozen sentence encoder.")
    return first, second


def stack_scorer(job: "RelatednessJob", run: Run) -> Scorer:
    """Tune the stack's cross-encoder if it has one, and then fit its other members and their blend."""
    cross = None
    if job.model_args.model_name_or_path:
        cross = tuned_scorer(job, run)
    set_seed(job.args.seed)  # the same random numbers whether or not training has resumed
    scorer = build_stack(job.model_args, job.args, cross, job.train_rows, job.data.texts())
    labelled_splits = ("train", "validation") if job.train_rows else ()
    weights = _cosine_weights(job, scorer.model.config)
    with reusing_states(scorer.model, job.frozen_states) if job.args.fast_path else nullcontext():
        fit_stack(scorer, job.train_rows, job.validation_rows, job.data.texts(but=labelled_splits), weights)
    return scorer


def lexical_scorer(job: "RelatednessJob", run: Run) -> Scorer:
    """Count the character n-grams of all texts, or compare words."""
    rows = job.data.texts()
    stop_words = None
    if job.model_args.drop_stop_words:
        stop_words = lexicon.stop_words(rows, split_words)
    model, processor = counted.fit_lexical(rows, job.model_args.measure or "tfidf", stop_words)
    return _calibrated(job, Scorer(model, processor, job.args))


def _count_words(job: "RelatednessJob", run: Run) -> tuple[Cooccurrences, WordProcessor]:
    """Count co-occurring words. Each distinct text is a document: which texts are paired is not counted."""
    flags = job.model_args
    rows = job.data.texts()
    stop_words = lexicon.stop_words(rows, split_words)
    texts = dict.fromkeys(text for row in rows for text in row["texts"])
    sources: list[Any] = [((True, text) for text in texts)]  # True starts a new document
    for file in flags.corpus_files or ():
        sources.append(read_paragraphs(file, job.data_args.encoding))
    counts = count_cooccurrences(chain(*sources), split_words, stop_words, flags.max_vocabulary or MOST_WORDS)
    logger.info(f"Counted {len(counts.pairs)} pairs of {len(counts.words)} words in {counts.sentences} sentences.")
    if flags.export_bigrams and job.args.should_save:
        write_text(run.folder / "bigrams.tsv", counts.table())
    return counts, WordProcessor(counts.words, stop_words, USUAL_LIMIT)


def _counted_scorer(job: "RelatednessJob", model: Any, processor: WordProcessor, counts: Cooccurrences) -> Scorer:
    results = {
        "counted_sentences": counts.sentences,
        "counted_pairs": len(counts.pairs),
        "train_peak_memory_gb": peak_memory(model.device) / 1e9,
    }
    return _calibrated(job, Scorer(model, processor, job.args, results))


def ngd_scorer(job: "RelatednessJob", run: Run) -> Scorer:
    """Count words for the normalised Google distance."""
    counts, processor = _count_words(job, run)
    word_classes = lexicon.word_classes(counts.words, job.data.texts(), split_words)
    return _counted_scorer(job, counted.fit_ngd(counts, word_classes), processor, counts)


def bigram_scorer(job: "RelatednessJob", run: Run) -> Scorer:
    """Count words, and learn vectors and clusters from the counts."""
    counts, processor = _count_words(job, run)
    return _counted_scorer(job, counted.fit_bigram(counts, job.args.seed), processor, counts)
