"""Choose how to fit the head by cross-validation, calibrate it, and fit it on all labels."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_expit, softmax
from scipy.stats import binom
from tqdm.auto import tqdm

from pairlab.evaluation.decision import fit_temperature
from pairlab.labelling.features import Features
from pairlab.labelling.linear import Examples, Head, add_name_similarity, fit_logistic, prior_head
from pairlab.labelling.self_training import neighbour_graph, self_train

logger = logging.getLogger(__name__)

FOLDS = 5
PENALTY = 0.1
WEAK_PENALTY = 0.01
GUESSING_PENALTY = 0.3  # towards what self-training has learnt
TAG_PENALTIES = (0.3, 0.05)
HEAVIER_WORDS = 2.5  # multiplies the TF-IDF vector
FEWEST_UNLABELLED = 50  # for self-training, which also needs as many as there are labels
CLEAR_LEAD = 2  # standard errors, by which a variant must beat the one before it
# How many times as common the largest class is as the next, from which on self-training would swallow the small ones.
SKEW_OF_LABELS, SKEW_OF_GUESSES = 2.5, 3.0
UNTESTED_TEMPERATURE = 2.0  # from names alone, nothing can be calibrated, and self-training is too sure
SIGNIFICANCE = 0.05
SPENT_MARGIN = 0.99  # so that the row with this margin keeps its class, and does not tie
SELF_TRAINED = "self-trained"


@dataclass
class Fitting:
    """What a head was fitted on, and how it was calibrated: its logits were shifted, and then divided."""

    features: Features
    examples: Examples
    names: Examples
    graph: csr_array | None
    shifts: np.ndarray
    temperature: float


@dataclass
class Fit:
    """A fitted head, with what cross-validation says about it.

    Attributes:
        head: Fitted on all labels. For classes, its probabilities are calibrated.
        held_out_logits: For each labelled row, the logits of a head that has not seen its label, calibrated likewise.
        variant: How it was fitted, in words.
        fitting: All else that it takes to fit it again.
        folds: For each labelled row, the fold that it was held out in, or -1 for a row that was in none.
        fold_weights: Each fold's calibrated weights for the dense features, and last the head's.
    """

    head: Head
    held_out_logits: np.ndarray
    variant: str
    fitting: Fitting
    folds: np.ndarray
    fold_weights: list[np.ndarray]

    def held_out_logits_after(self, changes: np.ndarray) -> np.ndarray:
        """Compute the held-out logits as they would be with these `changes` to each labelled row's dense features."""
        logits = self.held_out_logits.copy()
        for fold in np.unique(self.folds):
            logits[self.folds == fold] += changes[self.folds == fold] @ self.fold_weights[fold]
        return logits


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
    if examples.tags:
        prior = prior_head(examples, features.width)
        for penalty in TAG_PENALTIES:
            yield f"a penalty of {penalty}", fit_logistic(features, examples, penalty, prior)
        return
    examples = examples.balanced()
    prior = prior_head(examples, features.width)
    prior = add_name_similarity(prior, features, labelled.balanced(), features.dense[names.rows])
    plain = fit_logistic(features, examples, PENALTY, prior)
    if graph is not None:
        yield SELF_TRAINED, self_train(features, graph, examples, plain, GUESSING_PENALTY)
    yield "labels only", plain
    wordy = fit_logistic(
        Features(features.dense, features.sparse * np.float32(HEAVIER_WORDS)), examples, PENALTY, prior
    )
    wordy.weights[features.dense.shape[1] :] *= HEAVIER_WORDS
    yield "labels only, with heavier words", wordy
    yield "labels only, with a weak penalty", fit_logistic(features, examples, WEAK_PENALTY, prior)


def _temperature(logits: np.ndarray, examples: Examples, folds: np.ndarray) -> float:
    """Fit the temperature on the rows whose class also occurs in another fold."""
    classes = examples.targets.argmax(1)
    folds_with_class = np.bincount(np.unique(np.stack([classes, folds]), axis=1)[0])
    usable = folds_with_class[classes] > 1
    if examples.tags or not usable.any():
        return 1.0
    return fit_temperature(softmax(logits[usable].astype(float), axis=1), classes[usable])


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


def _guessed_counts(head: Head, features: Features) -> np.ndarray:
    """Count the rows that a head puts in each class, and one more."""
    return np.bincount(head.logits(features).argmax(1), minlength=len(head.bias)) + 1


def _is_skewed(counts: np.ndarray, skew: float) -> bool:
    second, first = np.sort(counts)[-2:]
    return bool(first >= skew * second)


def rarity_shifts(examples: Examples, held_out_logits: np.ndarray, guessed: np.ndarray) -> np.ndarray:
    """Lower the logit of each class that is clearly rarer among the `guessed` counts than among the labels.

    Such a class was sought out for labelling, and would swell. Its guessed share has swollen already, so the usual
    correction for a changed prior is made twice. But rounds of labelling also pile up a rare class's labels, and then
    that would wipe it out. So it is lowered only as far as it keeps all but one of its held-out rows, which is little
    once there are many. A class that the model mostly misses is left alone.
    """
    given, classes = examples.targets.sum(0), examples.targets.argmax(1)
    shares = guessed / guessed.sum()
    is_rarer = binom.sf(given - 1, len(examples.rows), shares) < SIGNIFICANCE / len(given)
    is_found = held_out_logits.argmax(1) == classes
    second, first = np.sort(held_out_logits, axis=1)[:, -2:].T
    shifts = np.zeros(len(given), np.float32)
    for rare in np.flatnonzero(is_rarer & (2 * examples.targets[is_found].sum(0) > given)):
        margins = np.sort((first - second)[is_found & (classes == rare)])
        second_least = margins[min(1, len(margins) - 1)]
        correction = 2 * np.log(shares[rare] * given.sum() / given[rare])
        shifts[rare] = max(correction, -SPENT_MARGIN * second_least)
    return shifts


def _cross_validate(
    features: Features, examples: Examples, names: Examples, graph: csr_array | None, folds: np.ndarray, progress: bool
) -> tuple[dict[str, np.ndarray], dict[str, list[np.ndarray]]]:
    """For each variant, compute each example's held-out logits, and each fold's weights for the dense features."""
    held_out: dict[str, np.ndarray] = {}
    fold_weights = defaultdict(list)
    for fold in tqdm(np.unique(folds), desc="Cross-validating", delay=1, disable=not progress):
        tested = folds == fold
        for variant, head in _variants(features, examples[~tested], names, graph):
            logits = held_out.setdefault(variant, np.empty_like(examples.targets))
            logits[tested] = head.logits(features[examples.rows[tested]])
            fold_weights[variant].append(head.weights[: features.dense.shape[1]].copy())
    return held_out, fold_weights


def _fit_best_variant(
    features: Features, examples: Examples, names: Examples, seed: int, progress: bool, shift_rare: bool
) -> Fit:
    unlabelled = np.setdiff1d(np.arange(len(features)), [*examples.rows, *names.rows])
    graph = None
    if not examples.tags and len(unlabelled) >= max(FEWEST_UNLABELLED, len(examples.rows)):
        graph = neighbour_graph(features)
    heads = dict(_variants(features, examples, names, graph))
    if not len(examples.rows):
        variant, head = next(iter(heads.items()))
        untested = Head(head.weights / UNTESTED_TEMPERATURE, head.bias / UNTESTED_TEMPERATURE)
        fitting = Fitting(features, examples, names, graph, np.zeros_like(head.bias), UNTESTED_TEMPERATURE)
        return Fit(untested, examples.targets, variant, fitting, np.zeros(0, int), [])

    folds = assign_folds(examples, seed)
    held_out, fold_weights = _cross_validate(features, examples, names, graph, folds, progress)
    scores = {variant: _row_scores(logits, examples) for variant, logits in held_out.items()}
    if graph is not None:
        guessed = _guessed_counts(heads["labels only"], features[unlabelled])
        if _is_skewed(examples.targets.sum(0) + 1, SKEW_OF_LABELS) or _is_skewed(guessed, SKEW_OF_GUESSES):
            scores[SELF_TRAINED] = scores.pop(SELF_TRAINED)  # now it has to lead clearly
    best = choose_variant(scores)
    logger.info(f"Cross-validation chose: {best}.")

    head, logits = heads[best], held_out[best]
    temperature = _temperature(logits, examples, folds)
    shifts = np.zeros_like(head.bias)
    if shift_rare and not examples.tags and len(unlabelled) >= FEWEST_UNLABELLED:
        shifts = rarity_shifts(examples, logits, _guessed_counts(head, features[unlabelled]))
    calibrated = Head(head.weights / temperature, (head.bias + shifts) / temperature)
    fitting = Fitting(features, examples, names, graph, shifts, temperature)
    weights = [own / temperature for own in fold_weights[best]]
    return Fit(calibrated, (logits + shifts) / temperature, best, fitting, folds, weights)


def fit_head(
    features: Features,
    examples: Examples,
    name_rows: Sequence[int],
    seed: int,
    progress: bool = True,
    shift_rare: bool = False,
) -> Fit:
    """Fit the few-shot classifier's head.

    Args:
        features: Those of distinct texts: the labelled ones, the unlabelled ones, and the classes' names.
        examples: The labels. One that only repeats its class's name adds nothing, and is no test of the head.
        name_rows: The row of each class's name, which counts as one more example of it, and gives a first guess.
        seed: Seeds the folds.
        progress: Show a progress bar.
        shift_rare: Apply `rarity_shifts`.
    """
    outputs = len(name_rows)
    names = Examples(np.array(name_rows), np.eye(outputs, dtype=np.float32), np.ones(outputs, np.float32))
    is_name = examples.rows == names.rows[examples.targets.argmax(1)]
    used, columns = features.without_empty_columns()
    fit = _fit_best_variant(used, examples[~is_name], names, seed, progress, shift_rare)

    head = Head(np.zeros((features.width, outputs), np.float32), fit.head.bias)
    head.weights[columns] = fit.head.weights
    logits = head.logits(features[examples.rows])
    logits[~is_name] = fit.held_out_logits
    folds = np.full(len(is_name), -1)
    folds[~is_name] = fit.folds
    fold_weights = [*fit.fold_weights, head.weights[: features.dense.shape[1]]]
    return replace(fit, head=head, held_out_logits=logits, folds=folds, fold_weights=fold_weights)


def _of_classes(examples: Examples, kept: np.ndarray) -> Examples:
    """Keep the classes that are marked, and their examples."""
    own = examples[kept[examples.targets.argmax(1)]]
    return Examples(own.rows, own.targets[:, kept], own.weights)


def logits_without_class(fit: Fit, classes: Sequence[int]) -> np.ndarray:
    """Give the first text of each of some `classes` the logits of a head that has never heard of that class.

    The head is fitted again as before, without up to a fifth of the classes at once. Their logits are minus infinity.
    """
    fitting, outputs = fit.fitting, len(fit.head.bias)
    graph = fitting.graph if fit.variant == SELF_TRAINED else None
    every = _joined(fitting.examples, fitting.names)
    first_rows = every.rows[every.targets.argmax(0)]
    logits = np.full((outputs, outputs), -np.inf)
    distinct = np.unique(classes)
    for dropped in np.array_split(distinct, math.ceil(FOLDS * len(distinct) / max(outputs, FOLDS))):
        kept = ~np.isin(np.arange(outputs), dropped)
        heads = _variants(
            fitting.features, _of_classes(fitting.examples, kept), _of_classes(fitting.names, kept), graph
        )
        head = next(head for variant, head in heads if variant == fit.variant)
        logits[np.ix_(dropped, kept)] = head.logits(fitting.features[first_rows[dropped]])
    return (logits[list(classes)] + fitting.shifts) / fitting.temperature
