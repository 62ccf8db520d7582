"""`--help` is short and true."""

import importlib
import re
import shlex

import pytest

from pairlab import cli
from tests.helpers import parse_only, python, read_json, run

SLOW_IMPORTS = {"torch", "transformers", "datasets", "sklearn", "scipy", "pandas", "matplotlib"}
TRAINING = ["glue-pairs", "str", "classification", "contrastive-pretrain"]


def script_of(command):
    return importlib.import_module(f"run_{command.replace('-', '_')}")


def help_of(command, capsys, flag="--help"):
    with pytest.raises(SystemExit) as stop:
        script_of(command).main([flag])
    assert stop.value.code == 0
    return capsys.readouterr().out


def test_the_list_of_commands_waits_for_no_large_library():
    done = python("-X", "importtime", "-m", "pairlab", "--help")
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.M))
    assert "pairlab" in imported
    assert not imported & SLOW_IMPORTS


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_help_is_short(command, capsys):
    text = help_of(command, capsys)
    assert ("--port" if command == "serve" else "--output_") in text
    assert len(text.splitlines()) < 200


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_help_has_examples_that_parse(command, capsys):
    examples = re.findall(rf"(?:^  |Example: )pairlab {command} (.*)", help_of(command, capsys), re.M)
    assert examples
    for example in examples:
        parse_only(script_of(command), shlex.split(example))


@pytest.mark.parametrize("command", TRAINING)
def test_the_trainer_s_flags_are_behind_help_all(command, capsys):
    short, full = help_of(command, capsys), help_of(command, capsys, "--help-all")
    assert "--adam_beta1" in full and "--adam_beta1" not in short
    assert set(re.findall(r"--\w+", short)) <= set(re.findall(r"--\w+", full))


@pytest.mark.parametrize("method", ["crobi", "stack", "metric_mlp", "crnn", "tsdae"])
def test_the_defaults_in_the_help_are_those_of_a_run(methods, tmp_path, capsys, method):
    script, flags = methods[method]
    names = ("learning_rate", "per_device_train_batch_size", "num_train_epochs", "warmup_steps")
    text = " ".join(help_of(script, capsys).split())
    used = read_json(run(script, tmp_path, **flags | dict.fromkeys(names), max_steps=1) / "run.json")["arguments"]
    for name in names:
        usual, *others = re.search(rf"--{name} [NX] .*?Default: (.*?)\. ", text)[1].split("; ")
        by_method = {entry.split(" for ")[1]: entry.split(" for ")[0] for entry in others}
        assert float(by_method.get(method, usual)) == used[name], name
