"""Real processes on loopback: forked from one that has done the imports, or started by accelerate's launchers."""

import io
import multiprocessing
import os
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from pairlab.inference.precision import Precision
from pairlab.runtime import collect_seldom
from tests.helpers import ROOT, command

INTERFACE = socket.if_nameindex()[0][1]
LOOPBACK = {"GLOO_SOCKET_IFNAME": INTERFACE, "NCCL_SOCKET_IFNAME": INTERFACE}
SCRIPTS = ("glue_pairs", "str", "classification", "contrastive_pretrain", "predict", "mine", "label")
MOST_SECONDS = 300


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_for_neither_collector_nor_disk():
    collect_seldom()
    os.fsync = lambda _: None


def fresh_process():
    """An executor with one new process. The slow imports are made once for all of them."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*(f"run_{script}" for script in SCRIPTS), __name__])
    return ProcessPoolExecutor(1, context, _wait_for_neither_collector_nor_disk)


def _as_one_of_two(rank, port, function, *arguments):
    os.environ.update(LOOPBACK, MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), OMP_NUM_THREADS="1")
    return function(*arguments)


def in_two_processes(function, *arguments):
    """Call a module's function in both processes of a launch on one machine, and return what each gives."""
    port = free_port()
    with fresh_process() as first, fresh_process() as second:
        calls = [
            process.submit(_as_one_of_two, rank, port, function, *arguments)
            for rank, process in enumerate((first, second))
        ]
        return [call.result(MOST_SECONDS) for call in calls]


class Counted(NamedTuple):
    rows: int
    printed: str


def counted_command(script, flags):
    """Run a script, and say how many rows this process gave to a model and what it printed."""
    spy = patch.object(Precision, "run_all", autospec=True, side_effect=Precision.run_all)
    with spy as compute, redirect_stdout(io.StringIO()) as printed:
        command(script, **flags)
    batches = [batch for call in compute.call_args_list for batch in call.args[3]]
    return Counted(sum(map(len, batches)), printed.getvalue())


class Ended(NamedTuple):
    status: int
    output: str


class Machines:
    """Two launchers with multi_node.yaml. Each has its own working folder, and in it its caches and temporary files."""

    def __init__(self, parent):
        self.folders = [parent / f"machine{rank}" for rank in range(2)]
        for folder in self.folders:
            (folder / "tmp").mkdir(parents=True)

    def _start(self, rank, port, words):
        folder = self.folders[rank]
        launcher = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes", 2, "--machine_rank", rank]
        launcher += ["--config_file", ROOT / "recipes/accelerate/multi_node.yaml"]
        launcher += ["--main_process_ip", "127.0.0.1", "--main_process_port", port, *words]
        own = {"HF_HOME": folder / "hf", "HF_HUB_CACHE": folder / "hf/hub", "TMPDIR": folder / "tmp"}
        own |= {"HF_HUB_OFFLINE": 1, "PYTHONPATH": ROOT, "OMP_NUM_THREADS": 1}
        environment = os.environ | LOOPBACK | {name: str(value) for name, value in own.items()}
        with folder.with_suffix(".log").open("w") as log:
            return subprocess.Popen(list(map(str, launcher)), cwd=folder, env=environment, stdout=log, stderr=log)

    def launch(self, *words):
        """Run a script with its flags on both machines, and say how each launcher ended."""
        port = free_port()
        with ExitStack() as stack:
            launchers = [stack.enter_context(self._start(rank, port, words)) for rank in range(2)]
            for launcher in launchers:
                stack.callback(launcher.terminate)  # which also ends its process, if that hangs
            statuses = [launcher.wait(MOST_SECONDS) for launcher in launchers]
        outputs = [folder.with_suffix(".log").read_text() for folder in self.folders]
        return list(map(Ended, statuses, outputs))

    def complete(self, *words):
        """Launch, and require both to succeed."""
        ended = self.launch(*words)
        assert [one.status for one in ended] == [0, 0], "\n".join(one.output[-4000:] for one in ended)
        return ended
