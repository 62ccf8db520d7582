"""Run scripts under accelerate's FSDP2 in one CPU process. Usage: python -m tests.devices.sharded_runs JOBS OUTCOMES

The process group is torch's fake one, so this shows nothing of NCCL or of several ranks. The settings are those of
recipes/accelerate/fsdp.yaml.
"""

import os
import sys
import traceback
from pathlib import Path
from unittest import mock

import torch
import yaml
from accelerate import DistributedType, PartialState
from torch.distributed.tensor import DTensor
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers import Trainer

from pairlab.runs.files import write_json
from tests.helpers import ROOT, read_json, run


def launch_with_fsdp():
    """Do what `accelerate launch` does, which itself shards only on GPUs."""
    os.environ["ACCELERATE_USE_FSDP"] = "true"
    for name, value in yaml.safe_load((ROOT / "recipes/accelerate/fsdp.yaml").read_text())["fsdp_config"].items():
        os.environ[name.upper()] = str(value)
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    set_up = PartialState.__init__

    def set_up_as_on_gpus(state, *args, **kwargs):
        """As in a real launch, the state says FSDP only once the Trainer has made its Accelerator."""
        set_up(state, *args, **kwargs)
        if state.distributed_type == DistributedType.NO:
            state.distributed_type = DistributedType.MULTI_GPU

    PartialState.__init__ = set_up_as_on_gpus
    PartialState.wait_for_everyone = lambda state: None


def outcome(script, folder, flags):
    """Say whether a run trained sharded weights, needed no training, was refused, or crashed."""
    sharded = []
    step = Trainer.training_step

    def watched_step(trainer, model, *args, **kwargs):
        sharded.append(any(isinstance(weight, DTensor) for weight in model.parameters()))
        return step(trainer, model, *args, **kwargs)

    try:
        with mock.patch.object(Trainer, "training_step", watched_step):
            run(script, folder, **flags)
    except Exception as error:
        if getattr(error, "pairlab_status", None) == 2 and not sharded:
            return f"refused: {error}"
        return traceback.format_exc()
    if not sharded:
        return "untrained"
    return "sharded" if all(sharded) else "not sharded"


if __name__ == "__main__":
    launch_with_fsdp()
    jobs = read_json(sys.argv[1])
    write_json(Path(sys.argv[2]), {name: outcome(*job) for name, job in jobs.items()})
