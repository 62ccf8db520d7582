"""Score how related two texts are, in any language: the stack, or one of the methods of IITK at SemEval-2024."""

import copy
import logging
import shutil
from collections.abc import Sequence
from itertools import chain
from typing import Any

from transformers import set_seed

from data_utils import lexicon
from data_utils.arguments import DataArguments
from data_utils.checks import check_data, show_check
from data_utils.collators import SwappingCollator
from data_utils.cooccurrence import count_cooccurrences, read_paragraphs
from data_utils.folds import make_folds
from data_utils.formats.tables import file_fingerprint
from data_utils.loading import Data
from data_utils.relatedness import load_pairs
from data_utils.rows import Row
from data_utils.semrel import SCORED_ON_DEV
from data_utils.submissions import semeval_submissions
from modeling import WordProcessor, load_checkpoint
from modeling.words import split_words
from pairlab import cli
from pairlab.evaluation.records import read_predictions, write_predictions, write_text
from pairlab.runtime import peak_memory
from pairlab.training import steps, supervised
from pairlab.training.arguments import RunArguments
from pairlab.training.data_check import token_reader
from pairlab.training.heads import Targets, rescale_scores
from pairlab.training.parsing import parse_arguments
from pairlab.training.relatedness import counted, stack
from pairlab.training.relatedness.arguments import (
    PAIR_LENGTH,
    SENTENCE_LENGTH,
    ScorerArguments,
    TrackArguments,
    resolve_scorer,
    trained_method,
)
from pairlab.training.relatedness.encoders import build_scorer
from pairlab.training.relatedness.metric_mlp import fit_metric_mlp
from pairlab.training.relatedness.results import scored_records, write_and_score
from pairlab.training.relatedness.scoring import Fitted
from pairlab.training.run_folder import Run, open_run, parent_run
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger("pairlab")


def default_settings(given: Any) -> dict[str, Any]:
    if given.model == "metric_mlp":
        return {"learning_rate": 1e-3, "per_device_train_batch_size": 64, "num_train_epochs": 20.0}
    return {"learning_rate": 2e-5, "weight_decay": 0.01, "per_device_train_batch_size": 16, "num_train_epochs": 4.0}


def tune(args: RunArguments, model: Any, processor: Any, data: Data, goes_on: bool) -> Fitted:
    """Train on standardised scores, with each pair in either order. A model that `goes_on` gives unscaled ones."""
    train, validation = data.splits["train"], supervised.validation_rows(data.splits)
    targets = Targets.of(None, None, train)
    if goes_on:
        rescale_scores(model, 1 / targets.deviation, -targets.mean / targets.deviation)
    model, to_save = steps.prepare_model(model, args)
    trainer = PairlabTrainer(
        model=model,
        args=args,
        train_dataset=train,
        eval_dataset=validation,
        data_collator=SwappingCollator(processor, targets.encode),
        processing_class=processor,
        compute_metrics=supervised.spearman_by_language(validation or []),
        lengths=steps.token_counts(processor, train),
    )
    results = steps.train(trainer)
    model = steps.plain_model(trainer, to_save)
    rescale_scores(model, targets.deviation, targets.mean)
    return Fitted(model, processor, args, results, trainer.state.log_history)


def count_words(run: Run, spec: ScorerArguments, rows: list[Row], encoding: str | None) -> Fitted:
    """ngd or bigram. Each distinct text of the pairs is a document: which texts are paired is not counted."""
    stop_words = lexicon.stop_words(rows, split_words)
    own = ((True, text) for text in dict.fromkeys(text for row in rows for text in row["texts"]))
    paragraphs = chain(own, *(read_paragraphs(file, encoding) for file in spec.corpus_files or ()))
    counts = count_cooccurrences(paragraphs, split_words, stop_words, spec.max_vocabulary or 50_000)
    logger.info(f"Counted {len(counts.pairs)} pairs of {len(counts.words)} words in {counts.sentences} sentences.")
    if spec.export_bigrams and run.args.should_save:
        write_text(run.folder / "bigrams.tsv", counts.table())
    if spec.model == "ngd":
        model: Any = counted.fit_ngd(counts, lexicon.word_classes(counts.words, rows, split_words))
    else:
        model = counted.fit_bigram(counts, run.args.seed)
    sizes = {"counted_sentences": counts.sentences, "counted_pairs": len(counts.pairs)}
    memory = {"train_peak_memory_gb": peak_memory(model.device) / 1e9}
    return Fitted(model, WordProcessor(counts.words, stop_words), run.args, sizes | memory)


def fit(run: Run, spec: ScorerArguments, data: Data, encoding: str | None) -> Fitted:
    """Only the labels of `train` and `validation` are read here; the other splits give texts alone."""
    args, train, rows = run.args, data.splits.get("train", []), data.texts()
    validation = (supervised.validation_rows(data.splits) or []) if train else []
    goes_on = trained_method(spec.model_name_or_path, spec.trust_remote_code) == spec.model
    set_seed(args.seed)
    if goes_on and not train:
        return Fitted(*load_checkpoint(str(spec.model_name_or_path), spec.trust_remote_code), args)
    if spec.model == "stack":
        cross = tune(args, *build_scorer(spec, train, rows), data, goes_on=False) if spec.model_name_or_path else None
        set_seed(args.seed)  # the same draws whether or not training has resumed
        fitted = stack.build_stack(spec, args, cross, train, rows)
        stack.fit_stack(fitted, train, validation, data.texts(but=("train", "validation") if train else ()))
    elif spec.model == "metric_mlp":
        fitted = Fitted(*build_scorer(spec, train, rows), args)
        fit_metric_mlp(fitted, train, validation)
    elif spec.model in ("regressor", "bi") and train and not spec.frozen:
        fitted = tune(args, *build_scorer(spec, train, rows), data, goes_on)
    else:
        if spec.model == "bi":
            fitted = Fitted(*build_scorer(spec, train, rows), args)
            rescale_scores(fitted.model, 1 / 4, 1 / 2)  # a new model gives 4 x cosine - 2
        elif spec.model == "lexical":
            stop_words = lexicon.stop_words(rows, split_words) if spec.drop_stop_words else None
            fitted = Fitted(*counted.fit_lexical(rows, spec.measure or "tfidf", stop_words), args)
        else:
            fitted = count_words(run, spec, rows, encoding)
        if train:
            fitted.calibrate(train)
    if train:
        fitted.keep_in_range(train)
    if spec.model in ("stack", "lexical", "ngd", "bigram"):
        run.record["unlabelled_text_from"] = list(data.splits)
    return fitted


def cross_validate(run: Run, spec: ScorerArguments, folds: list[Data], encoding: str | None) -> list[dict[str, Any]]:
    """Each training pair's prediction by a model that has not seen its score. Finished folds are reused."""
    records = []
    for number, fold in enumerate(folds, 1):
        args = copy.copy(run.args)
        args.output_dir, args.push_to_hub = str(run.folder / "folds" / str(number)), False
        with open_run(args, (spec,), str(spec.model), f"fold {number}", fold.describe(), run.record["parent"]) as part:
            if not part.finished:
                logger.info(f"Fold {number} of {len(folds)}")
                held = scored_records(fit(part, spec, fold, encoding), {"test": fold.splits["test"]}, fold.texts())
                if args.should_save:
                    write_predictions(part.folder, "test", held["test"])
                part.finish({})
        records += read_predictions(part.folder, "test")
    return records


def main(argv: Sequence[str]) -> None:
    kinds = (ScorerArguments, TrackArguments, DataArguments, RunArguments)
    spec, task_args, data_args, args = parse_arguments(kinds, argv, __doc__, default_settings)
    track, encoding = task_args.track, data_args.encoding

    data = load_pairs(data_args, track, task_args.language, args.wanted_splits)
    train = data.splits.get("train", [])
    folds = (
        []
        if task_args.folds is None
        else make_folds(data, task_args.folds, task_args.group_folds, data_args.split_seed)
    )
    supervised.choose_metric(args, None, default="spearman")
    supervised.check_target_precision(args, None, data.splits)
    spec = resolve_scorer(spec, track, labelled=bool(train))
    joined = spec.model in ("regressor", "stack") and bool(spec.model_name_or_path) and not spec.siamese
    check = check_data(
        data.splits, data.label_names, token_reader(spec, PAIR_LENGTH if joined else SENTENCE_LENGTH, apart=not joined)
    )
    show_check(check, alone=args.check_data)
    if args.check_data:
        return
    described = data.describe()
    for number, file in enumerate(spec.corpus_files or (), 1):
        described[f"corpus {number}"] = {"source": file, **file_fingerprint(file, encoding)}

    task = f"semrel-{track}" if track else data.task.name if data.task else data_args.dataset_name
    parent = parent_run(spec.model_name_or_path or spec.bi_model_name_or_path)
    with open_run(args, (spec, task_args, data_args), str(spec.model), task, described, parent, check) as run:
        if not run.finished:
            by_id = {record["id"]: record for record in cross_validate(run, spec, folds, encoding)}
            fitted = fit(run, spec, data, encoding)
            # Track C's validation pairs are in other languages than its targets, and are not reported.
            dev = [*data.splits.get("validation", []) * (track != "c"), *data.splits.get("dev", [])]
            splits = {split: rows for split, rows in (("validation", dev), ("test", data.splits.get("test"))) if rows}
            records = scored_records(fitted, splits, data.texts())
            records |= {"folds": [by_id[row["id"]] for row in train]} if folds else {}
            results = fitted.results | write_and_score(run, records, train, SCORED_ON_DEV if track else None)
            fitted.model.config.texts_per_example = 2
            steps.save_model(run, fitted.model, fitted.processor, fitted.log)
            run.finish(results, files=semeval_submissions(records.get("test", []), track) if track else {})
            if folds and args.should_save:
                shutil.rmtree(run.folder / "folds")
            steps.publish(run)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
