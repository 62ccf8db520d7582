"""Answer the easy rows of a large sheet without the first encoder, which takes most of the time.

A row is easy if its estimated features make it familiar, and give it a clear answer. How clear is learnt from the
sheet's own sample, which has both the estimated features and the true ones.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax

from pairlab.evaluation.records import USUAL_THRESHOLD
from pairlab.labelling import fewshot
from pairlab.labelling.estimates import can_estimate, estimated_features
from pairlab.labelling.features import count_terms, dense_features
from pairlab.labelling.fewshot import FittedModel

# Of accuracy and of macro-F1, as the full model's probabilities have them. Estimates lean to the large classes, which
# accuracy alone would hardly show.
MOST_LOSS = 0.003
MOST_CHANGED = 0.03  # of the answers. A model that is too unsure of itself would understate the loss.
COMMON_SHARE = 0.001  # a text that fills more of the sheet is never easy: its one answer counts too often
SCALES = (0.5, 2.0)
LEAST_THRESHOLD = 1e-6


class Reading(NamedTuple):
    """What a model makes of a sheet's rows.

    Attributes:
        vectors: Each row's dense features.
        logits: Each row's logits.
        easy: True for the rows that the first encoder has not read.
        held_out_logits: For each training row, the logits that it would have had without its label.
        held_out_easy: For each training row, whether it would have been easy.
    """

    vectors: np.ndarray
    logits: np.ndarray
    easy: np.ndarray
    held_out_logits: np.ndarray
    held_out_easy: np.ndarray


@dataclass
class Shortcut:
    """Which estimated logits are taken, and how they are calibrated.

    Attributes:
        tags: True if the logits are those of tags.
        thresholds: The logit from which each tag is given, or zeros for classes.
        least_margin: That of the logits which are taken.
        scale: Multiplies their distance from the thresholds.
    """

    tags: bool
    thresholds: np.ndarray
    least_margin: float = np.inf
    scale: float = 1.0

    def margins(self, logits: np.ndarray) -> np.ndarray:
        """Measure how far each row's logits are from another answer."""
        if self.tags:
            return np.abs(logits - self.thresholds).min(1)
        second, first = np.sort(logits, axis=1)[:, -2:].T
        return first - second

    def answers(self, logits: np.ndarray) -> np.ndarray:
        """Mark each row's class, or its tags."""
        return logits >= (self.thresholds if self.tags else logits.max(1, keepdims=True))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits) if self.tags else softmax(logits, axis=1)

    def chances(self, logits: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Compute the probability that each row's answer is right."""
        probabilities = self.probabilities(logits)
        return np.where(answers, probabilities, 1 - probabilities if self.tags else 1).prod(1)

    def takes(self, logits: np.ndarray) -> np.ndarray:
        return self.margins(logits) >= self.least_margin

    def calibrated(self, logits: np.ndarray) -> np.ndarray:
        return self.thresholds + self.scale * (logits - self.thresholds)


def _f1_losses(probabilities: np.ndarray, full: np.ndarray, quick: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Compute the expected loss of macro-F1 as the `rows`, one after another, get their `quick` answers."""
    changes = quick[rows].astype(float) - full[rows]
    # For each class: with the `full` answers, and then after each change.
    hits = np.vstack([(probabilities * full).sum(0), changes * probabilities[rows]]).cumsum(0)
    given = np.vstack([full.sum(0), changes]).cumsum(0)
    macro_f1 = (2 * hits / (given + probabilities.sum(0)).clip(min=1)).mean(1)
    return np.maximum.accumulate(macro_f1[0] - macro_f1[1:])


def fit_shortcut(blank: Shortcut, estimated: np.ndarray, exact: np.ndarray, familiar: np.ndarray) -> Shortcut:
    """Take as many of a sample's `familiar` rows as cost little, from the clearest `estimated` logits down."""
    margins = blank.margins(estimated)
    rows = np.flatnonzero(familiar)[np.argsort(-margins[familiar])]
    quick, full = blank.answers(estimated), blank.answers(exact)
    losses = np.abs(blank.chances(exact, full) - blank.chances(exact, quick))[rows].cumsum() / len(exact)
    changed = (quick != full).any(1)[rows].cumsum() / len(exact)
    f1_losses = _f1_losses(blank.probabilities(exact), full, quick, rows)
    taken = rows[(losses <= MOST_LOSS) & (f1_losses <= MOST_LOSS) & (changed <= MOST_CHANGED)]
    if not len(taken):
        return blank
    wanted = blank.probabilities(exact[taken])

    def error(scale: float) -> float:
        logits = replace(blank, scale=scale).calibrated(estimated[taken])
        return float(np.square(blank.probabilities(logits) - wanted).sum())

    return replace(blank, least_margin=margins[taken[-1]], scale=minimize_scalar(error, bounds=SCALES).x)


def _blank_shortcut(fitted: FittedModel) -> Shortcut:
    of_tag = fitted.rule.tag_thresholds or {}
    thresholds = np.array([of_tag.get(name, USUAL_THRESHOLD) for name in fitted.targets.names or ()])
    return Shortcut(fitted.targets.tags, logit(thresholds.clip(LEAST_THRESHOLD, 1 - LEAST_THRESHOLD)))


def _read_in_full(fitted: FittedModel, texts: Sequence[str]) -> Reading:
    """Let every encoder read every row."""
    assert fitted.fit
    features = fewshot.features(fitted, texts)
    held_out = fitted.fit.held_out_logits
    logits = fitted.head.logits(features)
    return Reading(features.dense, logits, np.zeros(len(texts), bool), held_out, np.zeros(len(held_out), bool))


def _read_hard_rows(fitted: FittedModel, texts: Sequence[str]) -> Reading:
    """Let the second encoder read every row, and the first only those that are not easy."""
    assert fitted.fit
    known, head = fitted.fitting_vectors, fitted.head
    copies = Counter([*texts, *known])
    distinct = sorted(copies)  # so that the order of the sheet has no say
    number_of = {text: number for number, text in enumerate(distinct)}

    sample = np.array([number_of[text] for text in fitted.sample])
    sample_vectors = np.stack([known[text] for text in fitted.sample])
    second_vectors = fitted.encoders[1].vectors(distinct, fitted.shows_progress)
    counts = count_terms(distinct, fitted.processor.buckets, fitted.processor.chunks)
    features = estimated_features(fitted.model, second_vectors, counts, sample, sample_vectors)
    estimated, familiar = head.logits(features), fewshot.is_familiar(fitted, features.dense)
    exact = head.logits(replace(features[sample], dense=sample_vectors))
    shortcut = fit_shortcut(_blank_shortcut(fitted), estimated[sample], exact, familiar[sample])
    eligible = familiar & np.array([copies[text] <= max(2, COMMON_SHARE * len(texts)) for text in distinct])

    # Audit rows stand for the others, so they have to take the same shortcut.
    labelled = [row["texts"][0] for row in fitted.setup.train_rows]
    numbers = [number_of[text] for text in labelled]
    moved = fitted.fit.held_out_logits_after(features.dense[numbers] - np.stack([known[text] for text in labelled]))
    held_out_easy = eligible[numbers] & shortcut.takes(moved)
    held_out = np.where(held_out_easy[:, None], shortcut.calibrated(moved), fitted.fit.held_out_logits)

    is_known = np.array([text in known for text in distinct])
    easy = eligible & shortcut.takes(estimated) & ~is_known
    hard = np.flatnonzero(~easy & ~is_known)
    first_vectors = fitted.encoders[0].vectors([distinct[number] for number in hard], fitted.shows_progress)
    features.dense[hard] = dense_features(fitted.model, np.hstack([first_vectors, second_vectors[hard]]))
    features.dense[[number_of[text] for text in known]] = list(known.values())
    logits = np.where(easy[:, None], shortcut.calibrated(estimated), head.logits(features))
    rows = [number_of[text] for text in texts]
    return Reading(features.dense[rows], logits[rows], easy[rows], held_out, held_out_easy)


def read_rows(fitted: FittedModel, texts: Sequence[str], estimate: bool) -> Reading:
    """Compute the features and logits of a sheet's `texts`. With `estimate`, those of easy rows may be estimates."""
    unlabelled = set(texts).difference(row["texts"][0] for row in fitted.setup.train_rows)
    if estimate and can_estimate(fitted.model, unlabelled):
        return _read_hard_rows(fitted, texts)
    return _read_in_full(fitted, texts)
