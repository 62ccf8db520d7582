"""Run a training command over seeds and a grid of flags, each run in a process of its own."""

import difflib
import logging
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NoReturn

from pairlab.cli import SWEEP_VARIABLE
from pairlab.errors import UsageError
from pairlab.markdown import markdown_table
from pairlab.runs import summary
from pairlab.runs.files import RESULTS_FILE, RUN_FILE, read_json
from pairlab.runs.versions import code_change

logger = logging.getLogger(__name__)
Setting = Mapping[str, str]

# The metric that picks the best setting, unless --metric names another: the first of these that the runs have.
METRICS = {
    "glue-pairs": ("accuracy", "spearman"),
    "str": ("spearman",),
    "classification": ("micro_f1", "macro_f1", "spearman"),
    "contrastive-pretrain": ("loss",),
}
POSSIBLE_METRICS = {
    "glue-pairs": (*summary.CLASS_METRICS, *summary.SCORE_METRICS, "loss"),
    "str": (*summary.SCORE_METRICS, "spearman_low"),
    "classification": (*summary.METRICS, "loss"),
    "contrastive-pretrain": ("loss", *summary.STATISTICS),
}
LOWER_IS_BETTER = ("loss", "alignment", "uniformity")
VALIDATION_PREFIXES = ("eval", "cv")
OWN_FLAGS = {"seed": "--seeds", "output_dir": "--output_dir"}
POLL_SECONDS = 0.2
# A quote counts only around a whole word, so that an apostrophe is a letter.
QUOTED = r"""(?P<quote>["'])(?P<inside>.*?)(?P=quote)(?!\S)"""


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


def _value_words(value: str, takes_several: bool) -> list[str]:
    if takes_several and not os.path.exists(value):  # noqa: PTH110  (Path.exists raises for a long text)
        return [word["inside"] or word[0] for word in re.finditer(rf"{QUOTED}|\S+", value)]
    quoted = re.fullmatch(QUOTED, value)
    return [quoted["inside"] if quoted else value]


def setting_words(setting: Setting, list_flags: Container[str] | None = None) -> list[str]:
    """Write a setting as flags. For `list_flags`, by default all, spaces part a value unless it is quoted or a file."""
    words = []
    for name, value in setting.items():
        values = _value_words(value, list_flags is None or name in list_flags)
        looks_like_a_flag = len(values) == 1 and values[0].startswith("-")
        words += [f"--{name}={values[0]}"] if looks_like_a_flag else [f"--{name}", *values]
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
    list_flags: Container[str] | None = None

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
        own = setting_words(self.setting, self.list_flags)
        return [*flags, *own, "--seed", str(self.seed), "--output_dir", str(self.folder)]


def plan_trials(
    settings: Sequence[Setting], seeds: Sequence[int], folder: Path, list_flags: Container[str] | None = None
) -> list[Trial]:
    """List the runs, seed by seed, so that every setting has a result early."""
    if len(set(map(setting_name, settings))) < len(settings):
        raise UsageError("Two values of --grid give the same folder name. Make their last 60 letters differ.")
    return [Trial(setting, seed, folder, None, list_flags) for seed in dict.fromkeys(seeds) for setting in settings]


def worker_environments(parallel: int | None, use_cpu: bool) -> list[dict[str, str]]:
    """Return the variables of each run that may go on at once: one for each visible GPU, and else one in all."""
    import torch

    count = 0 if use_cpu else torch.cuda.device_count()
    if count:
        names = ["CUDA_VISIBLE_DEVICES"]
        if "HIP_VISIBLE_DEVICES" in os.environ and (torch.version.hip or names[0] not in os.environ):
            names.insert(0, "HIP_VISIBLE_DEVICES")  # on AMD cards it overrides the other
        visible = os.environ.get(names[0], ",".join(map(str, range(count)))).split(",")[:count]
        return [dict.fromkeys(names, visible[worker % count]) for worker in range(parallel or count)]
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
    environment[SWEEP_VARIABLE] = str(os.getpid())
    try:
        trial.log.parent.mkdir(parents=True, exist_ok=True)
        with trial.log.open("ab") as log:
            words = [sys.executable, "-m", "pairlab", command, *trial.words(flags)]
            return subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    except OSError as error:
        raise UsageError(
            f"Cannot write to {trial.sweep_folder}: {error.strerror}. Name another --output_dir."
        ) from error


def _report_end(trial: Trial) -> None:
    """Pass on what the user would otherwise find only in the run's log."""
    if os.name == "posix" and trial.status == -signal.SIGKILL:
        logger.warning(f"{trial.name} was killed, perhaps for lack of memory; see {trial.log}.")
    elif trial.status:
        last_lines = trial.log.read_text("utf-8", "replace").strip().splitlines()[-1:]
        logger.warning(f"{trial.name} failed; see {trial.log}. {' '.join(last_lines)}")
    elif change := code_change(read_json(trial.folder / RUN_FILE)):
        logger.warning(f"The results in {trial.folder} were made by {change}. To train again, delete that folder.")


def run_trials(
    trials: Sequence[Trial],
    command: str,
    flags: Sequence[str],
    workers: Sequence[Mapping[str, str]],
    on_finish: Callable[[Trial], None] = lambda _: None,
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
                _report_end(trial)
                if trial.status == 0:
                    on_finish(trial)


def _refuse_metric(metric: str, choices: Sequence[str]) -> NoReturn:
    close = difflib.get_close_matches(metric.lower(), choices, 1)
    advice = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices[:12])}."
    raise UsageError(f"These runs have no validation --metric {metric}. {advice if choices else 'Leave it out.'}")


def check_metric(command: str, metric: str | None) -> None:
    """Refuse a metric that no run of `command` has. It may be that of one class or language, as `f1/spam` is."""
    if metric and metric.partition("/")[0].removeprefix("unseen_") not in POSSIBLE_METRICS[command]:
        _refuse_metric(metric, POSSIBLE_METRICS[command])


def check_metric_is_scored(trial: Trial, metric: str | None) -> None:
    """Refuse a metric that the data of a finished run does not give, such as Spearman's for classes."""
    scored = []
    for key in read_json(trial.folder / RESULTS_FILE):
        prefix, _, name = key.partition("_")
        if prefix in VALIDATION_PREFIXES:
            scored.append(name)
    if metric and metric not in scored:
        _refuse_metric(metric, scored)


def validation_scores(trials: Sequence[Trial], command: str, metric: str | None) -> tuple[str, dict[str, list[float]]]:
    """Return the key of the metric in the results, and each setting's scores on validation or cross-validation."""
    results = [(trial, read_json(trial.folder / RESULTS_FILE)) for trial in trials if trial.status == 0]
    for name, prefix in product([metric] if metric else METRICS[command], VALIDATION_PREFIXES):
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
    sign = 1 if key.endswith(LOWER_IS_BETTER) else -1
    ranked = sorted(scores, key=lambda name: (-len(scores[name]), sign * fmean(scores[name])))
    record["best"] = next(dict(trial.setting) for trial in trials if setting_name(trial.setting) == ranked[0])
    rows = [["setting", "seeds", key]]
    for name in ranked:
        spread = f" ± {stdev(scores[name]):.4f}" if len(scores[name]) > 1 else ""
        rows.append([name, str(len(scores[name])), f"{fmean(scores[name]):.4f}{spread}"])
    best = shlex.join(setting_words(record["best"], trials[0].list_flags)) or "the only setting"
    return record, f"{markdown_table(rows)}\n\nBest by {key}: {best}"


def best_trial(trials: Sequence[Trial], record: Mapping[str, Any]) -> Trial | None:
    """Return the run of the best setting with the best validation score, given the content of sweep.json."""
    key = record["metric"]
    sign = 1 if key.endswith(LOWER_IS_BETTER) else -1
    scored = []
    for trial in trials:
        if trial.status == 0 and trial.setting == record["best"]:
            scored.append((read_json(trial.folder / RESULTS_FILE).get(key), trial))
    ranked = sorted((pair for pair in scored if pair[0] is not None), key=lambda pair: sign * pair[0])
    return ranked[0][1] if ranked else None
