"""Split scored pairs into cross-validation folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .errors import DataError
from .loading import Data
from .rows import Row, normalize_text


def _group_repeated_pairs(rows: Sequence[Row]) -> np.ndarray:
    """Number the rows so that repeats of a pair, in either order, share a number."""
    numbers: dict[frozenset[str], int] = {}
    groups = []
    for row in rows:
        groups.append(numbers.setdefault(frozenset(row["texts"]), len(numbers)))
    return np.array(groups)


def _group_linked_pairs(rows: Sequence[Row]) -> np.ndarray:
    """Number the rows by their connected component in the graph whose nodes are sentences and whose edges are pairs."""
    nodes: dict[str, int] = {}
    edges = []
    for row in rows:
        edges.append([nodes.setdefault(normalize_text(text), len(nodes)) for text in row["texts"]])
    first, second = np.array(edges).T
    graph = coo_array((np.ones(len(rows)), (first, second)), shape=(len(nodes), len(nodes)))
    _, components = connected_components(graph, directed=False)
    return components[first]


def _assign_folds(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return the fold of each row. Each group goes into the emptiest fold, the largest first."""
    group_sizes = np.bincount(groups)
    if len(group_sizes) < count:
        raise DataError(f"The training pairs form only {len(group_sizes)} separate groups. Lower --folds.")
    shuffled = np.random.default_rng(seed).permutation(len(group_sizes))
    largest_first = shuffled[np.argsort(-group_sizes[shuffled], kind="stable")]
    fold_sizes = np.zeros(count)
    group_folds = np.zeros(len(group_sizes), int)
    for group in largest_first:
        fold = fold_sizes.argmin()
        group_folds[group] = fold
        fold_sizes[fold] += group_sizes[group]
    return group_folds[groups]


def make_folds(data: Data, count: int, by_sentence: bool, seed: int) -> list[Data]:
    """Make folds that each have one part of `train` as their `test`, and share `validation`.

    Args:
        data: Scored pairs.
        count: The number of folds.
        by_sentence: Keep all pairs that share a sentence in one fold. Repeats of a pair always are.
        seed: The seed of the assignment.
    """
    if count < 2 or "train" not in data.splits:
        raise DataError("--folds needs a number of at least 2, and training pairs with scores.")
    rows = data.splits["train"]
    groups = _group_linked_pairs(rows) if by_sentence else _group_repeated_pairs(rows)
    row_folds = _assign_folds(groups, count, seed)
    folds = []
    for fold in range(count):
        splits = {"train": [rows[index] for index in np.flatnonzero(row_folds != fold)]}
        if len({row["label"] for row in splits["train"]}) < 2:
            raise DataError(f"Fold {fold + 1} leaves only one score to train on. Add pairs, or leave out --folds.")
        if data.splits.get("validation"):
            splits["validation"] = data.splits["validation"]
        splits["test"] = [rows[index] for index in np.flatnonzero(row_folds == fold)]
        folds.append(replace(data, splits=splits, notes={split: {} for split in splits}))
    return folds
