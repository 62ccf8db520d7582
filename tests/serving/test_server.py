"""Listening, and the guard against other sites."""

import subprocess
import sys

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from pairlab.errors import UsageError
from pairlab.serving import guard, server


@pytest.fixture(scope="module")
def client():
    app = FastAPI()
    app.add_middleware(guard.ThisSiteOnly)
    app.post("/answer")(lambda: "saved")
    return TestClient(app, base_url="http://127.0.0.1:8080")


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"origin": "http://127.0.0.1:8080", "sec-fetch-site": "same-origin"},
        {"host": "localhost:9000", "origin": "http://localhost:9000"},
        {"host": "[::1]:8080"},
    ],
)
def test_programs_and_the_servers_own_pages_are_answered(client, headers):
    answer = client.post("/answer", headers=headers)
    assert answer.json() == "saved"
    assert answer.headers["x-frame-options"] == "DENY"


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example:8080", "origin": "http://other.example:8080"},
        {"host": "127.0.0.1.other.example"},
        {"host": "["},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"origin": "https://other.example", "sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.post("/answer", headers=headers).status_code == 403


def test_a_taken_port_is_named():
    with server.listen("127.0.0.1", 0) as first:
        port = first.getsockname()[1]
        with pytest.raises(UsageError, match=f"Port {port} is taken"):
            server.listen("127.0.0.1", port)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['uvicorn'] = None; import pairlab.serving.server"
    assert "[serve]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
