"""What format version 1 stored must open in every later release. If this fails, mend the code, not the archive."""

import tarfile

import numpy as np
import pytest

import modeling
import pairlab
from modeling.base import MODELS
from pairlab.runs.files import read_predictions
from tests.fixtures.make_fewshot_and_index import TEXTS, TICKETS
from tests.fixtures.make_stack_by_language import PAIRS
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
    folder = tmp_path_factory.mktemp("stored")
    for name in ("format_1", "fewshot_and_index", "stack_by_language"):
        with tarfile.open(ROOT / f"tests/fixtures/{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return folder


def test_every_model_type_is_stored(stored):
    kinds = {read_json(path)["model_type"] for path in stored.glob("runs/*/config.json")}
    exported = [model for name, model in MODELS.items() if name in modeling.__all__]
    assert kinds == {"bert", *(model.config_class.model_type for model in exported)}


@pytest.mark.parametrize("name", [*(f"runs/{name}" for name in NAMES), "report/ensembles/own-data-both"])
def test_it_answers_as_it_did(stored, name):
    expected = read_json(stored / "expected.json")[name]
    found = pairlab.load(stored / name, "cpu").predict(expected["inputs"])
    assert np.ptp(numbers(expected["answers"]), axis=0).min() > 1e-4
    np.testing.assert_allclose(numbers(found), numbers(expected["answers"]), atol=2e-5, rtol=1e-5)
    if "probabilities" in found[0]:
        assert [one["prediction"] for one in found] == [one["prediction"] for one in expected["answers"]]


@pytest.mark.parametrize("name", ["fewshot", "fewshot-tags", "encoder-tags"])
def test_a_model_for_few_labels_or_tags_answers_as_it_did(stored, name):
    expected = read_json(stored / "expected_fewshot.json")[name]
    found = pairlab.load(stored / "runs" / name, "cpu").predict(TEXTS)
    np.testing.assert_allclose(numbers(found), numbers(expected), atol=2e-5)
    assert [one["prediction"] for one in found] == [one["prediction"] for one in expected]


def test_a_stack_with_a_second_encoder_answers_as_it_did(stored):
    found = pairlab.load(stored / "runs/stack-second", "cpu").predict(PAIRS)
    np.testing.assert_allclose(numbers(found), numbers(read_json(stored / "expected_stack.json")), atol=1e-4)


def test_an_index_opens_whole_and_takes_new_records(stored):
    index = pairlab.Index.open(stored / "index", bi_model_name_or_path=stored / "tiny", max_vetoed=0)
    kept = index.store.read()
    records = kept.records
    assert [list(record.fields) for record in records] == [[row["title"], row["body"]] for row in TICKETS]
    again = index.encode(records)  # what is stored must stay comparable with what is computed now
    np.testing.assert_allclose(kept.vectors, again, atol=1e-5)
    assert index.add([{"id": "new", "title": "Mail is slow", "body": ""}]) == 1
    assert list(index.query([TICKETS[1] | {"id": "x"}], top_k=1)["id_2"]) == [TICKETS[1]["id"]]


def test_it_can_be_reported_on_and_trained_further(stored, tmp_path):
    (task,) = report(tmp_path / "report", [stored / "runs/crobi", stored / "runs/bi"])
    assert task["systems"][0]["mean"]["accuracy"] == results(stored / "runs/crobi")["test_accuracy"]
    files = {f"{split}_file": SAMPLES / "pairs_test.csv" for split in ("train", "test")}
    folder = run("glue_pairs", tmp_path / "more", model_name_or_path=stored / "runs/crobi", **files)
    assert len(read_predictions(folder, "test")) == 60
