"""Score a pair from its signals, and correct that score from verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.model_selection import KFold

Signals = Mapping[str, np.ndarray]

LEAST_NEIGHBOURHOOD = 0.4  # so that in a small or varied file, one shared topic does not make duplicates
NEIGHBOURHOOD_WEIGHT = 0.5
CONFLICT_PENALTY = 0.8
SHARED_CODE_BONUS = 0.4

REFIT_SIGNALS = ("score", "cosine", "lexical", "neighbourhood", "conflict", "shared_code")
FEWEST_VERDICTS = 20
LOGITS_PER_SCORE = 10  # how sharply the odds of a duplicate rise around the threshold
REFIT_PENALTY = 0.5
FEWEST_OF_EACH = 3  # verdicts. One answer to all says nothing of where the line is.
LARGEST_CORRECTION = 0.25  # verdicts are on doubtful pairs, and must not overturn the clear ones


def similarity_score(signals: Signals) -> np.ndarray:
    """Measure how far a pair's similarity stands out from its texts' neighbourhoods, on a scale that ends at 1."""
    background = NEIGHBOURHOOD_WEIGHT * np.maximum(signals["neighbourhood"], LEAST_NEIGHBOURHOOD)
    return ((signals["similarity"] - background) / (1 - background)).clip(0, 1)


def default_score(signals: Signals, compare_numbers: bool) -> np.ndarray:
    """Lower the `similarity_score` where codes differ, and raise it where a rare one is shared."""
    score = similarity_score(signals)
    if compare_numbers:
        score = score * (1 - CONFLICT_PENALTY * np.sqrt(signals["conflict"]))
        identified = signals["shared_code"] & (signals["conflict"] == 0)
        score = score + SHARED_CODE_BONUS * identified * (1 - score)
    return score


def closeness(signals: Signals) -> np.ndarray:
    """Measure how likely a pair is beside the other pairs of its texts. A text that is near to many ranks low."""
    return (signals["similarity"] - signals["neighbourhood"]) / np.maximum(1 - signals["neighbourhood"], 0.05)


def _columns(signals: Signals, margins: np.ndarray) -> np.ndarray:
    return np.stack([margins, *(signals[name] for name in REFIT_SIGNALS)], axis=1).astype(float)


@dataclass
class Correction:
    """A linear function of a pair's signals, which is added to its margin over the threshold."""

    weights: np.ndarray
    offset: float

    def shifts(self, columns: np.ndarray) -> np.ndarray:
        return (columns @ self.weights + self.offset).clip(-LARGEST_CORRECTION, LARGEST_CORRECTION)

    def corrected(self, signals: Signals, margins: np.ndarray) -> np.ndarray:
        return margins + self.shifts(_columns(signals, margins))


def _fit(columns: np.ndarray, margins: np.ndarray, same: np.ndarray) -> Correction:
    """Fit a logistic regression that starts from the present margins, and leaves them only as far as verdicts ask."""
    means, deviations = columns.mean(0), columns.std(0).clip(min=0.1)
    inputs = np.column_stack([(columns - means) / deviations, np.ones(len(columns))])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = LOGITS_PER_SCORE * margins + inputs @ weights
        loss = -log_expit(np.where(same, logits, -logits)).sum() + REFIT_PENALTY / 2 * weights @ weights
        return loss, inputs.T @ (expit(logits) - same) + REFIT_PENALTY * weights

    weights = minimize(loss_and_gradient, np.zeros(inputs.shape[1]), jac=True).x / LOGITS_PER_SCORE
    return Correction(weights[:-1] / deviations, weights[-1] - weights[:-1] @ (means / deviations))


def refit(signals: Signals, margins: np.ndarray, same: np.ndarray) -> tuple[Correction | None, str]:
    """Learn a correction from the pairs that have a verdict, if cross-validation shows that it gets more of them right.

    Returns:
        The correction or None, and a sentence that says why.
    """
    if len(same) < FEWEST_VERDICTS or min(same.sum(), (~same).sum()) < FEWEST_OF_EACH:
        needed = f"{FEWEST_VERDICTS}, with {FEWEST_OF_EACH} of each answer"
        return None, f"{len(same)} verdicts bind. To refit the scoring too takes {needed}."
    columns = _columns(signals, margins)
    right = 0
    for train, test in KFold(10, shuffle=True, random_state=0).split(columns):
        correction = _fit(columns[train], margins[train], same[train])
        right += ((margins[test] + correction.shifts(columns[test]) >= 0) == same[test]).sum()
    default_right = ((margins >= 0) == same).sum()
    outcome = f"Of {len(same)} verdicts, refitted scoring gets {right} right in cross-validation, and the default"
    if right <= default_right:
        return None, f"{outcome} {default_right}, so the default stays."
    return _fit(columns, margins, same), f"{outcome} {default_right}, so the refitted one is used."
