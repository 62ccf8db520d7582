"""Find the given labels that look wrong."""

import numpy as np

SUSPECT_CHANCE = 0.5  # a given label is suspect below this fraction of the probability of a blind guess


def suspect_classes(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Mark the given classes that held-out `probabilities` make far less likely than chance.

    A class with one or two examples is never marked: without the row itself, the model hardly knows it.
    """
    given = probabilities[np.arange(len(classes)), classes]
    return (given < SUSPECT_CHANCE / probabilities.shape[1]) & (np.bincount(classes)[classes] > 2)


def suspect_tags(probabilities: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Mark the rows that have a tag far less likely than its rate, or lack one that is as far above it."""
    rates = marks.mean(0)
    wrongly_given = marks & (probabilities < SUSPECT_CHANCE / 2 * rates) & (marks.sum(0) > 2)
    left_out = ~marks & (1 - probabilities < SUSPECT_CHANCE / 2 * (1 - rates))
    return (wrongly_given | left_out).any(1)
