"""Run scripts under accelerate's FSDP2 in one CPU process.

The process group is torch's fake one, so this shows nothing of NCCL or of several ranks. The settings are those of
recipes/accelerate/fsdp.yaml.
"""

import os
import traceback
from unittest import mock

import torch
import yaml
from accelerate import DistributedType, PartialState
from huggingface_hub import constants
from torch.distributed.tensor import DTensor
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers import Trainer

from tests.helpers import ROOT, run


def launch_with_fsdp():
    """Do what `accelerate launch` does, which itself shards only on GPUs."""
    constants.HF_HUB_OFFLINE = True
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
