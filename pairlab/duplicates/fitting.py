"""Fit the matcher to a file: first without labels, and then to verdicts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, log_expit

from pairlab.duplicates.columns import DESCRIBING, is_named_like
from pairlab.duplicates.matcher import EXACT_KINDS, LEVELS, Matcher, prior_weights
from pairlab.duplicates.signals import Signals
from pairlab.duplicates.witnesses import find_witnesses, is_birth_date

MOST_PAIRS = 200_000  # that the matcher is fitted to
CLEAR_LIKENESS = 0.62
PRIOR_RECORDS = 10  # that have two duplicates each, are counted with those of the file
CLEAR_LEAD = 0.25
ROUNDS = 2
PRIOR_PAIRS = 20  # the prior evidence counts as much as the file's if that has so many duplicates
MOST_TRUST = 0.85  # in the file's evidence, which comes from the matcher's own answers
FEWEST_SHOWN = 10  # duplicates, to show that a field says nothing
MOSTLY = 0.8
FEWEST_SLIPS = 5  # among sure duplicates, to show that a field is often wrong
SLIP_SHARE = 0.03
UNSEEN_PAIRS = 0.5  # at each level of agreement
GRID = np.arange(-12, 12, 0.1)  # of log odds
BANDWIDTH = 0.6
LOWEST_GAP = -3.0
GAP_SHARE = 0.7  # of the way to the gap, by which the threshold moves
# Long tickets that are alike are as often follow-ups and sibling tasks, which quote each other, so they need more.
LONG_PROSE = (200, 400)  # characters, between which the caution rises to its whole
CAUTION = 3.0  # log odds
DOUBTFUL = 3.0  # log odds, either way
VERDICT_PENALTY = 0.5  # on the squares of the weights' changes
FEW_VERDICTS = 6  # at which the penalty is doubled, so that one slip does not turn a file round


def take(signals: Signals, chosen: np.ndarray | slice) -> dict[str, np.ndarray]:
    return {name: values[chosen] for name, values in signals.items()}


def _count_alike(start: Matcher, signals: Signals, sides: Sequence[np.ndarray]) -> Matcher:
    """Count the records that have a clearly alike one, and how many they have."""
    alike = (signals["likeness"] > CLEAR_LIKENESS) & ~start.differ_in_numbers(signals) & (signals["other words 0"] == 0)
    # Within one table a side lists each pair twice, once for each record, so the marks are repeated to its length.
    ends = [rows[np.resize(alike, len(rows))] for rows in sides]
    copied = sum(len(np.unique(rows)) for rows in ends)
    links = sum(map(len, ends))
    records = sum(len(np.unique(rows)) for rows in sides)
    single = (copied + PRIOR_RECORDS / 2) / (links + PRIOR_RECORDS)
    return replace(
        start,
        single=float(single),
        linked=len(sides) > 1,
        copied=(copied + PRIOR_RECORDS / 4) / (records + PRIOR_RECORDS),
    )


def _shares_by_level(agreement: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spread each pair's weight over the two levels around its agreement."""
    counts = weights @ (1 - np.abs(agreement[:, None] - LEVELS) / LEVELS[1]).clip(min=0) + UNSEEN_PAIRS
    return counts / counts.sum()


def _mostly_differs(matcher: Matcher, comparison: str, agreement: np.ndarray, same: np.ndarray) -> bool:
    """True for a date or an identifier that most duplicates do not share, such as the day on which a ticket came."""
    is_exact = matcher.fields[int(comparison.split()[1])].kind in EXACT_KINDS
    return is_exact and same.sum() >= FEWEST_SHOWN and same @ (agreement < 0.5) >= MOSTLY * same.sum()


def _evidence(matcher: Matcher, signals: Signals) -> dict[str, list[float]]:
    """Take one step of expectation-maximisation: compare each field's agreement in duplicates and in other pairs.

    A pair that is clearly ahead of all rivals is judged by its other fields alone. So a file can show that the dates of
    its duplicates differ. The members of a series are each other's rivals, and cannot show that.
    """
    log_odds = matcher.log_odds(signals, {})
    is_ahead = signals["smaller lead"] > CLEAR_LEAD
    found = {}
    for comparison, expected in matcher.comparisons().items():
        filled = ~np.isnan(signals[comparison])
        without = matcher.log_odds({**signals, comparison: np.full(len(filled), np.nan)}, {})
        same = np.where(is_ahead, expit(without), log_odds > 0)[filled]
        agreement = signals[comparison][filled]
        shown = np.log(_shares_by_level(agreement, same) / _shares_by_level(agreement, 1 - same))
        # A level that hardly any pair has says nothing, and nor does a file without duplicates or without other pairs.
        at_level = _shares_by_level(agreement, np.ones(len(same))) * len(same)
        pairs = np.minimum(at_level, min(same.sum(), (1 - same).sum()))
        trust = MOST_TRUST * pairs / (pairs + PRIOR_PAIRS)
        blend = trust * shown + (1 - trust) * np.array(expected)
        if _mostly_differs(matcher, comparison, agreement, same):
            blend = blend.clip(min=0)
        found[comparison] = isotonic_regression(blend, weights=_shares_by_level(agreement, same)).x.round(3).tolist()
    return found


def _loose_fields(matcher: Matcher, signals: Signals) -> list[int]:
    """Find the fields of names in which another value does not make another thing.

    Either pairs that share an identifier often differ in it, or most clear pairs do, as in their source. The second
    does not count for a brand or an address: a catalogue may list each title under two brands.
    """
    is_sure = find_witnesses(matcher.fields, signals).identified & (signals["overlap"] > CLEAR_LIKENESS)
    is_clear = (signals["overlap"] > CLEAR_LIKENESS) & (signals["smaller lead"] > CLEAR_LEAD)
    loose = []
    for place, (name, kind, _) in enumerate(matcher.fields):
        if place and kind == "name":
            differs = np.logical_or(*matcher.other_values(place, signals))
            has_slips = differs[is_sure].sum() >= max(FEWEST_SLIPS, SLIP_SHARE * is_sure.sum())
            mostly_differs = differs[is_clear].sum() >= max(FEWEST_SHOWN, is_clear.sum() / 2)
            if has_slips or (mostly_differs and not is_named_like(name, DESCRIBING)):
                loose.append(place)
    return loose


def _has_relatives(matcher: Matcher, signals: Signals) -> bool | None:
    """Tell from their birth dates whether half-alike names at one address are relatives, or one person's names.

    They are relatives if most have two dates. They are not if many have one, about as often as alike names do.
    """
    place = next((place for place, field in enumerate(matcher.fields) if place and is_birth_date(field)), None)
    if place is None:
        return None
    undated = {**signals, f"same day {place}": np.zeros(len(signals["meaning"]))}
    at_home = find_witnesses(matcher.fields, undated).placed & ~np.isnan(signals[f"agreement {place}"])
    differs = signals[f"agreement {place}"] < 1
    halves = differs[at_home & matcher.other_half(signals)]
    wholes = differs[at_home & (signals["overlap"] > CLEAR_LIKENESS) & (signals["other words 0"] == 0)]
    if halves.sum() > len(halves) / 2:
        return True
    if min((~halves).sum(), len(wholes)) >= PRIOR_PAIRS and halves.mean() <= 2 * wholes.mean():
        return False
    return None


def _gap(log_odds: np.ndarray) -> float:
    """Find the log odds below 0 at which a clear dip parts a heap of duplicates from other pairs, or return 0."""
    counts = np.histogram(log_odds, [*GRID, np.inf])[0].astype(float)
    heights = gaussian_filter1d(counts, BANDWIDTH / 0.1) * 25 * BANDWIDTH  # about the pairs within a bandwidth
    to_the_right = np.maximum.accumulate(np.where(GRID >= 0, heights, 0)[::-1])[::-1]
    rim = np.minimum(np.maximum.accumulate(heights), to_the_right)
    is_clear = (rim - heights > 3 * np.sqrt(rim + heights + 1)) & (GRID > LOWEST_GAP) & (GRID < 0)
    depths = np.where(is_clear, np.log((rim + 5) / (heights + 5)) - (GRID / 4) ** 2 / 2, 0)
    return float(GRID[depths.argmax()]) if depths.max() > 0 else 0.0


def fit_matcher(start: Matcher, signals: Signals, sides: Sequence[np.ndarray]) -> Matcher:
    """Fit a matcher to the candidate pairs of a file, without labels.

    Args:
        start: Has the fields.
        signals: Those of the pairs.
        sides: For each table, the pairs' records in it. Within one table that is all first ones, then all second ones.
    """
    matcher = _count_alike(start, signals, sides)
    every_pair, signals = signals, take(signals, slice(None, None, 1 + len(signals["likeness"]) // MOST_PAIRS))
    matcher.loose, matcher.has_relatives = _loose_fields(matcher, signals), _has_relatives(matcher, signals)
    for _ in range(ROUNDS):
        matcher.evidence = _evidence(matcher, signals)
        matcher = _count_alike(matcher, every_pair, sides)
    log_odds = matcher.log_odds(signals, {})
    matcher.shift = -GAP_SHARE * _gap(log_odds[~matcher.differ_in_numbers(signals)])
    if matcher.fields[0].kind == "prose":
        matcher.shift -= float(np.interp(matcher.length, LONG_PROSE, (0, CAUTION)))

    nearest = np.argsort(np.abs(log_odds + matcher.shift), kind="stable")
    doubtful = nearest[: max(10, int((np.abs(log_odds + matcher.shift) < DOUBTFUL).sum()))]
    for term in matcher.terms(take(signals, doubtful)):
        matcher.typical[term.key] = round(float(term.values.mean()), 4) if len(doubtful) else 0.0
    return matcher


def _allowed_change(name: str, scale: float) -> tuple[float | None, float | None]:
    """Keep a weight's sign. A few dozen doubtful pairs would else teach that agreement counts against a pair."""
    to_zero = -prior_weights().get(name, 0) * scale
    return (None, to_zero) if to_zero > 0 or name in ("more numbers", "code conflict") else (to_zero, None)


def learn_verdicts(matcher: Matcher, signals: Signals, log_odds: np.ndarray, same: np.ndarray) -> dict[str, float]:
    """Find the smallest changes of the weights that explain the verdicts on some pairs, from their present `log_odds`.

    This is logistic regression with a normal prior around the weights as they are, so that one verdict counts, and
    many outweigh the prior. Returns the changes by the terms' keys, and that of all log odds under `start`.
    """
    terms = list(matcher.terms(signals))
    typical = np.array([matcher.typical.get(term.key, 0) for term in terms])
    centred = np.column_stack([term.values for term in terms]) - typical
    scales = np.abs(centred).max(0).clip(min=1)
    inputs = np.column_stack([centred / scales, np.ones(len(same))])
    penalty = VERDICT_PENALTY * (1 + FEW_VERDICTS / len(same))

    def loss_and_gradient(changes: np.ndarray) -> tuple[float, np.ndarray]:
        changed = log_odds + inputs @ changes
        loss = -log_expit(np.where(same, changed, -changed)).sum() + penalty / 2 * changes @ changes
        return loss, inputs.T @ (expit(changed) - same) + penalty * changes

    bounds = [*(_allowed_change(term.name, scale) for term, scale in zip(terms, scales, strict=True)), (None, None)]
    found = minimize(loss_and_gradient, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds).x
    changes, start = found[:-1] / scales, found[-1]
    lesson = {term.key: float(change) for term, change in zip(terms, changes, strict=True)}
    return lesson | {"start": float(start - typical @ changes)}
