"""SIGKILL at a seeded moment, and then the same command again, must give the undisturbed run. Usage: INPUTS KILLS JSON

A moment is an operation on a file of the run, or a training step, and then up to 3 ms more.
"""

import importlib
import multiprocessing
import os
import random
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from pairlab.runs.files import read_json, write_json

SHARED = "--use_cpu --num_train_epochs 3 --per_device_train_batch_size 6 --save_steps 3 --learning_rate 3e-3"
CHAIN = "glue_pairs --task_name mrpc --intermediate_tasks mnli --bi_model_name_or_path TINY --early_stopping_patience 1"
WEIGHTED = "contrastive_pretrain --task_name takeaway --guide_model_name_or_path TINY --guide_cache_dir CACHE"
CASES = {  # the number of processes, and the script with its flags
    "crobi after mnli": (1, CHAIN),
    "encoder with aeda": (1, "classification --task_name takeaway --aeda --early_stopping_patience 1"),
    "weighted": (1, WEIGHTED),
    "stack with folds": (1, "str --task_name stsb --bi_model_name_or_path TINY --folds 2 --num_train_epochs 1"),
    "crobi after mnli, two processes": (2, CHAIN),
    "cross with smart and lora": (1, "glue_pairs --task_name mrpc --model cross --smart --use_peft"),
    "tsdae": (1, "contrastive_pretrain --task_name takeaway --objective tsdae"),
    "weighted, two processes": (2, WEIGHTED),
}
MOMENTS_PER_STEP = 10  # so that steps are hit about as often as saves


def work(
    words: list[str], folder: Path, environment: dict[str, str], last: int | None, delay: float, count: Any
) -> None:
    os.environ.update(environment)
    torch.set_num_threads(1)
    log = os.open(f"{folder}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(log, stream)

    def moment(weight: int) -> None:
        count.value += weight
        if last is not None and count.value - weight < last <= count.value:
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()

    def on_event(event: str, details: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename", "os.remove", "os.mkdir", "shutil.rmtree") and str(folder) in str(details[0]):
            moment(1)

    sys.addaudithook(on_event)
    register_optimizer_step_pre_hook(lambda *_: moment(MOMENTS_PER_STEP))
    importlib.import_module(f"run_{words[0]}").main([*words[1:], "--output_dir", str(folder)])


def launch(case: str, inputs: Path, folder: Path, last: int | None = None, delay: float = 0.0) -> int:
    """Run a case until its first process's `last` moment, or its end. Returns the moments that there were."""
    processes, (script, *flags) = CASES[case][0], CASES[case][1].split()
    paths = {"TINY": inputs / "tiny", "DATA": inputs / "data", "CACHE": folder.with_suffix(".cache")}
    words = [script, *f"{SHARED} --model_name_or_path TINY --data_dir DATA".split(), *flags]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": "2"}
    group |= {"LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    context, workers = multiprocessing.get_context("forkserver"), []
    counts = [context.RawValue("i") for _ in range(processes)]
    for rank, count in enumerate(counts):
        environment = group | {"RANK": str(rank), "LOCAL_RANK": str(rank)} if processes > 1 else {}
        arguments = (
            [str(paths.get(word, word)) for word in words],
            folder,
            environment,
            None if rank else last,
            delay,
            count,
        )
        workers.append(context.Process(target=work, args=arguments))
        workers[-1].start()
    wait([worker.sentinel for worker in workers], 300)
    for worker in workers:
        worker.join(30 if last is None else 0.1)
        worker.kill()
        worker.join()
    if last is None and any(worker.exitcode for worker in workers):
        raise SystemExit(f"{case} failed:\n{Path(f'{folder}.log').read_text()[-3000:]}")
    if last is None and processes > 1 and read_json(folder / "run.json")["distributed_type"] != "MULTI_CPU":
        raise SystemExit(f"{case} was not data-parallel.")
    return int(counts[0].value)


def phase(folder: Path) -> str:
    """Where a run was killed, by what it left."""
    if (folder / "run.json").exists():
        return "cleaning up"
    if (folder / "config.json").exists() or any(folder.glob("predictions_*")):
        return "in the final save"
    if any(not (path / "manifest.json").exists() for path in folder.rglob("checkpoint-*")):
        return "in a checkpoint"
    parts = [path for path in folder.glob("*/*") if path.parent.name in ("stages", "folds")]
    if parts and all((path / "run.json").exists() for path in parts) and not any(folder.glob("checkpoint-*")):
        return "after a stage or fold"
    return "in training"


def main(argv: Sequence[str]) -> None:
    inputs, draws, trials = Path(argv[0]).resolve(), random.Random(0), []
    scripts = sorted({f"run_{command.split()[0]}" for _, command in CASES.values()})
    multiprocessing.set_forkserver_preload(["__main__", *scripts, "peft"])  # each launch is then spared the imports
    moments: dict[str, int] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(int(argv[1])):
            case = list(CASES)[number % len(CASES)]
            whole, broken = Path(scratch, case), Path(scratch, f"killed {number}")
            moments[case] = moments.get(case) or launch(case, inputs, whole)
            launch(case, inputs, broken, draws.randint(1, moments[case]), draws.uniform(0, 0.003))
            killed = phase(broken)
            launch(case, inputs, broken)
            files = [path.name for pattern in ("*.safetensors", "predictions_*") for path in whole.glob(pattern)]
            same = bool(files) and all((whole / name).read_bytes() == (broken / name).read_bytes() for name in files)
            trials.append({"case": case, "killed": killed, "identical": same})
            print(trials[-1], file=sys.stderr)
    write_json(Path(argv[2]), trials)
    if not all(trial["identical"] for trial in trials):
        raise SystemExit(f"Some runs ended with other weights: see {argv[2]}.")


if __name__ == "__main__":
    main(sys.argv[1:])
