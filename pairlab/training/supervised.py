"""Validate, evaluate and save a model that gives classes or scores."""

import logging
import math
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from transformers import EvalPrediction

from data_utils.checks import in_train
from pairlab.errors import UsageError
from pairlab.evaluation.decision import DecisionRule, apply_tag_thresholds, fit_rule, fit_tag_thresholds
from pairlab.evaluation.metrics import compute_metrics
from pairlab.evaluation.records import prediction_records
from pairlab.runs.files import write_predictions
from pairlab.runs.folder import Run
from pairlab.runs.summary import PREFIXES
from pairlab.training.arguments import RunArguments
from pairlab.training.heads import Targets, rescale_scores
from pairlab.training.steps import plain_model, save_model, training_results
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]


@dataclass
class Evaluation:
    """A run's results, and its prediction records by split."""

    results: dict[str, Any]
    predictions: dict[str, list[dict[str, Any]]]


def _length(row: Mapping[str, Any]) -> int:
    return sum(map(len, row["texts"]))


def _labelled(rows: Rows) -> Rows:
    return [row for row in rows if row["label"] is not None]


def _overall(metrics: Mapping[str, float]) -> dict[str, float]:
    """Leave out the metrics of single classes."""
    return {name: value for name, value in metrics.items() if "/" not in name}


def _logits(predictions: Any) -> np.ndarray:
    if isinstance(predictions, tuple):
        predictions = predictions[0]
    return np.asarray(predictions)


def validation_rows(splits: Mapping[str, Rows]) -> Rows | None:
    """Return the labelled validation rows, sorted so that batches need little padding; None if there are none."""
    return sorted(_labelled(splits.get("validation", [])), key=_length) or None


def choose_metric(args: RunArguments, names: list[str] | None, default: str, tags: bool = False) -> None:
    """Set and check `--metric_for_best_model`. The Trainer would find a wrong name only after an epoch.

    Args:
        args: The arguments to change.
        names: The classes, or None for scores, which are judged by Spearman's correlation.
        default: The metric for classes, where the flag names none.
        tags: True if the classes are tags.
    """
    example_classes: list[str] | None = ["0", "1"]
    if names is None:
        example_classes = None
        default = "spearman"
    example: Any = [[0, 1]] if tags else [0, 1]
    choices = ["loss", *_overall(compute_metrics(example, example, example_classes))]
    args.metric_for_best_model = args.metric_for_best_model or default
    if args.metric_for_best_model.removeprefix("eval_") not in choices:
        raise UsageError(f"--metric_for_best_model must be one of: {', '.join(choices)}.")
    if args.greater_is_better is None:
        args.greater_is_better = not args.metric_for_best_model.endswith("loss")


def check_target_precision(args: RunArguments, positive: str | None, splits: Mapping[str, Rows]) -> None:
    """Refuse `--target_precision` where no threshold can be fitted."""
    if args.target_precision is not None and (positive is None or "validation" not in splits):
        raise UsageError("--target_precision needs validation data, and two classes of which one is --positive_label.")


def validation_metrics(targets: Targets) -> Callable[[EvalPrediction], dict[str, float]]:
    """Make the Trainer's `compute_metrics` for these targets."""

    def compute(output: EvalPrediction) -> dict[str, float]:
        logits = _logits(output.predictions)
        predictions = logits[:, 0] if targets.names is None else logits.argmax(-1)
        if targets.tags:
            probabilities = expit(logits)
            predictions = probabilities >= fit_tag_thresholds(probabilities, np.asarray(output.label_ids, bool))
        return _overall(compute_metrics(predictions, output.label_ids, targets.names, targets.positive))

    return compute


def spearman_by_language(validation: Rows) -> Callable[[EvalPrediction], dict[str, float]]:
    """Make a `compute_metrics` that averages the correlations over the languages of `validation`."""
    languages = np.array([row.get("language", "") for row in validation])

    def compute(output: EvalPrediction) -> dict[str, float]:
        scores = _logits(output.predictions)[:, 0]
        by_language = []
        for language in np.unique(languages):
            chosen = languages == language
            by_language.append(compute_metrics(scores[chosen], output.label_ids[chosen], None))
        means = {}
        for name in by_language[0]:
            means[name] = float(np.mean([metrics[name] for metrics in by_language]))
        return means

    return compute


def predict_rows(trainer: PairlabTrainer, rows: Rows, targets: Targets) -> list[dict[str, Any]]:
    """Predict a record for each row, in the rows' order."""
    order = sorted(range(len(rows)), key=lambda index: _length(rows[index]))
    unlabelled = [{**rows[index], "label": None} for index in order]
    with redirect_stdout(sys.stderr):
        sorted_logits = _logits(trainer.predict(unlabelled).predictions)
    logits = np.empty(sorted_logits.shape)
    logits[order] = sorted_logits
    outputs = logits * targets.deviation + targets.mean
    if targets.score_range:
        outputs = outputs.clip(*targets.score_range)
    return prediction_records(rows, outputs, targets.names, targets.tags)


def _score(predictions: Sequence[Any], rows: Rows, targets: Targets) -> dict[str, float]:
    encoded = [targets.encode(prediction) for prediction in predictions]
    labels = [targets.encode(row["label"]) for row in rows]
    return compute_metrics(encoded, labels, targets.names, targets.positive)


def score_records(records: Rows, targets: Targets, split: str) -> dict[str, float]:
    """Compute the metrics of the labelled records, and warn where they show that nothing was learnt."""
    first = records[0]["prediction"]
    if len(records) > 1 and all(record["prediction"] == first for record in records):
        logger.warning(f"The model predicts {first!r} for every {split} row, so it may have learnt nothing.")
    labelled = _labelled(records)
    if not labelled:
        return {}
    if len(labelled) < len(records):
        logger.warning(f"{len(records) - len(labelled)} {split} rows have no label: they are predicted, not scored.")
    metrics = _score([record["prediction"] for record in labelled], labelled, targets)
    if math.isnan(metrics.get("spearman", 0)):
        logger.warning(f"Correlation is undefined on {split}, because its labels or its predictions are all equal.")
    return metrics


def baseline_scores(
    name: str, splits: Mapping[str, Rows], targets: Targets, predict: Callable[[Rows], Sequence[Any]]
) -> dict[str, float]:
    """Score the baseline `predict` on each labelled split, under keys such as `test_<name>_f1`."""
    results: dict[str, float] = {}
    for split, prefix in PREFIXES.items():
        rows = _labelled(splits.get(split, []))
        if not rows:
            continue
        results |= _scores_as(f"{prefix}_{name}", predict(rows), rows, targets)
    return results


def majority_scores(splits: Mapping[str, Rows], targets: Targets) -> dict[str, float]:
    """Score the baseline that always predicts the commonest training class or tag."""
    if targets.names is None or "train" not in splits:
        return {}
    commonest: Any
    if targets.tags:
        commonest = [Counter(tag for row in splits["train"] for tag in row["label"]).most_common(1)[0][0]]
    else:
        commonest, _ = Counter(row["label"] for row in splits["train"]).most_common(1)[0]
    return baseline_scores("majority", splits, targets, lambda rows: [commonest] * len(rows))


def _scores_as(name: str, predictions: Sequence[Any], rows: Rows, targets: Targets) -> dict[str, float]:
    """Compute the overall metrics, under keys such as `<name>_f1`."""
    return {f"{name}_{metric}": value for metric, value in _overall(_score(predictions, rows, targets)).items()}


def _unseen_scores(records: Rows, train: Rows, targets: Targets) -> dict[str, float]:
    """If some of the labelled `records` are in `train`, count them and score the others alone."""
    unseen = [record for record, seen in zip(records, in_train(records, train), strict=True) if not seen]
    if len(unseen) == len(records):
        return {}
    scores: dict[str, float] = {"seen_rows": len(records) - len(unseen), "unseen_rows": len(unseen)}
    if unseen:
        scores |= _scores_as("unseen", [record["prediction"] for record in unseen], unseen, targets)
    return scores


def evaluate(trainer: PairlabTrainer, splits: Mapping[str, Rows], targets: Targets) -> Evaluation:
    """Predict and score the validation and test splits, and give the model its decision rule."""
    results = training_results(trainer)
    config = trainer.whole_model.config
    predictions = {}
    for split in PREFIXES:
        if split in splits:
            predictions[split] = predict_rows(trainer, splits[split], targets)
    config.decision_rule = _decision_rule(trainer, predictions.get("validation", []), targets)
    rule = DecisionRule(**config.decision_rule or {})
    if targets.tags:  # unlike classes, tags have no likeliest answer, so results need the decision rule
        for records in predictions.values():
            apply_tag_thresholds(records, rule.tag_thresholds)
    return score_predictions(predictions, splits, targets, results, rule)


def score_predictions(
    predictions: dict[str, list[dict[str, Any]]],
    splits: Mapping[str, Rows],
    targets: Targets,
    results: Any,
    rule: DecisionRule | None = None,
) -> Evaluation:
    """Add each split's scores to `results`: also on its unseen rows, by the `rule`, and of the majority class."""
    results = dict(results)
    for split, records in predictions.items():
        scores = score_records(records, targets, split)
        labelled = _labelled(records)
        if split in splits:  # unlike the folds, which are the training rows
            scores |= _unseen_scores(labelled, splits.get("train", []), targets)
        if labelled and rule and rule.threshold is not None and targets.positive:
            answers = [rule.decide(record["probabilities"], targets.positive) for record in labelled]
            scores |= _scores_as("predict", answers, labelled, targets)
        for name, value in scores.items():
            results[f"{PREFIXES[split]}_{name}"] = value
    return Evaluation(results | majority_scores(splits, targets), predictions)


def _decision_rule(trainer: PairlabTrainer, validation: Rows, targets: Targets) -> dict[str, Any] | None:
    """Fit the rule to store. A model that is neither trained nor validated keeps the one that it came with."""
    if not trainer.train_dataset and not validation:
        return getattr(trainer.whole_model.config, "decision_rule", None)
    rule = fit_rule(validation, targets.positive, trainer.args.target_precision)
    return rule.as_json() if rule else None


def save(
    run: Run, trainer: PairlabTrainer, evaluation: Evaluation, targets: Targets, splits: Mapping[str, Rows]
) -> None:
    """Write the predictions and the model. It gives scores on the data's scale and within its range."""
    if run.args.should_save:
        for split, records in evaluation.predictions.items():
            write_predictions(run.folder, split, records)
    model = plain_model(trainer)
    rescale_scores(model, targets.deviation, targets.mean)
    first_row = next(iter(splits.values()))[0]
    model.config.texts_per_example = len(first_row["texts"])
    if targets.score_range:
        model.config.score_range = list(targets.score_range)
    if model.config.decision_rule:
        logger.info(DecisionRule(**model.config.decision_rule).describe())
    save_model(run, model, trainer.processing_class, trainer.state.log_history)
