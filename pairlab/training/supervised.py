"""Validating, predicting and saving a model that gives classes or scores."""

import logging
import math
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

import numpy as np
from transformers import EvalPrediction

from pairlab.evaluation.decision import fit_rule
from pairlab.evaluation.metrics import compute_metrics
from pairlab.evaluation.records import prediction_records, write_predictions
from pairlab.evaluation.summary import PREFIXES
from pairlab.training.arguments import RunArguments
from pairlab.training.errors import UsageError
from pairlab.training.heads import Targets, rescale_scores
from pairlab.training.run_folder import Run
from pairlab.training.steps import plain_model, save_model
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]


def _length(row: Mapping[str, Any]) -> int:
    return sum(map(len, row["texts"]))


def validation_rows(splits: Mapping[str, Rows]) -> Rows | None:
    """The labelled validation rows, sorted so that batches need little padding."""
    return sorted((row for row in splits.get("validation", ()) if row["label"] is not None), key=_length) or None


def choose_metric(args: RunArguments, names: list[str] | None, default: str) -> None:
    """Settle `--metric_for_best_model` now: the Trainer would find a wrong name only after an epoch."""
    known = compute_metrics([0, 1], [0, 1], None if names is None else ["0", "1"])  # data without labels has []
    choices = ["loss", *(name for name in known if "/" not in name)]
    args.metric_for_best_model = args.metric_for_best_model or (default if names is not None else "spearman")
    if args.metric_for_best_model.removeprefix("eval_") not in choices:
        raise UsageError(f"--metric_for_best_model must be one of: {', '.join(choices)}.")
    if args.greater_is_better is None:
        args.greater_is_better = not args.metric_for_best_model.endswith("loss")


def check_target_precision(args: RunArguments, positive: str | None, splits: Mapping[str, Rows]) -> None:
    if args.target_precision is not None and (positive is None or "validation" not in splits):
        raise UsageError("--target_precision needs validation data, and two classes of which one is --positive_label.")


def _logits(predictions: Any) -> np.ndarray:
    return np.asarray(predictions[0] if isinstance(predictions, tuple) else predictions)


def validation_metrics(targets: Targets) -> Callable[[EvalPrediction], dict[str, float]]:
    def compute(output: EvalPrediction) -> dict[str, float]:
        logits = _logits(output.predictions)
        guesses = logits[:, 0] if targets.names is None else logits.argmax(-1)
        metrics = compute_metrics(guesses, output.label_ids, targets.names, targets.positive)
        return {name: value for name, value in metrics.items() if "/" not in name}

    return compute


def spearman_by_language(validation: Rows) -> Callable[[EvalPrediction], dict[str, float]]:
    """Correlations on `validation`, averaged over its languages."""
    languages = np.array([row.get("language", "") for row in validation])

    def compute(output: EvalPrediction) -> dict[str, float]:
        scores, parts = _logits(output.predictions)[:, 0], [languages == one for one in np.unique(languages)]
        found = [compute_metrics(scores[part], output.label_ids[part], None) for part in parts]
        return {name: float(np.mean([one[name] for one in found])) for name in found[0]}

    return compute


def predict_rows(trainer: PairlabTrainer, rows: Rows, targets: Targets) -> list[dict[str, Any]]:
    """One record for each row, in the rows' order."""
    order = sorted(range(len(rows)), key=lambda index: _length(rows[index]))
    with redirect_stdout(sys.stderr):
        output = _logits(trainer.predict([{**rows[index], "label": None} for index in order]).predictions)
    logits = np.empty(output.shape)
    logits[order] = output
    return prediction_records(rows, logits * targets.deviation + targets.mean, targets.names)


def score_records(records: Rows, targets: Targets, split: str) -> dict[str, float]:
    """The metrics of the labelled records, with a warning where they show that nothing was learnt."""
    labelled = [record for record in records if record["label"] is not None]
    if len(records) > 1 and len(guesses := {record["prediction"] for record in records}) == 1:
        logger.warning(
            f"The model predicts {guesses.pop()!r} for every {split} row. Train longer, or change --learning_rate."
        )
    if not labelled:
        return {}
    if len(labelled) < len(records):
        logger.warning(f"{len(records) - len(labelled)} {split} rows have no label: they are predicted, not scored.")
    sides = ([targets.encode(record[side]) for record in labelled] for side in ("prediction", "label"))
    metrics = compute_metrics(next(sides), next(sides), targets.names, targets.positive)
    if math.isnan(metrics.get("spearman", 0)):
        logger.warning(f"Correlation is undefined on {split}, because its labels or its predictions are all equal.")
    return metrics


def majority_scores(splits: Mapping[str, Rows], targets: Targets) -> dict[str, float]:
    """What always answering the commonest training class would score."""
    if targets.names is None or "train" not in splits:
        return {}
    commonest = Counter(row["label"] for row in splits["train"]).most_common(1)[0][0]
    return baseline_scores("majority", splits, targets, lambda rows: [commonest] * len(rows))


def baseline_scores(
    name: str, splits: Mapping[str, Rows], targets: Targets, predict: Callable[[Rows], Sequence[str]]
) -> dict[str, float]:
    results: dict[str, float] = {}
    for split, prefix in PREFIXES.items():
        if rows := [row for row in splits.get(split, ()) if row["label"] is not None]:
            guesses, labels = map(targets.encode, predict(rows)), (targets.encode(row["label"]) for row in rows)
            metrics = compute_metrics(list(guesses), list(labels), targets.names, targets.positive)
            results |= {f"{prefix}_{name}_{key}": value for key, value in metrics.items() if "/" not in key}
    return results


def evaluate_and_save(
    run: Run, trainer: PairlabTrainer, model: Any, splits: Mapping[str, Rows], targets: Targets
) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """Write predictions and the final model. Returns the results, and the predictions for the test split."""
    results: dict[str, float] = {}
    predictions = {split: predict_rows(trainer, splits[split], targets) for split in PREFIXES if split in splits}
    for split, records in predictions.items():
        metrics = score_records(records, targets, split)
        results |= {f"{PREFIXES[split]}_{name}": value for name, value in metrics.items()}
        if run.args.should_save:
            write_predictions(run.folder, split, records)
    model = plain_model(trainer, model)
    rescale_scores(model, targets.deviation, targets.mean)  # the saved model gives scores on the data's own scale
    model.config.texts_per_example = len(next(iter(splits.values()))[0]["texts"])
    if trainer.train_dataset or "validation" in predictions:  # else the model keeps the rule that it came with
        rule = fit_rule(predictions.get("validation", []), targets.positive, run.args.target_precision)
        model.config.decision_rule = rule and asdict(rule)
        if rule:
            logger.info(rule.describe())
    save_model(run, model, trainer.processing_class, trainer.state.log_history)
    return results | majority_scores(splits, targets), predictions.get("test", [])
