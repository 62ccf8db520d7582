"""Finding duplicates: fold exact copies, retrieve by cosine, ask a pair model about the doubtful, and group."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from pairlab.evaluation.decision import FEWEST_OF_CLASS, FEWEST_ROWS, fit_threshold
from pairlab.inference.errors import InferenceError
from pairlab.inference.grouping import group_texts
from pairlab.inference.predictor import Predictor
from pairlab.inference.retrieval import Candidates, find_candidates

logger = logging.getLogger(__name__)

COSINE_THRESHOLD, DOUBTFUL = 0.85, (0.65, 0.97)  # where no validation data says better
LOST_SHARE, SURE_PRECISION, FEWEST_SURE, BAND_ROWS = 0.02, 0.95, 20, 2000
ALWAYS_RERANKED = 20_000


def flag(default: object, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class MiningSettings:
    threshold: float | None = flag(None, "From which score a pair is a duplicate: the model's own, or cosine 0.85.")
    min_cosine: float | None = flag(None, "Below this cosine, the pair model is not asked: no duplicate.")
    sure_cosine: float | None = flag(
        None, "Above this cosine, the pair model is not asked: a duplicate. 1 asks always."
    )
    neighbours: int = flag(10, "The most candidates for each text.")
    max_reranked: int | None = flag(None, "The most pairs that the model judges: 20000, or a third of the texts.")
    both_orders: bool = flag(False, "Judge each pair in both orders, at twice the cost.")
    exact_search: bool = flag(False, "Compare every text with every other, however many there are.")
    batch_size: int = flag(64, "Texts or pairs in a batch.")

    def __post_init__(self) -> None:
        if self.neighbours < 1 or self.batch_size < 1 or (self.max_reranked or 0) < 0:
            raise InferenceError("--neighbours and --batch_size must be at least 1, and --max_reranked at least 0.")
        low, high = (default if one is None else one for one, default in ((self.min_cosine, -1), (self.sure_cosine, 1)))
        if not -1 <= low <= high <= 1:
            raise InferenceError("--min_cosine and --sure_cosine lie from -1 to 1, in that order.")


class Band(NamedTuple):
    """Cosines from `low` to `high` are doubtful. Where the pair model is not asked, `middle` decides."""

    low: float
    middle: float
    high: float


class Pair(NamedTuple):
    """Places in the two lists of texts, or both in the one. `score` is the pair model's, if it was asked."""

    first: int
    second: int
    cosine: float
    score: float | None
    duplicate: bool
    decided_by: str  # exact, cosine or model


@dataclass
class Mined:
    """`groups` numbers each text's group from 1, or is None. `pairs` has the surest duplicates first.

    Against other texts, `matches` has each text's best pair. `caps` says which limits cut results.
    """

    groups: list[int | None]
    pairs: list[Pair]
    band: Band
    caps: list[str]
    matches: dict[int, Pair] = field(default_factory=dict)


def _fold(texts: Sequence[str]) -> dict[str, list[int]]:
    """The places of each text, whatever its case and spacing. Sorted, so that the order of the rows changes nothing."""
    copies: dict[str, list[int]] = {}
    for place, text in enumerate(texts):
        if key := " ".join(unicodedata.normalize("NFKC", text).casefold().split()):
            copies.setdefault(key, []).append(place)
    return dict(sorted(copies.items()))


def _band(retriever: Predictor, judge: Predictor | None, settings: MiningSettings) -> Band:
    if judge is None:
        threshold = COSINE_THRESHOLD if settings.threshold is None else settings.threshold
        if settings.min_cosine is not None or settings.sure_cosine is not None or not -1 <= threshold <= 1:
            raise InferenceError("Without a pair model only --threshold applies, and it is a cosine.")
        return Band(threshold, threshold, threshold)
    if judge.texts == 1 or (judge.classes and judge.positive is None):
        raise InferenceError("Mining needs a model of pairs, with a positive and a negative class or with a score.")
    if judge.classes is None and settings.threshold is None:
        raise InferenceError("This model gives scores. Say with --threshold from which score a pair is a duplicate.")
    if judge.classes:
        judge.with_threshold(settings.threshold)
    records = [record for record in judge.validation() if record["label"] is not None]
    records = records[:: max(1, round(len(records) / BAND_ROWS))]
    same = np.array(
        [one["label"] == judge.positive if judge.classes else one["label"] >= settings.threshold for one in records]
    )
    (low, high), middle = DOUBTFUL, COSINE_THRESHOLD
    if len(same) >= FEWEST_ROWS and min(same.sum(), (~same).sum()) >= FEWEST_OF_CLASS:
        vectors = retriever.embed([text for record in records for text in record["texts"]], normalize=True)
        cosines, wanted = (vectors[::2] * vectors[1::2]).sum(1), judge.rule.target_precision
        low, middle = float(np.quantile(cosines[same], LOST_SHARE)), fit_threshold(cosines, same, wanted)[0]
        high, precision, recall = fit_threshold(cosines, same, needed := max(SURE_PRECISION, wanted or 0))
        high = high if precision >= needed and recall * same.sum() >= FEWEST_SURE else 1.0
    low = low if settings.min_cosine is None else settings.min_cosine
    high = max(low, high) if settings.sure_cosine is None else settings.sure_cosine
    low = min(low, high)
    return Band(low, min(max(middle, low), high), high)


def _judge(
    found: Candidates, sides: Sequence[Sequence[str]], judge: Predictor | None, band: Band, settings: MiningSettings
) -> tuple[list[Pair], list[str]]:
    """Beyond the cap, the pairs whose cosine is furthest from the middle go unasked."""
    doubtful = np.flatnonzero(found.cosines <= band.high) if judge else np.empty(0, int)
    cap = max(ALWAYS_RERANKED, len(sides[0]) // 3) if settings.max_reranked is None else settings.max_reranked
    asked = np.sort(doubtful[np.argsort(np.abs(found.cosines[doubtful] - band.middle), kind="stable")[:cap]])
    caps = [f"{len(doubtful) - cap:,} doubtful pairs were decided by cosine alone (--max_reranked {cap})."]
    answers = {}
    if judge and len(asked):
        examples = ((sides[0][first], sides[-1][second]) for first, second in found.pairs[asked])
        threshold = settings.threshold if judge.classes else None
        with tqdm(desc="Judging", total=len(asked), delay=1, smoothing=0, unit=" pairs") as bar:
            options = {"both_orders": settings.both_orders, "threshold": threshold, "progress": bar.update}
            answers = dict(zip(asked.tolist(), judge.predict(examples, settings.batch_size, **options), strict=True))
    pairs = []
    for place, ((first, second), cosine) in enumerate(zip(found.pairs.tolist(), found.cosines.tolist(), strict=True)):
        if judge and (answer := answers.get(place)):
            same = answer["prediction"] == judge.positive if judge.classes else answer["score"] >= settings.threshold
            pairs.append(Pair(first, second, cosine, answer["score"], same, "model"))
        else:
            pairs.append(Pair(first, second, cosine, None, cosine >= band.middle, "cosine"))
    pairs.sort(
        key=lambda one: (not one.duplicate, one.cosine <= band.high, one.score is None, -(one.score or 0), -one.cosine)
    )
    return pairs, caps * (len(doubtful) > cap)


def _caps(found: Candidates, texts: Sequence[str], retriever: Predictor, settings: MiningSettings) -> list[str]:
    reader = retriever.members[0].reader
    assert reader
    long = [text for text in texts if len(text.encode(errors="replace")) > reader.max_length - 2]  # else it must fit
    blocks = (reader(long[start : start + 256])["attention_mask"] for start in range(0, len(long), 256))
    cut = sum(int((mask.sum(1) >= reader.max_length).sum()) for mask in blocks)
    caps = {
        f"{found.crowded:,} texts had more candidates than --neighbours {settings.neighbours}.": found.crowded,
        f"{cut:,} texts were compared by their first {reader.max_length} tokens only.": cut,
        f"The search was approximate, and found {found.recall or 0:.1%} of a sample's neighbours (--exact_search).": (
            found.recall is not None
        ),
    }
    return [message for message, applies in caps.items() if applies]


def _numbered(keys: Sequence[int | None]) -> list[int | None]:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(key for key in keys if key is not None), 1)}
    return [None if key is None else numbers[key] for key in keys]


def mine(
    texts: Sequence[str],
    retriever: Predictor,
    judge: Predictor | None = None,
    against: Sequence[str] | None = None,
    settings: MiningSettings | None = None,
) -> Mined:
    """The duplicates among `texts`, or their duplicates among `against`. Empty texts have none."""
    settings, lists = settings or MiningSettings(), [texts] if against is None else [texts, against]
    band, folded = _band(retriever, judge, settings), list(map(_fold, lists))
    copies = [list(one.values()) for one in folded]
    sides = [[min(own[place] for place in places) for places in side] for own, side in zip(lists, copies, strict=True)]
    vectors = [retriever.embed(side, settings.batch_size, normalize=True, progress=True) for side in sides]
    keys = None if against is None else vectors[1]
    found = find_candidates(vectors[0], keys, settings.neighbours, band.low, settings.exact_search)
    judged, caps = _judge(found, sides, judge, band, settings)
    caps = _caps(found, [text for side in sides for text in side], retriever, settings) + caps
    labels: list[int | None] = [None] * len(texts)

    if against is not None:
        exact = {(row, folded[1][key][0]) for key, rows in folded[0].items() if key in folded[1] for row in rows}
        pairs = [Pair(*rows, 1.0, None, True, "exact") for rows in sorted(exact)]
        for pair in judged:
            other = copies[1][pair.second][0]
            pairs += [
                pair._replace(first=row, second=other) for row in copies[0][pair.first] if (row, other) not in exact
            ]
        matches = {pair.first: pair for pair in reversed(pairs) if pair.duplicate}
        labels = [matches[row].second if row in matches else None for row in range(len(texts))]
        return Mined(_numbered(labels), pairs, band, caps, matches)

    links = ((pair.first, pair.second) for pair in judged if pair.duplicate)
    groups = group_texts(links, {pair[:2]: pair.duplicate for pair in judged}, vectors[0], band.middle)
    for group in [*([place] for place, rows in enumerate(copies[0]) if len(rows) > 1), *groups]:
        for row in (row for place in group for row in copies[0][place]):
            labels[row] = group[0]
    pairs = sorted(Pair(first, row, 1.0, None, True, "exact") for first, *rest in copies[0] for row in rest)
    for pair in judged:
        first, second = sorted(copies[0][place][0] for place in pair[:2])
        pairs.append(pair._replace(first=first, second=second))
    return Mined(_numbered(labels), pairs, band, caps)
