"""`--push_to_hub` against a mock Hub: what is uploaded, repeating an upload, and using a run by its Hub name."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pairlab
import run_sweep
from pairlab.errors import TrainingError, UsageError
from pairlab.inference.caches import model_version
from pairlab.runs.checksums import CHECKSUM_FILE
from pairlab.runs.publishing import published_files
from pairlab.tasks.relatedness.methods import METHODS as SCORERS
from tests.helpers import ROOT, SAMPLES, as_flags, largest_difference, read_json, sample_rows
from tests.scripts.test_sweep import trials_in_this_process

pytestmark = pytest.mark.slow

PAIRS = [("The shop opens at nine.", "It opens at 9 am."), ("Exports rose.", "Exports fell.")]


def pushing(name):
    return {"push_to_hub": True, "hub_model_id": f"user/{name}", "hub_token": "a-mock-token"}


def files_with(repo, *texts):
    return [name for name, content in repo.items() if any(str(text).encode() in content for text in texts)]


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
    assert files_with(uploaded, tmp_path.parent, ROOT) == []


def test_relative_paths_stay_here_too(hub, tiny, train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny.bert, "acme/encoder")  # which could be a name on the Hub
    shutil.copy(SAMPLES / "pairs_train.csv", "acme_pairs.csv")
    flags = {"model_name_or_path": "acme/encoder", "train_file": "acme_pairs.csv", "run_name": "clients/acme"}
    train("bi", "acme/run", **flags, **pushing("relative"))
    assert files_with(hub.repos["user/relative"], "acme") == []
    assert read_json("acme/run/run.json")["arguments"]["train_file"] == "acme_pairs.csv"


@pytest.mark.parametrize("method", [*(name for name, row in SCORERS.items() if row.counts_texts), "fewshot"])
def test_words_of_test_or_unlabelled_texts_are_not_pushed_publicly(hub, train, tmp_path, method):
    flags = {"unlabelled_file": SAMPLES / "reviews_en.csv", "test_file": None} if method == "fewshot" else {}
    with pytest.raises(UsageError, match="words of your test or unlabelled texts"):
        train(method, tmp_path / "run", hub_private_repo=False, **flags, **pushing("public"))
    assert not hub.repos
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("files", "is_private", "message"),
    [
        ({"README.md": b"my card", "model.safetensors": b"my model"}, True, "files that pairlab did not upload"),
        ({"run.json": b"[1]", "model.safetensors": b"my model"}, True, "files that pairlab did not upload"),
        ({".gitattributes": b""}, False, "is public"),
    ],
)
def test_an_unfit_repository_is_refused_before_training(hub, train, tmp_path, files, is_private, message):
    hub.repos["user/mine"] = dict(files)
    hub.private |= {"user/mine"} if is_private else set()
    with pytest.raises(UsageError, match=message):
        train("cross", tmp_path / "run", **pushing("mine"))
    assert hub.repos == {"user/mine": files}
    assert not (tmp_path / "run").exists()


def test_a_run_that_fails_makes_no_repository(hub, train, tmp_path):
    with pytest.raises(TrainingError, match="diverged"):
        train("cross", tmp_path / "run", learning_rate=1e30, **pushing("diverged"))
    assert not hub.repos


def test_an_earlier_run_is_replaced_only_by_name_and_then_whole(hub, train, tmp_path):
    by_folder = {"push_to_hub": True, "hub_token": "a-mock-token"}
    for _ in range(2):  # the same run may be pushed again
        train("tsdae", tmp_path / "first" / "model", max_steps=1, **by_folder)
    assert pairlab.load("user/model").classes is None
    with pytest.raises(UsageError, match="holds a different run"):
        train("cross", tmp_path / "second" / "model", **by_folder)
    folder = train("cross", tmp_path / "second" / "model", **pushing("model"))
    assert set(hub.repos["user/model"]) == {".gitattributes", *published_files(folder)}
    assert pairlab.load("user/model").predict(PAIRS) == pairlab.load(folder).predict(PAIRS)


def test_a_sweep_pushes_its_best_run_alone(hub, tiny, tmp_path):
    flags = {"train_file": SAMPLES / "reviews_en.csv", "model_name_or_path": tiny.bert, "max_steps": 1, "use_cpu": True}
    flags |= {"push_to_hub": True, "hub_token": "a-mock-token", "output_dir": tmp_path / "reviews"}
    with trials_in_this_process():
        run_sweep.main(["classification", *as_flags(flags), "--seeds", "1", "2", "--grid", "prompt=it's Ann's: "])
    assert sum("/commit/" in request for request in hub.requests) == 1
    assert set(hub.repos) == hub.private == {"user/reviews"}
    assert json.loads(hub.repos["user/reviews"]["run.json"])["arguments"]["prompt"] == "it's Ann's: "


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


@pytest.mark.parametrize(("method", "warns"), [("ngd", True), ("crnn", True), ("bi-frozen", False)])
def test_a_public_vocabulary_of_the_user_s_words_is_announced(hub, train, tmp_path, caplog, method, warns):
    train(method, tmp_path / "run", test_file=None, hub_private_repo=False, **pushing(method))
    assert f"user/{method}" not in hub.private
    assert ("holds words from your training and validation texts" in caplog.text) == warns


@pytest.mark.parametrize("method", ["crobi", "cross-scores", "stack", "tsdae"])
def test_a_pushed_run_predicts_as_its_folder_does(hub, train, tmp_path, method):
    folder = train(method, tmp_path / "run", **pushing(f"predicts-{method}"))
    assert hub.private == {f"user/predicts-{method}"}
    assert files_with(hub.repos[f"user/predicts-{method}"], tmp_path.parent, ROOT) == []
    assert pairlab.load(f"user/predicts-{method}", "cpu").predict(PAIRS) == pairlab.load(folder, "cpu").predict(PAIRS)


@pytest.mark.parametrize(("first", "second"), [("cross", "cross"), ("tsdae", "encoder")])
def test_training_continues_from_a_pushed_run_as_from_its_folder(hub, tiny, train, tmp_path, first, second):
    base = hub.add("someone/base", tiny.roberta)  # the control starts from it, and a local one is not published
    folder = train(first, tmp_path / "first", model_name_or_path=base, **pushing(f"continues-{first}"))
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
