"""The service answers as the library does, to the real clients, and refuses what it should."""

import json
import re
import socket
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import huggingface_hub
import numpy as np
import openai
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from prometheus_client.parser import text_string_to_metric_families
from schemathesis.specs.openapi.checks import positive_data_acceptance

import pairlab
from tests.helpers import ROOT
from tests.serving.running import TEXTS, TICKETS, Pause, build_index, serving

PAIRS = [list(pair) for pair in zip(TEXTS[:4], TEXTS[4:8], strict=True)]
LONG = "far too long " * 400


@pytest.fixture(scope="module")
def encoder(tiny):
    return pairlab.load(tiny.bert)


@pytest.fixture(scope="module")
def index(tiny, tmp_path_factory):
    return build_index(tmp_path_factory.mktemp("served") / "index", tiny.bert)


@pytest.fixture(scope="module")
def client(encoder, index):
    with serving(encoder, index, max_client_batch_size=8, max_body_bytes=50_000) as client:
        yield client


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Stored runs, which are quicker to unpack than to train."""
    folder = tmp_path_factory.mktemp("stored")
    for name in ("format_1", "backbones_with_layers"):
        with tarfile.open(ROOT / f"tests/fixtures/{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return folder / "runs"


@pytest.fixture
def hub_client(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    return lambda client, path: huggingface_hub.InferenceClient(str(client.base_url.join(path)), api_key="unused")


def metric(client, name, **labels):
    samples = [one for family in text_string_to_metric_families(client.get("/metrics").text) for one in family.samples]
    return sum(one.value for one in samples if one.name == name and one.labels == labels)


@pytest.mark.parametrize("form", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_openai_s_client_gets_the_library_s_vectors(client, encoder, form):
    with openai.OpenAI(base_url=str(client.base_url.join("/v1")), api_key="unused") as api:
        answer = api.embeddings.create(model="any", input=TEXTS[:5], **form)
        (short,) = api.embeddings.create(model="any", input=TEXTS[0], dimensions=4, **form).data
        with pytest.raises(openai.UnprocessableEntityError, match="input: "):
            api.embeddings.create(model="any", input=[[1, 2]])
    expected = encoder.embed(TEXTS[:5], normalize=True)
    np.testing.assert_allclose([one.embedding for one in answer.data], expected, atol=1e-5)
    np.testing.assert_allclose(short.embedding, expected[0, :4] / np.linalg.norm(expected[0, :4]), atol=1e-5)
    assert answer.usage.prompt_tokens == sum(map(len, encoder.processor.tokenizer(TEXTS[:5])["input_ids"]))


@pytest.mark.parametrize(("path", "normalize"), [("/", None), ("/embed", False)])
def test_the_hub_s_client_gets_the_library_s_vectors(client, hub_client, encoder, path, normalize):
    vectors = hub_client(client, path).feature_extraction(TEXTS[:3], normalize=normalize, truncate=True)
    np.testing.assert_allclose(vectors, encoder.embed(TEXTS[:3], normalize=normalize is None), atol=1e-5)


def test_the_hub_s_client_gets_a_classifier_s_probabilities(runs, hub_client):
    model = pairlab.load(runs / "crnn")
    (expected,) = model.predict(TEXTS[:1])
    with serving(model) as client:
        classes = hub_client(client, "/").text_classification(TEXTS[0])
        (best,) = hub_client(client, "/predict").text_classification(TEXTS[0], top_k=1)
        flat_list = client.post("/predict", json={"inputs": TEXTS[:2]})
        missing = client.post("/embed", json={"inputs": "a"})
    assert {one.label: one.score for one in classes} == expected["probabilities"]
    assert best.label == expected["prediction"]
    assert '[["first"], ["second"]]' in flat_list.json()["error"]
    assert missing.json()["error"] == "This server has only these endpoints: /predict, /health, /metrics. See /docs."


def test_the_class_that_the_threshold_chooses_comes_first(runs):
    model = pairlab.load(runs / "crobi")
    unlikely = min(model.classes, key=model.predict(PAIRS[:1])[0]["probabilities"].get)
    model.rule = replace(model.rule, threshold=0.0 if unlikely == model.positive else 1.0)
    with serving(model) as client:
        batch = client.post("/predict", json={"inputs": PAIRS}).json()
        first, second = client.post("/predict", json={"inputs": PAIRS[0]}).json()
    for classes, expected in zip(batch, model.predict(PAIRS), strict=True):
        assert {one["label"]: one["score"] for one in classes} == pytest.approx(expected["probabilities"], abs=1e-5)
    assert (first["label"], first["predicted"], second["predicted"]) == (unlikely, True, False)


def test_an_onnx_folder_reranks(runs):
    model = pairlab.load(runs / "cross-encoder-onnx")
    with serving(model) as client:
        ranks = client.post("/rerank", json={"query": TEXTS[0], "texts": TEXTS[1:6], "return_text": True}).json()
    scores = [answer["score"] for answer in model.predict([(TEXTS[0], text) for text in TEXTS[1:6]])]
    order = sorted(range(5), key=scores.__getitem__, reverse=True)
    assert ranks == [
        {"index": place, "score": pytest.approx(scores[place], abs=1e-5), "text": TEXTS[1 + place]} for place in order
    ]


@pytest.mark.exhaustive
def test_every_method_is_served_as_it_predicts(methods, trained):
    for method in methods:
        model = pairlab.load(trained(method))
        inputs = [pair[: model.texts] for pair in [*PAIRS, [LONG, "short"]]]
        with serving(model) as client:
            batch = client.post("/predict", json={"inputs": inputs}).json()
            assert client.post("/predict", json={"inputs": ["a", "b"][: model.texts], "truncate": False}).is_success
            vectors = client.post("/embed", json={"inputs": TEXTS[:2], "normalize": False})
        for classes, expected in zip(batch, model.predict(inputs), strict=True):
            scores = expected.get("probabilities", {"score": expected["score"]})
            assert {one["label"]: one["score"] for one in classes} == pytest.approx(scores, abs=1e-5), method
            assert classes[0].get("unfamiliar") == expected.get("unfamiliar")
            if model.tags:
                assert sorted(one["label"] for one in classes if one["predicted"]) == expected["prediction"]
        if model.members[0].gives_vectors:
            np.testing.assert_allclose(vectors.json(), model.embed(TEXTS[:2]), atol=1e-5)


def test_concurrent_requests_share_a_batch_and_one_too_many_is_refused(encoder, monkeypatch):
    expected = encoder.embed(TEXTS[:6], normalize=True)
    monkeypatch.setattr(encoder, "embed", pause := Pause(encoder.embed))
    with serving(encoder, max_concurrent_requests=6) as client, ThreadPoolExecutor(6) as threads:
        sent = [threads.submit(client.post, "/embed", json={"inputs": TEXTS[0]})]
        assert pause.reached.wait(30)
        sent += [threads.submit(client.post, "/embed", json={"inputs": text}) for text in TEXTS[1:6]]
        while metric(client, "pairlab_unanswered_requests") < 6:
            assert not any(one.done() for one in sent)
        refused = client.post("/embed", json={"inputs": "one more"})
        assert client.get("/health").is_success
        pause.go.set()
        np.testing.assert_allclose([one.result().json()[0] for one in sent], expected, atol=1e-5)
        assert metric(client, "pairlab_batch_tokens_count") < 6
        assert metric(client, "pairlab_requests_total", path="/embed", status="200") == 6
        assert client.post("/embed", json={"inputs": "one more"}).is_success
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")


def test_the_index_answers_as_the_library_does(client, index):
    rows = [{"title": ticket["title"], "body": ticket["body"] + "!"} for ticket in TICKETS[:3]]
    pairs = client.post("/index/query", json={"rows": rows, "top_k": 2}).json()["pairs"]
    assert len(pairs) == 6
    assert pairs == json.loads(index.query(rows, top_k=2).to_json(orient="records", double_precision=15))


def test_queries_go_on_during_an_add_and_the_next_finds_it(client, index, monkeypatch):
    def found():
        row = {"title": TICKETS[30]["title"], "body": TICKETS[30]["body"]}
        return client.post("/index/query", json={"rows": [row], "top_k": 1}).json()["pairs"][0]["id_2"]

    before = len(index)
    monkeypatch.setattr(index, "add", pause := Pause(index.add))
    with ThreadPoolExecutor(1) as thread:
        added = thread.submit(client.post, "/index/add", json={"rows": [TICKETS[30]]})
        assert pause.reached.wait(30)
        assert found() != "T-30"
        pause.go.set()
    assert added.result().json() == {"added": 1, "records": before + 1}
    assert found() == "T-30"
    assert client.post("/index/remove", json={"ids": ["T-30"]}).json() == {"records": before}
    assert found() != "T-30"


def test_a_damaged_index_is_the_server_s_fault(tiny, tmp_path, caplog):
    with serving(index=build_index(tmp_path, tiny.bert)) as client:
        for file in tmp_path.iterdir():
            file.write_bytes(b"damaged" * 1000)
        answer = client.post("/index/add", json={"rows": [TICKETS[30]]})
    assert answer.status_code == 503
    assert str(tmp_path) not in answer.text
    assert str(tmp_path) in caplog.text


@pytest.mark.parametrize(
    ("path", "body", "status", "start"),
    [
        ("/embed", {"input": "secret"}, 422, "inputs: "),
        ("/embed", {"inputs": ["secret", 1]}, 422, "inputs: "),
        ("/embed", {"inputs": []}, 422, "inputs: "),
        ("/embed", {"inputs": "secret", "dimensions": 17}, 422, "dimensions: "),
        ("/embed", {"inputs": "secret", "prompt_name": "query"}, 422, "prompt_name: "),
        ("/embed", {"inputs": ["secret"] * 9}, 413, "inputs: "),
        ("/embed", {"inputs": LONG, "truncate": False}, 413, "inputs: "),
        ("/embed", ["secret"], 422, "body: "),
        ("/predict", {"inputs": "secret"}, 422, "inputs: "),
        ("/predict", {"inputs": ["secret", " "]}, 422, "inputs: "),
        ("/predict", {"inputs": ["secret", "b"], "raw_scores": True}, 422, "raw_scores: "),
        ("/rerank", {"query": "", "texts": ["secret"]}, 422, "query: "),
        ("/rerank", {"query": "secret", "texts": [LONG], "truncate": False}, 413, "texts: "),
        ("/index/query", {"rows": [{"title": ["secret"]}]}, 422, "rows.0.title: "),
        ("/index/query", {"rows": [{"subject": "secret"}]}, 422, "rows: "),
        ("/index/query", {"rows": TICKETS[:1], "top_k": 0}, 422, "top_k: "),
        ("/index/query", {"rows": TICKETS[:1], "verdicts_file": "secret"}, 422, "verdicts_file: "),
        ("/index/add", {"rows": [{"title": "secret", "body": "no id"}]}, 422, "rows: "),
        ("/index/add", {"rows": TICKETS[:9]}, 413, "rows: "),
        ("/index/remove", {"ids": ["T-1", "unknown"]}, 422, "ids: "),
    ],
)
def test_a_bad_request_is_refused_by_its_field(client, index, caplog, path, body, status, start):
    before = len(index)
    answer = client.post(path, json=body)
    assert answer.status_code == status
    assert answer.json()["error"].startswith(start)
    assert "secret" not in answer.text + caplog.text
    assert "_column" not in answer.text
    assert len(index) == before


def test_a_large_body_is_refused_with_or_without_its_length(client, caplog):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /embed HTTP/1.1\r\nhost: localhost\r\ncontent-length: 50001\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")  # before any of the body is sent
    assert client.post("/embed", content=iter([b" " * 30_000] * 2)).status_code == 413
    assert client.post("/predict", content=b" " * 60_000).status_code == 413
    assert metric(client, "pairlab_requests_total", path="/predict", status="500") == 0
    assert "failed" not in caplog.text


def test_a_wrong_method_or_body_is_told_what_to_do(client):
    assert "/docs" in client.get("/").json()["error"]
    assert "not valid JSON" in client.post("/embed", content="{", headers={"content-type": "application/json"}).text
    assert "Content-Type" in client.post("/embed", content="{}", headers={"content-type": "text/plain"}).text


def test_a_file_s_name_is_only_a_text(client, encoder, tmp_path):
    (file := tmp_path / "tickets.csv").write_text("id,title,body\nF-1,from a file,from a file\n")
    for rows in (str(file), [str(file)], {"input_file": str(file)}):
        assert client.post("/index/add", json={"rows": rows}).status_code == 422
    vectors = client.post("/embed", json={"inputs": str(file)}).json()
    np.testing.assert_allclose(vectors, encoder.embed([str(file)], normalize=True), atol=1e-5)


def test_half_a_surrogate_pair_is_replaced(client):
    body = r'{"query": "a \ud83d", "texts": ["b \ud83d"], "return_text": true}'
    assert client.post("/rerank", content=body, headers={"content-type": "application/json"}).json()[0]["text"] == "b ?"


def test_an_unforeseen_error_is_logged_without_its_text(client, encoder, monkeypatch, caplog):
    monkeypatch.setattr(encoder, "embed", lambda texts: {}[texts[0]])
    answer = client.post("/embed", json={"inputs": TEXTS[0]})
    client.get("/no-such-path")
    assert answer.status_code == 500
    assert "KeyError" in caplog.text
    assert TEXTS[0] not in answer.text + caplog.text
    assert "no-such-path" not in client.get("/metrics").text


def test_another_site_cannot_change_the_index(client):
    assert (
        client.post("/index/remove", json={"ids": ["T-1"]}, headers={"origin": "http://a.example"}).status_code == 403
    )


def test_a_key_guards_all_but_health_and_docs_which_need_no_network(encoder):
    with serving(encoder, api_key="right") as client:
        for header in ("", "Bearer wrong", "Basic right", "Bearer rïght".encode()):
            assert client.post("/embed", json={"inputs": "a"}, headers={"authorization": header}).status_code == 401
        assert client.get("/metrics").status_code == 401
        proxied = {"authorization": "Bearer right", "host": "models.example"}
        assert client.post("/embed", json={"inputs": "a"}, headers=proxied).is_success

        page = client.get("/docs").text
        assert "//" not in page
        for path in ["/health", "/openapi.json", *re.findall(r'(?:src|href)="(.*?)"', page)]:
            assert client.get(path).is_success


@pytest.mark.exhaustive
def test_schemathesis_finds_no_fault(encoder, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(encoder, build_index(tmp_path / "index", tiny.bert)) as client:
        schema = schemathesis.openapi.from_url(str(client.base_url.join("/openapi.json")))
        for operation in schema.get_all_operations():
            for mode in schemathesis.GenerationMode if operation.ok().body else [schemathesis.GenerationMode.POSITIVE]:

                @settings(max_examples=6, suppress_health_check=list(HealthCheck))
                @given(operation.ok().as_strategy(generation_mode=mode))
                def check(case):
                    # No schema can say which ids and columns an index has.
                    case.call_and_validate(excluded_checks=[positive_data_acceptance])

                check()
