"""Choose the pairs whose verdicts would teach most, and lay them out as a review sheet."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import logit

from pairlab.duplicates.finding import Found
from pairlab.duplicates.grouping import Link
from pairlab.duplicates.records import Record
from pairlab.duplicates.sheets import EARLIER, REVIEW_COLUMNS
from pairlab.duplicates.verdicts import LONGEST_TEXT, Review

SHARE_OF_A_REASON = 0.06  # of a sheet, at least
SETTLED = 4.0  # is added to the doubt, in log odds, of a pair whose answer would change no match or group
# Nobody needs to be asked about a pair that is below both of these.
STRANGERS_SCORE = 0.02
STRANGERS_SIMILARITY = 0.35


def _are_strangers(found: Found) -> np.ndarray:
    """Mark the pairs that are candidates only because a small file has nothing nearer."""
    decider = found.decider
    is_unalike = decider.candidates.signals["similarity"] < STRANGERS_SIMILARITY
    is_rejected = ~found.pairs["duplicate"].to_numpy()
    return is_unalike & is_rejected & ~(found.pairs["score"].to_numpy() >= STRANGERS_SCORE)  # a cosine gives no score


def _doubt(found: Found) -> np.ndarray:
    """Measure how far each pair is from the threshold."""
    pairs = found.pairs
    if found.decider.band:
        return pairs["margin"].abs().to_numpy()
    threshold = logit(min(found.decider.settings.min_score, 0.999))
    distance = np.abs(logit(pairs["score"].to_numpy().clip(1e-9, 1 - 1e-9)) - threshold)
    if found.is_within:
        return distance
    best = pairs["score"].where(pairs["duplicate"], 0).groupby(pairs["first"]).transform("max")
    return distance + SETTLED * (pairs["score"] < best).to_numpy()


def pairs_to_ask(found: Found, count: int, review: Review) -> dict[Link, int]:
    """Choose up to `count` pairs of rows, each with its place among the candidates. No record is in two of them.

    Each reason for accepting or rejecting has a few, and the rest are the nearest to the threshold. The pairs that a
    cap has left unchecked come first, and all of them.
    """
    pairs = found.pairs.assign(doubt=_doubt(found), has_code=found.decider.candidates.signals["shared code"] > 0.5)
    is_settled = pairs["decided_by"].isin(["exact", "verdict"]) | _are_strangers(found)
    pairs = pairs[~is_settled].sort_values("doubt", kind="stable")
    shown: set[Record] = set()
    if found.decider.settings.one_to_one:  # a second yes could not hold
        for first, second, _ in filter(lambda verdict: verdict.same, review.verdicts):
            shown |= {found.queries.all[first], found.archive.all[second]}

    def unanswered(places: np.ndarray, each_record_once: bool = True) -> Iterator[tuple[Link, int]]:
        firsts, seconds = (found.pairs[side].to_numpy()[places] for side in ("first", "second"))
        rows = found.queries.first_rows[firsts].tolist(), found.matched_rows(firsts, seconds).tolist()
        for first, second, place in zip(*rows, places.tolist(), strict=True):
            records = found.queries.all[first], found.archive.all[second]
            if (first, second) in review.carried or (found.is_within and (second, first) in review.carried):
                continue
            if shown.isdisjoint(records) or not each_record_once:
                shown.update(records)
                yield (first, second), place

    is_unchecked = pairs["decided_by"] == "unchecked"
    unchecked = dict(unanswered(pairs.index[is_unchecked].to_numpy(), each_record_once=False))
    pairs = pairs[~is_unchecked]
    asked: dict[Link, int] = {}
    enough = 20 * count + len(review.carried)  # although many repeat a record
    reasons = pairs.groupby(["decided_by", "duplicate", pairs["has_code"] & pairs["duplicate"]], observed=True)
    for _, own in sorted(reasons, key=lambda reason: len(reason[1])):
        wanted = min(max(1, round(SHARE_OF_A_REASON * count)), count - len(asked))
        asked.update(islice(unanswered(own.index[:enough].to_numpy()), wanted))
    asked.update(islice(unanswered(pairs.index[:enough].to_numpy()), count - len(asked)))
    return unchecked | dict(sorted(asked.items(), key=lambda item: pairs.at[item[1], "doubt"]))


def review_columns(review: Review) -> dict[str, type]:
    """Return the columns of the next review sheet: after a first round, also those that a person has added."""
    carried = [name for cells in review.carried.values() for name in cells]
    return {**REVIEW_COLUMNS, **dict.fromkeys(sorted(carried, key=lambda name: name == EARLIER), str)}


def review_rows(found: Found, count: int, review: Review) -> list[list[str | None]]:
    """List up to `count` pairs to ask about, and then the earlier verdicts and notes, so that one sheet holds all."""
    columns = review_columns(review)
    rows = []
    for pair in [*pairs_to_ask(found, count, review), *review.carried]:
        one, other = found.queries.all[pair[0]], found.archive.all[pair[1]]
        cells = {
            "id_1": one.id,
            "id_2": other.id,
            "text_1": one.text[:LONGEST_TEXT],
            "text_2": other.text[:LONGEST_TEXT],
        }
        cells |= review.carried.get(pair, {})
        rows.append([cells.get(name) for name in columns])
    return rows
