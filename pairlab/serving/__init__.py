"""The HTTP service and the review pages. They need the `serve` extra, so scripts import them only when asked to."""

from importlib.util import find_spec

from pairlab.inference.errors import missing_extra

if not all(find_spec(package) for package in ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn")):
    raise missing_extra("Serving over HTTP", "serve")
