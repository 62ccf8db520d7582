"""Tell the texts that are like none of the labelled ones, by their cosine with the nearest prototype.

A prototype is the mean of a group of one class's labelled texts, so a saved model holds no single text's vector.
"""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

GROUP_SIZE = 8  # on average
FEWEST_IN_GROUP = 3
MOST_GROUPS = 16  # of one class
FEWEST_LABELS = 10  # to tell how like each other the labelled texts are
UNFAMILIAR_SHARE = 0.05  # of the labelled texts would count as unfamiliar without their own label


class Familiarity(NamedTuple):
    """The `prototypes`, the `least_likeness` of a familiar text, and each labelled text's likeness `held_out`."""

    prototypes: np.ndarray
    least_likeness: float
    held_out: np.ndarray


def _groups(vectors: np.ndarray) -> list[np.ndarray]:
    """Split the texts of one class, which may be of several kinds. Returns the members of each group."""
    count = min(len(vectors) // GROUP_SIZE, MOST_GROUPS)
    if count < 2:
        return [np.arange(len(vectors))]
    clusters = KMeans(count, n_init=1, random_state=0).fit_predict(vectors)
    groups = [np.flatnonzero(clusters == cluster) for cluster in range(count)]
    return [members for members in groups if len(members) >= FEWEST_IN_GROUP]


def fit_familiarity(vectors: np.ndarray, marks: np.ndarray, name_vectors: np.ndarray) -> Familiarity | None:
    """Find the prototypes and the threshold, or None if there are too few labels.

    Args:
        vectors: The dense features of distinct labelled texts.
        marks: Whether each has each class or tag: (texts, classes).
        name_vectors: The dense features of each class's name, which counts as one more text of it.
    """
    if len(vectors) < FEWEST_LABELS:
        return None
    points = np.vstack([vectors, name_vectors])
    marks = np.vstack([marks, np.eye(len(name_vectors), dtype=bool)])
    groups = []
    for members in map(np.flatnonzero, marks.T):
        groups += [members[own] for own in _groups(points[members])]
    sums = np.stack([points[members].sum(0) for members in groups])
    prototypes = normalize(sums)

    likeness = points @ prototypes.T
    for group, members in enumerate(groups):  # a text must not vouch for itself
        likeness[members, group] = (points[members] * normalize(sums[group] - points[members])).sum(1)
    held_out = likeness.max(1)[: len(vectors)]
    return Familiarity(prototypes, float(np.quantile(held_out, UNFAMILIAR_SHARE)), held_out)
