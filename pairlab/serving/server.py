"""Run an application on uvicorn.

with server.listen("127.0.0.1", 8080) as listener:  # before any long work, as the port may be taken
    app = FastAPI()
    app.add_middleware(guard.ThisSiteOnly)
    print(server.url(listener))
    server.run(app, listener)
"""

import contextlib
import errno
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from pairlab.errors import UsageError


def listen(host: str, port: int) -> socket.socket:
    """Take a port. Port 0 takes any that is free. Clients that connect wait until `run` is called."""
    if not 0 <= port <= 65535:
        raise UsageError(f"--port must be from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UsageError(f"Port {port} is taken. Stop the program that has it, or give another --port.") from None
        raise UsageError(f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port.") from None
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def configure(app: ASGIApp) -> uvicorn.Server:
    """Make a server that keeps no access log, since an address may hold a user's text."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Answer requests until Ctrl-C or SIGTERM, finish those that have begun, and return. Call it in the main thread."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has stopped
            configure(app).run([listener])
    finally:
        signal.signal(signal.SIGTERM, before)
