"""Run a scorer over rows, and put its scores on the data's scale."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from modeling.unpadded import use_unpadded_layers
from pairlab.training.arguments import RunArguments
from pairlab.training.heads import rescale_scores

Rows = Sequence[Mapping[str, Any]]

CALIBRATION_ROWS = 1000


def by_language(rows: Rows) -> list[Rows]:
    """Group the rows by language."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.get("language")].append(row)
    return list(groups.values())


def batches(processor: Any, rows: Rows, size: int = 256) -> Iterator[Any]:
    """Yield the model's inputs for `size` rows at a time."""
    for start in range(0, len(rows), size):
        pairs = [row["texts"] for row in rows[start : start + size]]
        yield processor(*zip(*pairs, strict=True))


def at_most(rows: Rows, size: int) -> Rows:
    """Return all rows, or a seeded sample if there are more than `size`."""
    if len(rows) <= size:
        return rows
    return random.Random(0).sample(list(rows), size)


def fit_calibration(scores: np.ndarray, rows: Rows) -> tuple[float, float]:
    """Fit a line from `scores` to the labels of `rows`. Returns its slope, which is positive, and its offset."""
    labels = np.array([row["label"] for row in rows])
    least_squares = np.cov(scores, labels, bias=True)[0, 1] / max(scores.var(), 1e-12)
    slope = max(least_squares, 0.05 * labels.std())
    return float(slope), float(labels.mean() - slope * scores.mean())


@dataclass
class Scorer:
    """A model that scores pairs, with what fitting it has produced.

    Attributes:
        model: The model.
        processor: Its processor.
        args: The run's arguments, for the device and the batch size.
        results: The `train_*` results.
        log: The Trainer's log, if one ran.
        known: The scores that have been computed already, by pair.
        held_out: By split and row id, scores to report for rows that the model has been fitted on.
        member_scores: For a stack, each member's own scores, by pair.
    """

    model: Any
    processor: Any
    args: RunArguments
    results: dict[str, Any] = field(default_factory=dict)
    log: list[dict[str, Any]] = field(default_factory=list)
    known: dict[tuple[str, ...], float] = field(default_factory=dict)
    held_out: dict[str, dict[str, float]] = field(default_factory=dict)
    member_scores: dict[str, dict[tuple[str, ...], float]] = field(default_factory=dict)

    @torch.no_grad()
    def collect(self, compute: Callable[..., Mapping[str, Tensor]], rows: Rows) -> dict[str, Tensor]:
        """Call `compute` on batches of like length, and join its tensors in the rows' order."""
        self.model.to(self.args.device).eval()
        if self.args.fast_path and self.args.device.type == "cpu":
            use_unpadded_layers(self.model)
        order = np.argsort([sum(map(len, row["texts"])) for row in rows], kind="stable")
        size = self.args.per_device_eval_batch_size
        inputs = batches(self.processor, [rows[index] for index in order], size)
        parts = defaultdict(list)
        for batch in tqdm(inputs, total=math.ceil(len(rows) / size), delay=3, disable=self.args.disable_tqdm):
            for name, values in compute(**batch.to(self.args.device)).items():
                parts[name].append(values)
        return {name: torch.cat(values)[np.argsort(order)] for name, values in parts.items()}

    def scores(self, rows: Rows) -> list[float]:
        """Score each row."""
        new = [row for row in rows if row["texts"] not in self.known]
        if new:
            for row, score in zip(new, self.collect(self.model, new)["logits"][:, 0].tolist(), strict=True):
                self.known[row["texts"]] = score
        return [self.known[row["texts"]] for row in rows]

    def calibrate(self, train: Rows) -> None:
        """Put the model's scores on the scale of `train`."""
        rows = at_most(train, CALIBRATION_ROWS)
        slope, offset = fit_calibration(np.array(self.scores(rows)), rows)
        rescale_scores(self.model, slope, offset)
        self.known.clear()

    def keep_in_range(self, train: Rows) -> None:
        """Clip the model's scores to the range of the labels in `train`."""
        labels = [row["label"] for row in train]
        low, high = min(labels), max(labels)
        self.model.config.score_range = [low, high]
        self.known = {texts: min(max(score, low), high) for texts, score in self.known.items()}
        for split, scores in self.held_out.items():
            self.held_out[split] = {key: min(max(score, low), high) for key, score in scores.items()}
