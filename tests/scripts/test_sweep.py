"""`pairlab sweep`: the plan, the workers, and the choice by validation alone."""

import importlib
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from unittest.mock import Mock, patch

import pytest
from filelock import FileLock

import run_sweep
from pairlab import PairlabError, sweep
from pairlab.runs.files import write_json
from tests.helpers import ROOT, SAMPLES, as_flags, read_json


def trials_in_this_process():
    """Spare each run of a sweep the imports."""

    def start(trial, command, flags, variables):
        importlib.import_module(f"run_{command}").main(trial.words(flags))
        return Mock(poll=lambda: 0)

    return patch.object(sweep, "_start", start)


def test_the_grid_has_every_combination():
    settings = sweep.parse_grid(["learning-rate=1e-5,2e-5", "intermediate_tasks=mnli paws,rte"], {"intermediate_tasks"})
    assert len(settings) == 4
    assert settings[0].words == ["--learning_rate", "1e-5", "--intermediate_tasks", "mnli", "paws"]
    assert sweep.parse_grid(["model_name_or_path=../a/b"])[0].name == "model_name_or_path=.._a_b"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--grid lerning_rate=1", "Did you mean --learning_rate"),
        ("--grid learning_rate", "FLAG=VALUE"),
        ("--grid seed=1,2", "Use --seeds"),
        ("--metric acuracy", "Did you mean accuracy"),
        ("--check_data", "A sweep trains"),
        ("--seed 1", "--seeds in place of --seed"),
    ],
)
def test_a_mistake_shows_before_any_run(tmp_path, words, message):
    with pytest.raises(PairlabError, match=message):
        run_sweep.main(["glue-pairs", "--output_dir", str(tmp_path / "out"), *words.split()])
    assert not (tmp_path / "out").exists()


def test_each_visible_gpu_gets_a_worker(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    assert [one["CUDA_VISIBLE_DEVICES"] for one in sweep.worker_environments(None, use_cpu=False)] == ["5", "7"]
    assert sweep.worker_environments(None, use_cpu=True) == [{}]


def test_each_visible_amd_card_gets_a_worker(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.version.hip", "7.0")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "2,3")
    assert [one["HIP_VISIBLE_DEVICES"] for one in sweep.worker_environments(None, use_cpu=False)] == ["2", "3"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("prompt=it's", ["--prompt", "it's"]),
        ("prompt=query: ", ["--prompt", "query: "]),
        ("prompt='query: '", ["--prompt", "query: "]),
        ('prompt=5" disk', ["--prompt", '5" disk']),
        ("prompt=-x", ["--prompt=-x"]),
        ("train_file=C:\\data\\a.csv", ["--train_file", "C:\\data\\a.csv"]),
        ("text_columns=Ann's 'the body'", ["--text_columns", "Ann's", "the body"]),
    ],
)
def test_a_value_reaches_its_run_as_it_was_typed(entry, words):
    (setting,) = sweep.parse_grid([entry], {"text_columns"})
    assert setting.words == words


def test_the_best_setting_is_picked_by_validation_and_needs_all_its_seeds(tmp_path):
    trials = sweep.plan_trials(sweep.parse_grid(["x=a,b,c"]), [1, 2], tmp_path)
    for trial, validation in zip(trials, (0.6, 0.7, 0.9, 0.6, 0.7, None), strict=True):
        trial.status = int(validation is None)
        write_json(
            trial.folder / "all_results.json", {"eval_accuracy": validation, "test_accuracy": 1 - (validation or 0)}
        )
    ranking = sweep.rank(trials, sweep.COMMANDS["glue-pairs"], None)
    assert ranking.as_json()["best"] == {"x": "b"}
    assert ranking.describe(None).endswith("--x b")
    assert ranking.best.name == "x=b-seed1"


def test_a_config_file_holds_the_flags_of_the_sweep_and_of_its_runs(tmp_path):
    config = tmp_path / "sweep.yaml"
    config.write_text(f"output_dir: {tmp_path}\ntask_name: mrpc\ngrid: ['model=cross,bi']\nseeds: [1, 2]\n")
    words = ["glue-pairs", "--config", str(config), "--seeds", "3", "--max_steps", "5", "--grid", "num_layers=1,2"]
    command, args, flags = run_sweep.parse_sweep(words)
    assert (command.name, args.seeds, args.grid) == ("glue-pairs", [3], ["model=cross,bi", "num_layers=1,2"])
    assert flags == ["--task_name=mrpc", "--max_steps", "5"]
    with pytest.raises(PairlabError, match="begins with its command, one of: glue-pairs"):
        run_sweep.parse_sweep(["predict", *words[1:]])


@pytest.mark.slow
def test_a_sweep_survives_a_failed_run_and_skips_a_finished_one(tiny, tmp_path, capsys):
    flags = {"train_file": SAMPLES / "reviews_zh.csv", "model_name_or_path": tiny.bert, "max_steps": 2, "use_cpu": True}
    words = ["classification", *as_flags(flags), "--seeds", "3", "--output_dir", str(tmp_path), "--grid"]
    with pytest.raises(PairlabError, match="1 of 2 runs failed"):
        run_sweep.main([*words, "label_column=absent,label"])
    assert "Best by eval_macro_f1: --label_column label" in capsys.readouterr().out
    assert [system["name"] for system in read_json(tmp_path / "report/report.json")["tasks"][0]["systems"]] == [
        "label_column=label"
    ]
    assert read_json(tmp_path / "sweep.json")["failed"] == ["label_column=absent-seed3"]
    run_sweep.main([*words, "label_column=label"])
    assert "already holds this run" in (tmp_path / "logs/label_column=label-seed3.log").read_text()


def test_a_metric_that_the_data_does_not_give_stops_the_sweep_after_one_run(tiny, tmp_path):
    flags = {"train_file": SAMPLES / "reviews_en.csv", "model_name_or_path": tiny.bert, "max_steps": 1, "use_cpu": True}
    flags |= {"metric": "spearman", "seeds": [1, 2], "output_dir": tmp_path}
    with trials_in_this_process(), pytest.raises(PairlabError, match="no validation --metric spearman"):
        run_sweep.main(["classification", *as_flags(flags)])
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["default-seed1"]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="only POSIX tells a process that its parent has gone")
def test_a_killed_sweep_leaves_no_run_training(tiny, tmp_path):
    flags = {"train_file": SAMPLES / "reviews_en.csv", "model_name_or_path": tiny.bert, "max_steps": 10**7}
    words = [sys.executable, ROOT / "run_sweep.py", "classification", *as_flags(flags | {"output_dir": tmp_path})]
    folder = tmp_path / "runs" / "default-seed42"
    with subprocess.Popen([*words, "--use_cpu"], start_new_session=True) as process:
        try:
            while process.poll() is None and not (folder / "run_started.json").exists():
                time.sleep(0.1)
            process.kill()
            FileLock(folder / ".lock").acquire(timeout=120)  # which the run holds as long as it lives
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert (folder / "run_started.json").exists()
