"""The answers that a review page has kept go on counting."""

import tarfile

from tests.helpers import ROOT, command, table


def test_stored_labels_reach_the_output(tiny, tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/fixtures/review_labels.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    flags = {"model_name_or_path": tiny.bert, "vector_cache_dir": "cache", "use_cpu": True}
    command("label", input_file="sheet.csv", output_file="labelled.csv", **flags)
    assert [row["label"] for row in table("labelled.csv")] == ["other", "", "room", "", "food", "?"]
