"""Measure one candidate, or one kind of the papers' runs. Usage: NAME INPUTS RESULT.json STEPS

Each has a process of its own, so that its memory and its failure are its own. Figures are saved as they come.
"""

import gc
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch._dynamo.utils import counters
from transformers import Trainer, TrainerCallback, TrainingArguments, set_seed

from data_utils.arguments import DataArguments
from data_utils.collators import LabelCollator
from data_utils.loading import load_data
from pairlab.runs.files import read_json, write_json
from pairlab.runtime import peak_memory
from pairlab.tasks.pairs.arguments import PairModelArguments
from pairlab.tasks.pairs.methods import CROBI
from pairlab.training.arguments import RunArguments
from pairlab.training.heads import Targets
from recipes.gpu.candidates import CANDIDATES, PAIR_BUCKETS, Batch, Candidate, in_bucket
from recipes.gpu.paper_runs import BASE, LARGE, PAPER_RUNS
from recipes.plan import Measured
from recipes.speed.job import PAIRS_PER_STEP

Rows = Sequence[Mapping[str, Any]]
Note = Callable[[dict[str, Any]], None]

WARM_UP_ROUNDS = 2  # enough to meet the usual shapes, for each of which a kernel may be planned or a graph recorded
TIMED_ROUNDS = 3
PAPER_RUN_DIVISOR = 8  # their steps are up to that much slower, so their rounds are shorter
CHECKED_STEPS, ACCUMULATED = 6, 2
CHECKED_SCALE = 1024.0  # of the loss. At fp16's usual first scale, steps overflow and are skipped.


def note(result_file: Path, name: str, figures: dict[str, Any]) -> None:
    """Add to what the result file holds of an entrant."""
    result = read_json(result_file)
    result["entrants"].setdefault(name, {}).update(figures)
    write_json(result_file, result)


def _now() -> float:
    """Read the clock once the device has done all that it was given."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Stopwatch(TrainerCallback):
    """Times rounds of so many `steps`, notes the figures after each, and ends the training after the last."""

    def __init__(self, steps: int, note: Note) -> None:
        self.steps = steps
        self.note = note
        self.total_steps = (WARM_UP_ROUNDS + TIMED_ROUNDS) * steps
        self.started = _now()
        self.rates: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        rounds, rest = divmod(state.global_step, self.steps)
        if rest or rounds < WARM_UP_ROUNDS:
            return
        seconds = _now() - self.started
        if rounds == WARM_UP_ROUNDS:
            self.note({"warm_up_seconds": round(seconds, 1)})
        else:
            self.rates.append(round(self.steps / seconds, 3))
            figures = {"steps_per_second": median(self.rates), "rounds": list(self.rates)}
            figures["peak_memory_gb"] = round(peak_memory(args.device) / 1e9, 2)
            figures["reserved_memory_gb"] = round(torch.cuda.max_memory_reserved() / 1e9, 2)  # with that of graphs
            self.note(figures)
        if state.global_step == self.total_steps:
            raise Measured
        self.started = _now()


def read_pairs(inputs: Path) -> Rows:
    """Return as many of the training pairs as fill whole batches."""
    rows = load_data(DataArguments(task_name="mrpc", data_dir=str(inputs / "data")), 2, ["train"]).splits["train"]
    whole = rows[: len(rows) - len(rows) % PAIRS_PER_STEP]
    return [{"texts": row["texts"], "label": number % 2} for number, row in enumerate(whole)]


def _settings(scratch: str) -> dict[str, Any]:
    """The flags of every entrant. The recipes train in fp16, and nobody validates or saves."""
    on_gpu = torch.cuda.is_available()
    unused = {"eval_strategy": "no", "save_strategy": "no", "disable_tqdm": True}
    return {"output_dir": scratch, "fp16": on_gpu, "use_cpu": not on_gpu, **unused}


def build_model(inputs: Path) -> tuple[Any, Any]:
    set_seed(0)
    model_args = PairModelArguments(model_name_or_path=str(inputs / LARGE), bi_model_name_or_path=str(inputs / BASE))
    return CROBI.build(CROBI, model_args, Targets(["0", "1"]).settings)


def _length(processor: Any, row: Mapping[str, Any]) -> int:
    return len(processor.tokenizer(*row["texts"])["input_ids"])


def make_trainer(candidate: Candidate, model: Any, processor: Any, rows: Rows, **flags: Any) -> Trainer:
    flags |= {"per_device_train_batch_size": PAIRS_PER_STEP, "optim": candidate.optim, "warmup_steps": 0}
    if candidate.trainer is Trainer:
        args = TrainingArguments(remove_unused_columns=False, **flags)
    else:
        args = RunArguments(fast_path=False, **flags)  # a GPU has none
    collator = LabelCollator(processor, int)

    def bucketed(batch_rows: Any, length: int | None = None) -> Batch:
        return in_bucket(collator(batch_rows), processor, length)

    shortest = sorted(rows, key=partial(_length, processor))[:PAIRS_PER_STEP]  # these fit every bucket
    samples = []
    for bucket in PAIR_BUCKETS:
        samples.append({name: values.to(args.device) for name, values in bucketed(shortest, bucket).items()})
    return candidate.trainer(
        model=candidate.prepare(model.to(args.device).train(), samples, args.fp16),
        args=args,
        train_dataset=rows,
        data_collator=bucketed if candidate.bucketed else collator,
        processing_class=processor,
    )


def compiler_figures() -> dict[str, int]:
    """Count what would silently slow a compiled candidate. It should have a graph for each encoder, and no more."""
    return {
        "compiled_graphs": counters["stats"]["unique_graphs"],
        "graph_breaks": sum(counters["graph_break"].values()),
        "cuda_graphs_skipped": counters["inductor"]["cudagraph_skips"],
    }


def time_candidate(candidate: Candidate, inputs: Path, steps: int, scratch: str, note: Note) -> None:
    """Train as the recipes do. The warm-up includes moving the model to the device, compiling and capturing."""
    model, processor = build_model(inputs)
    rows = read_pairs(inputs)
    stopwatch = Stopwatch(steps, note)
    flags = _settings(scratch) | {"max_steps": stopwatch.total_steps, "learning_rate": 2e-5, "logging_steps": 20}
    trainer = make_trainer(candidate, model, processor, rows, **flags)
    trainer.add_callback(stopwatch)
    with suppress(Measured):
        trainer.train()
    if candidate.compiles:
        note(compiler_figures())


def check_candidate(candidate: Candidate, inputs: Path, scratch: str) -> dict[str, list[float]]:
    """Return the loss and the gradient's norm in a few steps without dropout, on the same batches for all.

    These go from the shortest pairs to the longest, and are accumulated. So a graph that gives stale inputs, weights
    or gradients shows.
    """
    model, processor = build_model(inputs)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    by_length = sorted(read_pairs(inputs), key=partial(_length, processor))
    count = CHECKED_STEPS * ACCUMULATED * PAIRS_PER_STEP
    rows = [by_length[number * len(by_length) // count] for number in range(count)]
    flags = _settings(scratch) | {"max_steps": CHECKED_STEPS, "gradient_accumulation_steps": ACCUMULATED}
    flags |= {"logging_steps": 1, "train_sampling_strategy": "sequential", "learning_rate": 1e-6}
    trainer = make_trainer(candidate, model, processor, rows, **flags)
    if scaler := trainer.accelerator.scaler:
        scaler.load_state_dict(scaler.state_dict() | {"scale": CHECKED_SCALE})
    trainer.train()
    steps = [entry for entry in trainer.state.log_history if "loss" in entry]
    return {name: [float(entry[name]) for entry in steps] for name in ("loss", "grad_norm")}


def time_paper_run(name: str, inputs: Path, steps: int, scratch: str, note: Note) -> None:
    """Start a run as a user would, and stop it once it is timed. Its warm-up includes all before the first step."""
    run = PAPER_RUNS[name]
    rows = run.rows([row["texts"] for row in read_pairs(inputs)])
    stopwatch = Stopwatch(max(1, steps // PAPER_RUN_DIVISOR), note)
    flags = run.keywords(inputs) | _settings(scratch) | {"max_steps": stopwatch.total_steps}
    if "guide_model_name_or_path" in flags:
        flags["guide_cache_dir"] = Path(scratch, "guide")
    with suppress(Measured):
        run.train(rows, callbacks=[stopwatch], **flags)


def main(name: str, inputs: str, result_file: str, steps: str) -> None:
    own_note = partial(note, Path(result_file), name)
    with tempfile.TemporaryDirectory() as scratch:
        if name in PAPER_RUNS:
            time_paper_run(name, Path(inputs), int(steps), scratch, own_note)
        else:
            time_candidate(CANDIDATES[name], Path(inputs), int(steps), scratch, own_note)
            gc.collect()  # a graph that was freed during the next capture would break it
            own_note({"check": check_candidate(CANDIDATES[name], Path(inputs), scratch)})


if __name__ == "__main__":
    main(*sys.argv[1:])
