"""A repeated command says when the stored run was made by other code."""

import shutil

import pytest

from pairlab.runs import versions
from pairlab.runs.files import write_json
from tests.helpers import ROOT, read_json


@pytest.fixture
def edit_model_code(tmp_path, monkeypatch):
    def edit():
        for package in versions.PACKAGES:
            shutil.copytree(ROOT / package, tmp_path / "clone" / package, ignore=shutil.ignore_patterns("*.pyc"))
        with (tmp_path / "clone/modeling/modeling_lexical.py").open("a") as file:
            file.write("SCALE = 2\n")
        monkeypatch.setattr(versions, "ROOT", tmp_path / "clone")
        versions.code_version.cache_clear()

    yield edit
    versions.code_version.cache_clear()


def test_changed_code_is_named_and_the_run_is_kept(train, tmp_path, caplog, edit_model_code):
    record = read_json(train("lexical", tmp_path / "run") / "run.json")
    train("lexical", tmp_path / "run")
    assert "other code" not in caplog.text
    edit_model_code()
    train("lexical", tmp_path / "run")
    assert f"were made by other code ({record['versions']['code']}, and now" in caplog.text
    assert read_json(tmp_path / "run/run.json") == record


def test_a_run_without_a_version_of_its_code_opens(train, trained, tmp_path, caplog):
    folder = shutil.copytree(trained("lexical"), tmp_path / "run")
    record = read_json(folder / "run.json")
    del record["versions"]["code"]
    write_json(folder / "run.json", record)
    train("lexical", folder)
    assert "an earlier pairlab" in caplog.text
