"""Stored runs on other people's models keep their answers. If this fails, mend the code, not the archives."""

import tarfile

import numpy as np
import pytest

import pairlab
from tests.helpers import ROOT, read_json


@pytest.mark.parametrize(("archive", "count"), [("backbones_0_1", 6), ("backbones_with_layers", 9)])
def test_each_run_answers_as_it_did(tmp_path, archive, count):
    with tarfile.open(ROOT / f"tests/fixtures/{archive}.tar.xz") as file:
        file.extractall(tmp_path, filter="data")
    runs = read_json(tmp_path / "expected.json")
    assert len(runs) == count
    for name, expected in runs.items():
        answers = pairlab.load(tmp_path / "runs" / name, "cpu", trust_remote_code=True).predict(expected["inputs"])
        assert np.ptp(expected["scores"]) > 1e-3, name
        np.testing.assert_allclose([one["score"] for one in answers], expected["scores"], atol=2e-5, err_msg=name)
