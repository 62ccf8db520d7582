"""The random sample, and the claims that rest on it, on made-up sheets whose right answers are known."""

import numpy as np
import pytest
from scipy.special import expit

from pairlab.labelling import claims
from pairlab.labelling.audit import random_order, sample_size

ROWS = 1200


def audit_of(right, confidence, sampled, doubtful=0):
    """The first rows are the random sample, and the most doubtful of the others have been labelled too."""
    is_sampled = np.arange(len(right)) < sampled
    labelled = is_sampled.copy()
    labelled[sampled + np.argsort(confidence[sampled:])[:doubtful]] = True
    return claims.Audit(is_sampled, labelled, labelled & ~right, confidence, np.ones(len(right), bool))


def overconfident_model(seed, best):
    """Whether each answer is right, and its confidence. Not even the surest are right more often than `best`."""
    generator = np.random.default_rng(seed)
    confidence = expit(np.abs(generator.normal(4, 2, ROWS)))
    return generator.random(ROWS) < np.minimum(confidence, best), confidence


def test_the_interval_holds_although_doubtful_rows_were_labelled_too():
    held, errors = [], []
    for seed in range(40):
        right, confidence = overconfident_model(seed, 0.9)
        audit = audit_of(right, confidence, 100, doubtful=200)
        estimate, truth = claims.expected_accuracy(audit), right[~audit.labelled].mean()
        held.append(estimate.low <= truth <= estimate.high)
        errors.append(estimate.value - truth)
        assert estimate.high - estimate.low < 0.25
    assert np.mean(held) >= 0.9
    assert abs(np.mean(errors)) < 0.015


def test_a_user_who_looks_after_every_round_is_rarely_misled():
    misled = []
    for seed in range(100):
        right, confidence = overconfident_model(seed, 0.94)
        rounds = [claims.accepted(audit_of(right, confidence, size), 0.95) for size in range(30, 330, 30)]
        misled.append([right[accepted].sum() < 0.95 * accepted.sum() for accepted in rounds])
    assert np.mean(misled) <= 0.05
    assert np.any(misled, axis=1).mean() <= 0.15


def test_a_good_model_has_most_rows_accepted_but_no_unfamiliar_one():
    shares = []
    for seed in range(20):
        right, confidence = overconfident_model(seed, 1.0)
        audit = audit_of(right, confidence, 300)
        audit.familiar[-100:] = False
        accepted = claims.accepted(audit, 0.95)
        assert not accepted[-100:].any()
        shares.append(accepted.sum() / (~audit.labelled).sum())
    assert np.median(shares) > 0.4


def test_the_audit_rows_that_are_asked_for_are_enough_for_a_faultless_model():
    right, confidence = np.ones(ROWS, bool), np.linspace(0.9, 1, ROWS)
    confidence = np.random.default_rng(0).permutation(confidence)
    audit = audit_of(right, confidence, 10)
    assert claims.expected_accuracy(audit) is None
    assert not claims.accepted(audit, 0.95).any()
    wanted = claims.audits_wanted(audit, 0.95)
    assert claims.accepted(audit_of(right, confidence, 10 + wanted), 0.95).mean() > 0.9
    assert not claims.accepted(audit_of(right, confidence, wanted - 5), 0.95).any()
    assert claims.audits_wanted(audit_of(np.arange(ROWS) % 2 == 0, np.ones(ROWS), 100), 0.95) is None


def test_shares_are_corrected_for_a_model_that_prefers_one_class():
    held = []
    for seed in range(100):
        generator = np.random.default_rng(seed)
        truth = generator.random(ROWS) < 0.3
        guessed = truth | (generator.random(ROWS) < 0.25)
        audit = audit_of(truth == guessed, np.ones(ROWS), 150)
        (share,) = claims.class_shares(audit, (truth & audit.labelled)[:, None], guessed[:, None])
        held.append(share.low <= truth.mean() <= share.high < guessed.mean())
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize(
    ("rows", "size"),
    [
        ("AAA...", 3),
        ("AAAl.l", 4),  # a row that was labelled anyway joins
        ("AA.AA...", 5),  # one was passed over
        ("AA.......A", 2),  # one far ahead was labelled for another reason
        ("AAnAAA", 2),  # a row that is new to the sheet has to be labelled first
        ("nl..", 0),
    ],
)
def test_the_sample_ends_where_the_user_stopped(rows, size):
    """A was offered and answered, and . only offered; l was only answered, and n neither."""
    letters = np.array(list(rows))
    assert sample_size(np.isin(letters, ["A", "l"]), np.isin(letters, ["A", "."])) == size


def test_the_random_order_ignores_sorting_and_spreads_copies():
    texts = [f"text {number}" for number in range(50)] + ["a copy"] * 50
    ordered = [texts[row] for row in random_order(texts, np.zeros(100), seed=1)]
    assert [texts[::-1][row] for row in random_order(texts[::-1], np.zeros(100), seed=1)] == ordered
    assert 15 < ordered[:50].count("a copy") < 35
