"""Race the stock Trainer against other ways to train at the paper's size, and then time the papers' other runs.

Nothing is downloaded: the weights are random, and the pairs made up.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pairlab.markdown import markdown_table
from pairlab.runs.files import read_json, write_json
from recipes.gpu.candidates import CANDIDATES, STOCK
from recipes.gpu.check import ENVIRONMENT, describe_machine, require_gpu, run_module
from recipes.gpu.entrant import note
from recipes.gpu.paper_runs import PAPER_RUNS
from recipes.processes import ROOT

# The most of the whole time that one entrant may take. Most take far less, and leave the rest to those after them.
SHARE, COMPILING_SHARE = 1 / 6, 1 / 3
TOLERANCES = {"loss": 0.005, "grad_norm": 0.02}  # for rounding in fp16, of the stock Trainer's largest figure
COLUMNS = ("outcome", "steps_per_second", "ratio", "warm_up_seconds", "peak_memory_gb", "reserved_memory_gb", "agrees")


def run_entrant(name: str, args: argparse.Namespace, scratch: Path, seconds: float) -> dict[str, Any]:
    """Run an entrant for at most so many `seconds`, and say how it ended."""
    if seconds <= 0:
        return {"outcome": "not started"}
    command = [sys.executable, "-m", "recipes.gpu.entrant", name, args.inputs, args.result, args.steps]
    own = Path(tempfile.mkdtemp(dir=scratch))  # nobody finds another's compiled code
    folders = dict.fromkeys(("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"), str(own))
    start = time.monotonic()
    with (own / "log").open("w") as log:
        environment = os.environ | ENVIRONMENT | folders
        process = subprocess.Popen(
            list(map(str, command)), cwd=ROOT, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        outcome = "failed" if process.wait(seconds) else "finished"
    except subprocess.TimeoutExpired:
        outcome = "out of time"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with the processes that compile for it
        process.wait()
    ended: dict[str, Any] = {"outcome": outcome, "seconds": round(time.monotonic() - start)}
    if outcome != "finished":
        ended["last_lines"] = (own / "log").read_text(errors="replace").splitlines()[-40:]
    return ended


def against_stock(own: Mapping[str, Any], stock: Mapping[str, Any]) -> dict[str, Any]:
    """Compare a candidate's speed and check with the stock Trainer's, as far as both have got."""
    compared: dict[str, Any] = {}
    if "steps_per_second" in own and "steps_per_second" in stock:
        compared["ratio"] = round(own["steps_per_second"] / stock["steps_per_second"], 2)
    if "check" in own and "check" in stock:
        errors = {}
        for name, figures in stock["check"].items():
            ours, theirs = np.array(own["check"][name], float), np.array(figures, float)
            errors[name] = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
        compared |= {"errors": errors, "agrees": all(errors[name] <= TOLERANCES[name] for name in errors)}
    return compared


def parse(argv: Sequence[str]) -> argparse.Namespace:
    names = [*CANDIDATES, *PAPER_RUNS]
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("result", type=lambda name: Path(name).resolve(), help="The JSON file to write.")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="Who takes part, in this order.")
    parser.add_argument("--minutes", type=float, default=7.5, help="When to stop, counted after the imports.")
    parser.add_argument("--steps", type=int, default=40, help="In each of two rounds to warm up and three to time.")
    parser.add_argument(
        "--inputs",
        type=lambda name: Path(name).resolve(),
        help="A folder like that of recipes/speed/stand_ins.py, with other encoders. Only this runs without a GPU.",
    )
    return parser.parse_args(argv)


def main(argv: Sequence[str]) -> None:
    args = parse(argv)
    allowed = 60 * args.minutes
    deadline = time.monotonic() + allowed
    if not args.inputs:
        require_gpu()
    args.result.parent.mkdir(parents=True, exist_ok=True)
    write_json(args.result, describe_machine() | {"steps_in_a_round": args.steps, "entrants": {}})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if not args.inputs:
            args.inputs = Path(scratch, "random")
            run_module("recipes.speed.stand_ins", args.inputs)
        for name in args.only:
            share = COMPILING_SHARE if name in CANDIDATES and CANDIDATES[name].compiles else SHARE
            seconds = min(share * allowed, deadline - time.monotonic())
            note(args.result, name, run_entrant(name, args, Path(scratch), seconds))
            entrants = read_json(args.result)["entrants"]
            if name in CANDIDATES:
                note(args.result, name, against_stock(entrants[name], entrants.get(STOCK, {})))
            print(f"{name}: {entrants[name]['outcome']}", file=sys.stderr)
    entrants = read_json(args.result)["entrants"]
    lines = [[name, *(str(own.get(column, "")) for column in COLUMNS)] for name, own in entrants.items()]
    print(markdown_table([["", *COLUMNS], *lines]))


if __name__ == "__main__":
    main(sys.argv[1:])
