"""The order of training rows: a function of the seed and the epoch alone, so that resuming repeats it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset, Sampler

BATCHES_PER_POOL = 50


class Draws(Dataset[dict[str, Any]]):
    """Rows by draw number. Each comes with a `seed` that is new in every epoch, for augmentation."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], seed: int) -> None:
        self.rows, self.seed = rows, seed

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, draw: int) -> dict[str, Any]:
        return {**self.rows[draw % len(self.rows)], "seed": (self.seed << 64) + draw}


class EpochSampler(Sampler[int]):
    """Yields draw numbers: epoch x rows + index.

    `step_size` counts the rows of one optimizer step over all processes, so a step has the same rows
    however it is divided. With `lengths`, rows are sorted within pools of 50 steps and the steps shuffled.
    """

    def __init__(
        self, size: int, step_size: int, seed: int | None, epoch: Callable[[], int], lengths: Sequence[int] | None
    ) -> None:
        self.size, self.step_size, self.seed, self.epoch = size, step_size, seed, epoch
        self.lengths = None if lengths is None else np.asarray(lengths)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[int]:
        epoch = self.epoch()
        order = np.arange(self.size)
        if self.seed is not None:
            generator = np.random.default_rng([self.seed, epoch])
            generator.shuffle(order)
            if self.lengths is not None:
                whole = order[: self.size - self.size % self.step_size]  # a view; the short step stays last
                # At least four pools, or a small data set would have the same batches in every epoch.
                pool_size = self.step_size * min(BATCHES_PER_POOL, max(1, len(whole) // (4 * self.step_size)))
                for start in range(0, len(whole), pool_size):
                    pool = whole[start : start + pool_size]
                    pool[:] = pool[np.argsort(self.lengths[pool], kind="stable")]
                generator.shuffle(whole.reshape(-1, self.step_size))
        return iter((order + epoch * self.size).tolist())
