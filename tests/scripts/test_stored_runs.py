"""What format version 1 stored must open in every later release. If this fails, mend the code, not the archive."""

import tarfile

import numpy as np
import pytest

import pairlab
from modeling.auto import PROCESSORS
from pairlab.runs.files import read_predictions
from tests.helpers import ROOT, SAMPLES, read_json, report, results, run
from tests.scripts.test_every_model import numbers

NAMES = [
    "crobi",
    "cross",
    "bi",
    "encoder",
    "lfcn",
    "crnn",
    "lexical",
    "ngd",
    "bigram",
    "metric_mlp",
    "regressor",
    "stack",
    "weighted",
    "simcse",
    "tsdae",
    "onnx",
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with tarfile.open(ROOT / "tests/fixtures/format_1.tar.xz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


def test_every_model_type_is_stored(stored):
    kinds = {read_json(path)["model_type"] for path in stored.glob("runs/*/config.json")}
    assert kinds == {"bert", *(model.config_class.model_type for model in PROCESSORS)}


@pytest.mark.parametrize("name", [*(f"runs/{name}" for name in NAMES), "report/ensembles/own-data-both"])
def test_it_answers_as_it_did(stored, name):
    expected = read_json(stored / "expected.json")[name]
    found = pairlab.load(stored / name, "cpu").predict(expected["inputs"])
    assert np.ptp(numbers(expected["answers"]), axis=0).min() > 1e-4
    np.testing.assert_allclose(numbers(found), numbers(expected["answers"]), atol=2e-5, rtol=1e-5)
    if "probabilities" in found[0]:
        assert [one["prediction"] for one in found] == [one["prediction"] for one in expected["answers"]]


def test_it_can_be_reported_on_and_trained_further(stored, tmp_path):
    (task,) = report(tmp_path / "report", [stored / "runs/crobi", stored / "runs/bi"])
    assert task["systems"][0]["mean"]["accuracy"] == results(stored / "runs/crobi")["test_accuracy"]
    files = {f"{split}_file": SAMPLES / "pairs_test.csv" for split in ("train", "test")}
    folder = run("glue_pairs", tmp_path / "more", model_name_or_path=stored / "runs/crobi", **files)
    assert len(read_predictions(folder, "test")) == 60
