"""The review page's server side. The page itself holds no data, and gets any only with the secret in its address."""

import json
import secrets
import threading
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request, Response
from pydantic import BaseModel

from pairlab.errors import PairlabError
from pairlab.serving.guard import ThisSiteOnly
from pairlab.serving.review.work import QUEUE, Answer, Work

LISTED_AT_ONCE = 100
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@dataclass
class Session:
    """What the server's thread and the main thread share.

    Attributes:
        work: What is being reviewed.
        secret: What each request for data must carry.
        is_open: True once the page has asked for data.
        finished: Set once the user has finished.
        is_refitting: True while the model is fitted again.
        problem: Why the last refit has failed, if it has.
    """

    work: Work
    secret: str = field(default_factory=secrets.token_urlsafe)
    is_open: bool = False
    finished: threading.Event = field(default_factory=threading.Event)
    is_refitting: bool = False
    problem: str = ""


class Change(BaseModel):
    """An `answer` to the card `key`, which had the answer `before` when it was shown."""

    key: str
    before: Answer | None
    answer: Answer | None


def _json(content: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(content), status, HEADERS, "application/json")  # as ASCII, which any text survives


def _state(session: Session, key: str = "") -> dict[str, Any]:
    """Return the card `key`, or else the next one, with all that stands around it."""
    work = session.work
    lists = work.lists()
    card = work.card(key or next(iter(lists[QUEUE]), ""))
    return {
        "title": work.title,
        "output": work.output.name,
        "card": card and asdict(card),
        "lists": {name: len(keys) for name, keys in lists.items()},
        "standing": work.standing()._asdict(),
        "refitting": session.is_refitting,
        "problem": session.problem,
    }


def _data_routes(session: Session) -> APIRouter:
    """Make the routes that need the secret. They never await, so each request has the work to itself."""
    work = session.work

    async def check_secret(authorization: Annotated[str, Header()] = "") -> None:
        if not secrets.compare_digest(authorization.encode(), f"Bearer {session.secret}".encode()):
            raise HTTPException(403, "Open the whole address that the command has printed.")
        session.is_open = True

    routes = APIRouter(dependencies=[Depends(check_secret)])

    @routes.get("/state")
    async def state(key: str = "") -> Response:
        work.update()
        return _json(_state(session, key))

    @routes.get("/list")
    async def items(name: str, start: int = 0) -> Response:
        work.update()
        keys = work.lists().get(name, [])[start : start + LISTED_AT_ONCE]
        return _json({"items": [work.item(key, name)._asdict() for key in keys]})

    @routes.post("/answer")
    async def answer(change: Change) -> Response:
        work.update()
        card = work.card(change.key)
        if card is None or card.answer != change.before:
            detail = "Not saved: this has been changed in another tab or in the file. Here is how it stands now."
            return _json(_state(session, card.key if card else "") | {"detail": detail}, 409)
        work.save(change.key, change.answer)
        work.update()
        saved = work.card(change.key)
        return _json(_state(session) | {"saved": saved and saved.answer})

    @routes.post("/finish")
    async def finish() -> Response:
        session.finished.set()
        return _json({})

    return routes


def make_app(session: Session) -> FastAPI:
    """Make the application that serves the page and its data."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(ThisSiteOnly)
    app.include_router(_data_routes(session))

    @app.exception_handler(PairlabError)
    async def refuse(request: Request, error: PairlabError) -> Response:
        return _json({"detail": str(error)}, 422)

    @app.get("/page.{kind}")
    async def part(kind: Literal["html", "css", "js"]) -> Response:
        return Response(files(__package__).joinpath(f"page.{kind}").read_bytes(), 200, HEADERS, MEDIA_TYPES[kind])

    @app.get("/")
    async def page() -> Response:
        return await part("html")

    return app
