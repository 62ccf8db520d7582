"""Which requests the service takes on. It refuses the others before it has read their bodies."""

import secrets
from collections.abc import Sized
from dataclasses import dataclass

from fastapi import HTTPException
from prometheus_client import Gauge
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from pairlab.serving.failures import failure

OPEN_PATHS = ("/health", "/docs", "/openapi.json")  # a probe, or a browser's address bar, sends no key


@dataclass
class Limits:
    """The limits that `pairlab serve --help` describes."""

    max_body_bytes: int
    max_client_batch_size: int
    max_concurrent_requests: int
    max_batch_tokens: int

    def check_size(self, field: str, items: Sized) -> None:
        most = self.max_client_batch_size
        if len(items) > most:
            raise HTTPException(413, f"{field}: a request may have {most} items, and this has {len(items)}. Split it.")


class NeedsKey:
    """Middleware that answers 401 unless a request has the bearer token `key`."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app = app
        self.key = key.encode()

    def _allows(self, scope: Scope) -> bool:
        if scope["path"] in OPEN_PATHS or scope["path"].startswith("/docs/"):
            return True
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(token.encode("latin-1"), self.key)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or self._allows(scope):
            await self.app(scope, receive, send)
            return
        message = "Send the API key in the header `Authorization: Bearer KEY`."
        await failure(scope, 401, message, {"www-authenticate": "Bearer"})(scope, receive, send)


class Admission:
    """Middleware that answers 429 to a POST while `most` others are unanswered, and shows their number in `gauge`."""

    def __init__(self, app: ASGIApp, most: int, gauge: Gauge) -> None:
        self.app = app
        self.most = most
        self.unanswered = 0
        gauge.set_function(lambda: self.unanswered)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self.app(scope, receive, send)
            return
        if self.unanswered >= self.most:
            message = f"{self.most} requests are waiting. Try again shortly."
            await failure(scope, 429, message, {"retry-after": "1"})(scope, receive, send)
            return
        self.unanswered += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self.unanswered -= 1
