"""Say what some recipes will cost on this machine. Usage: FILE, which holds the commands that their dry runs print.

Each kind of run is started in a temporary folder, and stopped after a few steps.
"""

import logging
import shlex
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import TrainerCallback
from transformers.utils.logging import disable_progress_bar

import pairlab
from pairlab.markdown import markdown_table
from pairlab.runs.files import RUN_FILE
from pairlab.training.callbacks import rough_duration
from recipes.mistakes import explained

Settings = dict[str, Any]

FUNCTIONS = {
    "run_glue_pairs.py": "train_pairs",
    "run_str.py": "train_relatedness",
    "run_classification.py": "train_classifier",
    "run_contrastive_pretrain.py": "pretrain",
}
TIMED_STEPS = 4  # after one that warms up
WEIGHT_BYTES = 4
CHECKPOINT_COPIES = 6  # the weights and AdamW's two moments, in two checkpoints
SAME_COST = ("output_dir", "seed", "split_seed", "push_to_hub")  # the flags in which runs of one kind may differ


@dataclass
class Run:
    """A run of a recipe: its script, and its flags as keywords."""

    script: str
    settings: Settings

    @property
    def folder(self) -> Path:
        return Path(self.settings["output_dir"])


class Measured(Exception):
    """Ends a run once its steps have been timed."""


class Cost(TrainerCallback):
    """Learns what a run's first Trainer will take: its `steps`, their `seconds`, and the `size` of its weights."""

    steps = 0
    seconds = 0.0
    size = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any = None, **kwargs: Any) -> None:
        self.steps = state.max_steps
        self.size = WEIGHT_BYTES * sum(weights.numel() for weights in model.parameters())
        self.times = [time.monotonic()]

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.times.append(time.monotonic())
        if state.global_step > TIMED_STEPS or state.global_step == self.steps:
            times = self.times[1:] if len(self.times) > 2 else self.times
            self.seconds = self.steps * (times[-1] - times[0]) / (len(times) - 1)
            raise Measured


def _as_settings(words: Sequence[str]) -> Settings:
    """Turn flags into keywords. A later flag overrides an earlier one, and one without a value is true."""
    values: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            name, _, attached = word[2:].partition("=")
            own = values[name] = [attached] if attached else []
        else:
            own.append(word)
    return {name: own if len(own) > 1 else next(iter(own), True) for name, own in values.items()}


def read_runs(commands: str) -> list[Run]:
    """List the training runs among some commands. One that several recipes share is listed once."""
    runs = {}
    for words in map(shlex.split, commands.splitlines()):
        for place, word in enumerate(words):
            if Path(word).name in FUNCTIONS:
                run = Run(Path(word).name, _as_settings(words[place + 1 :]))
                runs[run.folder] = run
    return list(runs.values())


def _trainings(run: Run, runs: Sequence[Run]) -> list[Settings]:
    """List the settings that start each Trainer of a run: that of its intermediate task, if any, and the last."""
    settings = {name: value for name, value in run.settings.items() if name not in SAME_COST}
    for other in runs:  # an encoder that is yet to be pre-trained costs what its own start does
        if settings.get("model_name_or_path") == str(other.folder):
            settings["model_name_or_path"] = other.settings.get("model_name_or_path")
    last = {name: value for name, value in settings.items() if not name.startswith("intermediate_")}
    return [last] if last == settings else [settings, last]


def _measure(script: str, settings: Settings) -> Cost:
    cost = Cost()
    if settings.get("frozen"):
        return cost
    train = getattr(pairlab, FUNCTIONS[script])
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr), suppress(Measured):
        train(output_dir=scratch, callbacks=[cost], **settings | {"disable_tqdm": True})
    return cost


def plan(runs: Sequence[Run]) -> str:
    """Describe the runs that are not finished, and sum up their steps, time and disk space."""
    costs: dict[str, Cost] = {}
    rows = [["run", "steps", "training", "GB"]]
    steps, seconds, sizes = 0, 0.0, []
    for number, run in enumerate(runs, 1):
        if (run.folder / RUN_FILE).is_file():
            continue
        own = []
        for settings in _trainings(run, runs):
            kind = repr((run.script, settings))
            if kind not in costs:
                print(f"Timing a few steps of {run.folder.name} (run {number} of {len(runs)}).", file=sys.stderr)
                costs[kind] = _measure(run.script, settings)
            own.append(costs[kind])
        own_steps, own_seconds = sum(cost.steps for cost in own), sum(cost.seconds for cost in own)
        rows.append([run.folder.name, f"{own_steps:,}", rough_duration(own_seconds), f"{own[-1].size / 1e9:.1f}"])
        steps += own_steps
        seconds += own_seconds
        sizes.append(own[-1].size)

    if not sizes:
        return f"All {len(runs)} runs are finished."
    disk = sum(sizes) + CHECKPOINT_COPIES * max(sizes)
    return (
        f"{markdown_table(rows)}\n\n{len(sizes)} of {len(runs)} runs are still to do: {steps:,} steps, and "
        f"{disk / 1e9:.1f} GB of disk. Their training takes {rough_duration(seconds)} here, on one device. "
        "Each run's start, validation and prediction add to that; early stopping and saved steps take from it."
    )


@explained()
def main(argv: Sequence[str]) -> None:
    disable_progress_bar()
    logging.disable(logging.WARNING)  # the runs themselves will warn
    try:
        print(plan(read_runs(Path(argv[0]).read_text("utf-8"))), flush=True)
    finally:
        logging.disable(logging.NOTSET)


if __name__ == "__main__":
    main(sys.argv[1:])
