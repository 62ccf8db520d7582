"""Running the scripts in this process or another, and reading what they wrote."""

import csv
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import load_file

from data_utils.formats.tables import read_table
from pairlab.parsing import read_flags

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "data_utils" / "samples"
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not beside this checkout")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

# Plain SGD shows an error in a gradient's scale, which Adam and clipping would hide.
PLAIN_SGD = {"optim": "sgd", "max_grad_norm": 0, "learning_rate": 0.1, "warmup_steps": 0, "eval_strategy": "no"}
STEADY_CASES = ("crobi", "cross", "smart", "weighted", "simcse", "tsdae")  # of the `cases` fixture


def as_flags(settings):
    flags = []
    for name, value in settings.items():
        if value is not None:
            flags += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
    return flags


def run(script, output_dir, **settings):
    """Run `run_<script>.py` in this process, on the CPU. A mistake raises."""
    defaults = {"output_dir": output_dir, "disable_tqdm": True, "use_cpu": True, "num_train_epochs": 1}
    importlib.import_module(f"run_{script}").main(as_flags(defaults | settings))
    return Path(output_dir)


def run_case(cases, name, folder, **changes):
    return run(cases[name][0], folder, **cases[name][1] | changes)


def python(*arguments, cwd=ROOT, check=True, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert not check or done.returncode == 0, done.stderr[-3000:]
    return done


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def results(folder):
    return read_json(folder / "all_results.json")


def sample_rows(name):
    with (SAMPLES / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tagged_reviews():
    """Texts with one to three tags: their sentiment, `long`, and `comma`."""
    tagged = []
    for row in sample_rows("reviews_en.csv")[:60]:
        text = row["text"]
        tags = {row["label"]: True, "long": len(text) > 60, "comma": "," in text}
        tagged.append((text, "; ".join(name for name, given in tags.items() if given)))
    return tagged


def write_csv(path, rows, **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def weights(folder):
    return load_file(folder / "model.safetensors")


def largest_difference(first, second):
    ours, theirs = weights(first), weights(second)
    assert ours.keys() == theirs.keys()
    return max((ours[name] - theirs[name]).abs().max().item() for name in ours if ours[name].numel())


def gradients(model, batch, seed=0):
    """The loss, and the gradient of each weight that has one."""
    model.zero_grad()
    torch.manual_seed(seed)
    loss = model(**batch).loss
    loss.backward()
    return loss.detach(), {name: one.grad.clone() for name, one in model.named_parameters() if one.grad is not None}


def write_run(folder, answers, seed=1, task=None, method="cross", positive=None, split="test", **arguments):
    """A run folder without a model. `answers` are records, or pairs of a label and probabilities or a score."""
    records = []
    for number, answer in enumerate(answers):
        if not isinstance(answer, dict):
            label, guess = answer
            answer = {"id": str(number), "texts": [f"text {number}", "other"], "label": label, "prediction": guess}
            if isinstance(guess, dict):
                answer |= {"prediction": max(guess, key=guess.get), "probabilities": guess}
        records.append(answer)
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "run.json": {"format_version": 1, "method": method, "task": task, "seed": seed, "arguments": arguments},
        "all_results.json": {},
        "config.json": {"positive_label": positive},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / f"predictions_{split}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


def report(output_dir, runs, *flags):
    """Run `run_report.py` in this process, and return its tasks."""
    flags = ["--output_dir", output_dir, "--resamples", 500, *flags]
    importlib.import_module("run_report").main(list(map(str, [*runs, *flags])))
    return read_json(output_dir / "report.json")["tasks"]


class Parsed(Exception):
    """Stops a script once its flags are read."""


def parse_only(script, words):
    """Check that the module `script` accepts a command line, and stop it before it reads any data."""

    def read_and_stop(kinds, argv, description=None, methods=None):
        flags = read_flags(kinds, argv, description, methods)
        for kind in kinds:
            flags.build(kind)
        raise Parsed

    def parse_and_stop(*args, **keywords):
        parse(*args, **keywords)
        raise Parsed

    name, stand_in = "read_flags", read_and_stop
    if not hasattr(script, name):
        name, stand_in, parse = "parse_arguments", parse_and_stop, script.parse_arguments
    with patch.object(script, name, stand_in), pytest.raises(Parsed):
        script.main(words)


def command(script, **settings):
    """Run `run_<script>.py` in this process with just these flags."""
    importlib.import_module(f"run_{script}").main(as_flags(settings))


def table(path):
    """The rows of a file of any form, as dicts of strings."""
    read = read_table(path, keep_blank_rows=True)
    return [dict(zip(read.columns, cells, strict=True)) for _, cells in read.records]
