"""What a random sample of a sheet's rows allows us to say about the others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom, norm

FEWEST_AUDITED = 20  # for any estimate
LEVEL = 0.95  # of the intervals
EVIDENCE = 10  # the likelihood ratio that accepts rows. At one cut, chance reaches it at most once in so many cases.
HOPED_FOR = 0.2  # the errors of a model that is good enough, as a fraction of those that the target allows
FURTHER_ROWS = (*range(10, 100, 10), *range(100, 1001, 50))  # the sizes of further audits that are considered


class Estimate(NamedTuple):
    """A fraction, with its interval."""

    value: float
    low: float
    high: float


@dataclass
class Audit:
    """The evidence on a sheet. Each array has an entry for every row with a text.

    Attributes:
        sampled: True for the rows of the random sample.
        labelled: True where the user has given a label.
        wrong: True where the held-out prediction differs from that label. A sampled row without a label fits no class,
            as far as we can tell, and so is wrong too.
        confidence: In each prediction.
        familiar: False for the rows that are never accepted.
    """

    sampled: np.ndarray
    labelled: np.ndarray
    wrong: np.ndarray
    confidence: np.ndarray
    familiar: np.ndarray


def expected_accuracy(audit: Audit) -> Estimate | None:
    """Estimate the accuracy on the unlabelled rows, with an exact interval. Returns None if the sample is too small.

    The sample bounds the errors in the whole sheet. Those on the labelled rows are known, and are taken off.
    """
    rows, size = len(audit.sampled), int(audit.sampled.sum())
    unlabelled = int((~audit.labelled).sum())
    if size < FEWEST_AUDITED or not unlabelled:
        return None
    known = int((audit.wrong & audit.labelled).sum())
    most_seen = int((audit.wrong & audit.sampled).sum())
    # A familiar row that was passed over may have been right after all.
    least_seen = int((audit.wrong & audit.sampled & (audit.labelled | ~audit.familiar)).sum())
    totals, tail = np.arange(rows + 1), (1 - LEVEL) / 2
    most = totals[hypergeom.cdf(most_seen, rows, totals, size) > tail].max()
    least = totals[hypergeom.sf(least_seen - 1, rows, totals, size) > tail].min()
    errors = np.array([most_seen / size * rows, most, least]) - known
    value, low, high = (1 - errors / unlabelled).clip(0, 1).tolist()
    return Estimate(value, low, high)


class Tops(NamedTuple):
    """Counts of the familiar rows whose confidence is at least each of some `cuts`, from the highest down."""

    cuts: np.ndarray
    rows: np.ndarray
    open: np.ndarray  # neither labelled nor sampled
    known_errors: np.ndarray
    sampled: np.ndarray
    sampled_errors: np.ndarray


def _tops(audit: Audit) -> Tops:
    negated, cut_of_row = np.unique(-audit.confidence[audit.familiar], return_inverse=True)

    def down_to_each_cut(marked: np.ndarray) -> np.ndarray:
        return np.bincount(cut_of_row, marked[audit.familiar], len(negated)).cumsum().astype(int)

    return Tops(
        cuts=-negated,
        rows=down_to_each_cut(audit.familiar),
        open=down_to_each_cut(~audit.labelled & ~audit.sampled),
        known_errors=down_to_each_cut(audit.wrong),
        sampled=down_to_each_cut(audit.sampled),
        sampled_errors=down_to_each_cut(audit.sampled & audit.wrong),
    )


def _is_proven(tops: Tops, precision: float) -> np.ndarray:
    """Apply Wald's sequential test to each cut: do the open rows above it have few enough errors?"""
    allowed = np.floor((1 - precision) * tops.open + 1e-9)
    too_many = tops.known_errors + allowed + 1
    few = tops.known_errors + np.round(HOPED_FOR * allowed)
    if_few, if_too_many = (
        hypergeom.logpmf(tops.sampled_errors, tops.rows, total, tops.sampled) for total in (few, too_many)
    )
    return (tops.open > 0) & (if_few >= if_too_many + np.log(EVIDENCE))


def accepted(audit: Audit, precision: float) -> np.ndarray:
    """Mark the surest unlabelled rows, as many as the sample shows to reach `precision`."""
    tops = _tops(audit)
    lowest = tops.cuts[_is_proven(tops, precision)].min(initial=np.inf)
    return (audit.confidence >= lowest) & audit.familiar & ~audit.labelled & ~audit.sampled


def audits_wanted(audit: Audit, precision: float) -> int | None:
    """Estimate how many more audit rows would let rows be accepted, or return None if the model has to improve first.

    The new rows are taken to be wrong as often as the sampled rows of the same confidence were.
    """
    tops = _tops(audit)
    is_open = ~audit.labelled & ~audit.sampled
    for more in FURTHER_ROWS:
        if more > is_open.sum() / 2:  # it would be less work to read the rest
            break
        new = np.floor(tops.open * more / is_open.sum()).astype(int)
        errors = np.round(new * tops.sampled_errors / tops.sampled.clip(min=1)).astype(int)
        later = tops._replace(
            open=tops.open - new,
            known_errors=tops.known_errors + errors,
            sampled=tops.sampled + new,
            sampled_errors=tops.sampled_errors + errors,
        )
        if _is_proven(later, precision).any():
            return more
    return None


def class_shares(audit: Audit, given: np.ndarray, guessed: np.ndarray) -> list[Estimate] | None:
    """Estimate each class's share of all rows, or return None if the sample is too small.

    This is prediction-powered inference: the share among the predictions, corrected by how far they are off in the
    sample. The interval is Bonett and Price's for a paired difference.

    Args:
        audit: The evidence.
        given: Whether the user has given each row each class: (rows, classes).
        guessed: Whether the model has, without seeing that row's label.
    """
    rows, size = len(audit.sampled), int(audit.sampled.sum())
    if size < FEWEST_AUDITED:
        return None
    missed = (given & ~guessed)[audit.sampled].sum(0)
    added = (guessed & ~given)[audit.sampled].sum(0)
    values = guessed.mean(0) + (missed - added) / size
    variances = ((missed + added + 2) / (size + 2) - ((missed - added) / (size + 2)) ** 2) / (size + 2)
    margins = norm.ppf((1 + LEVEL) / 2) * np.sqrt(variances * (1 - size / rows))
    least = given.mean(0)
    bounded = np.clip([values, values - margins, values + margins], least, least + (~audit.labelled).mean())
    return [Estimate(*own) for own in bounded.T.tolist()]
