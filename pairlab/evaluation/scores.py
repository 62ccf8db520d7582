"""Score a run's prediction records: metrics, the confusion matrix and calibration."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sklearn.metrics

from pairlab.evaluation.records import Records, column, has_tags, tag_marks
from pairlab.evaluation.runs import SavedRun
from pairlab.evaluation.weighted import as_floats, classification_metrics, correlations, tag_metrics
from pairlab.runs.summary import SCORE_METRICS


def languages(records: Records) -> dict[str, np.ndarray]:
    """Map each language to the indices of its records. Records without a language are under the empty name."""
    indices = defaultdict(list)
    for index, record in enumerate(records):
        indices[record.get("language", "")].append(index)
    return {language: np.array(indices[language]) for language in sorted(indices)}


def class_numbers(records: Records, classes: Sequence[str]) -> np.ndarray:
    """Return the labels and the predictions as indices into `classes`, in an array of shape (2, rows)."""
    index_of = {name: index for index, name in enumerate(classes)}
    labels = [index_of[record["label"]] for record in records]
    predictions = [index_of[record["prediction"]] for record in records]
    return np.array([labels, predictions])


def confusion_matrix(records: Records, classes: Sequence[str]) -> np.ndarray:
    """Count the records, with a row for each label and a column for each prediction."""
    labels, predictions = class_numbers(records, classes)
    return sklearn.metrics.confusion_matrix(labels, predictions, labels=np.arange(len(classes)))


def weighted_metrics(run: SavedRun, records: Records, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Compute each metric for each row of `weights`, which says how often a resample holds each record.

    Correlations are means over languages. Each language's own are added as `spearman/LANGUAGE` and `pearson/LANGUAGE`.
    """
    if run.classes and run.tags:
        labels = tag_marks(column(records, "label"), run.classes)
        predictions = tag_marks(column(records, "prediction"), run.classes)
        return tag_metrics(labels, predictions, run.classes, weights)
    if run.classes:
        labels, predictions = class_numbers(records, run.classes)
        return classification_metrics(labels, predictions, run.classes, run.positive, weights)

    labels = np.array(column(records, "label"))
    predictions = np.array(column(records, "prediction"))
    by_language = {}
    for language, indices in languages(records).items():
        by_language[language] = correlations(labels[indices], predictions[indices], weights[:, indices])
    metrics = {}
    for name in SCORE_METRICS:
        metrics[name] = np.mean([values[name] for values in by_language.values()], axis=0)
    if any(by_language):
        for language, values in by_language.items():
            for name in SCORE_METRICS:
                metrics[f"{name}/{language}"] = values[name]
    return metrics


def score(run: SavedRun, records: Records) -> dict[str, float]:
    """Compute a run's metrics on labelled `records`. The result is empty if there are none."""
    if not records:
        return {}
    return as_floats(weighted_metrics(run, records, np.ones((1, len(records)))))


def stated_probabilities(records: Records, positive: str | None) -> tuple[list[float], list[bool]]:
    """List the probabilities of the `positive` class, or else of the predicted one or all tags, and which came true."""
    probabilities = []
    is_label = []
    for record in records:
        if has_tags(record):
            probabilities += record["probabilities"].values()
            is_label += [name in record["label"] for name in record["probabilities"]]
            continue
        name = positive or record["prediction"]
        probabilities.append(record["probabilities"][name])
        is_label.append(record["label"] == name)
    return probabilities, is_label


class Calibration(NamedTuple):
    """For each bin that has rows, the mean probability and how often it came true; and the expected error."""

    confidence: np.ndarray
    frequency: np.ndarray
    error: float


def calibration(records: Records, positive: str | None, bins: int = 10) -> Calibration:
    """Compute the calibration curve of the `stated_probabilities`."""
    probabilities, is_label = stated_probabilities(records, positive)
    bin_numbers = (np.array(probabilities) * bins).astype(int).clip(0, bins - 1)
    _, filled_bins, sizes = np.unique(bin_numbers, return_inverse=True, return_counts=True)
    confidence = np.bincount(filled_bins, probabilities) / sizes
    frequency = np.bincount(filled_bins, is_label) / sizes
    error = np.average(np.abs(confidence - frequency), weights=sizes)
    return Calibration(confidence, frequency, float(error))
