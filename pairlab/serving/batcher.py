"""Compute the inputs of concurrent requests together, in batches of a bounded number of tokens."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

from pairlab.inference.batching import Example

Result = TypeVar("Result")


@dataclass(eq=False)
class Job(Generic[Result]):
    """The `examples` of one request, with the `tokens` of each, and the `results` of those that are computed."""

    examples: list[Example]
    tokens: list[int] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    finished: Future[None] = field(default_factory=Future)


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
            results = iter(self.compute([example for share in shares for example in share]))
        except Exception as error:
            for job in jobs:
                job.finished.set_exception(error)
            return
        for job, share in zip(jobs, shares, strict=True):
            job.results += islice(results, len(share))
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

    def _fill_batch(self, jobs: list[Job[Result]]) -> list[list[Example]]:
        """Take the next examples of the first jobs, as far as they fit. Returns the share of each such job."""
        shares = []
        tokens = 0
        for job in jobs:
            start = end = len(job.results)
            while end < len(job.examples) and (tokens == 0 or tokens + job.tokens[end] <= self.most_tokens):
                tokens += job.tokens[end]
                end += 1
            if end == start:
                break
            shares.append(job.examples[start:end])
        self.observe(tokens)
        return shares
