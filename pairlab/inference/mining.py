"""Decide pairs by their cosine, and the doubtful ones by a pair model. `pairlab.duplicates` builds on this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from data_utils.rows import copy_key
from pairlab.evaluation.decision import FEWEST_OF_CLASS, FEWEST_ROWS, fit_threshold
from pairlab.inference.arguments import MiningSettings
from pairlab.inference.errors import InferenceError
from pairlab.inference.grouping import group_texts
from pairlab.inference.predictor import Predictor
from pairlab.inference.retrieval import Candidates, find_candidates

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
        decided_by: `exact`, `cosine` or `model`.
    """

    first: int
    second: int
    cosine: float
    score: float | None
    duplicate: bool
    decided_by: str


@dataclass
class Mined:
    """The result of `mine`.

    Attributes:
        groups: Each text's group, numbered from 1, or None if it has no duplicate.
        pairs: All candidate pairs, the surest duplicates first.
        band: The cosines that counted as doubtful.
        caps: A sentence for each limit that cut the results.
        matches: When mining against other texts, the best pair for each text that has a duplicate there.
    """

    groups: list[int | None]
    pairs: list[Pair]
    band: Band
    caps: list[str]
    matches: dict[int, Pair] = field(default_factory=dict)


class _DistinctTexts:
    """Texts without the empty ones, and with copies merged that differ only in case or spacing.

    They are sorted, so that the order of the rows changes nothing. `rows[i]` lists the copies of `texts[i]`.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        rows_by_key: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            key = copy_key(text)
            if key:
                rows_by_key.setdefault(key, []).append(row)
        self.rows_by_key = dict(sorted(rows_by_key.items()))
        self.rows = list(self.rows_by_key.values())
        self.texts = [min(texts[row] for row in rows) for rows in self.rows]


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


def _retrieval_caps(candidates: Candidates, texts: Sequence[str], retriever: Predictor, neighbours: int) -> list[str]:
    caps = []
    if candidates.crowded:
        caps.append(f"{candidates.crowded:,} texts had more candidates than --neighbours {neighbours}.")
    caps += truncation_caps(texts, retriever)
    if candidates.recall is not None:
        caps.append(
            f"The search was approximate, and found {candidates.recall:.1%} of a sample's neighbours (--exact_search)."
        )
    return caps


def _exact_copy(first: int, second: int) -> Pair:
    return Pair(first, second, cosine=1.0, score=None, duplicate=True, decided_by="exact")


def _pairs_within(decided: Sequence[Pair], distinct: _DistinctTexts) -> list[Pair]:
    """List the exact copies, and then the decided pairs, by the rows in which their texts first occur."""
    pairs = []
    for first, *copies in sorted(distinct.rows):
        pairs += [_exact_copy(first, copy) for copy in copies]
    for pair in decided:
        first, second = sorted([distinct.rows[pair.first][0], distinct.rows[pair.second][0]])
        pairs.append(pair._replace(first=first, second=second))
    return pairs


def _pairs_across(decided: Sequence[Pair], ours: _DistinctTexts, theirs: _DistinctTexts) -> list[Pair]:
    """List the exact copies, and then the decided pairs, for each of our rows against the first of theirs."""
    exact = set()
    for key in ours.rows_by_key.keys() & theirs.rows_by_key.keys():
        for row in ours.rows_by_key[key]:
            exact.add((row, theirs.rows_by_key[key][0]))
    pairs = [_exact_copy(first, second) for first, second in sorted(exact)]
    for pair in decided:
        their_row = theirs.rows[pair.second][0]
        for row in ours.rows[pair.first]:
            if (row, their_row) not in exact:
                pairs.append(pair._replace(first=row, second=their_row))
    return pairs


def _group_rows(decided: Sequence[Pair], distinct: _DistinctTexts, vectors: np.ndarray, band: Band) -> dict[int, int]:
    """Map each row that has a duplicate to a key that its whole group shares."""
    links = [(pair.first, pair.second) for pair in decided if pair.duplicate]
    verdicts = {(pair.first, pair.second): pair.duplicate for pair in decided}
    repeated = [[index] for index, rows in enumerate(distinct.rows) if len(rows) > 1]
    group_keys = {}
    for group in repeated + group_texts(links, verdicts, vectors, band.middle):
        for index in group:
            group_keys.update(dict.fromkeys(distinct.rows[index], group[0]))
    return group_keys


def _number_groups(group_keys: dict[int, int], row_count: int) -> list[int | None]:
    """Number the groups from 1, in the order of their first rows."""
    numbers: dict[int, int] = {}
    groups: list[int | None] = [None] * row_count
    for row, key in sorted(group_keys.items()):
        groups[row] = numbers.setdefault(key, len(numbers) + 1)
    return groups


def mine(
    texts: Sequence[str],
    retriever: Predictor,
    judge: Predictor | None = None,
    against: Sequence[str] | None = None,
    settings: MiningSettings | None = None,
) -> Mined:
    """Find the duplicates among some texts, or among others, by cosine and a pair model alone.

        retriever = pairlab.load("sentence-transformers/all-MiniLM-L6-v2")
        mine(["How do I log in?", "It rains.", "How can I log in?"], retriever).groups  # [1, None, 1]

    Args:
        texts: The texts. An empty one never has a duplicate.
        retriever: The sentence encoder that finds candidates. The search runs on its device.
        judge: A pair model that decides the doubtful candidates. Without one, the cosine decides all.
        against: Compare each text only with these, and not with the other `texts`.
        settings: Thresholds and limits.
    """
    settings = settings or MiningSettings()
    band = choose_band(retriever, judge, settings)

    queries = keys = _DistinctTexts(texts)
    query_vectors = retriever.embed(queries.texts, settings.batch_size, normalize=True, progress=True)
    key_vectors = None
    embedded = queries.texts
    if against is not None:
        keys = _DistinctTexts(against)
        key_vectors = retriever.embed(keys.texts, settings.batch_size, normalize=True, progress=True)
        embedded = queries.texts + keys.texts

    candidates = find_candidates(
        query_vectors, key_vectors, settings.neighbours, band.low, settings.exact_search, retriever.device
    )
    decided, reranking_caps = decide_pairs(candidates, queries.texts, keys.texts, judge, band, settings)
    caps = _retrieval_caps(candidates, embedded, retriever, settings.neighbours) + reranking_caps

    if against is None:
        groups = _number_groups(_group_rows(decided, queries, query_vectors, band), len(texts))
        return Mined(groups, _pairs_within(decided, queries), band, caps)

    pairs = _pairs_across(decided, queries, keys)
    matches: dict[int, Pair] = {}
    for pair in pairs:
        if pair.duplicate:
            matches.setdefault(pair.first, pair)
    groups = _number_groups({row: match.second for row, match in matches.items()}, len(texts))
    return Mined(groups, pairs, band, caps, matches)
