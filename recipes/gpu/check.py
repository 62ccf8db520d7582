"""Run the tests that need a GPU and a short speed benchmark with random weights, and write their results to one file.

Usage: check.py RESULT.json. Nothing is downloaded.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import torch

from pairlab.runtime import hardware
from recipes.processes import ROOT

ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
TRAINING_PAIRS, TEST_PAIRS = 3668, 1725  # as many as MRPC has


def run_module(*arguments: object, check: bool = True) -> None:
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, cwd=ROOT, env=os.environ | ENVIRONMENT, check=check)


def run_tests(scratch: Path) -> dict[str, Any]:
    """Count the cases of each test that passed, and name those that did not."""
    report = scratch / "tests.xml"
    run_module("pytest", "tests/gpu", "--numprocesses=4", "--dist=loadgroup", f"--junitxml={report}", check=False)
    passed: dict[str, int] = defaultdict(int)
    failed = []
    for case in ElementTree.parse(report).iter("testcase"):
        name = case.attrib["name"]
        if any(child.tag in ("failure", "error", "skipped") for child in case):
            failed.append(name)
        else:
            passed[name.partition("[")[0]] += 1
    return {"passed": dict(sorted(passed.items())), "failed": failed}


def run_benchmark(scratch: Path) -> Iterator[tuple[str, Any]]:
    """Race encoders of the paper's sizes, as the recipes in recipes/speed/ do. Training is in bf16."""
    inputs, run = scratch / "random", scratch / "random-large-cross"
    run_module("recipes.speed.stand_ins", inputs)
    large, base, data = inputs / "random-large", inputs / "random-base", ["--data_dir", inputs / "data"]
    one_step = ["--model", "cross", "--model_name_or_path", large, "--max_steps", 1, "--output_dir", run]
    run_module("run_glue_pairs", "--task_name", "mrpc", *data, *one_step)
    races: dict[str, tuple[Path, list[object]]] = {
        "cross": (large, ["--rows", TRAINING_PAIRS, "--bf16"]),
        "crobi": (large, ["--rows", TRAINING_PAIRS, "--bf16", "--second_model", base]),
        "weighted": (base, ["--rows", TRAINING_PAIRS, "--bf16", "--second_model", base]),
        "predict": (run, ["--rows", TEST_PAIRS]),
        "embed": (base, ["--rows", TEST_PAIRS]),
    }
    for race, (model, flags) in races.items():
        result = scratch / f"{race}.json"
        run_module("recipes.speed.race", race, model, result, *data, *flags)
        yield race, json.loads(result.read_text())


def require_gpu() -> None:
    if not torch.cuda.is_available():
        raise SystemExit(f"torch {torch.__version__} finds no CUDA GPU. See docs/gpu.md.")


def describe_machine() -> dict[str, Any]:
    libraries = ("torch", "transformers", "accelerate", "peft")
    return {
        "hardware": hardware(torch.device("cuda" if torch.cuda.is_available() else "cpu")),
        "cards": torch.cuda.device_count(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in libraries}},
    }


def main(argv: Sequence[str]) -> None:
    require_gpu()
    start, result_file = time.monotonic(), Path(argv[0])
    result_file.parent.mkdir(parents=True, exist_ok=True)
    result = describe_machine()

    def save() -> None:
        result["seconds"] = round(time.monotonic() - start)
        result_file.write_text(json.dumps(result, indent=1) + "\n")

    with tempfile.TemporaryDirectory() as scratch:
        result |= {"tests": run_tests(Path(scratch)), "speed": {}}
        save()
        for race, figures in run_benchmark(Path(scratch)):
            result["speed"][race] = figures
            save()
    print(f"Wrote {result_file}.")
    if result["tests"]["failed"]:
        raise SystemExit(f"{len(result['tests']['failed'])} tests did not pass.")


if __name__ == "__main__":
    main(sys.argv[1:])
