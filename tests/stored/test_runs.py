"""Runs that release 0.1 finished or left unfinished can be repeated, resumed and reported on."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from transformers import TrainingArguments

import pairlab
from tests.helpers import read_json
from tests.stored.release import STEPS_LEFT, STORED_RUNS, count_steps, run_script


def kept_files(folder):
    """The bytes of a run's weights, predictions and results."""
    patterns = ("model.safetensors", "predictions_*.jsonl", "all_results.json")
    return {path: path.read_bytes() for pattern in patterns for path in Path(folder).rglob(pattern)}


def outputs(folder):
    """The numbers that a run predicted for each split, or else some of its embeddings."""
    numbers = []
    for path in sorted(Path(folder).glob("predictions_*.jsonl")):
        for line in path.read_text("utf-8").splitlines():
            record = json.loads(line)
            numbers += record.get("probabilities", {}).values() or [record["prediction"]]
    return numbers or pairlab.load(folder, "cpu").embed(["The shop opens at nine.", "Exports rose."])


def assert_repeats(name):
    before = kept_files(f"finished/{name}")
    assert count_steps(STORED_RUNS[name], f"finished/{name}") == 0
    assert before and kept_files(f"finished/{name}") == before


def assert_resumes(name):
    assert count_steps(STORED_RUNS[name], f"interrupted/{name}") == STEPS_LEFT[name]
    assert Path(f"interrupted/{name}/run.json").is_file()
    np.testing.assert_allclose(outputs(f"interrupted/{name}"), outputs(f"finished/{name}"), atol=1e-4)


@pytest.mark.parametrize("name", STORED_RUNS)
def test_a_finished_run_is_repeated_without_training(stored, name):
    assert_repeats(name)


@pytest.mark.parametrize("name", STORED_RUNS)
def test_an_interrupted_run_resumes_to_the_same_model(stored, name):
    assert_resumes(name)


@pytest.mark.parametrize("state", ["finished", "interrupted"])
def test_a_changed_flag_is_still_refused(stored, state):
    with pytest.raises(ValueError, match="--learning_rate was 0.02 and is now 0.5"):
        count_steps(f"{STORED_RUNS['crobi']} --learning_rate 0.5", f"{state}/crobi")


@pytest.mark.parametrize("check", [assert_repeats, assert_resumes])
def test_a_run_goes_on_after_a_flag_is_added(stored, check):
    for path in stored.glob("*/crobi/run*.json"):
        record = read_json(path)
        del record["arguments"]["lora_dropout"], record["arguments"]["adam_beta1"]  # one of ours, one of the Trainer's
        path.write_text(json.dumps(record))
    check("crobi")


@pytest.mark.parametrize("check", [assert_repeats, assert_resumes])
def test_a_run_goes_on_after_an_upstream_default_changes(stored, monkeypatch, check):
    fields = {field.name: field for field in dataclasses.fields(TrainingArguments)}
    monkeypatch.setattr(fields["max_grad_norm"], "default", 0.01)
    check("crobi")


@pytest.mark.parametrize(("name", "metric"), [("crobi", "accuracy"), ("chain", "accuracy"), ("folds", "spearman")])
def test_a_finished_run_is_reported_with_its_own_score(stored, name, metric):
    run_script(f"report finished/{name} --output_dir report --resamples 100")
    (task,) = read_json("report/report.json")["tasks"]
    expected = read_json(f"finished/{name}/all_results.json")[f"test_{metric}"]
    assert task["systems"][0]["mean"][metric] == pytest.approx(expected)


def test_an_interrupted_run_is_reported_once_it_is_resumed(stored):
    command = "report interrupted/crobi --output_dir report --resamples 100"
    with pytest.raises(ValueError, match="has not finished"):
        run_script(command)
    count_steps(STORED_RUNS["crobi"], "interrupted/crobi")
    run_script(command)
    (task,) = read_json("report/report.json")["tasks"]
    assert task["systems"][0]["mean"]["accuracy"] == read_json("finished/crobi/all_results.json")["test_accuracy"]
