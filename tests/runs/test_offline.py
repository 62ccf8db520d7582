"""With its models downloaded and no network, a command asks the Hub at most once, and does what it does with one."""

import shutil
import threading
from pathlib import Path

import datasets
import httpx2
import numpy as np
import pytest
import torch
from huggingface_hub import constants, hf_hub_download
from safetensors.torch import load_file

import pairlab
from data_utils.arguments import DataArguments, SourceArguments
from data_utils.corpus import load_corpus
from data_utils.loading import load_data
from modeling import CheckpointError
from pairlab.runs.files import forget_downloads
from tests.helpers import SAMPLES, command, read_json, sample_rows, table
from tests.modeling.tiny_backbones import save_backbone

pytestmark = pytest.mark.slow

REVIEWS = sample_rows("reviews_en.csv")[:24]
TEXTS = [row["text"] for row in REVIEWS]
PAIRS = list(zip(TEXTS[:3], TEXTS[3:6], strict=True))
MOST_REQUESTS = 2  # one for models, and one for runs and data sets


@pytest.fixture
def disconnect(hub, tmp_path, monkeypatch):
    """`disconnect(outage)` keeps the downloads and loses the network, as a later launch would find them."""
    test_has_ended = threading.Event()

    def fail(outage, most_requests):
        if len(hub.requests) > most_requests:
            pytest.fail(f"The Hub was asked again and again: {hub.requests}")
        if outage == "down":
            return httpx2.Response(503)
        if outage == "silent":  # without even the client's timeout, as when an address cannot be looked up
            test_has_ended.wait(60)
        raise httpx2.ConnectError("refused")

    def lose_network(outage="refused", most_requests=MOST_REQUESTS):
        cache = shutil.copytree(constants.HF_HUB_CACHE, tmp_path / "later cache", symlinks=True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1/{tmp_path.name}")
        monkeypatch.setattr(constants, "AGENT_HARNESSES_PATH", str(tmp_path / "telemetry.json"))
        monkeypatch.setattr("huggingface_hub.utils._detect_agent._registry", None)  # which a new process asks for
        for name in ("modeling.hub.REMEMBERED_SECONDS", "modeling.hub.RETRY_SECONDS", "data_utils.hub.SILENCE_SECONDS"):
            monkeypatch.setattr(name, 3600)  # so that a slow machine asks no more often
        forget_downloads()
        hub.requests.clear()
        hub.outage = lambda request: fail(outage, most_requests)

    yield lose_network
    test_has_ended.set()


@pytest.fixture
def encoder(hub, trained):
    """The name of a sentence encoder on the Hub, which has been used once."""
    name = hub.add("someone/encoder", trained("tsdae") / "encoder")
    pairlab.load(name)
    return name


@pytest.mark.parametrize("outage", ["refused", "silent", "down"])
def test_one_request_serves_all_models(hub, tiny, encoder, disconnect, outage):
    names = [encoder, hub.add("someone/plain", tiny.bert)]
    expected = pairlab.load(names).embed(TEXTS)
    disconnect(outage)
    np.testing.assert_array_equal(pairlab.load(names).embed(TEXTS), expected)
    assert len(hub.requests) == 1


@pytest.mark.parametrize(
    ("method", "flags"),
    [
        ("crobi", ["model_name_or_path", "bi_model_name_or_path"]),
        ("stack-free", ["model_name_or_path"]),
        ("weighted", ["model_name_or_path", "guide_model_name_or_path"]),
    ],
)
def test_training_records_the_model_s_name(hub, encoder, disconnect, train, tmp_path, method, flags):
    disconnect()
    folder = train(method, tmp_path / "run", max_train_samples=16, **dict.fromkeys(flags, encoder))
    assert len(hub.requests) == 1
    assert encoder in read_json(folder / "run.json")["arguments"].values()
    revision = Path(hf_hub_download(encoder, "config.json", local_files_only=True)).parent.name
    assert list(read_json(folder / "run.json")["revisions"].values())[:1] == [revision]
    assert [path.name for path in folder.rglob("*.json") if "later cache" in path.read_text("utf-8")] == []


def test_label_mine_predict_and_export_need_no_network(hub, encoder, disconnect, tmp_path):
    disconnect()
    sheet = [*REVIEWS, {"id": "new", "text": "The soup was cold.", "label": None}]
    pairlab.label(sheet, model_name_or_path=encoder, vector_cache_dir=tmp_path / "vectors", use_cpu=True)
    pairlab.mine(TEXTS, bi_model_name_or_path=encoder, max_vetoed=0, index_dir=tmp_path / "index")
    pairlab.mine(["The soup was cold."], max_vetoed=0, index_dir=tmp_path / "index")
    files = {"input_file": SAMPLES / "pairs_test.csv", "output_file": tmp_path / "scores.csv"}
    command("predict", model_name_or_path=encoder, **files)
    command("export", model_name_or_path=encoder, output_dir=tmp_path / "onnx", max_checked_rows=4)
    assert len(table(tmp_path / "scores.csv")) == 60
    assert len(hub.requests) == 1


@pytest.mark.parametrize("method", ["crobi", "tsdae"])
def test_a_pushed_run_predicts_and_trains_on(hub, trained, train, disconnect, tmp_path, method):
    name = hub.add("someone/run", trained(method))
    expected = pairlab.load(name).predict(PAIRS)
    disconnect()
    assert pairlab.load(name).predict(PAIRS) == expected
    train("crobi", tmp_path / "run", model_name_or_path=name, bi_model_name_or_path=None if method == "crobi" else name)
    assert len(hub.requests) <= MOST_REQUESTS


@pytest.mark.parametrize("kind", ["pickled weights", "own code"])
def test_other_kinds_of_backbone_need_no_network(hub, tiny, disconnect, tmp_path, monkeypatch, kind):
    if kind == "own code":
        folder = Path(save_backbone(kind, tmp_path / "model"))
    else:
        folder = shutil.copytree(tiny.bert, tmp_path / "model")
        torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()
    name = hub.add("someone/backbone", folder)
    for file in hub.repos[name]:
        hf_hub_download(name, file)
    disconnect()
    threads = set(threading.enumerate())
    vectors = pairlab.load(name, trust_remote_code=True).embed(TEXTS)
    for thread in set(threading.enumerate()) - threads:
        if not thread.daemon:  # the process would wait for it
            thread.join()
    np.testing.assert_array_equal(vectors, pairlab.load(folder, trust_remote_code=True).embed(TEXTS))
    assert len(hub.requests) == 1


def test_a_model_that_was_never_downloaded_is_refused_without_retries(hub, encoder, disconnect):
    disconnect(most_requests=MOST_REQUESTS + 1)  # the Hub's client adds one for its telemetry
    with pytest.raises(CheckpointError, match="Hub is unreachable"):
        pairlab.load("someone/else")


def test_a_sentence_encoder_whose_pooling_was_never_downloaded_is_refused(hub, trained, disconnect):
    name = hub.add("sentence-transformers/encoder", trained("tsdae") / "encoder")
    for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        hf_hub_download(name, file)
    disconnect()
    with pytest.raises(CheckpointError, match="Cannot get modules.json"):
        pairlab.load(name)


def test_with_a_network_a_downloaded_model_is_not_asked_for_file_by_file(hub, encoder):
    hub.requests.clear()
    pairlab.load(encoder)
    assert [request for request in hub.requests if "/resolve/" in request] == []


def test_a_downloaded_data_set_needs_no_network(hub, encoder, disconnect, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    (tmp_path / "source" / "reviews").mkdir(parents=True)
    shutil.copy(SAMPLES / "reviews_en.csv", tmp_path / "source" / "reviews" / "train.csv")
    datasets.load_dataset(str(tmp_path / "source" / "reviews"))  # which caches it under the folder's name
    disconnect()
    flags = {"model_name_or_path": encoder, "max_steps": 1, "use_cpu": True}
    run = pairlab.train_classifier(dataset_name="reviews", output_dir=tmp_path / "run", **flags)
    assert read_json(run.folder / "run.json")["data"]["train"]["rows"] == 108
    assert len(hub.requests) <= MOST_REQUESTS


def test_a_data_set_knows_its_revision_also_without_a_network(hub, disconnect, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    for name in ("HF_UPDATE_DOWNLOAD_COUNTS", "HF_HUB_OFFLINE", "USE_PARQUET_EXPORT"):
        monkeypatch.setattr(datasets.config, name, False)
    name = "someone/reviews"
    hub.repos[name] = {"train.csv": (SAMPLES / "reviews_en.csv").read_bytes()}
    assert load_data(DataArguments(dataset_name=name), texts=1).revision == hub.revision(name)
    run = pairlab.train_classifier(dataset_name=name, output_dir=tmp_path / "run", model="crnn", max_steps=1)
    assert read_json(run.folder / "run.json")["revisions"] == {"data": hub.revision(name)}
    disconnect()
    assert load_corpus(SourceArguments(dataset_name=name)).revision == hub.revision(name)
    assert load_data(DataArguments(train_file=str(SAMPLES / "reviews_en.csv")), texts=1).revision is None
