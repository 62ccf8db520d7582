"""Tell a person what to check: how often the model is right, which labels look wrong, and what to label next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

VARIED_ROWS = 300  # at the top of the ranking; the others are ranked by doubt alone
CANDIDATES = 5000  # the most doubtful rows, from which those are chosen
SUSPECT_CHANCE = 0.5  # a given label is suspect below this fraction of the probability of a blind guess
SURE_MARGIN = 1e-4  # keeps the log-odds of a confidence of 0 or 1 finite


class Estimate(NamedTuple):
    """An accuracy, with its 95% interval."""

    value: float
    low: float
    high: float


def importance_weights(held_out_confidence: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Weigh each labelled row by how common its confidence is among the unlabelled rows. The weights sum to 1.

    A logistic regression tells the two kinds of rows apart, and a row's weight is its odds of being unlabelled.
    """
    if not len(confidence):
        return np.full(len(held_out_confidence), 1 / len(held_out_confidence))
    both = np.concatenate([held_out_confidence, confidence])
    log_odds = logit(both.clip(SURE_MARGIN, 1 - SURE_MARGIN))[:, None]
    unlabelled = np.arange(len(both)) >= len(held_out_confidence)
    return softmax(LogisticRegression().fit(log_odds, unlabelled).decision_function(log_odds[~unlabelled]))


def effective_size(weights: np.ndarray) -> int:
    """Count the rows of a random sample that would say as much as rows with these `weights` (Kish's formula)."""
    return round(1 / np.square(weights).sum())


def expected_accuracy(held_out_right: np.ndarray, held_out_confidence: np.ndarray, confidence: np.ndarray) -> Estimate:
    """Estimate the accuracy on the unlabelled rows.

    The labelled rows may be harder than the others, as they are once doubtful rows have been labelled first. So this
    is the mean confidence in the unlabelled rows, corrected by how far confidence overstates accuracy on the labelled
    rows that are most like them. The interval is Wilson's, for that accuracy and those rows' effective size.

    Args:
        held_out_right: Whether each labelled row's held-out prediction is right.
        held_out_confidence: The confidence in each of those predictions.
        confidence: The confidence in each unlabelled row's prediction.
    """
    weights = importance_weights(held_out_confidence, confidence)
    value = weights @ held_out_right
    if len(confidence):
        value += confidence.mean() - weights @ held_out_confidence
    value = float(np.clip(value, 0, 1))
    size = effective_size(weights)
    low, high = binomtest(round(value * size), size).proportion_ci(method="wilson")
    return Estimate(value, float(low), float(high))


def too_doubtful(held_out_confidence: np.ndarray, confidence: np.ndarray) -> bool:
    """True if the labelled rows are so much more doubtful than the others that they say little about sure answers."""
    size = effective_size(importance_weights(held_out_confidence, confidence))
    return bool(size < len(held_out_confidence) / 2 and held_out_confidence.mean() < confidence.mean())


def acceptable(confidence: np.ndarray, precision: float) -> tuple[int, float]:
    """Count the surest rows whose mean confidence reaches `precision`. Also returns their lowest confidence."""
    descending = np.sort(confidence)[::-1]
    count = int((descending.cumsum() >= precision * np.arange(1, len(descending) + 1)).sum())
    return count, float(descending[count - 1]) if count else 1.0


def suspect_classes(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Mark the given classes that held-out `probabilities` make far less likely than chance.

    A class with one or two examples is never marked: without the row itself, the model hardly knows it.
    """
    given = probabilities[np.arange(len(classes)), classes]
    return (given < SUSPECT_CHANCE / probabilities.shape[1]) & (np.bincount(classes)[classes] > 2)


def suspect_tags(probabilities: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Mark the rows that have a tag far less likely than its rate, or lack one that is as far above it."""
    rates = marks.mean(0)
    wrongly_given = marks & (probabilities < SUSPECT_CHANCE / 2 * rates) & (marks.sum(0) > 2)
    left_out = ~marks & (1 - probabilities < SUSPECT_CHANCE / 2 * (1 - rates))
    return (wrongly_given | left_out).any(1)


def doubt(probabilities: np.ndarray, tags: bool) -> np.ndarray:
    """Measure from 0 to 1 how close each row's two likeliest classes are, or how close a tag is to even odds."""
    if tags:
        return 1 - np.abs(2 * probabilities - 1).min(1)
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return 1 - (first - second)


def labelling_order(doubts: np.ndarray, vectors: np.ndarray) -> Sequence[int]:
    """Order the rows for labelling: doubtful ones first, each as unlike those before it as can be.

    Args:
        doubts: The `doubt` of each row.
        vectors: The centred embedding of each row, of length 1.
    """
    by_doubt = np.argsort(-doubts, kind="stable")
    candidates = by_doubt[:CANDIDATES]
    candidate_vectors = vectors[candidates]
    likeness = np.zeros(len(candidates))  # to the nearest row that is chosen already
    chosen: list[int] = []
    for _ in range(min(VARIED_ROWS, len(candidates))):
        worth = doubts[candidates] * (1 - likeness**2)
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        likeness = np.maximum(likeness, candidate_vectors @ candidate_vectors[chosen[-1]]).clip(max=1)
    return list(dict.fromkeys([*candidates[chosen].tolist(), *by_doubt.tolist()]))
