"""Order the training rows by the seed and the epoch alone, so that resuming repeats the order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset, Sampler

BATCHES_PER_POOL = 50
FEWEST_POOLS = 4  # or a small data set would have the same batches in every epoch


class SeededRows(Dataset[dict[str, Any]]):
    """Serves rows by the indices of `EpochSampler`, each with a `seed` for augmentation that is new in every epoch."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], seed: int) -> None:
        self.rows = rows
        self.seed = seed

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {**self.rows[index % len(self.rows)], "seed": (self.seed << 64) + index}


class EpochSampler(Sampler[int]):
    """Yields indices that count on through the epochs: epoch x size + row.

    Args:
        size: The number of rows.
        step_size: The rows of one optimizer step over all processes. A step has the same rows however it is divided.
        seed: The seed for shuffling, or None to keep the order.
        epoch: Returns the current epoch.
        lengths: The rows' lengths, to group by: rows are sorted within pools of steps, and the steps shuffled.
    """

    def __init__(
        self, size: int, step_size: int, seed: int | None, epoch: Callable[[], int], lengths: Sequence[int] | None
    ) -> None:
        self.size = size
        self.step_size = step_size
        self.seed = seed
        self.epoch = epoch
        self.lengths = lengths

    def __len__(self) -> int:
        return self.size

    def _group_by_length(self, order: np.ndarray, generator: np.random.Generator) -> None:
        lengths = np.asarray(self.lengths)
        steps = self.size // self.step_size
        full_steps = order[: steps * self.step_size]  # a view; the short step stays last
        pool_size = self.step_size * min(BATCHES_PER_POOL, max(1, steps // FEWEST_POOLS))
        for start in range(0, len(full_steps), pool_size):
            pool = full_steps[start : start + pool_size]
            pool[:] = pool[np.argsort(lengths[pool], kind="stable")]
        generator.shuffle(full_steps.reshape(-1, self.step_size))

    def __iter__(self) -> Iterator[int]:
        epoch = self.epoch()
        order = np.arange(self.size)
        if self.seed is not None:
            generator = np.random.default_rng([self.seed, epoch])
            generator.shuffle(order)
            if self.lengths is not None:
                self._group_by_length(order, generator)
        return iter((order + epoch * self.size).tolist())
