"""Compute the inputs of concurrent requests together, in batches of a bounded number of tokens."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Generic, NamedTuple, TypeVar

from pairlab.inference.batching import MANY_TEXTS, Example

Result = TypeVar("Result")

MOST_PADDING = 256  # tokens; on a CPU, attention over more of them costs more than another pass of the model
LARGEST_GROUP = MANY_TEXTS - 1  # so that the number format of an answer does not depend on other requests


class Counted(NamedTuple):
    tokens: int
    example: Example


def _by_length(batch: list[Counted]) -> list[list[Counted]]:
    """Cut a batch into groups of similar length, so that one long text does not pad all the short ones."""
    groups: list[list[Counted]] = [[]]
    for one in sorted(batch):
        padding = sum(one.tokens - shorter.tokens for shorter in groups[-1])
        if padding > MOST_PADDING or len(groups[-1]) == LARGEST_GROUP:
            groups.append([])
        groups[-1].append(one)
    return groups


@dataclass(eq=False)
class Job(Generic[Result]):
    """The `examples` of one request, with the `tokens` of each, and the `results` of those that are computed."""

    examples: list[Example]
    tokens: list[int] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    finished: Future[None] = field(default_factory=Future)

    def remaining(self) -> Iterator[Counted]:
        return islice(map(Counted, self.tokens, self.examples), len(self.results), None)


@dataclass
class Batcher(Generic[Result]):
    """Runs a model on whatever is waiting when it falls free, so a lone request never waits for company.

    A request that does not fit into the batch goes to the back of the queue with its rest, and holds up no small one.

    Attributes:
        compute: Gives a result for each example.
        count_tokens: Gives the number of tokens in each example.
        most_tokens: The size of a batch. An example with more tokens is a batch by itself.
        thread: The one thread that may use the model.
        observe: Is told the tokens of each batch.
    """

    compute: Callable[[list[Example]], Iterable[Result]]
    count_tokens: Callable[[list[Example]], list[int]]
    most_tokens: int
    thread: Executor
    observe: Callable[[int], None]
    waiting: deque[Job[Result]] = field(default_factory=deque)

    async def run(self, examples: list[Example]) -> Job[Result]:
        """Wait until all of the examples are computed."""
        job: Job[Result] = Job(examples)
        job.finished.set_running_or_notify_cancel()  # from now on, only the thread settles it
        self._enqueue(job)
        await asyncio.wrap_future(job.finished)
        return job

    def _enqueue(self, job: Job[Result]) -> None:
        self.waiting.append(job)
        self.thread.submit(self._step)

    def _step(self) -> None:
        """Compute one batch, unless an earlier step has left nothing waiting."""
        jobs = [self.waiting.popleft() for _ in range(len(self.waiting))]
        if not jobs:
            return
        try:
            self._count(jobs)
            shares = self._fill_batch(jobs)
            self.waiting.extendleft(reversed(jobs[len(shares) :]))
            jobs = jobs[: len(shares)]
            results = self._compute(list(chain.from_iterable(shares)))
        except Exception as error:
            for job in jobs:
                job.finished.set_exception(error)
            return
        for job, share in zip(jobs, shares, strict=True):
            job.results += [results[one] for one in share]
            if len(job.results) < len(job.examples):
                self._enqueue(job)
            else:
                job.finished.set_result(None)

    def _count(self, jobs: list[Job[Result]]) -> None:
        """Count the tokens of the jobs that are new, in one call."""
        if new := [job for job in jobs if not job.tokens]:
            counts = iter(self.count_tokens([example for job in new for example in job.examples]))
            for job in new:
                job.tokens += islice(counts, len(job.examples))

    def _fill_batch(self, jobs: list[Job[Result]]) -> list[list[Counted]]:
        """Take the next examples of the first jobs, as far as they fit. Returns the share of each such job."""
        shares = []
        tokens = 0
        for job in jobs:
            share = []
            for one in job.remaining():
                if tokens and tokens + one.tokens > self.most_tokens:
                    break
                share.append(one)
                tokens += one.tokens
            if not share:
                break
            shares.append(share)
        self.observe(tokens)
        return shares

    def _compute(self, batch: list[Counted]) -> dict[Counted, Result]:
        results: dict[Counted, Result] = {}
        for group in _by_length(batch):
            results.update(zip(group, self.compute([one.example for one in group]), strict=True))
        return results
