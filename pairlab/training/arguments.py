"""The flags that every training script takes, beside those for data."""

import logging
import shutil
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from transformers import TrainingArguments

from pairlab.training.errors import UsageError

logger = logging.getLogger(__name__)


def flag(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


def require_positive(args: Any, *names: str) -> None:
    for name in names:
        if (value := getattr(args, name)) is not None and not value > 0:
            raise UsageError(f"--{name} must be above 0.")


@dataclass
class BackboneArguments:
    model_name_or_path: str | None = flag(None, "A pretrained encoder, or a run folder to go on from.")
    num_layers: int | None = flag(None, "Keep only the first layers of each pretrained encoder.")
    max_seq_length: int | None = flag(None, "The most tokens in one input; longer ones are cut.")
    pooling: Literal["mean", "max", "cls"] | None = flag(None, "Of token states: the encoder's own, or else mean.")
    trust_remote_code: bool = flag(False, "Run the code that comes with a pretrained model.")

    def __post_init__(self) -> None:
        require_positive(self, "num_layers")
        if self.max_seq_length is not None and self.max_seq_length < 6:
            raise UsageError("--max_seq_length must be at least 6, to leave room beside the special tokens.")

    @property
    def loading(self) -> dict[str, Any]:
        return {"num_layers": self.num_layers, "trust_remote_code": self.trust_remote_code}


@dataclass
class RunArguments(TrainingArguments):
    """`TrainingArguments`, with defaults for fine-tuning and a few flags more."""

    per_device_eval_batch_size: int = flag(32, "The batch size for evaluation and prediction.")
    warmup_steps: float = flag(0.06, "Warm-up, as a fraction of all steps or a number of them.")
    logging_steps: float = flag(20, "Log every so many steps.")
    eval_strategy: str = flag("epoch", "When to validate: epoch, steps or no.")
    save_strategy: str | None = flag(None, "When to save a checkpoint: epoch, or steps if --save_steps is given.")
    save_steps: float | None = flag(None, "Save a checkpoint every so many steps.")
    save_total_limit: int | None = flag(1, "How many checkpoints to keep besides the best.")
    load_best_model_at_end: bool = flag(True, "End with the weights that did best on validation.")
    train_sampling_strategy: Literal["group_by_length", "random", "sequential"] = flag(
        "group_by_length", "How training batches are drawn."
    )
    early_stopping_patience: int | None = flag(None, "Stop after so many validations without a new best.")
    check_data: bool = flag(False, "Show the whole check of the data, and stop.")
    target_precision: float | None = flag(None, "Set the saved threshold for this precision on validation, not for F1.")
    checkpoint_minutes: float = flag(20, "Also save a checkpoint after so many minutes without one; 0 for never.")
    keep_checkpoints: bool = flag(False, "Keep the checkpoint-* folders when the run has finished.")
    freeze_embeddings: bool = flag(False, "Do not train the word embeddings of pretrained encoders.")
    fast_path: bool = flag(True, "On a CPU, skip padding in BERT, RoBERTa and XLM-R, and unused word embeddings.")
    use_peft: bool = flag(False, "Train LoRA adapters and the head only. The saved model has them merged in.")
    lora_r: int = flag(16, "The rank of the adapters.")
    lora_alpha: int = flag(32, "Adapters are scaled by lora_alpha / lora_r.")
    lora_dropout: float = flag(0.05, "Dropout before the adapters.")
    lora_target_modules: list[str] | None = flag(None, "Layer names to adapt; by default each encoder's linear layers.")

    def __post_init__(self) -> None:
        require_positive(self, "per_device_train_batch_size", "per_device_eval_batch_size", "learning_rate", "lora_r")
        require_positive(self, "gradient_accumulation_steps", "early_stopping_patience", "num_train_epochs")
        if self.target_precision is not None and not 0 < self.target_precision <= 1:
            raise UsageError("--target_precision must be above 0 and at most 1.")
        asked = {"train": self.do_train, "validation": self.do_eval, "test": self.do_predict}
        self.wanted_splits = [split for split, wanted in asked.items() if wanted]
        self.save_strategy = self.save_strategy or ("steps" if self.save_steps else "epoch")
        self.save_steps = self.save_steps or 500
        self.remove_unused_columns = False  # rows are texts until the collator has seen them
        self.enable_jit_checkpoint = False  # it saves in mid-step; SIGTERM is handled between steps instead
        if not self.use_cpu and not torch.accelerator.is_available() and shutil.which("nvidia-smi"):
            logger.warning(
                f"This machine has an NVIDIA driver, but torch {torch.__version__} finds no GPU, so this run is on "
                "the CPU. Install the build of torch that suits the driver, or pass --use_cpu."
            )
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        if self.fp16 and self.use_cpu:
            logger.warning("--fp16 needs a GPU, so this run is in float32.")
            self.fp16: bool = False
        # PairlabTrainer saves each new best itself, so saving and validating need not share a schedule.
        keep_best, self.load_best_model_at_end = self.load_best_model_at_end, False
        super().__post_init__()
        self.load_best_model_at_end = keep_best
        if self.n_gpu > 1:  # the Trainer would use DataParallel, which ignores --fp16 and shares no negatives
            logger.warning(f"Using one of {self.n_gpu} GPUs. To use all, start the script with `accelerate launch`.")
            self._n_gpu = 1
