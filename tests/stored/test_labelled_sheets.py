"""Sheets that `pairlab label` has written, and the models beside them, go on working."""

import tarfile
from pathlib import Path

import pytest

import pairlab
from tests.fixtures.make_labelled_sheets import CLASSES, CLASSIFIER, ROWS, SHEETS
from tests.helpers import ROOT, read_json, run, table


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests" / "fixtures").glob("labelled_sheets_*.tar.xz")))
def stored(request, tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests" / "fixtures" / request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", SHEETS)
def test_a_stored_sheet_goes_into_the_next_round_with_its_edits(stored, name):
    rows = table(name)
    rows[12]["label"] = "-ve"
    rows[13]["final_label"] = "other"
    flags = {"model_name_or_path": "tiny", "vector_cache_dir": "cache", "use_cpu": True}
    for sheet, typed in ((name, []), (rows, ["-ve", "other"])):
        found = pairlab.label(sheet, **flags)
        given = found[found["label_source"] == "given"]
        assert list(given["final_label"]) == [*CLASSES * 6, *typed]
        assert list(found["title"]) == [title for title, _, _ in ROWS]


@pytest.mark.parametrize("name", ["model", "classifier"])
def test_a_stored_model_reads_the_columns_that_it_was_trained_on(stored, name):
    answers = pairlab.load(name, "cpu").predict(Path("sheet.csv"))
    for answer, expected in zip(answers, read_json("expected.json")[name], strict=True):
        assert answer["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-5)


def test_a_stored_model_is_replaced_by_the_next_round_s(stored):
    rows = table("labelled.csv")
    rows[13]["label"] = "other"
    pairlab.label(rows, model_name_or_path="tiny", vector_cache_dir="cache", output_dir="model")
    assert pairlab.load("model").classes == [*CLASSES, "other"]


def test_a_run_on_two_columns_with_a_blank_row_is_repeated_without_training(stored):
    before = Path("classifier/model.safetensors").stat().st_mtime_ns
    run("classification", "classifier", **CLASSIFIER)
    assert Path("classifier/model.safetensors").stat().st_mtime_ns == before
