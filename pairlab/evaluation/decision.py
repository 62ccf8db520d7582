"""A classifier's decision rule: a temperature and a threshold, fitted on validation predictions."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincc, betaln, log_softmax, xlogy

from pairlab.evaluation.records import USUAL_THRESHOLD, Record, choose_tags, column, has_tags, tag_marks

logger = logging.getLogger(__name__)

# On fewer rows, a rule would fit little but chance.
FEWEST_ROWS = 30
FEWEST_OF_CLASS = 5
TEMPERATURES = (0.05, 20.0)
SHARED_THRESHOLD_ROWS = 10
SIGNIFICANCE = 0.05  # the highest chance of moving a threshold that no other beats


@dataclass(frozen=True)
class DecisionRule:
    """How a classifier's probabilities become a prediction.

    Attributes:
        temperature: The logits are divided by this.
        threshold: The positive class is predicted from this calibrated probability on. Without a threshold, the
            likeliest class is.
        target_precision: The precision that the threshold was chosen for. None if there was none.
        precision: The threshold's precision on the validation rows.
        recall: Its recall there.
        rows: The number of validation rows.
        tag_thresholds: For tags, the probability from which each is predicted.
    """

    temperature: float = 1.0
    threshold: float | None = None
    target_precision: float | None = None
    precision: float | None = None
    recall: float | None = None
    rows: int = 0
    tag_thresholds: dict[str, float] | None = None

    def as_json(self) -> dict[str, Any]:
        """Return the rule as it is stored. Only a rule for tags has their thresholds."""
        stored = asdict(self)
        if self.tag_thresholds is None:
            del stored["tag_thresholds"]
        return stored

    def calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        """Apply the temperature to probabilities whose last axis is the classes."""
        return np.exp(_tempered_log_probabilities(probabilities, self.temperature))

    def decide(self, probabilities: Mapping[str, float], positive: str) -> str:
        """Choose one of two classes by the threshold, from their uncalibrated probabilities."""
        (negative,) = set(probabilities) - {positive}
        score, _ = self.calibrated(np.array([probabilities[positive], probabilities[negative]]))
        threshold = USUAL_THRESHOLD if self.threshold is None else self.threshold
        return positive if score >= threshold else negative

    def describe(self) -> str:
        """State the rule in one sentence."""
        if self.tag_thresholds:
            low, high = min(self.tag_thresholds.values()), max(self.tag_thresholds.values())
            return f"Decision rule from {self.rows} held-out rows: thresholds for tags from {low:.2f} to {high:.2f}."
        text = f"Decision rule from {self.rows} validation rows: temperature {self.temperature:.2f}"
        if self.threshold is not None:
            text += f", threshold {self.threshold:.3f}"
            text += f" (there, precision {self.precision:.3f}, recall {self.recall:.3f})"
        return f"{text}."


def _tempered_log_probabilities(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return log_softmax(np.log(probabilities.clip(min=1e-300)) / temperature, -1)


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Find the temperature with the lowest cross-entropy.

    Labels are smoothed by one row's worth, since a validation set without errors would otherwise give certainty.
    """
    rows, classes = probabilities.shape
    targets = np.full(probabilities.shape, 1 / (classes - 1) / (rows + 2))
    targets[np.arange(rows), labels] = 1 - 1 / (rows + 2)

    def cross_entropy(log_temperature: float) -> float:
        return -(targets * _tempered_log_probabilities(probabilities, np.exp(log_temperature))).sum()

    from scipy.optimize import minimize_scalar  # slow to import, and predicting does not need it

    result = minimize_scalar(cross_entropy, bounds=np.log(TEMPERATURES))
    return float(np.exp(result.x))


class OperatingPoint(NamedTuple):
    """A threshold, with its precision and recall on the rows that it was chosen on."""

    threshold: float
    precision: float
    recall: float


def fit_threshold(scores: np.ndarray, positive: np.ndarray, precision: float | None = None) -> OperatingPoint:
    """Find the threshold with the best F1, or with the best recall at a given precision, midway between two scores.

        fit_threshold(np.array([0.1, 0.4, 0.8]), np.array([False, False, True])).threshold  # 0.6

    Args:
        scores: The score of each row.
        positive: Whether each row is positive.
        precision: The precision to reach. If no threshold reaches it, the most precise one is taken.
    """
    from sklearn.metrics import precision_recall_curve  # slow to import, and predicting does not need it

    precisions, recalls, cutoffs = precision_recall_curve(positive, scores)
    # From the highest score down, so that the highest wins a tie. The curve's last point has no threshold.
    precisions, recalls, cutoffs = precisions[-2::-1], recalls[-2::-1], cutoffs[::-1]
    if precision is None:
        f1 = 2 * precisions * recalls / (precisions + recalls).clip(min=1e-300)
        best = np.argmax(f1.round(12))
    else:
        precise_enough = precisions >= min(precision, precisions.max())
        best = np.argmax(np.where(precise_enough, recalls, 0))
    next_lower = cutoffs[best + 1] if best + 1 < len(cutoffs) else cutoffs[best] - 1e-6
    return OperatingPoint(float((cutoffs[best] + next_lower) / 2), float(precisions[best]), float(recalls[best]))


def _beats_rate(hits: np.ndarray, trials: np.ndarray, rate: float) -> np.ndarray:
    """Tell where the running count of `hits` in so many `trials` shows a rate above `rate`.

    The likelihood ratio of a uniform prior on the higher rates is a martingale. By Ville's inequality, the test thus
    keeps its level however many counts are looked at. Lowering and raising a threshold each get half of that level.
    """
    misses = trials - hits
    with np.errstate(divide="ignore", invalid="ignore"):
        higher = betaln(hits + 1, misses + 1) + np.log(betaincc(hits + 1, misses + 1, rate)) - np.log1p(-rate)
        log_ratio = higher - xlogy(hits, rate) - xlogy(misses, 1 - rate)
    return log_ratio >= np.log(2 / SIGNIFICANCE)


class _Moves(NamedTuple):
    """The `thresholds` on one side of the usual one, with how many `rows` and `positives` change sides at each."""

    thresholds: np.ndarray
    rows: np.ndarray
    positives: np.ndarray


def _moves_towards(end: float, scores: np.ndarray, positive: np.ndarray) -> _Moves:
    """Pass the rows of one side in turn, on the way to the score 0 or 1. No threshold lies between equal scores."""
    order = np.argsort(scores if end else -scores)
    way = np.append(scores[order], end)
    stops = np.flatnonzero(way[:-1] != way[1:])
    return _Moves((way[stops] + way[stops + 1]) / 2, stops + 1, positive[order].cumsum()[stops])


def clear_threshold(scores: np.ndarray, positive: np.ndarray, usual: float = USUAL_THRESHOLD) -> float:
    """Return the `usual` threshold, or the best of those whose F1 is significantly higher.

        clear_threshold(np.array([0.1, 0.2, 0.3]), np.array([False, False, True]))  # 0.5: three rows show nothing

    Two thresholds differ only in the rows between them. Calling those positive raises F1 exactly if more than F1 / 2 of
    them are positive, which is what is tested. A lower threshold must also beat chance, since F1 rewards even a blind
    model for saying yes to all.
    """
    said = scores >= usual
    hits = (said & positive).sum()
    total = said.sum() + positive.sum()  # F1 is 2 * hits / total
    break_even = hits / max(1, total)
    chance = min(positive.mean(), 0.5)

    lower = _moves_towards(0.0, scores[~said], positive[~said])
    higher = _moves_towards(1.0, scores[said], positive[said])
    lower_f1 = 2 * (hits + lower.positives) / (total + lower.rows)
    higher_f1 = 2 * (hits - higher.positives) / (total - higher.rows).clip(min=1)

    best, best_f1 = usual, 2 * break_even
    for moves, f1, corrected, rate in (
        (lower, lower_f1, lower.positives, max(break_even, chance)),
        (higher, higher_f1, higher.rows - higher.positives, 1 - break_even),
    ):
        better = np.flatnonzero(f1 > best_f1)
        clear = better[_beats_rate(corrected[better], moves.rows[better], rate)]
        if len(clear):
            winner = clear[f1[clear].argmax()]
            best, best_f1 = float(moves.thresholds[winner]), f1[winner]
    return best


def clear_tag_thresholds(probabilities: np.ndarray, labels: np.ndarray) -> list[float]:
    """Choose each tag's threshold, from probabilities and booleans of shape (rows, tags).

    All tags leave the usual threshold together if that clearly wins, and a tag leaves the others if that does.
    """
    shared = clear_threshold(probabilities.ravel(), labels.ravel())
    return [clear_threshold(scores, marks, shared) for scores, marks in zip(probabilities.T, labels.T, strict=True)]


def fit_tag_thresholds(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Find the thresholds at which to compare epochs, from probabilities and booleans of shape (rows, tags).

    The threshold with a tag's best F1 is mostly chance where the tag is rare. So it is averaged with the one that gives
    the best F1 over all tags, which weighs as much as `SHARED_THRESHOLD_ROWS` rows with the tag.
    """
    if not labels.any():
        return np.full(labels.shape[1], USUAL_THRESHOLD)
    shared = fit_threshold(probabilities.ravel(), labels.ravel()).threshold
    thresholds = np.full(labels.shape[1], shared)
    for tag, count in enumerate(labels.sum(0)):
        if count:
            own = fit_threshold(probabilities[:, tag], labels[:, tag]).threshold
            thresholds[tag] = (count * own + SHARED_THRESHOLD_ROWS * shared) / (count + SHARED_THRESHOLD_ROWS)
    return thresholds


def _fit_labelled(records: Sequence[Mapping[str, Any]], positive: str | None, target: float | None) -> DecisionRule:
    names = list(records[0]["probabilities"])
    probabilities = np.empty((len(records), len(names)))
    for row, record in enumerate(records):
        probabilities[row] = [record["probabilities"][name] for name in names]
    if has_tags(records[0]):
        marks = tag_marks(column(records, "label"), names)
        thresholds = clear_tag_thresholds(probabilities, marks)
        return DecisionRule(rows=len(records), tag_thresholds=dict(zip(names, thresholds, strict=True)))
    labels = np.array([names.index(record["label"]) for record in records])

    rule = DecisionRule(fit_temperature(probabilities, labels), rows=len(records))
    if positive is None or np.bincount(labels, minlength=2).min() < FEWEST_OF_CLASS:
        return rule
    index = names.index(positive)
    scores, is_positive = rule.calibrated(probabilities)[:, index], labels == index
    if target is None:
        threshold = clear_threshold(scores, is_positive)
        said = scores >= threshold
        precision = float(is_positive[said].mean()) if said.any() else 0.0
        recall = float(said[is_positive].mean())
    else:
        threshold, precision, recall = fit_threshold(scores, is_positive, target)
    return DecisionRule(rule.temperature, max(threshold, 0.0), target, precision, recall, rule.rows)


def apply_tag_thresholds(records: Iterable[Record], thresholds: Mapping[str, float] | None) -> None:
    """Predict the tags of each record anew, by these thresholds."""
    for record in records:
        record["prediction"] = choose_tags(record["probabilities"], thresholds)


def fit_rule(
    records: Sequence[Mapping[str, Any]], positive: str | None, precision: float | None
) -> DecisionRule | None:
    """Fit a decision rule on validation predictions.

    Args:
        records: Prediction records. Those without a label or without probabilities are ignored.
        positive: The positive class. Without one, the rule has no threshold.
        precision: The precision to choose the threshold for. By default it is 0.5, unless another clearly wins.

    Returns:
        The rule, or None for a model that gives scores and for too few labelled records.
    """
    labelled = [record for record in records if record["label"] is not None and "probabilities" in record]
    rule = None
    if len(labelled) >= FEWEST_ROWS:
        rule = _fit_labelled(labelled, positive, precision)
    if precision is None:
        return rule
    if rule is None or rule.precision is None:
        logger.warning(
            f"--target_precision {precision} is not reached: "
            f"a threshold needs {FEWEST_ROWS} validation rows, with {FEWEST_OF_CLASS} of each class."
        )
    elif rule.precision < precision:
        logger.warning(f"--target_precision {precision} is not reached: the best is {rule.precision:.3f}.")
    return rule
