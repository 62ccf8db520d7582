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
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NoReturn

import torch

from pairlab.cli import SWEEP_VARIABLE
from pairlab.errors import UsageError
from pairlab.markdown import markdown_table
from pairlab.runs.files import RESULTS_FILE, RUN_FILE, read_json
from pairlab.runs.summary import CLASS_METRICS, METRICS, SCORE_METRICS, STATISTICS
from pairlab.runs.versions import code_change

logger = logging.getLogger(__name__)

LOWER_IS_BETTER = ("loss", "alignment", "uniformity")
VALIDATION_PREFIXES = ("eval", "cv")
OWN_FLAGS = {"seed": "--seeds", "output_dir": "--output_dir"}
POLL_SECONDS = 0.2
# A quote counts only around a whole word, so that an apostrophe is a letter.
QUOTED = r"""(?P<quote>["'])(?P<inside>.*?)(?P=quote)(?!\S)"""


@dataclass(frozen=True)
class Command:
    """A training command that can be swept.

    Attributes:
        name: Its name on the command line.
        usual_metrics: The first of these that the runs have picks the best setting, unless `--metric` names another.
        metrics: All that `--metric` may name.
        predicts: False if its runs make no predictions, and so get no report.
    """

    name: str
    usual_metrics: tuple[str, ...]
    metrics: tuple[str, ...]
    predicts: bool = True


_COMMANDS = (
    Command("glue-pairs", ("accuracy", "spearman"), (*CLASS_METRICS, *SCORE_METRICS, "loss")),
    Command("str", ("spearman",), (*SCORE_METRICS, "spearman_low")),
    Command("classification", ("micro_f1", "macro_f1", "spearman"), (*METRICS, "loss")),
    Command("contrastive-pretrain", ("loss",), ("loss", *STATISTICS), predicts=False),
)
COMMANDS = {command.name: command for command in _COMMANDS}


@dataclass
class Setting:
    """One point of the grid: the `values` of its flags as they were typed, and those as command-line `words`."""

    values: dict[str, str]
    words: list[str]

    @property
    def name(self) -> str:
        """A name that can be a folder's."""
        parts = [name + "=" + re.sub(r"[^\w.+-]+", "_", value)[-60:] for name, value in self.values.items()]
        return ",".join(parts) or "default"


def _value_words(value: str, takes_several: bool) -> list[str]:
    if takes_several and not os.path.exists(value):  # noqa: PTH110  (Path.exists raises for a long text)
        return [word["inside"] or word[0] for word in re.finditer(rf"{QUOTED}|\S+", value)]
    quoted = re.fullmatch(QUOTED, value)
    return [quoted["inside"] if quoted else value]


def _setting(values: dict[str, str], list_flags: Container[str]) -> Setting:
    words = []
    for name, value in values.items():
        own = _value_words(value, takes_several=name in list_flags)
        if len(own) == 1 and own[0].startswith("-"):  # which would be read as a flag
            words.append(f"--{name}={own[0]}")
        else:
            words += [f"--{name}", *own]
    return Setting(values, words)


def parse_grid(entries: Sequence[str], list_flags: Container[str] = ()) -> list[Setting]:
    """List every combination of entries such as `learning_rate=1e-5,2e-5`.

    For the `list_flags`, which take several words, spaces part a value unless it is quoted or a file.
    """
    grid: dict[str, list[str]] = {}
    for entry in entries:
        name, _, values = entry.partition("=")
        name = name.lstrip("-").replace("-", "_")
        if name in OWN_FLAGS:
            raise UsageError(f"--grid cannot vary {name}. Use {OWN_FLAGS[name]}.")
        if name in grid or not all(values.split(",")):
            raise UsageError(f"--grid takes each flag once, as FLAG=VALUE,VALUE, and got {entry!r}.")
        grid[name] = list(dict.fromkeys(values.split(",")))
    return [_setting(dict(zip(grid, point, strict=True)), list_flags) for point in product(*grid.values())]


@dataclass
class Trial:
    """One run of a sweep. `status` is its exit status, once it has ended."""

    setting: Setting
    seed: int
    sweep_folder: Path
    status: int | None = None

    @property
    def name(self) -> str:
        return f"{self.setting.name}-seed{self.seed}"

    @property
    def folder(self) -> Path:
        return self.sweep_folder / "runs" / self.name

    @property
    def log(self) -> Path:
        return self.sweep_folder / "logs" / f"{self.name}.log"

    def words(self, flags: Sequence[str]) -> list[str]:
        """Return all flags of this run."""
        return [*flags, *self.setting.words, "--seed", str(self.seed), "--output_dir", str(self.folder)]

    def results(self) -> dict[str, Any]:
        """Read the results of this run, once it has finished."""
        return read_json(self.folder / RESULTS_FILE)


def plan_trials(settings: Sequence[Setting], seeds: Sequence[int], folder: Path) -> list[Trial]:
    """List the runs, seed by seed, so that every setting has a result early."""
    if len({setting.name for setting in settings}) < len(settings):
        raise UsageError("Two values of --grid give the same folder name. Make their last 60 letters differ.")
    return [Trial(setting, seed, folder) for seed, setting in product(dict.fromkeys(seeds), settings)]


def worker_environments(parallel: int | None, use_cpu: bool) -> list[dict[str, str]]:
    """Return the variables of each run that may go on at once: one for each visible GPU, and else one in all."""
    count = 0 if use_cpu else torch.cuda.device_count()
    if count:
        names = ["CUDA_VISIBLE_DEVICES"]
        if "HIP_VISIBLE_DEVICES" in os.environ and (torch.version.hip or names[0] not in os.environ):
            names.insert(0, "HIP_VISIBLE_DEVICES")  # on AMD cards it overrides the other
        visible = os.environ.get(names[0], ",".join(map(str, range(count)))).split(",")[:count]
        return [dict.fromkeys(names, visible[worker % count]) for worker in range(parallel or count)]
    if parallel is None or parallel == 1:
        return [{}]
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
    command: Command,
    flags: Sequence[str],
    workers: Sequence[Mapping[str, str]],
    metric: str | None,
) -> None:
    """Run every trial. Each skips itself if it is finished and resumes if it is broken. A failure stops no other.

    The sweep ends early only if the first run to finish has no validation score for `metric`.
    """
    # No run uploads itself, and a token from --config must not show in the list of processes.
    flags = [*(word for word in flags if not word.startswith("--hub_token=")), "--push_to_hub=false"]
    waiting = list(trials)
    running: dict[int, tuple[Trial, subprocess.Popen[bytes]]] = {}
    with ExitStack() as on_exit:
        while waiting or running:
            for worker, variables in enumerate(workers):
                if waiting and worker not in running:
                    trial = waiting.pop(0)
                    logger.info(f"Run {len(trials) - len(waiting)} of {len(trials)}: {trial.name}")
                    process = _start(trial, command.name, flags, variables)
                    running[worker] = trial, process
                    on_exit.callback(_stop, process)
            time.sleep(POLL_SECONDS)
            for worker, (trial, process) in list(running.items()):
                trial.status = process.poll()
                if trial.status is None:
                    continue
                del running[worker]
                _report_end(trial)
                if metric and trial.status == 0:
                    _check_metric_is_scored(trial, metric)
                    metric = None


def _refuse_metric(metric: str, choices: Sequence[str]) -> NoReturn:
    close = difflib.get_close_matches(metric.lower(), choices, 1)
    advice = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices[:12])}."
    raise UsageError(f"These runs have no validation --metric {metric}. {advice if choices else 'Leave it out.'}")


def check_metric(command: Command, metric: str | None) -> None:
    """Refuse a metric that no run of `command` has. It may be that of one class or language, as `f1/spam` is."""
    if metric and metric.partition("/")[0].removeprefix("unseen_") not in command.metrics:
        _refuse_metric(metric, command.metrics)


def _check_metric_is_scored(trial: Trial, metric: str) -> None:
    """Refuse a metric that the data of a finished run does not give, such as Spearman's for classes."""
    scored = []
    for key in trial.results():
        prefix, _, name = key.partition("_")
        if prefix in VALIDATION_PREFIXES:
            scored.append(name)
    if metric not in scored:
        _refuse_metric(metric, scored)


@dataclass
class Ranking:
    """The settings in order of their validation scores. All is empty if no run has one.

    Attributes:
        key: The metric's key in a run's results, such as `eval_accuracy`.
        scores: The score of each seed, by the name of the setting. The best setting comes first.
        best: The best run of the best setting.
    """

    key: str
    scores: dict[str, list[float]]
    best: Trial | None

    def as_json(self) -> dict[str, Any]:
        """Return what sweep.json says of the ranking."""
        return {"metric": self.key, "scores": self.scores, "best": self.best.setting.values if self.best else None}

    def describe(self, wanted_metric: str | None) -> str:
        """Tabulate the settings, and give the flags of the best."""
        if not self.best:
            return f"No run has a validation {wanted_metric or 'score'}, so no setting is picked."
        rows = [["setting", "seeds", self.key]]
        for name, scores in self.scores.items():
            spread = f" ± {stdev(scores):.4f}" if len(scores) > 1 else ""
            rows.append([name, str(len(scores)), f"{fmean(scores):.4f}{spread}"])
        flags = shlex.join(self.best.setting.words) or "the only setting"
        level = sum(fmean(scores) == fmean(self.scores[self.best.setting.name]) for scores in self.scores.values())
        tie = f" (the first of {level} that tie)" if level > 1 else ""
        return f"{markdown_table(rows)}\n\nBest by {self.key}{tie}: {flags}"


def _rank_by(key: str, trials: Sequence[Trial]) -> Ranking | None:
    sign = -1 if key.endswith(LOWER_IS_BETTER) else 1
    scored = defaultdict(list)
    scores = defaultdict(list)
    for trial in trials:
        score = trial.results().get(key)
        if score is not None:
            scored[trial.setting.name].append(trial)
            scores[trial.setting.name].append(score)
    if not scores:
        return None
    # A setting that has lost seeds would win by luck more easily, so it ranks below the complete ones.
    names = sorted(scores, key=lambda name: (len(scores[name]), sign * fmean(scores[name])), reverse=True)
    best = max(scored[names[0]], key=lambda trial: sign * trial.results()[key])
    return Ranking(key, {name: scores[name] for name in names}, best)


def rank(trials: Sequence[Trial], command: Command, metric: str | None) -> Ranking:
    """Rank the settings of the finished runs by validation or cross-validation. Test scores play no part."""
    finished = [trial for trial in trials if trial.status == 0]
    for name, prefix in product([metric] if metric else command.usual_metrics, VALIDATION_PREFIXES):
        if ranking := _rank_by(f"{prefix}_{name}", finished):
            return ranking
    return Ranking("", {}, None)
