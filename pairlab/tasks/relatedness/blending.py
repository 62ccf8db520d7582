"""Weigh the stack's members, by non-negative least squares on scores of pairs that they were not fitted on.

The untuned members are cheap to fit again, so each training pair gives an out-of-fold score, and each language gets
weights of its own. A tuned encoder has seen all of train. It joins in a second step, on the validation pairs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from pairlab.evaluation.significance import spearman

FOLDS = 5
PRIOR_PAIRS = 50  # the weights that a blend starts from count as so many pairs


@dataclass
class Sample:
    """Scored pairs: each `members` score, (pairs, members), and each pair's label, language and fold."""

    members: np.ndarray
    labels: np.ndarray
    languages: np.ndarray
    folds: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.members[chosen], self.labels[chosen], self.languages[chosen], self.folds[chosen])

    def with_members(self, members: np.ndarray) -> Self:
        return type(self)(members, self.labels, self.languages, self.folds)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Subtract each language's mean from `values`: its scores are on a scale of their own."""
        centred = values.astype(float)
        for language in np.unique(self.languages):
            centred[self.languages == language] -= values[self.languages == language].mean(0)
        return centred

    def spearman(self, scores: np.ndarray) -> float:
        """Correlate `scores` with the labels in each language, and average."""
        masks = [self.languages == language for language in np.unique(self.languages)]
        return float(np.mean(np.nan_to_num([spearman(scores[mask], self.labels[mask]) for mask in masks])))


def _fit_weights(sample: Sample, prior: np.ndarray) -> np.ndarray:
    """Fit non-negative weights, drawn towards `prior`. A member whose scores are all 0 keeps its prior weight."""
    if len(sample) < 2 or not sample.labels.std():
        return prior
    members = sample.centred(sample.members)
    # Without the floor, a member that hardly varies could be blown up until its rounding errors count.
    pull = np.diag(np.sqrt(PRIOR_PAIRS) * members.std(0).clip(min=0.05 * sample.labels.std()))
    weights, _ = nnls(np.vstack([members, pull]), np.concatenate([sample.centred(sample.labels), pull @ prior]))
    return weights if weights.any() else prior


def fit_language_blends(train: Sample, prior: np.ndarray, languages: int) -> np.ndarray:
    """Fit each language's weights, drawn towards those of all languages. Returns them and an offset, by language."""
    pooled = _fit_weights(train, prior)
    blends = []
    for language in range(languages):
        own = train[train.languages == language]
        weights = _fit_weights(own, pooled) if languages > 1 else pooled
        if not len(own):
            own = train
        blends.append([*weights, own.labels.mean() - own.members.mean(0) @ weights])
    return np.array(blends)


def apply_language_blends(blends: np.ndarray, sample: Sample) -> np.ndarray:
    own = blends[sample.languages]
    return (sample.members * own[:, :-1]).sum(1) + own[:, -1]


def fit_last_blend(validation: Sample, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit one set of weights for all languages. Returns them, and an offset."""
    weights = _fit_weights(validation, prior)
    if not len(validation):
        return weights, 0.0
    return weights, float(validation.labels.mean() - validation.members.mean(0) @ weights)


def held_out_scores(sample: Sample, fit_and_score: Callable[[Sample, Sample], np.ndarray]) -> np.ndarray:
    """Score each fold by a blend that was fitted on the others, or on the fold itself if there are none."""
    scores = np.zeros(len(sample))
    for fold in np.unique(sample.folds):
        held_out = sample.folds == fold
        scores[held_out] = fit_and_score(sample[held_out if held_out.all() else ~held_out], sample[held_out])
    return scores


def without(sample: Sample, members: Sequence[int]) -> Sample:
    """Set the scores of some members to 0."""
    scores = sample.members.copy()
    scores[:, list(members)] = 0
    return sample.with_members(scores)
