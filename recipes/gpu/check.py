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
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import torch

from recipes.processes import ROOT

ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
BENCHMARK_PAIRS = 960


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


def run_benchmark(scratch: Path) -> dict[str, Any]:
    """Train encoders of the paper's sizes in bf16, as recipes/speed/training.sh does."""
    inputs = scratch / "random"
    run_module("recipes.speed.stand_ins", inputs)
    results = {}
    for job in ("cross", "crobi"):
        result = scratch / f"{job}.json"
        flags = ["--data_dir", inputs / "data", "--rows", BENCHMARK_PAIRS, "--bf16"]
        if job == "crobi":
            flags += ["--second_model", inputs / "random-base"]
        run_module("recipes.speed.race", job, inputs / "random-large", result, *flags)
        results[job] = json.loads(result.read_text())
    return results


def main(argv: Sequence[str]) -> None:
    if not torch.cuda.is_available():
        raise SystemExit(f"torch {torch.__version__} finds no CUDA GPU. See docs/gpu.md.")
    start, result_file = time.monotonic(), Path(argv[0])
    result_file.parent.mkdir(parents=True, exist_ok=True)
    libraries = ("torch", "transformers", "accelerate", "peft")
    result: dict[str, Any] = {
        "hardware": torch.cuda.get_device_name(),
        "cards": torch.cuda.device_count(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in libraries}},
    }
    with tempfile.TemporaryDirectory() as scratch:
        for part, measure in (("tests", run_tests), ("speed", run_benchmark)):
            result[part] = measure(Path(scratch))
            result["seconds"] = round(time.monotonic() - start)
            result_file.write_text(json.dumps(result, indent=1) + "\n")
    print(f"Wrote {result_file}.")
    if result["tests"]["failed"]:
        raise SystemExit(f"{len(result['tests']['failed'])} tests did not pass.")


if __name__ == "__main__":
    main(sys.argv[1:])
