"""DDP and FSDP on real GPUs each give the weights of one CPU process with the same rows in a step.

accelerate needs a card for each process, so a single card runs one process.
"""

import json
import os
from functools import cache

import pytest
import torch

from tests.helpers import ROOT, STEADY_CASES, largest_difference, needs_gpu, python, read_json, run_case
from tests.launching import LOOPBACK, free_port

pytestmark = needs_gpu
PROCESSES = 2 if torch.cuda.device_count() > 1 else 1
SHARDED_CASES = [name for name in STEADY_CASES if name not in ("smart", "tsdae")]  # these two are refused


@pytest.fixture(scope="module")
def launched(cases, tmp_path_factory):
    """`launched(kind)` is the folder that holds a run of each case."""

    @cache
    def launch(kind):
        folder = tmp_path_factory.mktemp(kind)
        shared = {"use_cpu": False, "ddp_backend": "nccl", "per_device_train_batch_size": 16 // PROCESSES}
        names = SHARDED_CASES if kind == "FSDP" else STEADY_CASES
        jobs = [(cases[name][0], folder / name, cases[name][1] | shared) for name in names]
        (folder / "jobs.json").write_text(json.dumps(jobs, default=str))
        port = free_port()
        if kind == "FSDP":
            launcher = ["accelerate.commands.launch", "--config_file", ROOT / "recipes/accelerate/fsdp.yaml"]
            launcher += ["--num_processes", PROCESSES, "--main_process_ip", "127.0.0.1", "--main_process_port", port]
        else:  # accelerate refuses DDP with one process
            launcher = ["torch.distributed.run", "--nproc_per_node", PROCESSES, "--master_addr", "127.0.0.1"]
            launcher += ["--master_port", port]
        environment = LOOPBACK | {"PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])}
        script = [ROOT / "tests/training/launched.py", folder / "jobs.json"]
        done = python("-m", *launcher, *script, check=False, **environment)
        return folder, done.stderr

    return launch


def assert_equals_one_process(cases, launch, name, kind, scratch):
    folder, log = launch
    assert (folder / name / "run.json").is_file(), log
    assert read_json(folder / name / "run.json")["distributed_type"] == kind
    assert largest_difference(run_case(cases, name, scratch), folder / name) < 1e-4


@pytest.mark.parametrize("name", STEADY_CASES)
@pytest.mark.xdist_group("DDP")  # the cases of one launch go to one pytest worker, so that it is made once
def test_ddp(cases, launched, tmp_path, name):
    assert_equals_one_process(cases, launched("DDP"), name, "MULTI_GPU", tmp_path)


@pytest.mark.parametrize("name", SHARDED_CASES)
@pytest.mark.xdist_group("FSDP")
def test_fsdp(cases, launched, tmp_path, name):
    assert_equals_one_process(cases, launched("FSDP"), name, "FSDP", tmp_path)
