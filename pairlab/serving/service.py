"""Put the service together: the endpoints that a model and an index have, behind its limits and its guard."""

import gc
import logging
from typing import TYPE_CHECKING

from fastapi import Depends, FastAPI, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from pairlab.inference.predictor import Predictor
from pairlab.serving import failures
from pairlab.serving.admission import Admission, Limits, NeedsKey
from pairlab.serving.guard import ThisSiteOnly
from pairlab.serving.index_routes import index_routes
from pairlab.serving.metrics import Measured, Metrics
from pairlab.serving.model_routes import model_routes
from pairlab.version import __version__

if TYPE_CHECKING:
    from pairlab.duplicates.index import Index


def make_app(model: Predictor | None, index: "Index | None", limits: Limits, api_key: str = "") -> FastAPI:
    """Make the application. Without an `api_key` it answers only to loopback's names, and to no other site."""
    app = FastAPIOffline(
        title="pairlab",
        version=__version__,
        redoc_url=None,
        static_url="/docs/files",
        exception_handlers=failures.HANDLERS,
        telemetry={"logs": False},  # those would quote invalid requests
    )
    metrics = Metrics()
    security = [Depends(HTTPBearer(auto_error=False))] if api_key else []  # so that /docs asks for the key
    if model is not None:
        app.include_router(model_routes(model, limits, metrics), responses=failures.DOCUMENTED, dependencies=security)
    if index is not None:
        app.include_router(index_routes(index, limits), responses=failures.DOCUMENTED, dependencies=security)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answer at once, however busy the model is."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, dependencies=security)
    async def prometheus_metrics() -> Response:
        """Report requests, batches and the process, in Prometheus's format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    # A request passes these from the last to the first.
    app.add_middleware(RequestBodyLimitMiddleware, limits.max_body_bytes)
    app.add_middleware(failures.QuietFailures)  # outside the limit, which ends a request with an exception of its own
    app.add_middleware(Admission, limits.max_concurrent_requests, metrics.unanswered)
    if api_key:
        app.add_middleware(NeedsKey, api_key)
    else:
        app.add_middleware(ThisSiteOnly)
    app.add_middleware(Measured, metrics, {"/", *app.openapi()["paths"]})
    return app


def tune_for_serving() -> None:
    """Prepare a process that has loaded its models, and will do nothing but serve them."""
    # The library comments on each table that it reads, and may name its columns and ids.
    for name in ("pairlab", "data_utils"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("pairlab.inference.precision").setLevel(logging.INFO)
    gc.freeze()  # else a request now and then waits while the collector walks through all of torch
