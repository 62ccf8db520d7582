"""Fit linear models on `Features`: logistic regression with its priors, and ridge regression."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.preprocessing import normalize
from torch.nn import functional as F

from pairlab.labelling.features import Features

LOGISTIC_STEPS = 60
RIDGE_STEPS = 12
BIAS_PENALTY = 10  # times that of a weight. A few labels say little about how common each class is.
LARGEST_SCALE = 4.0  # of a name's similarity. With more, the names alone would explain the labels.


@dataclass
class Head:
    """A linear layer: `weights` of shape (width, outputs), and a `bias` for each output."""

    weights: np.ndarray
    bias: np.ndarray

    def logits(self, features: Features) -> np.ndarray:
        return features.times(self.weights) + self.bias


@dataclass
class Examples:
    """Labelled rows.

    Attributes:
        rows: Their numbers among the features.
        targets: 1 for each row's class, or for each of its tags, and else 0: (rows, outputs).
        weights: The weight of each row in the loss.
        tags: True if a row can have any number of the outputs.
    """

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    tags: bool = False

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        return Examples(self.rows[chosen], self.targets[chosen], self.weights[chosen], self.tags)

    def balanced(self) -> "Examples":
        """Weigh the rows so that every class counts alike, but for the weights that they have already."""
        if not len(self.rows):
            return self
        weights = self.weights / (self.targets @ self.targets.sum(0))
        return Examples(self.rows, self.targets, weights / weights.mean())


def prior_head(examples: Examples, width: int) -> Head:
    """Make the head that gives each class or tag its frequency among the examples, whatever the text."""
    frequencies = (examples.weights @ examples.targets + 1) / (examples.weights.sum() + 2)
    bias = np.log(frequencies)
    if examples.tags:
        bias -= np.log(1 - frequencies)
    return Head(np.zeros((width, len(bias)), np.float32), bias.astype(np.float32))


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
    scale = minimize_scalar(loss, bounds=(0, LARGEST_SCALE)).x if len(examples.rows) else LARGEST_SCALE
    weights[: len(directions)] += scale * directions
    return Head(weights, prior.bias)


def fit_logistic(features: Features, examples: Examples, penalty: float, prior: Head) -> Head:
    """Fit a logistic regression whose L2 `penalty` draws it towards `prior`, where the usual one draws it to zero."""
    labelled = features[examples.rows]
    prior_logits = torch.from_numpy(prior.logits(labelled))
    labelled, columns = labelled.without_empty_columns()
    targets, row_weights = torch.from_numpy(examples.targets), torch.from_numpy(examples.weights)
    weights = torch.zeros(len(columns), targets.size(1))
    bias = torch.zeros(targets.size(1))
    optimizer = torch.optim.LBFGS(
        [weights, bias],
        max_iter=LOGISTIC_STEPS,
        history_size=5,
        tolerance_change=1e-5,
        line_search_fn="strong_wolfe",
    )

    def loss_and_gradient() -> torch.Tensor:
        logits = prior_logits + torch.from_numpy(labelled.times(weights.numpy())) + bias
        if examples.tags:
            losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1)
            probabilities = logits.sigmoid()
        else:
            losses = F.cross_entropy(logits, targets, reduction="none")
            probabilities = logits.softmax(1)
        errors = (probabilities - targets) * row_weights[:, None]
        weights.grad = torch.from_numpy(labelled.transposed_times(errors.numpy())) + penalty * weights
        bias.grad = errors.sum(0) + penalty * BIAS_PENALTY * bias
        loss = row_weights @ losses + penalty / 2 * (weights.square().sum() + BIAS_PENALTY * bias.square().sum())
        return loss

    optimizer.step(loss_and_gradient)
    head = Head(prior.weights.copy(), prior.bias + bias.numpy())
    head.weights[columns] += weights.numpy()
    return head


def fit_ridge(features: Features, targets: np.ndarray, penalty: float) -> Head:
    """Fit a ridge regression for all outputs at once, by conjugate gradients on its dual."""
    means = targets.mean(0)
    residual = targets - means
    direction = residual.copy()
    solution = np.zeros_like(residual)
    size = np.square(residual).sum(0)
    for _ in range(RIDGE_STEPS):
        product = features.times(features.transposed_times(direction)) + penalty * direction
        step = size / (direction * product).sum(0).clip(min=1e-20)
        solution += step * direction
        residual -= step * product
        size, last_size = np.square(residual).sum(0), size
        direction = residual + size / last_size.clip(min=1e-20) * direction
    return Head(features.transposed_times(solution), means)
