"""Answer a request that fails, in the form of Text Embeddings Inference, and log nothing of what it held."""

import logging
import traceback
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from pairlab.inference.tables import without_surrogates

logger = logging.getLogger(__name__)

ERROR_TYPES = {
    400: "validation",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    413: "validation",
    422: "validation",
    429: "overloaded",
    500: "backend",
    503: "backend",
}


class OpenAiError(BaseModel):
    message: str
    type: str


class Failure(BaseModel):
    error: str | OpenAiError
    error_type: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": HTTPStatus(status).phrase} for status in ERROR_TYPES
}


def failure(scope: Scope, status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    message = without_surrogates(message)
    body = Failure(error=message, error_type=ERROR_TYPES.get(status, "validation"))
    if scope["path"].startswith("/v1/"):  # OpenAI's client shows a message only in this form
        body.error = OpenAiError(message=message, type=body.error_type)
    return JSONResponse(body.model_dump(), status, headers)


async def _refused(request: Request, error: HTTPException) -> JSONResponse:
    message = error.detail
    if error.status_code == 404:  # which endpoints there are depends on what is served
        message = f"This server has only these endpoints: {', '.join(request.app.openapi()['paths'])}. See /docs."
    elif error.status_code == 405:
        message = f"This path takes no {request.method}. See /docs."
    return failure(request.scope, error.status_code, message, error.headers)


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """Name the first field that is wrong. FastAPI's own answer would send its value back, to the caller's log."""
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"][1:]))
    if first["type"] == "json_invalid":
        return failure(request.scope, 422, f"body: this is not valid JSON, from character {field} on.")
    if not field:
        is_json = "json" in request.headers.get("content-type", "")
        header = "" if is_json else ", with the header `Content-Type: application/json`"
        return failure(request.scope, 422, f"body: send a JSON object{header}.")
    return failure(request.scope, 422, f"{field}: {first['msg']}.")


HANDLERS = {HTTPException: _refused, RequestValidationError: _invalid}


class QuietFailures:
    """Middleware that answers 500 to an unforeseen error. It logs where that arose, as its message may quote a text."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except Exception as error:
            kind = type(error).__name__
            logger.error(f"A request failed with {kind}:\n{''.join(traceback.format_tb(error.__traceback__))}")
            await failure(scope, 500, f"The server failed with {kind}. Its log says where.")(scope, receive, send)
