"""Metrics as local `evaluate` modules, since `evaluate.load` would need the Hub."""

import uuid
from collections.abc import Sequence

import datasets
import evaluate
import numpy as np
from numpy.typing import ArrayLike

from pairlab.evaluation.weighted import as_floats, classification_metrics, correlations, tag_metrics


def _metric_info(description: str, dtype: str) -> evaluate.MetricInfo:
    features = datasets.Features({"predictions": datasets.Value(dtype), "references": datasets.Value(dtype)})
    return evaluate.MetricInfo(description=description, citation="", features=features)


class ClassificationMetrics(evaluate.Metric):
    """Accuracy, and precision, recall and F1 of each class and as macro averages over the classes that occur."""

    def _info(self) -> evaluate.MetricInfo:
        return _metric_info("Accuracy, precision, recall and F1", "int64")

    def _compute(
        self, predictions: list[int], references: list[int], names: Sequence[str], positive: str | None
    ) -> dict[str, float]:
        metrics = classification_metrics(np.array(references), np.array(predictions), names, positive, by_class=True)
        return as_floats(metrics)


class CorrelationMetrics(evaluate.Metric):
    """Spearman and Pearson correlation. Both are NaN when either side is constant."""

    def _info(self) -> evaluate.MetricInfo:
        return _metric_info("Spearman and Pearson correlation", "float64")

    def _compute(self, predictions: list[float], references: list[float]) -> dict[str, float]:
        return as_floats(correlations(list(references), list(predictions)))


def compute_metrics(
    predictions: ArrayLike, references: ArrayLike, names: Sequence[str] | None, positive: str | None = None
) -> dict[str, float]:
    """Score predicted classes or numbers against the references.

        compute_metrics([1, 0, 1], [1, 0, 0], ["no", "yes"], positive="yes")["precision"]  # 0.5
        compute_metrics([0.1, 0.9, 0.5], [1, 5, 2], None)["spearman"]  # 1.0

    Args:
        predictions: Indices into `names`, numbers if `names` is None, or for tags a row of 1 and 0 each.
        references: The true values, likewise.
        names: The names of the classes.
        positive: The class that `precision`, `recall` and `f1` describe. Without one, they are macro averages.
    """
    if names is not None and np.ndim(references) == 2:
        labels, marks = np.asarray(references, bool), np.asarray(predictions, bool)
        return as_floats(tag_metrics(labels, marks, names, by_class=True))
    options = {"keep_in_memory": True, "experiment_id": uuid.uuid4().hex}  # so that parallel runs share no cache file
    if names is None:
        return CorrelationMetrics(**options).compute(predictions=predictions, references=references)
    metric = ClassificationMetrics(**options)
    return metric.compute(predictions=predictions, references=references, names=names, positive=positive)
