"""Start the head from what the classes' names mean, as far as the labels bear that out."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.preprocessing import normalize

from pairlab.labelling.features import Features
from pairlab.labelling.linear import Examples, Head

LARGEST_SCALE = 4.0  # with more, the names alone would explain the labels, and little would be learnt from those


def add_name_similarity(prior: Head, features: Features, examples: Examples, name_vectors: np.ndarray) -> Head:
    """Add to each class's logit a multiple of the text's similarity to the class's name.

    The multiple is fitted to the examples, so names that mean nothing, such as 0 and 1, count for little.

    Args:
        prior: The head to add to.
        features: Those of all texts.
        examples: The labelled texts.
        name_vectors: The dense features of each class's name: (classes, width).
    """
    directions = normalize(name_vectors - name_vectors.mean(0)).T  # what sets each name apart from the others
    labelled = features[examples.rows]
    prior_logits = prior.logits(labelled)
    similarities = labelled.dense @ directions

    def loss(scale: float) -> float:
        log_probabilities = log_softmax(prior_logits + scale * similarities, axis=1)
        return -float(examples.weights @ (log_probabilities * examples.targets).sum(1))

    weights = prior.weights.copy()
    weights[: len(directions)] += minimize_scalar(loss, bounds=(0, LARGEST_SCALE)).x * directions
    return Head(weights, prior.bias)
