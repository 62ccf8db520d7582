"""Metrics, as local `evaluate` modules: `evaluate.load` would need the Hub."""

import math
import uuid
from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import precision_recall_fscore_support

PARTS = ("precision", "recall", "f1")


def _metric_info(description: str, dtype: str) -> evaluate.MetricInfo:
    features = datasets.Features({"predictions": datasets.Value(dtype), "references": datasets.Value(dtype)})
    return evaluate.MetricInfo(description=description, citation="", features=features)


class ClassificationMetrics(evaluate.Metric):
    """Macro averages run over the classes that occur in the references or the predictions."""

    def _info(self) -> evaluate.MetricInfo:
        return _metric_info("Accuracy, precision, recall and F1", "int64")

    def _compute(
        self, predictions: list[int], references: list[int], names: Sequence[str], positive: str | None
    ) -> dict[str, float]:
        classes = range(len(names))
        *scores, _ = precision_recall_fscore_support(references, predictions, labels=classes, zero_division=0)
        seen = sorted({*references, *predictions})
        results = {"accuracy": float(np.mean(np.equal(predictions, references)))}
        for part, values in zip(PARTS, scores, strict=True):
            results[f"macro_{part}"] = float(values[seen].mean())
            results[part] = results[f"macro_{part}"] if positive is None else float(values[names.index(positive)])
            results |= {f"{part}/{names[index]}": float(values[index]) for index in seen}
        return results


class CorrelationMetrics(evaluate.Metric):
    """Correlations are NaN when either side is constant."""

    def _info(self) -> evaluate.MetricInfo:
        return _metric_info("Spearman and Pearson correlation", "float64")

    def _compute(self, predictions: list[float], references: list[float]) -> dict[str, float]:
        if len(set(predictions)) < 2 or len(set(references)) < 2:
            return {"spearman": math.nan, "pearson": math.nan}
        return {
            "spearman": float(spearmanr(predictions, references).statistic),
            "pearson": float(pearsonr(predictions, references).statistic),
        }


def compute_metrics(
    predictions: Any, references: Any, names: Sequence[str] | None, positive: str | None = None
) -> dict[str, float]:
    """Score class indices, or numbers if `names` is None.

    `precision`, `recall` and `f1` are those of `positive`, or macro averages without one.
    """
    private = {"keep_in_memory": True, "experiment_id": uuid.uuid4().hex}  # runs side by side share no cache file
    if names is None:
        return CorrelationMetrics(**private).compute(predictions=predictions, references=references)
    metric = ClassificationMetrics(**private)
    return metric.compute(predictions=predictions, references=references, names=names, positive=positive)
