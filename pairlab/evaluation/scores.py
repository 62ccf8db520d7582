"""The metrics of prediction records, on all of them or on many resamples at once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from pairlab.evaluation.runs import Records, SavedRun

CLASS_METRICS = ("accuracy", "f1", "precision", "recall", "macro_f1", "macro_precision", "macro_recall")
SCORE_METRICS = ("spearman", "pearson")


def languages(records: Records) -> dict[str, np.ndarray]:
    """The places of each language's records. Records without a language are under the empty name."""
    places = defaultdict(list)
    for place, record in enumerate(records):
        places[record.get("language", "")].append(place)
    return {language: np.array(places[language]) for language in sorted(places)}


def class_numbers(records: Records, classes: Sequence[str]) -> np.ndarray:
    """(2, rows): labels, then predictions."""
    number = {name: index for index, name in enumerate(classes)}
    return np.array([[number[record[side]] for record in records] for side in ("label", "prediction")])


def confusion_matrix(records: Records, classes: Sequence[str]) -> np.ndarray:
    """A row for each label, and a column for each prediction."""
    matrix = np.zeros((len(classes), len(classes)), int)
    np.add.at(matrix, tuple(class_numbers(records, classes)), 1)
    return matrix


def _totals(weights: np.ndarray, groups: np.ndarray, size: int, counted: Any = 1.0) -> np.ndarray:
    """(resamples, rows) -> (resamples, size): the weight of each group's rows that are `counted`."""
    return weights @ csr_array((np.ones(len(groups)) * counted, (np.arange(len(groups)), groups)), (len(groups), size))


def _class_metrics(run: SavedRun, records: Records, weights: np.ndarray) -> dict[str, np.ndarray]:
    classes = run.classes or []
    labels, guesses = class_numbers(records, classes)
    actual, guessed = (_totals(weights, side, len(classes)) for side in (labels, guesses))
    right, seen = _totals(weights, labels, len(classes), labels == guesses), actual + guessed > 0
    metrics = {"accuracy": right.sum(1) / actual.sum(1)}
    for name, whole in (("f1", (actual + guessed) / 2), ("precision", guessed), ("recall", actual)):
        values = right / whole.clip(min=0.5)
        metrics[f"macro_{name}"] = values.sum(1) / seen.sum(1)
        metrics[name] = metrics[f"macro_{name}"] if run.positive is None else values[:, classes.index(run.positive)]
    return metrics


def _ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean rank of each value within each resample, without sorting them all anew."""
    distinct, groups = np.unique(values, return_inverse=True)
    counts = _totals(weights, groups, len(distinct))
    return (counts.cumsum(1) - counts / 2)[:, groups]


def _correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x, y = (side - (side * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True) for side in (first, second))
    spread = np.sqrt((weights * x * x).sum(1) * (weights * y * y).sum(1))
    return np.divide((weights * x * y).sum(1), spread, out=np.full(len(weights), np.nan), where=spread > 0)


def weighted_metrics(run: SavedRun, records: Records, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric for each row of `weights`, which says how often a resample holds each record.

    Correlations are means over languages. As in a run's own results, macro averages leave out classes that are absent.
    """
    if run.classes:
        return _class_metrics(run, records, weights)
    sides = np.array([[record[side] for record in records] for side in ("label", "prediction")], float)
    parts, metrics = languages(records), {}
    for language, places in parts.items():
        (labels, guesses), own = sides[:, places], weights[:, places]
        metrics[f"spearman/{language}"] = _correlation(_ranks(labels, own), _ranks(guesses, own), own)
        metrics[f"pearson/{language}"] = _correlation(labels - labels[0], guesses - guesses[0], own)
    means = {name: np.mean([metrics[f"{name}/{language}"] for language in parts], 0) for name in SCORE_METRICS}
    return means | (metrics if any(parts) else {})


def score(run: SavedRun, split: str) -> dict[str, float]:
    """Empty if the split has no labels."""
    if not (records := run.labelled(split)):
        return {}
    return {name: float(one[0]) for name, one in weighted_metrics(run, records, np.ones((1, len(records)))).items()}


def calibration(records: Records, positive: str | None, bins: int = 10) -> tuple[np.ndarray, np.ndarray, float]:
    """In each bin that has rows, the mean probability and how often it came true; and the expected calibration error.

    The probability is that of the `positive` class, or without one that of the predicted class.
    """
    claims = [positive or record["prediction"] for record in records]
    stated = np.array([record["probabilities"][claim] for record, claim in zip(records, claims, strict=True)])
    true = np.array([record["label"] == claim for record, claim in zip(records, claims, strict=True)])
    groups = np.unique((stated * bins).astype(int).clip(0, bins - 1), return_inverse=True)[1]
    sizes = np.bincount(groups)
    means, shares = (np.bincount(groups, values) / sizes for values in (stated, true))
    return means, shares, float(np.average(np.abs(means - shares), weights=sizes))
