"""Running a scorer over rows, and putting its scores on the data's scale."""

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
    groups = defaultdict(list)
    for row in rows:
        groups[row.get("language")].append(row)
    return list(groups.values())


def batches(processor: Any, rows: Rows, size: int = 256) -> Iterator[Any]:
    for start in range(0, len(rows), size):
        yield processor(*zip(*(row["texts"] for row in rows[start : start + size]), strict=True))


def at_most(rows: Rows, size: int) -> Rows:
    return rows if len(rows) <= size else random.Random(0).sample(list(rows), size)


def rising_line(scores: np.ndarray, rows: Rows) -> tuple[float, float]:
    """The slope and offset that fit `scores` to the labels of `rows`, and leave their order alone."""
    labels = np.array([row["label"] for row in rows])
    slope = max(np.cov(scores, labels, bias=True)[0, 1] / max(scores.var(), 1e-12), 0.05 * labels.std())
    return float(slope), float(labels.mean() - slope * scores.mean())


@dataclass
class Fitted:
    """A scorer. `known` has the scores that fitting has computed already; `log` is the Trainer's, if one ran."""

    model: Any
    processor: Any
    args: RunArguments
    results: dict[str, Any] = field(default_factory=dict)
    log: list[dict[str, Any]] = field(default_factory=list)
    known: dict[tuple[str, ...], float] = field(default_factory=dict)

    @torch.no_grad()
    def collect(self, compute: Callable[..., Mapping[str, Tensor]], rows: Rows) -> dict[str, Tensor]:
        """What `compute` gives for each row, in the rows' order, from batches of like length."""
        self.model.to(self.args.device).eval()
        if self.args.fast_path and self.args.device.type == "cpu":
            use_unpadded_layers(self.model)
        order = np.argsort([sum(map(len, row["texts"])) for row in rows], kind="stable")
        size, parts = self.args.per_device_eval_batch_size, defaultdict(list)
        inputs = batches(self.processor, [rows[index] for index in order], size)
        for batch in tqdm(inputs, total=-(-len(rows) // size), delay=3, disable=self.args.disable_tqdm):
            for name, values in compute(**batch.to(self.args.device)).items():
                parts[name].append(values)
        return {name: torch.cat(values)[np.argsort(order)] for name, values in parts.items()}

    def scores(self, rows: Rows) -> list[float]:
        if new := [row for row in rows if row["texts"] not in self.known]:
            found = self.collect(self.model, new)["logits"][:, 0].tolist()
            self.known.update(zip((row["texts"] for row in new), found, strict=True))
        return [self.known[row["texts"]] for row in rows]

    def calibrate(self, train: Rows) -> None:
        """Put the model's scores on the scale of `train`."""
        rows = at_most(train, CALIBRATION_ROWS)
        rescale_scores(self.model, *rising_line(np.array(self.scores(rows)), rows))
        self.known.clear()

    def keep_in_range(self, train: Rows) -> None:
        low, high = self.model.config.score_range = [bound(row["label"] for row in train) for bound in (min, max)]
        self.known = {texts: min(max(score, low), high) for texts, score in self.known.items()}
