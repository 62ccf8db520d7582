"""The steps of run_str.py around its Trainer."""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from data_utils.semrel import SCORED_ON_DEV
from data_utils.submissions import semeval_submissions
from modeling import load_checkpoint
from pairlab.runs.files import read_predictions, write_predictions
from pairlab.runs.folder import Run
from pairlab.runs.sub_runs import FOLDS_FOLDER, sub_run_arguments
from pairlab.tasks.methods import ModelAndProcessor
from pairlab.tasks.models import sort_pairs
from pairlab.tasks.relatedness.fitting import build_network
from pairlab.tasks.relatedness.records import ScorerSetup
from pairlab.tasks.relatedness.results import scored_records, write_and_score
from pairlab.tasks.relatedness.scoring import Rows, Scorer
from pairlab.tasks.self_check import CHECKED_ROWS, check_saved_predictions
from pairlab.tasks.setup import remember_columns
from pairlab.training import steps
from pairlab.training.heads import Targets, rescale_scores, standardise_scores
from pairlab.training.supervised import Evaluation
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger(__name__)


def set_up_folds(run: Run, setup: ScorerSetup) -> Iterator[ScorerSetup]:
    """Yield a run for each fold of cross-validation. Its test split is the held-out pairs."""
    for number, data in enumerate(setup.folds, 1):
        logger.info(f"Fold {number} of {len(setup.folds)}")
        yield replace(
            setup,
            training_args=sub_run_arguments(setup.training_args, run.folder / FOLDS_FOLDER / str(number)),
            data=data,
            task=f"fold {number}",
            other_args=(),
            other_data={},
            data_check=None,
        )


def save_fold(run: Run, fold: ScorerSetup, scorer: Scorer) -> None:
    """Finish a fold. It keeps only its predictions for the held-out pairs."""
    records = scored_records(scorer, {"test": fold.data.splits["test"]}, fold.data.texts())
    if fold.training_args.should_save:
        write_predictions(run.folder, "test", records["test"])
    run.finish({})


def build_model(setup: ScorerSetup, targets: Targets) -> ModelAndProcessor:
    """Build or restore the network to fine-tune. It gives standardised scores, and keeps the order of a pair."""
    model, processor = build_network(setup)
    if setup.restores_network:
        standardise_scores(model, targets)
    sort_pairs(processor, False)
    return model, processor


def tuned_scorer(setup: ScorerSetup, trainer: PairlabTrainer, targets: Targets) -> Scorer:
    """Take the network from its Trainer, and make it give scores on the data's scale."""
    results = steps.training_results(trainer)
    sort_pairs(trainer.processing_class, setup.model_args.symmetric)
    model = steps.plain_model(trainer)
    rescale_scores(model, targets.deviation, targets.mean)
    return Scorer(model, trainer.processing_class, setup.training_args, results, trainer.state.log_history)


def fit_scorer(run: Run, setup: ScorerSetup, tuned: Scorer | None) -> Scorer:
    """Count, calibrate or blend, as the method does. Without training scores, a trained scorer is loaded as it is."""
    args = setup.model_args
    if not setup.makes_new_model:
        model, processor = load_checkpoint(str(args.model_name_or_path), args.trust_remote_code)
        return Scorer(model, processor, setup.training_args)
    scorer = setup.method.fit(run, setup, tuned)
    if setup.train_rows:
        scorer.keep_in_range(setup.train_rows)
    if setup.method.counts_texts:
        run.record["unlabelled_text_from"] = list(setup.data.splits)
    return scorer


def _reported_splits(setup: ScorerSetup, scorer: Scorer) -> dict[str, Rows]:
    splits = setup.data.splits
    validation = list(splits.get("dev", []))
    if setup.track_args.track != "c":  # whose validation pairs are in other languages than its targets
        validation = splits.get("validation", []) + validation
    reported = {"validation": validation, "test": splits.get("test", [])}
    if not setup.folds:  # a stack without validation pairs has cross-validated itself
        reported["folds"] = [row for row in setup.train_rows if row["id"] in scorer.held_out.get("folds", ())]
    return {split: rows for split, rows in reported.items() if rows}


def _fold_records(run: Run, setup: ScorerSetup) -> list[dict[str, Any]]:
    """Read each training pair's prediction from the fold that has not seen its score."""
    by_id = {}
    for number in range(1, len(setup.folds) + 1):
        for record in read_predictions(run.folder / FOLDS_FOLDER / str(number), "test"):
            by_id[record["id"]] = record
    return [by_id[row["id"]] for row in setup.train_rows]


def evaluate(run: Run, setup: ScorerSetup, scorer: Scorer) -> Evaluation:
    """Predict the validation and test splits, and write and score these predictions and those of the folds."""
    records = scored_records(scorer, _reported_splits(setup, scorer), setup.data.texts())
    if setup.folds and run.args.should_save:
        records["folds"] = _fold_records(run, setup)
    scored_on_dev = SCORED_ON_DEV if setup.track_args.track else None
    return Evaluation(scorer.results | write_and_score(run, records, setup.train_rows, scored_on_dev), records)


def save(run: Run, setup: ScorerSetup, scorer: Scorer, evaluation: Evaluation) -> None:
    """Write the model, the results and any submissions, check the model, and mark the run as finished."""
    setup.frozen_states.clear()
    scorer.model.config.texts_per_example = 2
    remember_columns(scorer.model, setup.data)
    steps.save_model(run, scorer.model, scorer.processor, scorer.log)
    rows = (evaluation.predictions.get("validation") or next(iter(setup.data.splits.values())))[:CHECKED_ROWS]
    records = [{**row, "prediction": score} for row, score in zip(rows, scorer.scores(rows), strict=True)]
    check_saved_predictions(run, records)
    submissions = {}
    if setup.track_args.track:
        submissions = semeval_submissions(evaluation.predictions.get("test", []), setup.track_args.track)
    run.finish(evaluation.results, files=submissions)
    if setup.folds and setup.training_args.should_save:
        shutil.rmtree(run.folder / FOLDS_FOLDER)
