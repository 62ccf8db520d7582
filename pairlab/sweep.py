"""Run a training command over seeds and a grid of flags, each run in a process of its own."""

import logging
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from pairlab.errors import UsageError
from pairlab.evaluation.summary import markdown_table
from pairlab.runs.files import RESULTS_FILE, read_json

logger = logging.getLogger(__name__)
Setting = Mapping[str, str]

# The metric that picks the best setting, unless --metric names another: the first of these that the runs have.
METRICS = {
    "glue-pairs": ("accuracy", "spearman"),
    "str": ("spearman",),
    "classification": ("micro_f1", "macro_f1", "spearman"),
    "contrastive-pretrain": ("loss",),
}
OWN_FLAGS = {"seed": "--seeds", "output_dir": "--output_dir"}
POLL_SECONDS = 0.2


def parse_grid(entries: Sequence[str]) -> list[Setting]:
    """List every combination of entries such as `learning_rate=1e-5,2e-5`."""
    grid: dict[str, list[str]] = {}
    for entry in entries:
        name, _, values = entry.partition("=")
        name = name.lstrip("-").replace("-", "_")
        if name in OWN_FLAGS:
            raise UsageError(f"--grid cannot vary {name}. Use {OWN_FLAGS[name]}.")
        if name in grid or not all(values.split(",")):
            raise UsageError(f"--grid takes each flag once, as FLAG=VALUE,VALUE, and got {entry!r}.")
        grid[name] = list(dict.fromkeys(values.split(",")))
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def setting_words(setting: Setting) -> list[str]:
    """Write a setting as flags. A value with spaces is several values, unless it is quoted or names a file."""
    words = []
    for name, value in setting.items():
        words += [f"--{name}", *([value] if Path(value).exists() else shlex.split(value))]
    return words


def setting_name(setting: Setting) -> str:
    """Name a setting so that the name can be a folder's."""
    parts = [name + "=" + re.sub(r"[^\w.+-]+", "_", value)[-60:] for name, value in setting.items()]
    return ",".join(parts) or "default"


@dataclass
class Trial:
    """One run of a sweep. `status` is its exit status, once it has ended."""

    setting: Setting
    seed: int
    sweep_folder: Path
    status: int | None = None

    @property
    def name(self) -> str:
        return f"{setting_name(self.setting)}-seed{self.seed}"

    @property
    def folder(self) -> Path:
        return self.sweep_folder / "runs" / self.name

    @property
    def log(self) -> Path:
        return self.sweep_folder / "logs" / f"{self.name}.log"

    def words(self, flags: Sequence[str]) -> list[str]:
        """Return all flags of this run."""
        return [*flags, *setting_words(self.setting), "--seed", str(self.seed), "--output_dir", str(self.folder)]


def plan_trials(settings: Sequence[Setting], seeds: Sequence[int], folder: Path) -> list[Trial]:
    """List the runs, seed by seed, so that every setting has a result early."""
    if len(set(map(setting_name, settings))) < len(settings):
        raise UsageError("Two values of --grid give the same folder name. Make their last 60 letters differ.")
    return [Trial(setting, seed, folder) for seed in dict.fromkeys(seeds) for setting in settings]


def worker_environments(parallel: int | None, use_cpu: bool) -> list[dict[str, str]]:
    """Return the variables of each run that may go on at once: one for each visible GPU, and else one in all."""
    import torch

    count = 0 if use_cpu else torch.cuda.device_count()
    if count:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
        return [{"CUDA_VISIBLE_DEVICES": visible[worker % count]} for worker in range(parallel or count)]
    if (parallel or 1) == 1:
        return [{}]
    assert parallel
    return [{"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // parallel))}] * parallel


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()  # on which a run saves a checkpoint
    process.wait()


def _start(trial: Trial, command: str, flags: Sequence[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]  # also in a clone that is not installed
    environment = {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    try:
        trial.log.parent.mkdir(parents=True, exist_ok=True)
        with trial.log.open("ab") as log:
            words = [sys.executable, "-m", "pairlab", command, *trial.words(flags)]
            return subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    except OSError as error:
        raise UsageError(
            f"Cannot write to {trial.sweep_folder}: {error.strerror}. Name another --output_dir."
        ) from error


def run_trials(
    trials: Sequence[Trial], command: str, flags: Sequence[str], workers: Sequence[Mapping[str, str]]
) -> None:
    """Run every trial. Each skips itself if it is finished and resumes if it is broken. A failure stops no other."""
    waiting = list(trials)
    running: dict[int, tuple[Trial, subprocess.Popen[bytes]]] = {}
    with ExitStack() as on_exit:
        while waiting or running:
            for worker, variables in enumerate(workers):
                if waiting and worker not in running:
                    trial = waiting.pop(0)
                    logger.info(f"Run {len(trials) - len(waiting)} of {len(trials)}: {trial.name}")
                    running[worker] = trial, _start(trial, command, flags, variables)
                    on_exit.callback(_stop, running[worker][1])
            time.sleep(POLL_SECONDS)
            for worker, (trial, process) in list(running.items()):
                trial.status = process.poll()
                if trial.status is None:
                    continue
                del running[worker]
                if trial.status:
                    last_lines = trial.log.read_text("utf-8", "replace").strip().splitlines()[-1:]
                    logger.warning(f"{trial.name} failed; see {trial.log}. {' '.join(last_lines)}")


def validation_scores(trials: Sequence[Trial], command: str, metric: str | None) -> tuple[str, dict[str, list[float]]]:
    """Return the key of the metric in the results, and each setting's scores on validation or cross-validation."""
    results = [(trial, read_json(trial.folder / RESULTS_FILE)) for trial in trials if trial.status == 0]
    for name, prefix in product([metric] if metric else METRICS[command], ("eval", "cv")):
        key = f"{prefix}_{name}"
        scores: dict[str, list[float]] = {}
        for trial, own in results:
            if own.get(key) is not None:
                scores.setdefault(setting_name(trial.setting), []).append(own[key])
        if scores:
            return key, scores
    return "", {}


def summarise(trials: Sequence[Trial], command: str, metric: str | None) -> tuple[dict[str, Any], str]:
    """Pick the best setting by validation alone. Returns the content of sweep.json, and a table with a verdict."""
    key, scores = validation_scores(trials, command, metric)
    failed = [trial.name for trial in trials if trial.status != 0]
    record: dict[str, Any] = {"command": command, "metric": key, "scores": scores, "best": None, "failed": failed}
    if not scores:
        return record, f"No run has a validation {metric or 'score'}, so no setting is picked."

    # A setting that has lost seeds would win by luck more easily, so it ranks below the complete ones.
    sign = 1 if key.endswith("loss") else -1
    ranked = sorted(scores, key=lambda name: (-len(scores[name]), sign * fmean(scores[name])))
    record["best"] = next(dict(trial.setting) for trial in trials if setting_name(trial.setting) == ranked[0])
    rows = [["setting", "seeds", key]]
    for name in ranked:
        spread = f" ± {stdev(scores[name]):.4f}" if len(scores[name]) > 1 else ""
        rows.append([name, str(len(scores[name])), f"{fmean(scores[name]):.4f}{spread}"])
    best = shlex.join(setting_words(record["best"])) or "the only setting"
    return record, f"{markdown_table(rows)}\n\nBest by {key}: {best}"
