"""What the service reports to Prometheus."""

import time
from collections.abc import Collection

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

POWERS_OF_TWO = [2**power for power in range(15)]


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("pairlab_requests", "Answered requests.", ["path", "status"], registry=registry)
        self.seconds = Histogram("pairlab_request_seconds", "Time to answer a request.", ["path"], registry=registry)
        self.unanswered = Gauge("pairlab_unanswered_requests", "Requests that wait or run.", registry=registry)
        self.batch_tokens = Histogram(
            "pairlab_batch_tokens", "Tokens in a batch.", buckets=POWERS_OF_TWO, registry=registry
        )


class Measured:
    """Middleware that counts and times requests. A path that is none of `paths` counts as `other`."""

    def __init__(self, app: ASGIApp, metrics: Metrics, paths: Collection[str]) -> None:
        self.app = app
        self.metrics = metrics
        self.paths = paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def measure_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                path = scope["path"] if scope["path"] in self.paths else "other"
                self.metrics.requests.labels(path, message["status"]).inc()
                self.metrics.seconds.labels(path).observe(time.perf_counter() - start)
            await send(message)

        await self.app(scope, receive, measure_and_send)
