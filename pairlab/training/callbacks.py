"""Act between training steps: seed, show progress, return freed memory, and save so that a run can resume."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from tqdm.auto import tqdm
from transformers import ProgressCallback, TrainerCallback

from pairlab.errors import Interrupted
from pairlab.runs.summary import STATISTICS
from pairlab.runtime import HeapWatch

logger = logging.getLogger(__name__)

TIMED_STEPS = 8
TRAINING_GROWTH = 0.3  # of the process's size: a large model's steps differ by gigabytes, with the batches' lengths
SHOWN_FIGURES = ("loss", "accuracy", "f1", "macro_f1", "micro_f1", "spearman", "pearson", *STATISTICS)


def rough_duration(seconds: float) -> str:
    """Word a duration no more exactly than an estimate deserves."""
    if seconds < 90:
        return "a minute or less"
    if seconds < 90 * 60:
        return f"about {seconds / 60:.0f} minutes"
    if seconds < 48 * 3600:
        return f"about {seconds / 3600:.1f} hours"
    return f"about {seconds / 86400:.0f} days"


def progress_line(state: Any, logs: Mapping[str, Any]) -> str | None:
    """Put the main figures of a log entry into words. None for an entry that has none. The log keeps them all."""
    for prefix, title in (("eval_", "Validation after step"), ("", "Step")):
        figures = [f"{name} {logs[prefix + name]:.4g}" for name in SHOWN_FIGURES if prefix + name in logs]
        if figures:
            return f"{title} {state.global_step:,} of {state.max_steps:,}: {', '.join(figures)}"
    return None


class ProgressLines(TrainerCallback):
    """Prints a line for each log entry, where the stock callback prints a dict."""

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if state.is_world_process_zero and (line := progress_line(state, logs)):
            tqdm.write(line, sys.stderr)


class ProgressBar(ProgressLines, ProgressCallback):
    """The stock progress bar, with those lines above it."""


class EstimateTime(TrainerCallback):
    """Says once, after a few steps, how long the remaining steps will take. The first is slow, and is not timed."""

    def __init__(self) -> None:
        self.step_ends: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if len(self.step_ends) > TIMED_STEPS:
            return
        self.step_ends.append(time.monotonic())
        if len(self.step_ends) > TIMED_STEPS:
            seconds_per_step = float(np.median(np.diff(self.step_ends)))  # one step may have held a validation
            remaining = state.max_steps - state.global_step
            duration = rough_duration(remaining * seconds_per_step)
            logger.info(f"The remaining {remaining:,} steps will take {duration}, without validation.")


class SeedEachStep(TrainerCallback):
    """Seeds torch before each step, so that dropout does not depend on what was evaluated or loaded before it."""

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        entropy = [args.seed, state.global_step, args.process_index]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))


class SaveInTime(TrainerCallback):
    """Saves after `--checkpoint_minutes` without a checkpoint, and saves and stops after SIGTERM."""

    def __init__(self, accelerator: Accelerator) -> None:
        self.accelerator = accelerator
        self.signalled = False  # in this process
        self.stopping = False  # in any process
        self.save_at_epoch_end = False
        self.last_save = time.monotonic()

    @contextmanager
    def listening(self, enabled: bool = True) -> Iterator[None]:
        """Catch SIGTERM within the block, if `enabled` and in the main thread."""
        if not enabled or threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "signalled", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous)
        if self.signalled:
            raise Interrupted("Stopped by SIGTERM. Run the same command again to resume.")

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        due = 0 < args.checkpoint_minutes * 60 < time.monotonic() - self.last_save
        votes = torch.tensor([self.signalled, due], dtype=torch.float32, device=args.device)
        self.stopping, due = (self.accelerator.reduce(votes, "sum") > 0).tolist()  # all processes must agree
        control.should_save |= self.stopping or due
        # A checkpoint from just before an epoch's validation would resume just after it.
        epoch_ends = float(state.epoch).is_integer() or state.global_step >= state.max_steps
        if control.should_save and epoch_ends:
            control.should_save = False
            self.save_at_epoch_end = True

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_save |= self.save_at_epoch_end
        self.save_at_epoch_end = False

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.last_save = time.monotonic()
        if self.stopping:
            raise Interrupted(
                f"Stopped by SIGTERM after step {state.global_step}. Run the same command again to resume."
            )


class TrimHeap(TrainerCallback):
    """Keeps the memory of a long run near what one step needs.

    Growth counts from the end of the first step after each trim. Counted from the trim itself, the next step's
    gradients and activations would be growth, and every step would trim.
    """

    def __init__(self) -> None:
        self.watch: HeapWatch | None = None

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        if self.watch is None:
            self.watch = HeapWatch(TRAINING_GROWTH)
        elif self.watch():
            self.watch = None
