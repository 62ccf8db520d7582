"""The pair model: which cosines are doubtful enough to ask it about, and what it answers."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score
from tqdm.auto import tqdm

from pairlab.duplicates.arguments import DuplicateSettings
from pairlab.evaluation.decision import FEWEST_OF_CLASS, FEWEST_ROWS, fit_threshold
from pairlab.evaluation.runs import Records
from pairlab.inference.errors import InferenceError
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)

# Cosines for when there is no validation data.
COSINE_THRESHOLD = 0.85
DOUBTFUL = (0.65, 0.97)

# How the doubtful band is fitted on validation data.
BAND_ROWS = 2000  # about this many pairs are used
LOST_SHARE = 0.02  # of the duplicates lie below the band
SURE_PRECISION = 0.95  # of the pairs above it are duplicates
FEWEST_SURE = 20  # duplicates must lie above it, or it reaches up to 1

COMPARED_PAIRS = 500  # on which the model is compared with the cosine
FEWEST_JUDGED = 50  # pairs, to tell that a model gives one answer to all


class Band(NamedTuple):
    """The doubtful cosines, from `low` to `high`. A pair that no model scores is a duplicate from `middle` on."""

    low: float
    middle: float
    high: float


def check_settings(judge: Predictor | None, settings: DuplicateSettings) -> None:
    """Refuse a model that cannot decide pairs, and thresholds that do not suit it."""
    if judge is None:
        if settings.min_cosine is not None or settings.sure_cosine is not None or abs(settings.threshold or 0) > 1:
            raise InferenceError("Without a pair model only --threshold applies, and it is a cosine.")
        return
    if judge.texts == 1 or judge.tags or (judge.classes and judge.positive is None):
        raise InferenceError("Mining needs a model of pairs, with a positive and a negative class or with a score.")
    if judge.classes:
        judge.with_threshold(settings.threshold)  # refuses one that is not a probability
    elif settings.threshold is None:
        raise InferenceError("This model gives scores. Say with --threshold from which score a pair is a duplicate.")


def _means_duplicate(value: str | float, judge: Predictor, settings: DuplicateSettings) -> bool:
    """True if a label or a prediction is the judge's positive class, or a score that reaches the threshold."""
    if judge.classes:
        return value == judge.positive
    return settings.threshold is not None and float(value) >= settings.threshold


def _labelled_validation(judge: Predictor) -> Records:
    return [record for record in judge.validation() if record["label"] is not None]


def _cosines(retriever: Predictor, records: Records) -> np.ndarray:
    vectors = retriever.embed([text for record in records for text in record["texts"]], normalize=True)
    return (vectors[::2] * vectors[1::2]).sum(1)


def warn_of_a_weak_judge(retriever: Predictor, judge: Predictor) -> None:
    """Warn if the pair model ranks its own validation pairs no better than the retriever's cosine does."""
    records = _labelled_validation(judge)[:COMPARED_PAIRS]
    same = np.array([record["label"] == judge.positive for record in records])
    if judge.positive is None or judge.texts == 1 or len(records) < FEWEST_ROWS or same.all() or not same.any():
        return
    by_cosine = roc_auc_score(same, _cosines(retriever, records))
    by_model = roc_auc_score(same, [record["probabilities"][judge.positive] for record in records])
    if by_model <= by_cosine:
        logger.warning(
            f"The pair model does not help: on its validation pairs its AUC is {by_model:.2f}, and that of the plain "
            f"cosine {by_cosine:.2f}. Leave it out, or train it on more pairs."
        )


def _fit_band(retriever: Predictor, judge: Predictor, settings: DuplicateSettings) -> Band:
    """Fit the band on the judge's validation pairs, or return the default one if there are too few."""
    records = _labelled_validation(judge)
    records = records[:: max(1, round(len(records) / BAND_ROWS))]
    is_duplicate = np.array([_means_duplicate(record["label"], judge, settings) for record in records], bool)
    duplicates = is_duplicate.sum()
    if len(records) < FEWEST_ROWS or min(duplicates, len(records) - duplicates) < FEWEST_OF_CLASS:
        return Band(DOUBTFUL[0], COSINE_THRESHOLD, DOUBTFUL[1])

    cosines = _cosines(retriever, records)
    low = float(np.quantile(cosines[is_duplicate], LOST_SHARE))
    middle, _, _ = fit_threshold(cosines, is_duplicate, judge.rule.target_precision)
    needed_precision = max(SURE_PRECISION, judge.rule.target_precision or 0)
    high, precision, recall = fit_threshold(cosines, is_duplicate, needed_precision)
    if precision < needed_precision or recall * duplicates < FEWEST_SURE:
        high = 1.0
    return Band(low, middle, high)


def choose_band(retriever: Predictor, judge: Predictor | None, settings: DuplicateSettings) -> Band | None:
    """Find the doubtful cosines. `--threshold` alone leaves none. Returns None if the default score is to decide."""
    check_settings(judge, settings)
    if judge is None:
        threshold = settings.threshold
        return None if threshold is None else Band(threshold, threshold, threshold)

    low, middle, high = _fit_band(retriever, judge, settings)
    if settings.min_cosine is not None:
        low = settings.min_cosine
    if settings.sure_cosine is not None:
        high = settings.sure_cosine
        low = min(low, high)
    high = max(low, high)
    return Band(low, min(max(middle, low), high), high)


def most_doubtful(cosines: np.ndarray, band: Band, limit: int) -> tuple[np.ndarray, int]:
    """Return the indices of up to `limit` pairs in the band, those nearest its middle, and how many are left over."""
    doubtful = np.flatnonzero((cosines >= band.low) & (cosines <= band.high))
    by_doubt = doubtful[np.argsort(np.abs(cosines[doubtful] - band.middle), kind="stable")]
    return np.sort(by_doubt[:limit]), len(by_doubt[limit:])


def judge_pairs(
    judge: Predictor, pairs: Sequence[tuple[str, str]], settings: DuplicateSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pair model's score for each pair of texts, and whether it takes them for duplicates."""
    with tqdm(desc="Judging", total=len(pairs), delay=1, smoothing=0, unit=" pairs") as bar:
        answers = judge.predict(
            pairs,
            settings.batch_size,
            both_orders=settings.both_orders,
            threshold=settings.threshold if judge.classes else None,
            progress=bar.update,
        )
    scores = np.array([answer["score"] for answer in answers], float)
    accepted = np.array([_means_duplicate(answer["prediction"], judge, settings) for answer in answers], bool)
    if len(accepted) >= FEWEST_JUDGED and accepted.all() == accepted.any():
        logger.warning(
            f"The pair model {'accepts' if accepted.all() else 'rejects'} all {len(accepted):,} pairs that it "
            "was asked about, so it does not help. Leave it out, or change --threshold."
        )
    return scores, accepted
