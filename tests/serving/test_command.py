"""`pairlab serve` as a process: how it starts, stops and dies."""

import json
import signal
import socket

import pytest

import pairlab
import run_serve
from pairlab import PairlabError
from tests.serving.running import TICKETS, build_index, command


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--model_name_or_path"),
        (["--index_dir", "index", "--host", "0.0.0.0"], "PAIRLAB_API_KEY"),
        (["--index_dir", "index", "--host", "", "--api_key", " "], "PAIRLAB_API_KEY"),
        (["--index_dir", "index", "--max_batch_tokens", "0"], "--max_batch_tokens"),
        (["--model_name_or_path", "model", "--index_config", "flags.yaml"], "--index_dir"),
    ],
)
def test_a_mistake_is_found_before_listening(words, message, monkeypatch):
    monkeypatch.delenv(run_serve.KEY_VARIABLE, raising=False)
    monkeypatch.setattr("pairlab.serving.server.listen", lambda *_: pytest.fail("It listened."))
    with pytest.raises(PairlabError, match=message):
        run_serve.main(words)


@pytest.fixture
def index_flags(tiny, tmp_path):
    build_index(tmp_path / "index", tiny.bert)
    (tmp_path / "flags.yaml").write_text("max_vetoed: 0\n")
    return ["--index_dir", tmp_path / "index", "--index_config", tmp_path / "flags.yaml"]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_an_answered_add_survives_a_kill(index_flags):
    with command(*index_flags, PAIRLAB_API_KEY="right") as (process, client):
        body = {"rows": [TICKETS[30]]}
        assert client.post("/index/add", json=body).status_code == 401
        assert client.post("/index/add", json=body, headers={"authorization": "Bearer right"}).is_success
        process.kill()
    pairs = pairlab.Index.open(index_flags[1], max_vetoed=0).query([TICKETS[30] | {"id": "new"}], top_k=1)
    assert list(pairs["id_2"]) == ["T-30"]


@pytest.mark.slow
def test_sigterm_finishes_a_request_and_nothing_of_it_is_logged(index_flags):
    body = json.dumps({"rows": [{"id": "secret", "title": "secret", "body": "secret", "secret": "secret"}]}).encode()
    head = f"POST /index/add?secret HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n"
    head += "content-type: application/json\r\nexpect: 100-continue\r\n\r\n"
    with command(*index_flags) as (process, client):
        address = (client.base_url.host, client.base_url.port)
        with socket.create_connection(address, 60) as busy, socket.create_connection(address, 60) as idle:
            busy.sendall(head.encode())
            assert b"100 Continue" in busy.recv(1000)
            process.send_signal(signal.SIGTERM)
            assert idle.recv(1) == b""  # the server has begun to stop
            busy.sendall(body)
            assert b'"added":1' in busy.makefile("rb").read()
        printed = process.communicate(timeout=60)
    assert process.returncode == 0
    assert "secret" not in "".join(printed)
