"""The flags of the training engine. Nothing here imports torch, so that `--help` can list them at once."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from data_utils.arguments import flag
from pairlab.errors import UsageError

if TYPE_CHECKING:
    from torch import Tensor

    from pairlab.training.arguments import RunArguments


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
class BackboneArguments:
    """The flags that choose a pretrained encoder."""

    model_name_or_path: str | None = flag(None, "A pretrained encoder, or a run folder to continue from.")
    num_layers: int | None = flag(None, "Keep only the first layers of each pretrained encoder.")
    max_seq_length: int | None = flag(None, "Cut inputs to this many tokens. Default: follows your data.")
    pooling: Literal["mean", "max", "cls", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"] | None = flag(
        None, "How to pool token states. Default: the encoder's pooling, else the method's."
    )
    trust_remote_code: bool = flag(False, "Run the code that comes with a pretrained model.")
    _: KW_ONLY
    prompt: str | None = flag(None, "A prefix for each text that is encoded alone, such as 'query: ' for E5.")
    fold_case: bool | None = flag(None, "Lower-case the texts whose capitals would blind the model. Default: true.")

    def __post_init__(self) -> None:
        require_positive(self, "num_layers")
        if self.max_seq_length is not None and self.max_seq_length < 6:
            raise UsageError("--max_seq_length must be at least 6, to leave room beside the special tokens.")

    @property
    def loading(self) -> dict[str, Any]:
        """The keywords for `load_encoder`."""
        return {"num_layers": self.num_layers, "trust_remote_code": self.trust_remote_code}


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
class SmartArguments:
    """The flags of SMART."""

    smart: bool = flag(False, "Add SMART's two regularisers to the loss. A step takes about three times as long.")
    smart_weight: float = flag(1.0, "The weight of the smoothness term; 0 leaves it out.")
    smart_noise: float = flag(1e-5, "The standard deviation of the noise that the ascent starts from.")
    smart_step_size: float = flag(1e-3, "The largest change that the ascent step makes to an embedding's entry.")
    smart_proximal_weight: float = flag(1.0, "The weight of the proximal term; 0 leaves it out.")
    smart_momentum: float = flag(0.999, "The momentum of the averaged weights; at most 0.99 in the first tenth.")

    def __post_init__(self) -> None:
        require_positive(self, "smart_noise", "smart_step_size")
        if not (self.smart_weight >= 0 and self.smart_proximal_weight >= 0 and 0 <= self.smart_momentum < 1):
            raise UsageError("SMART's weights must be at least 0, and --smart_momentum from 0 to below 1.")
        require_switch(self, "smart")

    def check(self, args: "RunArguments") -> None:
        """Refuse SMART where the weights are sharded."""
        if self.smart and args.is_sharded:
            raise UsageError("--smart needs unsharded weights. Use DDP in place of FSDP or DeepSpeed.")


@dataclass
class DistillationArguments:
    """The flags of distillation."""

    teacher: list[str] | None = flag(None, "Learn from this trained model's predictions, or from the mean of several.")
    unlabelled_file: str | None = flag(None, "Further pairs for the teacher to label. Labels in it are not read.")
    altered_copies: int = flag(1, "Copies of each training pair, shortened or swapped, for the teacher to label.")
    teacher_weight: float = flag(0.5, "The teacher's weight in the loss of a labelled pair.")
    teacher_temperature: float = flag(2.0, "Divides both models' logits, which softens their probabilities.")
    teacher_cache_dir: str | None = flag(None, "Where to cache the teacher's predictions. Default: $HF_HOME/pairlab.")

    def __post_init__(self) -> None:
        require_positive(self, "teacher_temperature", "teacher_weight")
        if self.teacher_weight > 1 or not 0 <= self.altered_copies <= 100:
            raise UsageError("--teacher_weight must be at most 1, and --altered_copies from 0 to 100.")
        require_switch(self, "teacher")

    def loss(self, logits: "Tensor", teacher: "Tensor", labels: "Tensor") -> "Tensor":
        """Compute the distillation loss with these settings."""
        from modeling.losses import distillation_loss

        return distillation_loss(logits, teacher, labels, self.teacher_weight, self.teacher_temperature)
