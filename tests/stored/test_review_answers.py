"""The answers that a review page has kept go on counting."""

import tarfile
from pathlib import Path

import pytest

from tests.helpers import ROOT, command, table


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    for name in ("review_labels.tar.xz", "review_pairs.tar.xz"):  # which have the same sheet
        with tarfile.open(ROOT / "tests/fixtures" / name) as archive:
            archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_stored_labels_reach_the_output(tiny):
    flags = {"model_name_or_path": tiny.bert, "vector_cache_dir": "cache", "use_cpu": True}
    command("label", input_file="sheet.csv", output_file="labelled.csv", **flags)
    assert [row["label"] for row in table("labelled.csv")] == ["other", "", "room", "", "food", "?"]


def test_stored_labels_find_their_rows_by_id(tiny):
    with tarfile.open(ROOT / "tests/fixtures/review_ids.tar.xz") as archive:
        archive.extractall(filter="data")
    header, *lines = Path("sheet.csv").read_text().splitlines()
    Path("sheet.csv").write_text("\n".join([header, *reversed(lines)]))
    flags = {"model_name_or_path": tiny.bert, "vector_cache_dir": "cache", "use_cpu": True}
    command("label", input_file="sheet.csv", output_file="labelled.csv", **flags)
    assert [row["label"] for row in table("labelled.csv")] == ["?", "food", "", "room", "", "other"]


def test_stored_verdicts_reach_a_review_sheet(tiny):
    flags = {"text_columns": "text", "bi_model_name_or_path": tiny.bert, "max_vetoed": 0}
    command("mine", input_file="sheet.csv", output_file="groups.csv", **flags)
    verdicts = [(row["id_1"], row["id_2"], row["verdict"]) for row in table("groups_review.csv")]
    assert verdicts == [("1", "2", "yes"), ("4", "5", "no"), ("3", "6", "?")]
