"""Learn from unlabelled texts: guess their classes, pass the guesses between neighbours, and fit them."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import softmax
from sklearn import config_context
from sklearn.neighbors import kneighbors_graph

from pairlab.labelling.features import Features
from pairlab.labelling.linear import Examples, Head, fit_logistic, fit_ridge

NEIGHBOURS = 10
ROUNDS = 4
SHARPENING = 3  # multiplies the logits of a guess
GUESS_PENALTY = 5.0  # of the ridge regression on the guesses
GUESS_LOGITS = 10.0  # that a sure guess is worth
LEAST_KEPT = 0.2


def neighbour_graph(features: Features) -> csr_array:
    """Make the matrix that averages a value over each text and its nearest neighbours."""
    with config_context(working_memory=100):
        nearest = kneighbors_graph(features.dense, NEIGHBOURS + 1, metric="cosine", include_self=True)
    links = csr_array(nearest + nearest.T, dtype=np.float32)
    return diags_array(1 / links.sum(1)) @ links


def self_train(features: Features, graph: csr_array, examples: Examples, head: Head, penalty: float) -> Head:
    """Improve a head that was fitted on the examples alone.

    The guesses never stand in for labels. They only give a prior, which the labels then correct, so that a wrong guess
    is not learnt for good.

    Args:
        features: Those of all texts, labelled or not.
        graph: Their `neighbour_graph`.
        examples: The labelled texts.
        head: Makes the first guesses.
        penalty: How strongly the result is drawn towards the prior.
    """
    for _ in range(ROUNDS):
        guesses = softmax(SHARPENING * head.logits(features), axis=1)
        guesses[examples.rows] = examples.targets
        guesses = graph @ guesses
        guesses[examples.rows] = examples.targets
        fitted = fit_ridge(features, guesses, GUESS_PENALTY)
        # Ridge regression shrinks a small class most, until it vanishes. So all are scaled to keep as much.
        kept = (guesses * fitted.logits(features)).sum(0) / np.square(guesses).sum(0)
        kept = kept.clip(LEAST_KEPT, 1)
        scales = GUESS_LOGITS * kept.max() / kept
        prior = Head(scales * fitted.weights, scales * fitted.bias)
        head = fit_logistic(features, examples, penalty, prior)
    return head
