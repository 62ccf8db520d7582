"""A classifier's decision rule: a temperature and a threshold, fitted on validation predictions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

logger = logging.getLogger(__name__)

FEWEST_ROWS, FEWEST_OF_CLASS = 30, 5  # on fewer, a rule would fit little but chance
TEMPERATURES = (0.05, 20.0)


@dataclass(frozen=True)
class DecisionRule:
    """`threshold` is on the tempered probability of the positive class. Without one, the likeliest class is taken.

    `precision` and `recall` are the threshold's, on the `rows` that it was fitted on.
    """

    temperature: float = 1.0
    threshold: float | None = None
    target_precision: float | None = None
    precision: float | None = None
    recall: float | None = None
    rows: int = 0

    def calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        return np.exp(_tempered(probabilities, self.temperature))

    def describe(self) -> str:
        text = f"Decision rule from {self.rows} validation rows: temperature {self.temperature:.2f}"
        if self.threshold is None:
            return f"{text}."
        return (
            f"{text}, threshold {self.threshold:.3f} (there, precision {self.precision:.3f}, recall {self.recall:.3f})."
        )


def _tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return log_softmax(np.log(probabilities.clip(min=1e-300)) / temperature, -1)


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """By likelihood, with one row's worth of doubt, or a validation set without errors would give certainty."""
    rows, classes = probabilities.shape
    targets = np.full(probabilities.shape, 1 / (classes - 1) / (rows + 2))
    targets[np.arange(rows), labels] = 1 - 1 / (rows + 2)
    found = minimize_scalar(
        lambda power: -(targets * _tempered(probabilities, np.exp(power))).sum(), bounds=np.log(TEMPERATURES)
    )
    return float(np.exp(found.x))


def fit_threshold(
    scores: np.ndarray, positive: np.ndarray, precision: float | None = None
) -> tuple[float, float, float]:
    """The threshold with the best F1, or with the best recall at `precision`; then its precision and recall.

    It lies midway between two scores. If no threshold reaches `precision`, it is the most precise one.
    """
    values, groups = np.unique(-scores, return_inverse=True)
    taken, right = np.bincount(groups).cumsum(), np.bincount(groups, positive).cumsum()
    precisions, recalls = right / taken, right / right[-1]
    if precision is None:
        best = np.argmax(right / (taken + right[-1]))
    else:
        best = np.argmax(recalls * (precisions >= min(precision, precisions.max())))
    below = -values[best + 1] if best + 1 < len(values) else -values[best] - 1e-6
    return float((below - values[best]) / 2), float(precisions[best]), float(recalls[best])


def fit_rule(
    records: Sequence[Mapping[str, Any]], positive: str | None, precision: float | None
) -> DecisionRule | None:
    """None for scores, and for too few labelled records."""
    records = [record for record in records if record["label"] is not None and "probabilities" in record]
    rule = None
    if len(records) >= FEWEST_ROWS:
        names = list(records[0]["probabilities"])
        probabilities = np.array([[record["probabilities"][name] for name in names] for record in records])
        labels = np.array([names.index(record["label"]) for record in records])
        rule = DecisionRule(fit_temperature(probabilities, labels), rows=len(records))
        if positive is not None and np.bincount(labels, minlength=2).min() >= FEWEST_OF_CLASS:
            place = names.index(positive)
            threshold, *reached = fit_threshold(rule.calibrated(probabilities)[:, place], labels == place, precision)
            rule = DecisionRule(rule.temperature, max(threshold, 0.0), precision, reached[0], reached[1], rule.rows)
    if precision is not None and (rule is None or (rule.precision or 0) < precision):
        reason = (
            f"the best is {rule.precision:.3f}"
            if rule and rule.precision is not None
            else f"a threshold needs {FEWEST_ROWS} validation rows, with {FEWEST_OF_CLASS} of each class"
        )
        logger.warning(f"--target_precision {precision} is not reached: {reason}.")
    return rule
