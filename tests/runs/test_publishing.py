"""`--push_to_hub` against a mock Hub: what is uploaded, repeating an upload, and using a run by its Hub name."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pairlab
from pairlab.errors import TrainingError
from pairlab.runs.checksums import CHECKSUM_FILE
from pairlab.runs.publishing import published_files
from pairlab.training.frozen_outputs import model_version
from tests.helpers import SAMPLES, largest_difference, read_json, sample_rows

pytestmark = pytest.mark.slow

PAIRS = [("The shop opens at nine.", "It opens at 9 am."), ("Exports rose.", "Exports fell.")]


def pushing(name):
    return {"push_to_hub": True, "hub_model_id": f"user/{name}", "hub_token": "a-mock-token"}


def test_nothing_that_quotes_the_data_is_uploaded(hub, train, tmp_path):
    folder = tmp_path / "run"
    (folder / "notes").mkdir(parents=True)
    for name in ("train.jsonl", "labels.json", "customers.xlsx", "notes/vocab.txt"):
        shutil.copy(SAMPLES / "pairs_train.csv", folder / name)
    (tmp_path / "mnli").mkdir()
    shutil.copy(SAMPLES / "nli.csv", tmp_path / "mnli" / "train.csv")
    chain = {"intermediate_tasks": "mnli", "data_dir": tmp_path, "intermediate_dir": folder / "earlier"}
    train("crobi", folder, keep_checkpoints=True, **chain, **pushing("private"))

    uploaded = hub.repos["user/private"]
    assert {"model.safetensors", "bi_tokenizer/tokenizer.json", "README.md", "run.json"} <= set(uploaded)
    assert {name.partition("/")[0] for name in uploaded if "/" in name} == {"bi_tokenizer"}
    texts = [row["sentence1"] for name in ("pairs_train.csv", "pairs_test.csv") for row in sample_rows(name)]
    for name, content in uploaded.items():
        assert not any(text.encode() in content for text in [*texts, "a-mock-token"]), name


def test_a_run_without_checksums_is_published_by_the_names_of_its_files(trained, tmp_path):
    folder = shutil.copytree(trained("simcse"), tmp_path / "run")
    (folder / CHECKSUM_FILE).unlink()
    for name in ("my_script.py", "texts.json", "encoder/texts.txt"):
        (folder / name).write_text("mine")
    names = published_files(folder)
    assert {"model.safetensors", "encoder/model.safetensors", "encoder/1_Pooling/config.json", "base.py"} <= set(names)
    assert not [name for name in names if (folder / name).read_bytes() == b"mine"]


def test_a_failed_upload_is_repeated_without_training(hub, train, tmp_path, caplog):
    hub.refuses_commits = True
    with pytest.raises(TrainingError, match="is saved in .* quota .* same command again"):
        train("cross", tmp_path / "run", **pushing("again"))
    hub.refuses_commits = False
    train("cross", tmp_path / "run", **pushing("again"))
    assert "already holds this run, finished" in caplog.text
    assert hub.repos["user/again"]["model.safetensors"] == (tmp_path / "run/model.safetensors").read_bytes()


@pytest.mark.parametrize(("method", "warns"), [("ngd", True), ("crnn", True), ("lexical", False)])
def test_a_vocabulary_of_the_user_s_words_is_announced(hub, train, tmp_path, caplog, method, warns):
    train(method, tmp_path / "run", **pushing(method))
    assert ("holds words from your texts" in caplog.text) == warns


@pytest.mark.parametrize("method", ["crobi", "cross-scores", "stack", "tsdae"])
def test_a_pushed_run_predicts_as_its_folder_does(hub, train, tmp_path, method):
    folder = train(method, tmp_path / "run", **pushing(f"predicts-{method}"))
    assert pairlab.load(f"user/predicts-{method}", "cpu").predict(PAIRS) == pairlab.load(folder, "cpu").predict(PAIRS)


@pytest.mark.parametrize(("first", "second"), [("cross", "cross"), ("tsdae", "encoder")])
def test_training_continues_from_a_pushed_run_as_from_its_folder(hub, train, tmp_path, first, second):
    folder = train(first, tmp_path / "first", **pushing(f"continues-{first}"))
    local = train(second, tmp_path / "local", model=None, model_name_or_path=folder)
    remote = train(second, tmp_path / "remote", model=None, model_name_or_path=f"user/continues-{first}")
    assert read_json(remote / "run.json")["method"] == second
    assert largest_difference(local, remote) == 0
    assert (remote / "control").is_dir() == (first == "tsdae")


def test_cached_outputs_change_with_the_revision_on_the_hub(hub, tiny):
    hub.repos["user/guide"] = {path.name: path.read_bytes() for path in Path(tiny.bert).iterdir()}
    before = model_version("user/guide", False)
    assert before == model_version("user/guide", False) == f"user/guide@{hub.revision('user/guide')}"
    hub.repos["user/guide"]["model.safetensors"] = np.zeros(4).tobytes()
    assert model_version("user/guide", False) != before
