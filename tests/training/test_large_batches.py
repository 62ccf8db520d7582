"""Accumulation, the gradient cache and two real processes each equal one large batch."""

import json
import socket

import numpy as np
import pytest
import torch

from modeling import CrobiForSequenceClassification, CrobiProcessor
from modeling.backbones import load_tokenizer
from pairlab.evaluation.records import read_predictions
from tests.helpers import PLAIN_SGD, ROOT, largest_difference, python, read_json, results, run

CASES = ("crobi", "cross", "smart", "weighted", "simcse", "tsdae")


@pytest.fixture(scope="module")
def cases(tiny, methods, tmp_path_factory):
    """Script and flags for models without dropout, with 16 rows in a step."""
    crobi = tmp_path_factory.mktemp("crobi")
    labels = {"id2label": {0: "not_paraphrase", 1: "paraphrase"}}
    torch.manual_seed(0)
    model = CrobiForSequenceClassification.from_backbones(
        tiny.steady, tiny.steady, feature_dropout=0.0, head_dropout=0.0, **labels
    )
    model.save_pretrained(crobi)
    CrobiProcessor(load_tokenizer(tiny.steady), load_tokenizer(tiny.steady)).save_pretrained(crobi)
    shared = PLAIN_SGD | {"model_name_or_path": tiny.steady, "per_device_train_batch_size": 16, "max_train_samples": 48}
    own = {
        "crobi": {"model_name_or_path": crobi, "bi_model_name_or_path": None, "max_predict_samples": 37},
        "weighted": {"noise_negatives": False, "temperature": 0.5, "corpus_negatives": 1.5},
        "simcse": {"max_train_samples": 16, "num_train_epochs": 2, "temperature": 0.5},
    }
    # Without dropout only the smoothness term is random, and at this step size it weighs next to nothing.
    own["smart"] = {"smart": True, "smart_noise": 1e-7, "smart_step_size": 1e-7}
    methods = methods | {"smart": methods["cross"]}
    return {name: (methods[name][0], methods[name][1] | shared | own.get(name, {})) for name in CASES}


def run_case(cases, name, folder, **changes):
    return run(cases[name][0], folder, **cases[name][1] | changes)


@pytest.fixture(scope="module")
def two_processes(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    halves = {"per_device_train_batch_size": 8, "per_device_eval_batch_size": 4}
    jobs = [(script, folder / name, flags | halves) for name, (script, flags) in cases.items()]
    jobs.append((cases["weighted"][0], folder / "cached", cases["weighted"][1] | halves | {"gradient_cache": 5}))
    (folder / "jobs.json").write_text(json.dumps(jobs, default=str))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    python(
        *("-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2),
        *("--main_process_ip", "127.0.0.1", "--main_process_port", port),
        *(ROOT / "tests/training/launched.py", folder / "jobs.json"),
        GLOO_SOCKET_IFNAME=socket.if_nameindex()[0][1],
        PYTHONPATH=ROOT,
        OMP_NUM_THREADS=1,
    )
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


@pytest.mark.parametrize("name", CASES)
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
    flags = {"weighting": False, "augmentations": "none", "corpus_negatives": 0, "per_device_train_batch_size": 4}
    assert (
        results(run_case(cases, "weighted", tmp_path, gradient_accumulation_steps=4, **flags))["train_negatives"] == 3
    )
