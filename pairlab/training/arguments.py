"""The Trainer's arguments, with pairlab's flags and defaults."""

import logging
import shutil
from dataclasses import dataclass

import torch
from transformers import TrainingArguments

from pairlab.errors import UsageError
from pairlab.runtime import bf16_is_faster, distributed_type
from pairlab.training.flags import PerformanceArguments, SavingArguments, ScheduleArguments, require_positive

logger = logging.getLogger(__name__)


def is_sharded(args: TrainingArguments) -> bool:
    """True if training spreads the weights over processes, as FSDP and DeepSpeed do."""
    return distributed_type(args) in ("FSDP", "DEEPSPEED")


@dataclass
class RunArguments(PerformanceArguments, SavingArguments, ScheduleArguments, TrainingArguments):
    """`TrainingArguments`, with defaults for fine-tuning and a few flags more.

    Attributes:
        given_flags: The names of the flags that the user gave, or None if the arguments were made by hand.
        handle_sigterm: Whether training may catch SIGTERM, to save a checkpoint before it stops.
    """

    def __post_init__(self) -> None:
        self.given_flags: list[str] | None = None
        self.handle_sigterm = True
        require_positive(self, "per_device_train_batch_size", "per_device_eval_batch_size", "learning_rate", "lora_r")
        require_positive(self, "gradient_accumulation_steps", "early_stopping_patience", "num_train_epochs")
        if self.target_precision is not None and not 0 < self.target_precision <= 1:
            raise UsageError("--target_precision must be above 0 and at most 1.")
        self.wanted_splits = wanted_splits(self.do_train, self.do_eval, self.do_predict)
        if not self.save_strategy:
            self.save_strategy = "steps" if self.save_steps else "epoch"
        self.save_steps = self.save_steps or 500
        self.remove_unused_columns = False  # rows are texts until the collator has seen them
        self.enable_jit_checkpoint = False  # it saves in mid-step; SIGTERM is handled between steps instead
        self._choose_device()

        # PairlabTrainer saves each new best itself, so saving and validating need not share a schedule.
        keep_best = self.load_best_model_at_end
        self.load_best_model_at_end = False
        super().__post_init__()
        self.load_best_model_at_end = keep_best

        if self.n_gpu > 1:  # the Trainer would use DataParallel, which ignores --fp16 and shares no negatives
            logger.warning(f"Using one of {self.n_gpu} GPUs. To use all, start the script with `accelerate launch`.")
            self._n_gpu = 1

    def _choose_device(self) -> None:
        if not self.use_cpu and not torch.accelerator.is_available() and shutil.which("nvidia-smi"):
            logger.warning(
                f"This machine has an NVIDIA driver, but torch {torch.__version__} finds no GPU, so this run is on "
                "the CPU. Install the build of torch that suits the driver, or pass --use_cpu."
            )
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        if self.fp16 and self.use_cpu:
            logger.warning("--fp16 needs a GPU, so this run is in float32.")
            self.fp16 = False
        if self.bf16 and self.use_cpu and not bf16_is_faster():
            logger.warning("This processor is no faster in bfloat16, and may be far slower. Leave out --bf16.")

    @property
    def is_sharded(self) -> bool:
        """True under FSDP and DeepSpeed."""
        return is_sharded(self)

    @property
    def uses_fast_path(self) -> bool:
        """True if this run takes the tuned path for CPUs."""
        return self.fast_path and self.device.type == "cpu" and not self.torch_compile


def wanted_splits(do_train: bool, do_eval: bool, do_predict: bool) -> list[str]:
    """List the splits that the --do_* flags ask for. An empty list stands for all that the data has."""
    asked = {"train": do_train, "validation": do_eval, "test": do_predict}
    return [split for split, wanted in asked.items() if wanted]
