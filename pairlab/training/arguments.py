"""The Trainer's arguments, with pairlab's flags and defaults."""

import logging
import shutil
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal

import torch
from transformers import TrainingArguments

from data_utils.arguments import flag
from pairlab.errors import UsageError
from pairlab.runtime import bf16_is_faster, distributed_type

logger = logging.getLogger(__name__)


def require_positive(args: Any, *names: str) -> None:
    """Refuse each of the flags `names` that is set and not above 0."""
    for name in names:
        value = getattr(args, name)
        if value is not None and not value > 0:
            raise UsageError(f"--{name} must be above 0.")


def require_switch(args: Any, switch: str) -> None:
    """Refuse the other flags of `args` unless the flag `switch` turns their feature on."""
    if getattr(args, switch):
        return
    for field in fields(args):
        if getattr(args, field.name) != field.default:
            raise UsageError(f"--{field.name} needs --{switch}.")


@dataclass
class ScheduleArguments:
    """The flags that say how long to train, and which weights to keep."""

    learning_rate: float = flag(5e-5, "The peak learning rate.")
    per_device_train_batch_size: int = flag(8, "The batch size for training.")
    num_train_epochs: float = flag(3.0, "How often to read the training data.")
    warmup_steps: float = flag(0.06, "Warm-up, as a fraction of all steps or a number of them.")
    seed: int = flag(42, "Seeds new weights, the order of rows, augmentation and dropout.")
    train_sampling_strategy: Literal["group_by_length", "random", "sequential"] = flag(
        "group_by_length", "How to draw training batches."
    )
    eval_strategy: str = flag("epoch", "When to validate: epoch, steps or no.")
    load_best_model_at_end: bool = flag(True, "End with the weights that did best on validation.")
    early_stopping_patience: int | None = flag(None, "Stop after this many validations without a new best.")
    target_precision: float | None = flag(None, "Set the saved threshold for this precision on validation, not for F1.")
    check_data: bool = flag(False, "Show the full data check, and stop.")


@dataclass
class SavingArguments:
    """The flags that say what to write, and when."""

    output_dir: str | None = flag(None, "The run folder. Repeat a command to resume its run. Default: trainer_output.")
    logging_steps: float = flag(20, "Log after every so many steps.")
    save_strategy: str | None = flag(None, "When to save a checkpoint. Default: epoch, or steps with --save_steps.")
    save_steps: float | None = flag(None, "Save a checkpoint after every so many steps.")
    save_total_limit: int | None = flag(1, "How many checkpoints to keep besides the best.")
    checkpoint_minutes: float = flag(20, "Also save a checkpoint after this many minutes without one; 0 for never.")
    keep_checkpoints: bool = flag(False, "Keep the checkpoint-* folders when the run has finished.")


@dataclass
class PerformanceArguments:
    """The flags that save time or memory."""

    fp16: bool = flag(False, "Train in mixed precision with float16, on a GPU.")
    bf16: bool = flag(False, "Train in mixed precision with bfloat16.")
    per_device_eval_batch_size: int = flag(32, "The batch size for evaluation and prediction.")
    fast_path: bool = flag(
        True,
        "Tune work on a CPU: skip padding and unused word embeddings, reuse dropout masks, flush denormal numbers, "
        "and keep freed memory.",
    )
    freeze_embeddings: bool = flag(False, "Do not train the word embeddings of pretrained encoders.")
    use_peft: bool = flag(False, "Train only LoRA adapters and the head. The saved model has them merged in.")
    lora_r: int = flag(16, "The rank of the adapters.")
    lora_alpha: int = flag(32, "Adapters are scaled by lora_alpha / lora_r.")
    lora_dropout: float = flag(0.05, "Dropout before the adapters.")
    lora_target_modules: list[str] | None = flag(None, "The layers to adapt. Default: the encoders' linear layers.")


@dataclass
class RunArguments(PerformanceArguments, SavingArguments, ScheduleArguments, TrainingArguments):
    """`TrainingArguments`, with defaults for fine-tuning and a few flags more.

    Attributes:
        given_flags: The names of the flags that the user gave, or None if the arguments were made by hand.
        handle_sigterm: Whether training may catch SIGTERM, to save a checkpoint before it stops.
    """

    help_groups: ClassVar = (ScheduleArguments, SavingArguments, PerformanceArguments)  # what --help lists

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
        if self.save_on_each_node:
            logger.warning("--save_on_each_node has no effect: the first machine sends the others what they need.")
        self.save_on_each_node: bool = False
        self._choose_device()

        # PairlabTrainer saves each new best itself, so saving and validating need not share a schedule.
        keep_best = self.load_best_model_at_end
        self.load_best_model_at_end = False
        super().__post_init__()
        self.load_best_model_at_end = keep_best

        if self.n_gpu > 1:  # the Trainer would use DataParallel, which ignores --fp16 and shares no negatives
            if not torch.distributed.is_available() or not torch.distributed.is_initialized():  # as `label` has it
                logger.warning(f"Using one of {self.n_gpu} GPUs. To use all, start it with `accelerate launch`.")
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
        """True if training spreads the weights over processes, as FSDP and DeepSpeed do."""
        return distributed_type(self) in ("FSDP", "DEEPSPEED")

    @property
    def uses_fast_path(self) -> bool:
        """True if this run takes the tuned path for CPUs."""
        return self.fast_path and self.device.type == "cpu" and not self.torch_compile


def wanted_splits(do_train: bool, do_eval: bool, do_predict: bool) -> list[str]:
    """List the splits that the --do_* flags ask for. An empty list stands for all that the data has."""
    asked = {"train": do_train, "validation": do_eval, "test": do_predict}
    return [split for split, wanted in asked.items() if wanted]
