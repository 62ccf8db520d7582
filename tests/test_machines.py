"""multi_node.yaml with two real launchers, which share no working folder, output folder or cache."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pairlab.runs.checkpoints import latest_checkpoint
from pairlab.runs.files import read_predictions
from recipes.smoke_inputs import write_tasks
from tests.helpers import (
    ROOT,
    SAMPLES,
    STEADY_CASES,
    as_flags,
    command,
    largest_difference,
    read_json,
    results,
    run,
    sample_rows,
    table,
    write_csv,
)
from tests.launching import Machines
from tests.scripts.test_every_model import assert_reloads, numbers

pytestmark = pytest.mark.slow

LAUNCHED = ROOT / "tests/training/launched.py"
HALVES = {"per_device_train_batch_size": 8, "per_device_eval_batch_size": 4}


@pytest.fixture
def machines(tmp_path):
    return Machines(tmp_path)


@pytest.fixture
def chain(cases, tmp_path):
    """Flags for an intermediate task, and a final one whose best weights are not its last."""
    write_tasks(tmp_path / "data")
    flags = {"intermediate_tasks": "paws", "intermediate_epochs": 1, "intermediate_max_train_samples": 16}
    flags |= {"data_dir": tmp_path / "data", "num_train_epochs": 3, "eval_strategy": "epoch", "max_eval_samples": 16}
    return cases["crobi"][1] | flags | {"metric_for_best_model": "loss"}


def jobs_file(machines, jobs):
    path = machines.folders[0].with_name("jobs.json")
    path.write_text(json.dumps(jobs, default=str))
    return path


def files_of_the_second(machines):
    """What the second machine is left with, beside its caches and temporary files."""
    folder = machines.folders[1]
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return [path for path in paths if path.parts[0] not in ("hf", "tmp")]


def assert_same_run(ours, theirs):
    assert read_json(ours / "run.json")["processes"] == 2
    assert largest_difference(ours, theirs) < 1e-5
    np.testing.assert_allclose(*(numbers(read_predictions(one, "test")) for one in (ours, theirs)), atol=1e-5)


def test_a_chain_gives_one_large_batch_resumes_and_is_found_finished(machines, chain, tmp_path):
    flags = chain | HALVES | {"keep_checkpoints": True, "save_total_limit": 0}
    resumed = flags | {"resume_from_checkpoint": "out/checkpoint-3", "intermediate_dir": "out/stages"}
    jobs = [("glue_pairs", "out", flags), ("glue_pairs", "resumed", resumed), ("glue_pairs", "out", flags)]
    ended = machines.complete(LAUNCHED, jobs_file(machines, jobs))
    ours = machines.folders[0] / "out"
    assert results(ours)["kept_step"] < results(ours)["train_steps"]
    assert_same_run(ours, run("glue_pairs", tmp_path / "one", **chain))
    assert (ours / "checkpoint-3/rng_state_1.pth").is_file()
    assert results(ours.with_name("resumed"))["train_loss"] == pytest.approx(results(ours)["train_loss"])
    assert ["out already holds this run" in one.output for one in ended] == [True, True]
    assert files_of_the_second(machines) == []


@pytest.mark.exhaustive
def test_each_kind_of_training(machines, cases, methods, trained, tmp_path):
    own_caches = {"weighted": {"guide_cache_dir": None}, "fewshot": {"vector_cache_dir": None}}
    steady = {name: cases[name] for name in STEADY_CASES}
    steady["student"] = ("glue_pairs", cases["crobi"][1] | {"teacher": trained("cross"), "altered_copies": 0})
    validated = {"eval_strategy": "epoch", "num_train_epochs": 2}
    steady["lora"] = ("glue_pairs", cases["crobi"][1] | validated | {"use_peft": True, "lora_dropout": 0})
    others = {name: methods[name] for name in ("stack", "metric_mlp", "fewshot")}
    others["folds"] = ("str", methods["regressor"][1] | {"folds": 2})
    others["control"] = ("classification", methods["encoder"][1] | {"model_name_or_path": trained("weighted")})
    jobs = [(script, name, flags | HALVES | own_caches.get(name, {})) for name, (script, flags) in steady.items()]
    jobs += [(script, name, flags | own_caches.get(name, {})) for name, (script, flags) in others.items()]
    machines.complete(LAUNCHED, jobs_file(machines, jobs))

    first = machines.folders[0]
    for name, (script, flags) in steady.items():
        cache = {"teacher_cache_dir": tmp_path / "teacher"} if name == "student" else {}
        assert largest_difference(first / name, run(script, tmp_path / name, **flags | cache)) < 1e-5, name
    for name in others:
        assert_reloads(first / name, batch_sizes=[32])
    assert len(read_predictions(first / "folds", "folds")) == 40
    assert (first / "control/control/run.json").is_file()
    for folder in machines.folders:
        assert {path.name.split("-")[0] for path in folder.glob("hf/pairlab/*.npy")} == {"guide", "teacher"}
    assert files_of_the_second(machines) == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("killed", [0, 1])
def test_a_run_resumes_after_one_launcher_is_killed(machines, chain, methods, killed):
    """With dropout and Adam, whose state must reach the second machine. That one comes back with an empty disk."""
    flags = chain | HALVES | {name: methods["crobi"][1][name] for name in methods["crobi"][1] if "name_or" in name}
    flags |= {"optim": None, "learning_rate": 1e-3, "save_steps": 2, "load_best_model_at_end": bool(killed)}
    jobs = jobs_file(machines, [("glue_pairs", "out", flags), ("glue_pairs", "unbroken", flags)])
    ended = machines.launch(LAUNCHED, jobs, killed, 5)
    assert ended[killed].status == -signal.SIGKILL
    assert ended[1 - killed].status > 0
    assert "error: A machine has stopped" in ended[1 - killed].output
    first = machines.folders[0]
    assert latest_checkpoint(first / "out").name == "checkpoint-4"

    shutil.rmtree(machines.folders[1] / "out")
    assert "Resuming from out/checkpoint-4" in machines.complete(LAUNCHED, jobs)[1].output
    assert largest_difference(first / "out", first / "unbroken") == 0
    assert read_predictions(first / "out", "test") == read_predictions(first / "unbroken", "test")


def assert_refused_on_both(ended, message):
    for one in ended:
        assert one.status > 0
        assert message in one.output.partition("error: ")[2].partition("\n")[0], one.output


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("no data", "train.csv"),
        ("other data", "The machines differ in the train data"),
        ("other model", "The machines differ in the weights of --model_name_or_path"),
        ("fsdp", "need --output_dir on a disk that all machines share"),
    ],
)
def test_what_would_hang_or_diverge_is_refused_on_both(machines, tiny, monkeypatch, mistake, message):
    rows = [(row["sentence1"], row["sentence2"], row["label"]) for row in sample_rows("pairs_test.csv")]
    for rank, folder in enumerate(machines.folders):
        own = mistake if rank else None
        shutil.copytree(tiny.steady if own == "other model" else tiny.bert, folder / "model")
        if own != "no data":
            write_csv(folder / "train.csv", [("sentence1", "sentence2", "label"), *rows[own == "other data" :]])
    if mistake == "fsdp":
        monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    flags = {"model": "cross", "model_name_or_path": "model", "train_file": "train.csv", "output_dir": "out"}
    assert_refused_on_both(machines.launch(ROOT / "run_glue_pairs.py", *as_flags(flags), "--use_cpu"), message)


@pytest.mark.parametrize(
    ("launch", "is_refused"),
    [("--num_machines 2 --machine_rank 1 --main_process_ip localhost --main_process_port 29500", True), ("", False)],
)
def test_machines_that_accelerate_would_leave_apart_are_refused(tmp_path, launch, is_refused):
    script = tmp_path / "job.py"
    script.write_text("from pairlab import cli\ncli.run(lambda _: print('the job has run'))")
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--cpu", "--num_processes", "2", *launch.split()]
    ended = subprocess.run([*launcher, script], capture_output=True, text=True, check=False)
    assert ("does not join the machines" in ended.stderr) == is_refused
    assert ("the job has run" in ended.stdout) == (ended.returncode == 0) == (not is_refused)


@pytest.mark.exhaustive
@pytest.mark.parametrize("job", ["predict", "mine", "index", "label"])
def test_a_command_gives_the_output_of_one_process(machines, trained, tiny, tmp_path, monkeypatch, job):
    """Each machine has a copy of the model, and only the first has the input."""
    mining = {"bi_model_name_or_path": "model", "max_vetoed": 0, "top_k": 1, "batch_size": 5}
    script, flags = {
        "predict": ("predict", {"model_name_or_path": "model", "batch_size": 5}),
        "mine": ("mine", mining),
        "index": ("mine", mining | {"index_dir": "index"}),
        "label": ("label", {"model_name_or_path": "model", "output_dir": "fitted", "vector_cache_dir": "vectors"}),
    }[job]
    flags |= {"input_file": "in.csv", "output_file": "out.csv"}
    rows = pd.read_csv(SAMPLES / ("pairs_test.csv" if job == "predict" else "reviews_en.csv"))
    rows.loc[20:, "label"] = None
    first, alone = machines.folders[0], tmp_path / "alone"
    for folder in (*machines.folders, alone):
        shutil.copytree(trained("cross") if job == "predict" else tiny.bert, folder / "model")
    for folder in (first, alone):
        rows.to_csv(folder / "in.csv", index=False)

    machines.complete(ROOT / f"run_{script}.py", *as_flags(flags))
    monkeypatch.chdir(alone)
    command(script, **flags)
    assert {path.name: table(path) for path in first.glob("*.csv")} == {
        path.name: table(path) for path in alone.glob("*.csv")
    }
    assert {path.parts[0] for path in files_of_the_second(machines)} == {"model"}


@pytest.mark.exhaustive
def test_another_model_of_the_same_name_does_not_predict(machines, trained):
    for folder, method in zip(machines.folders, ("cross", "crobi"), strict=True):
        shutil.copytree(trained(method), folder / "model")
    flags = {"model_name_or_path": "model", "input_file": SAMPLES / "pairs_test.csv", "output_file": "out.csv"}
    assert_refused_on_both(machines.launch(ROOT / "run_predict.py", *as_flags(flags)), "not the model of machine 0")
    assert not (machines.folders[0] / "out.csv").exists()
