"""Decide pairs by their cosine, and the doubtful ones by a pair model. `pairlab.duplicates` builds on this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from pairlab.evaluation.decision import FEWEST_OF_CLASS, FEWEST_ROWS, fit_threshold
from pairlab.inference.arguments import MiningSettings
from pairlab.inference.errors import InferenceError
from pairlab.inference.predictor import Predictor
from pairlab.inference.retrieval import Candidates

# Cosines for when there is no validation data.
COSINE_THRESHOLD = 0.85
DOUBTFUL = (0.65, 0.97)

# How the doubtful band is fitted on validation data.
BAND_ROWS = 2000  # about this many pairs are used
LOST_SHARE = 0.02  # of the duplicates lie below the band
SURE_PRECISION = 0.95  # of the pairs above it are duplicates
FEWEST_SURE = 20  # duplicates must lie above it, or it reaches up to 1

ALWAYS_RERANKED = 20_000


class Band(NamedTuple):
    """The doubtful cosines, from `low` to `high`. A pair that no model scores is a duplicate from `middle` on."""

    low: float
    middle: float
    high: float


class Pair(NamedTuple):
    """A candidate pair.

    Attributes:
        first: An index into the texts.
        second: An index into the texts that they were mined against, or else into the same ones.
        cosine: The retriever's similarity.
        score: The pair model's score, if it was asked.
        duplicate: The decision.
        decided_by: `cosine` or `model`.
    """

    first: int
    second: int
    cosine: float
    score: float | None
    duplicate: bool
    decided_by: str


def check_settings(judge: Predictor | None, settings: MiningSettings) -> None:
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


def _means_duplicate(value: Any, judge: Predictor, settings: MiningSettings) -> bool:
    """True if a label or a prediction is the judge's positive class, or a score that reaches the threshold."""
    if judge.classes:
        return value == judge.positive
    return value >= settings.threshold


def _fit_band(retriever: Predictor, judge: Predictor, settings: MiningSettings) -> Band:
    """Fit the band on the judge's validation pairs, or return the default one if there are too few."""
    records = [record for record in judge.validation() if record["label"] is not None]
    records = records[:: max(1, round(len(records) / BAND_ROWS))]
    is_duplicate = np.array([_means_duplicate(record["label"], judge, settings) for record in records], bool)
    duplicates = is_duplicate.sum()
    if len(records) < FEWEST_ROWS or min(duplicates, len(records) - duplicates) < FEWEST_OF_CLASS:
        return Band(DOUBTFUL[0], COSINE_THRESHOLD, DOUBTFUL[1])

    vectors = retriever.embed([text for record in records for text in record["texts"]], normalize=True)
    cosines = (vectors[::2] * vectors[1::2]).sum(1)
    low = float(np.quantile(cosines[is_duplicate], LOST_SHARE))
    middle, _, _ = fit_threshold(cosines, is_duplicate, judge.rule.target_precision)
    needed_precision = max(SURE_PRECISION, judge.rule.target_precision or 0)
    high, precision, recall = fit_threshold(cosines, is_duplicate, needed_precision)
    if precision < needed_precision or recall * duplicates < FEWEST_SURE:
        high = 1.0
    return Band(low, middle, high)


def choose_band(retriever: Predictor, judge: Predictor | None, settings: MiningSettings) -> Band:
    """Find the doubtful cosines. Without a pair model there are none."""
    check_settings(judge, settings)
    if judge is None:
        threshold = COSINE_THRESHOLD if settings.threshold is None else settings.threshold
        return Band(threshold, threshold, threshold)

    low, middle, high = _fit_band(retriever, judge, settings)
    if settings.min_cosine is not None:
        low = settings.min_cosine
    if settings.sure_cosine is not None:
        high = settings.sure_cosine
        low = min(low, high)
    high = max(low, high)
    return Band(low, min(max(middle, low), high), high)


def _select_for_reranking(cosines: np.ndarray, band: Band, limit: int) -> tuple[np.ndarray, int]:
    """Return the indices of up to `limit` doubtful pairs, those nearest the middle, and how many are left over."""
    doubtful = np.flatnonzero(cosines <= band.high)
    by_doubt = doubtful[np.argsort(np.abs(cosines[doubtful] - band.middle), kind="stable")]
    return np.sort(by_doubt[:limit]), len(by_doubt[limit:])


def _rerank(judge: Predictor, examples: Sequence[tuple[str, str]], settings: MiningSettings) -> list[dict[str, Any]]:
    with tqdm(desc="Judging", total=len(examples), delay=1, smoothing=0, unit=" pairs") as bar:
        return judge.predict(
            examples,
            settings.batch_size,
            both_orders=settings.both_orders,
            threshold=settings.threshold if judge.classes else None,
            progress=bar.update,
        )


def decide_pairs(
    candidates: Candidates,
    queries: Sequence[str],
    keys: Sequence[str],
    judge: Predictor | None,
    band: Band,
    settings: MiningSettings,
) -> tuple[list[Pair], list[str]]:
    """Decide each candidate pair. Returns them with the surest duplicates first, and any cap on reranking."""
    pairs = []
    for (first, second), cosine in zip(candidates.pairs.tolist(), candidates.cosines.tolist(), strict=True):
        pairs.append(Pair(first, second, cosine, None, cosine >= band.middle, "cosine"))

    caps = []
    if judge:
        limit = settings.max_reranked
        if limit is None:
            limit = max(ALWAYS_RERANKED, len(queries) // 3)
        selected, left_over = _select_for_reranking(candidates.cosines, band, limit)
        if left_over:
            caps.append(f"{left_over:,} doubtful pairs were decided by cosine alone (--max_reranked {limit}).")
        examples = [(queries[first], keys[second]) for first, second in candidates.pairs[selected]]
        for index, answer in zip(selected, _rerank(judge, examples, settings), strict=True):
            duplicate = _means_duplicate(answer["prediction"], judge, settings)
            pairs[index] = pairs[index]._replace(score=answer["score"], duplicate=duplicate, decided_by="model")

    def certainty(pair: Pair) -> tuple[bool, bool, bool, float, float]:
        return pair.duplicate, pair.cosine > band.high, pair.score is not None, pair.score or 0, pair.cosine

    return sorted(pairs, key=certainty, reverse=True), caps


def truncation_caps(texts: Sequence[str], retriever: Predictor) -> list[str]:
    """Say how many texts are longer than the retriever reads, if any are."""
    reader = retriever.members[0].reader
    assert reader
    # A token has at least one byte, so shorter texts need not be tokenized.
    long_texts = [text for text in texts if len(text.encode(errors="replace")) > reader.max_length - 2]
    truncated = 0
    for start in range(0, len(long_texts), 256):
        lengths = reader(long_texts[start : start + 256])["attention_mask"].sum(1)
        truncated += int((lengths >= reader.max_length).sum())
    if not truncated:
        return []
    return [f"{truncated:,} texts were embedded by their first {reader.max_length} tokens only."]
