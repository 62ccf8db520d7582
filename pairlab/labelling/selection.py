"""Choose how to fit the head by cross-validation, calibrate it, and fit it on all labels."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_expit, softmax
from tqdm.auto import tqdm

from pairlab.evaluation.decision import fit_temperature
from pairlab.labelling.features import Features
from pairlab.labelling.linear import Examples, Head, add_name_similarity, fit_logistic, prior_head
from pairlab.labelling.self_training import neighbour_graph, self_train

logger = logging.getLogger(__name__)

FOLDS = 5
PENALTY = 0.3
WEAK_PENALTY = 0.05
FEWEST_UNLABELLED = 50  # for self-training, which also needs as many as there are labels
CLEAR_LEAD = 2  # standard errors, by which a variant must beat the one before it


@dataclass
class Fit:
    """A fitted head, with what cross-validation says about it.

    Attributes:
        head: Fitted on all labels. For classes, its probabilities are calibrated.
        held_out_logits: For each labelled row, the logits of a head that has not seen its label, calibrated likewise.
        variant: How it was fitted, in words.
    """

    head: Head
    held_out_logits: np.ndarray
    variant: str


def assign_folds(examples: Examples, seed: int) -> np.ndarray:
    """Deal the examples into folds, class by class. Those with the same row, and so the same text, share a fold."""
    rows, first, row_of_example = np.unique(examples.rows, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    by_class = shuffled[np.argsort(examples.targets[first[shuffled]].argmax(1), kind="stable")]
    folds = np.empty(len(rows), int)
    folds[by_class] = np.arange(len(rows)) % FOLDS
    return folds[row_of_example]


def _joined(first: Examples, second: Examples) -> Examples:
    rows = np.concatenate([first.rows, second.rows])
    targets = np.concatenate([first.targets, second.targets])
    weights = np.concatenate([first.weights, second.weights])
    return Examples(rows, targets, weights, first.tags)


def _variants(
    features: Features, labelled: Examples, names: Examples, graph: csr_array | None
) -> Iterator[tuple[str, Head]]:
    """Fit each variant, with the one to prefer first."""
    examples = _joined(labelled, names)
    prior = prior_head(examples, features.width)
    if not examples.tags:
        prior = add_name_similarity(prior, features, labelled, features.dense[names.rows])
    plain = fit_logistic(features, examples, PENALTY, prior)
    if graph is not None:
        yield "self-trained", self_train(features, graph, examples, plain, PENALTY)
    yield "labels only", plain
    yield "labels only, with a weak penalty", fit_logistic(features, examples, WEAK_PENALTY, prior)


def _row_scores(logits: np.ndarray, examples: Examples) -> np.ndarray:
    """Score each row: for tags by its likelihood, and else by whether it is right, with every class counting alike."""
    if examples.tags:
        return log_expit(np.where(examples.targets, logits, -logits)).sum(1)
    classes = examples.targets.argmax(1)
    return (logits.argmax(1) == classes) / np.bincount(classes)[classes]


def choose_variant(scores: dict[str, np.ndarray]) -> str:
    """Take the first variant, unless a later one has clearly higher `scores` on the same rows."""
    best, *others = scores
    for name in others:
        gains = scores[name] - scores[best]
        if gains.sum() > CLEAR_LEAD * np.sqrt(np.square(gains).sum()):
            best = name
    return best


def _temperature(logits: np.ndarray, examples: Examples, folds: np.ndarray) -> float:
    """Fit the temperature on the rows whose class also occurs in another fold."""
    classes = examples.targets.argmax(1)
    folds_with_class = np.bincount(np.unique(np.stack([classes, folds]), axis=1)[0])
    usable = folds_with_class[classes] > 1
    if examples.tags or not usable.any():
        return 1.0
    return fit_temperature(softmax(logits[usable].astype(float), axis=1), classes[usable])


def fit_head(features: Features, examples: Examples, name_rows: Sequence[int], seed: int, progress: bool = True) -> Fit:
    """Fit the few-shot classifier's head.

    Args:
        features: Those of distinct texts: the labelled ones, the unlabelled ones, and the classes' names.
        examples: The labels.
        name_rows: The row of each class's name, which counts as one more example of it, and gives a first guess.
        seed: Seeds the folds.
        progress: Show a progress bar.
    """
    outputs = len(name_rows)
    names = Examples(np.array(name_rows), np.eye(outputs, dtype=np.float32), np.ones(outputs, np.float32))
    unlabelled = len(features) - len({*examples.rows, *name_rows})
    graph = None
    if not examples.tags and unlabelled >= max(FEWEST_UNLABELLED, len(examples.rows)):
        graph = neighbour_graph(features)

    folds = assign_folds(examples, seed)
    held_out: dict[str, np.ndarray] = {}
    for fold in tqdm(np.unique(folds), desc="Cross-validating", delay=1, disable=not progress):
        tested = folds == fold
        for variant, head in _variants(features, examples[~tested], names, graph):
            logits = held_out.setdefault(variant, np.empty_like(examples.targets))
            logits[tested] = head.logits(features[examples.rows[tested]])

    best = choose_variant({variant: _row_scores(logits, examples) for variant, logits in held_out.items()})
    head = next(head for variant, head in _variants(features, examples, names, graph) if variant == best)
    temperature = _temperature(held_out[best], examples, folds)
    logger.info(f"Cross-validation chose: {best}.")
    return Fit(Head(head.weights / temperature, head.bias / temperature), held_out[best] / temperature, best)
