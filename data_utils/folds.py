"""Cross-validation folds of pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .errors import DataError
from .loading import Data
from .rows import Row


def _groups(rows: Sequence[Row], by_sentence: bool) -> np.ndarray:
    """A number for each row. Repeated pairs share it; with `by_sentence`, so do all pairs that a sentence links."""
    numbers: dict[object, int] = {}
    if not by_sentence:
        return np.array([numbers.setdefault(frozenset(row["texts"]), len(numbers)) for row in rows])
    keys = [[" ".join(text.casefold().split()) for text in row["texts"]] for row in rows]
    ends = np.array([[numbers.setdefault(key, len(numbers)) for key in pair] for pair in keys])
    links = coo_array((np.ones(len(rows)), (ends[:, 0], ends[:, 1])), shape=(len(numbers), len(numbers)))
    return connected_components(links, directed=False)[1][ends[:, 0]]


def make_folds(data: Data, count: int, by_sentence: bool, seed: int) -> list[Data]:
    """Each fold has one part of `train` as its `test`, and shares `validation` with the others."""
    if count < 2 or "train" not in data.splits:
        raise DataError("--folds needs a number of at least 2, and training pairs with scores.")
    rows = data.splits["train"]
    groups = _groups(rows, by_sentence)
    sizes = np.bincount(groups)
    if len(sizes) < count:
        raise DataError(f"The training pairs form only {len(sizes)} separate groups. Lower --folds.")
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    totals, fold_of = np.zeros(count), np.zeros(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:  # the largest first, into the emptiest fold
        fold_of[group] = totals.argmin()
        totals[fold_of[group]] += sizes[group]
    folds = []
    for fold in range(count):
        train, test = ([rows[index] for index in np.flatnonzero((fold_of[groups] == fold) == held)] for held in (0, 1))
        if len({row["label"] for row in train}) < 2:
            raise DataError(f"Fold {fold + 1} leaves only one score to train on. Add pairs, or leave out --folds.")
        splits = {"train": train, "validation": data.splits.get("validation", []), "test": test}
        splits = {split: part for split, part in splits.items() if part}
        folds.append(replace(data, splits=splits, notes={split: {} for split in splits}))
    return folds
