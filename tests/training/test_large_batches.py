"""Accumulation, the gradient cache and two real processes each equal one large batch."""

import numpy as np
import pytest

from pairlab.runs.files import read_predictions
from tests.helpers import STEADY_CASES, largest_difference, read_json, results, run_case
from tests.launching import in_two_processes
from tests.training.launched import run_jobs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def two_processes(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    halves = {"per_device_train_batch_size": 8, "per_device_eval_batch_size": 4}
    jobs = [(script, folder / name, flags | halves) for name, (script, flags) in cases.items()]
    jobs.append((cases["weighted"][0], folder / "cached", cases["weighted"][1] | halves | {"gradient_cache": 5}))
    in_two_processes(run_jobs, jobs)
    return folder


@pytest.mark.parametrize("name", ["crobi", "cross", "smart", "tsdae"])
@pytest.mark.parametrize("rows", [48, 42])
def test_accumulation(cases, tmp_path, name, rows):
    large = run_case(cases, name, tmp_path / "large", max_train_samples=rows)
    small = {"per_device_train_batch_size": 4, "max_train_samples": rows}
    assert (
        largest_difference(large, run_case(cases, name, tmp_path / "a", gradient_accumulation_steps=4, **small)) < 1e-5
    )
    assert largest_difference(large, run_case(cases, name, tmp_path / "b", **small)) > 1e-3


@pytest.mark.parametrize("name", STEADY_CASES)
def test_two_processes(cases, two_processes, tmp_path, name):
    assert read_json(two_processes / name / "run.json")["distributed_type"] == "MULTI_CPU"
    large = run_case(cases, name, tmp_path / "large")
    assert largest_difference(large, two_processes / name) < 1e-5
    assert largest_difference(large, run_case(cases, name, tmp_path / "other", learning_rate=0.05)) > 1e-3
    if name == "weighted":
        assert largest_difference(large, two_processes / "cached") < 1e-5
    if name == "crobi":
        ours, theirs = (read_predictions(folder, "test") for folder in (two_processes / name, large))
        assert len(ours) == 37 and [record["id"] for record in ours] == [record["id"] for record in theirs]
        np.testing.assert_allclose(
            *([one["probabilities"]["paraphrase"] for one in side] for side in (ours, theirs)), 1e-4
        )


def test_accumulation_adds_no_negatives_and_the_log_says_so(cases, tmp_path):
    flags = {"weighting": False, "neighbour_weight": 0, "augmentations": "none", "corpus_negatives": 0}
    flags["per_device_train_batch_size"] = 4
    assert (
        results(run_case(cases, "weighted", tmp_path, gradient_accumulation_steps=4, **flags))["train_negatives"] == 3
    )
