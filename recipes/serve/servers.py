"""Start a server on loopback for a benchmark, and time requests to it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple

import numpy as np
import psutil

from recipes.processes import ROOT

HOST = "127.0.0.1"
PAIRLAB = (sys.executable, str(ROOT / "run_serve.py"))
SETTINGS = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PAIRLAB_API_KEY": ""}


class Reply(NamedTuple):
    """What came of one request. Its `status` is 0 if the connection failed."""

    status: int
    body: bytes
    seconds: float


class Server(NamedTuple):
    process: psutil.Process
    port: int

    def connect(self) -> HTTPConnection:
        return HTTPConnection(HOST, self.port, timeout=120)

    def cpu_seconds(self) -> float:
        times = self.process.cpu_times()
        return times.user + times.system

    def memory_gb(self) -> float:
        return round(self.process.memory_info().rss / 1e9, 3)


def post(connection: HTTPConnection, path: str, body: Any) -> Reply:
    start = time.perf_counter()
    try:
        connection.request("POST", path, json.dumps(body).encode(), {"content-type": "application/json"})
        answer = connection.getresponse()
        return Reply(answer.status, answer.read(), time.perf_counter() - start)
    except (OSError, HTTPException):
        connection.close()
        return Reply(0, b"", time.perf_counter() - start)


def latencies(replies: Sequence[Reply]) -> dict[str, float]:
    median, high = np.percentile([1000 * reply.seconds for reply in replies], [50, 95])
    return {"p50_ms": round(median, 1), "p95_ms": round(high, 1)}


def _is_healthy(server: Server) -> bool:
    with suppress(ConnectionError):
        connection = server.connect()
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@contextmanager
def started(*command: str) -> Iterator[Server]:
    """Run a server that takes --host and --port. Its log is shown only if it does not start."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    words = [*command, "--host", HOST, "--port", str(port)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+", dir=folder) as log:
        process = subprocess.Popen(words, env=os.environ | SETTINGS | {"INFINITY_HOME": folder}, stdout=log, stderr=log)
        try:
            server = Server(psutil.Process(process.pid), port)
            while not _is_healthy(server):
                if process.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{' '.join(command)} failed:\n{log.read()}")
                time.sleep(0.2)
            yield server
        finally:
            process.kill()
            process.wait()
