import tarfile

import pytest

from tests.stored.release import RUNS_FILE


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Work in a fresh copy of the release's inputs and runs."""
    with tarfile.open(RUNS_FILE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path
