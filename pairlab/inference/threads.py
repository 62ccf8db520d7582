"""Compute several batches at once on a CPU, each on its own cores.

Cores that share one batch wait for each other after every small operation, and for the tokenizer between batches.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Barrier
from typing import TypeVar

import numpy as np
import torch

Batch = TypeVar("Batch")

MOST_WORKERS = 8  # they take turns to run Python, and each holds a batch in memory
FEWEST_BATCHES = 4  # for each worker, or too many cores idle while the last ones finish


def _share_cores(pool: ThreadPoolExecutor, workers: int, cores: int) -> None:
    """Start the pool's threads, each with its part of the cores."""
    all_started = Barrier(workers, timeout=60)  # or an interruption here would leave some waiting for ever

    def limit(count: int) -> None:
        torch.get_num_threads()  # torch sets up a thread when it is first asked, which would undo the limit
        torch.set_num_threads(count)
        all_started.wait()

    list(pool.map(limit, [cores // workers] * workers))
    torch.set_num_threads(cores)  # for threads that start later, which take the last number that was set


def in_threads(compute: Callable[[Batch], np.ndarray], batches: Sequence[Batch]) -> Iterator[np.ndarray]:
    """Yield the output of each batch, in order."""
    cores = torch.get_num_threads()
    most = max(1, min(MOST_WORKERS, len(batches) // FEWEST_BATCHES))
    workers = max(count for count in range(1, most + 1) if cores % count == 0)
    if workers == 1:
        yield from map(compute, batches)
        return
    yield compute(batches[0])  # alone, since a tokenizer stores its settings at the first call
    with ThreadPoolExecutor(workers, "batch") as pool:
        _share_cores(pool, workers, cores)
        running: deque[Future[np.ndarray]] = deque()  # only a few, so that an interruption ends the work
        for batch in batches[1:]:
            running.append(pool.submit(compute, batch))
            if len(running) > workers:
                yield running.popleft().result()
        for future in running:
            yield future.result()
