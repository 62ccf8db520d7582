"""What commands say when they cannot go on, and what a first run prints."""

import importlib
import os
import re
import shutil
import subprocess

import pytest
import torch

import pairlab
from pairlab import cli, runtime
from pairlab.errors import UsageError
from tests.helpers import ROOT, SAMPLES, report, run, write_csv

SCRIPTS = [name.replace("-", "_") for name in cli.COMMANDS]


@pytest.fixture
def fail(monkeypatch, capsys):
    """`fail(script, *words)` runs a command that must fail, and returns its status and its last line."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(runtime, "tune_process", lambda: None)

    def run_script(script, *words):
        with pytest.raises(SystemExit) as stop:
            cli.run(importlib.import_module(f"run_{script}").main, list(map(str, words)))
        return stop.value.code, capsys.readouterr().err.splitlines()[-1]

    return run_script


@pytest.mark.parametrize("place", ["file/out", "file", "x" * 300])
@pytest.mark.parametrize("script", sorted(set(SCRIPTS) - {"predict", "mine", "serve"}))
def test_an_unwritable_output_dir_is_found_before_any_input_is_read(fail, tmp_path, script, place):
    (tmp_path / "file").touch()
    first = {"sweep": ["str"], "report": ["no runs"]}.get(script, ["--model_name_or_path", tmp_path / "no model"])
    status, message = fail(script, *first, "--output_dir", tmp_path / place)
    assert status == 2
    assert re.fullmatch("error: Cannot write to .*. Name another --output_dir.", message)
    assert os.listdir(tmp_path) == ["file"]  # noqa: PTH208


def test_python_finds_an_unwritable_output_dir_first_too(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Cannot write to"):
        pairlab.train_pairs("no such file.csv", tmp_path / "file" / "out")


@pytest.mark.parametrize(
    "exhaust", [lambda: bytearray(2**60), lambda: torch.empty(2**58), torch.OutOfMemoryError("CUDA out of memory.")]
)
@pytest.mark.parametrize("script", SCRIPTS)
def test_running_out_of_memory_is_explained_with_the_command_s_own_flags(fail, monkeypatch, capsys, script, exhaust):
    module = importlib.import_module(f"run_{script}")
    with pytest.raises(SystemExit):
        module.main(["--help-all"])
    flags = set(re.findall(r"--\w+", capsys.readouterr().out))

    def first_step(*_, **__):
        raise exhaust if isinstance(exhaust, Exception) else exhaust()

    monkeypatch.setattr(module, "parse_arguments" if hasattr(module, "parse_arguments") else "read_flags", first_step)
    status, message = fail(script)
    assert status == 1
    assert "out of memory" in message.lower()
    assert set(re.findall(r"--\w+", message)) <= flags


@pytest.mark.parametrize("disable_tqdm", [True, False])
def test_training_prints_sentences_and_no_dicts(train, tmp_path, capsys, disable_tqdm):
    train("cross", tmp_path / "run", max_steps=2, logging_steps=1, disable_tqdm=disable_tqdm)
    printed = "".join(capsys.readouterr())
    assert "Step 1 of 2: loss 0." in printed
    assert re.search(r"Validation after step 2 of 2: loss [\d.]+, accuracy", printed)
    assert "{'" not in printed


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("crobi.split_pairs", ["nowhere/bq/pairs.csv", "out"]),
        ("fewshot.accuracy", ["nowhere", "sst2-16", "result.json"]),
        ("fewshot.rounds", ["nowhere", "sst2", "result.json"]),
        ("speed.startup", ["run", "nowhere", "result.json"]),
        ("serve.mining_scale", ["encoder", "nowhere", "10", "result.json"]),
    ],
)
def test_a_recipe_without_its_data_names_what_it_lacks(tmp_path, monkeypatch, capsys, script, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        importlib.import_module(f"recipes.{script}").main(words)
    assert stop.value.code == 2
    assert re.search("error: .*nowhere.*DATA_DIR", capsys.readouterr().err)


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(("target", "installed"), [("quickstart", "."), ("test", "'.[dev]'"), ("lint", "'.[dev]'")])
def test_make_installs_what_a_target_needs_and_shows_it(tmp_path, target, installed):
    for name in ("Makefile", "requirements.txt", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    plan = subprocess.run(["make", "-n", target], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    (command,) = [line for line in plan.splitlines() if "pip install" in line]
    assert command.split()[-1] == installed
    assert "--quiet" not in command


def test_a_semrel_report_marks_stand_ins_and_does_not_give_iitk_s_score_to_the_control(tiny, trained, tmp_path):
    lines = (SAMPLES / "reviews_en.csv").read_text("utf-8").splitlines()[1:13]
    rows = [(f"eng-{number}", f"{line}\n{lines[number - 1]}", number / 12) for number, line in enumerate(lines)]
    (tmp_path / "Track B/eng").mkdir(parents=True)
    write_csv(tmp_path / "Track B/eng/eng_test_with_labels.csv", [("PairID", "Text", "Score"), *rows])
    flags = {"track": "b", "language": "eng", "data_dir": tmp_path, "model": "bi", "frozen": True}
    encoders = {"after": trained("tsdae"), "before": tiny.roberta}
    runs = [run("str", tmp_path / name, model_name_or_path=encoder, **flags) for name, encoder in encoders.items()]
    after, before = report(tmp_path / "report", runs)[0]["systems"]
    assert after["published"]["source"] == "IITK"
    assert before["published"] is None
    assert after["stand_in"] == ["test"]
    assert "stand-in" in (runs[0] / "README.md").read_text("utf-8")
