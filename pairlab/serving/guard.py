"""Keep other sites in the user's browser away from a server on loopback."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# No other site may frame a page, or load an answer as a script or a picture.
ANSWER_HEADERS = {
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    """Say whether a host can only mean this machine. Names are not looked up, as their owners choose the answer."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _objection(headers: Headers) -> str | None:
    host = headers.get("host", "")
    if not is_loopback(_host_name(host)):  # a site can point its own name at 127.0.0.1
        return "This server answers only to localhost and loopback addresses."
    if headers.get("origin") not in (None, f"http://{host}"):
        return "This server does not answer other sites."
    follows_link = headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link:
        return "This server does not answer other sites."
    return None


class ThisSiteOnly:
    """Middleware that answers 403 to requests from other sites. A link may open a page, so no GET may change data."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(ANSWER_HEADERS)
            await send(message)

        if scope["type"] == "http" and (objection := _objection(Headers(scope=scope))):
            await JSONResponse({"error": objection, "error_type": "forbidden"}, 403)(scope, receive, send)
        else:
            await self.app(scope, receive, send_with_headers)
