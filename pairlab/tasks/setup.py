"""What a training run is made from, and the steps that all tasks take before they build a model."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from transformers import PreTrainedModel, TrainerCallback

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.formats.tables import Table
from data_utils.loading import Data
from data_utils.rows import Row
from modeling.hub import used_revision
from pairlab.inference.stored_models import model_input
from pairlab.launchers import has_several_machines
from pairlab.parsing import Flags
from pairlab.runs.checksums import verify_model, weights_checksum
from pairlab.runs.files import begun_record, run_folder
from pairlab.runs.folder import Run, open_run
from pairlab.runs.identity import older_behaviour, parent_run
from pairlab.runs.machines import require_same
from pairlab.tasks.arguments import BackboneArguments
from pairlab.tasks.methods import Method
from pairlab.training.arguments import RunArguments, wanted_splits
from pairlab.training.tokens import TokenCheck

logger = logging.getLogger(__name__)

DEFAULT_FOLDER = "trainer_output"  # the Trainer's
LORA_FLAGS = ("lora_r", "lora_alpha", "lora_dropout", "lora_target_modules")
ENCODER_TRAINING_FLAGS = ("freeze_embeddings", "use_peft", *LORA_FLAGS)
TRAINING_FLAGS = (
    *ENCODER_TRAINING_FLAGS,
    "learning_rate",
    "per_device_train_batch_size",
    "num_train_epochs",
    "max_steps",
    "warmup_steps",
    "weight_decay",
    "gradient_accumulation_steps",
    "train_sampling_strategy",
    "early_stopping_patience",
    "activation_checkpointing",
    "fp16",
    "bf16",
)


@dataclass(kw_only=True)
class Setup:
    """The method, the flags and the data of one run, with every default filled in.

    Attributes:
        method: A row of the task's table.
        model_args: The model's flags, with its encoders filled in.
        data_args: The flags that chose the data.
        training_args: The `TrainingArguments`.
        data: The rows of each split.
        task: The name of the known task or Hub data set, if the data is one.
        other_args: The dataclasses of flags that the run records beside the model's and the Trainer's.
        other_data: The size and fingerprint of what else the run reads, such as a corpus.
        token_checks: One for each tokenizer that is worth it, the main one first.
        data_check: The findings of `inspect_data`.
        callbacks: Further callbacks, for every Trainer of the run and of its sub-runs.
    """

    method: Method
    model_args: BackboneArguments
    data_args: SourceArguments
    training_args: RunArguments
    data: Data
    task: str | None
    other_args: tuple[Any, ...]
    other_data: dict[str, Any] = field(default_factory=dict)
    token_checks: list[TokenCheck] = field(default_factory=list)
    data_check: dict[str, Any] | None = None
    callbacks: Sequence[TrainerCallback] = ()

    @property
    def train_rows(self) -> list[Row]:
        """The labelled training rows; empty if the run only evaluates."""
        return self.data.splits.get("train", [])


def asked_splits(flags: Flags) -> list[str]:
    """List the splits that the --do_* flags ask for."""
    return wanted_splits(flags.values.do_train, flags.values.do_eval, flags.values.do_predict)


def data_arguments(flags: Flags, texts: int) -> tuple[DataArguments, Table | None]:
    """Make the flags of labelled data. A stored run's data is read and split as it was when the run began.

    Returns:
        The flags and, if a trained model of so many `texts` is only evaluated, the columns that it was trained on.
    """
    values = flags.values
    older = older_behaviour(values.output_dir or DEFAULT_FOLDER)
    flags.set_defaults(older)
    has_training_data = values.train_file is not None or values.task_name or values.dataset_name
    if has_training_data or not values.model_name_or_path or "all_text_columns" in older:
        return flags.build(DataArguments), None
    reads = model_input([values.model_name_or_path], values.trust_remote_code)
    flags.set_defaults({"all_text_columns": reads.every})
    return flags.build(DataArguments), reads.like if reads.texts == texts else None


def run_arguments(flags: Flags) -> RunArguments:
    """Make the Trainer's arguments. Call this once the method and the preset have set their defaults."""
    args = flags.build(RunArguments)
    args.given_flags = sorted(flags.given)
    return args


def fold_case_by_default(flags: Flags) -> None:
    """Turn `--fold_case` on, unless it is set. Call this for a new model."""
    if flags.values.fold_case is None:
        flags.values.fold_case = True


def keep_stored_encoder(setup: Setup, flags: Flags) -> None:
    """If this run is stored already, give it the default encoder that it began with, whatever today's default is."""
    record = begun_record(setup.training_args.output_dir)
    stored = record.get("arguments", {}).get("model_name_or_path")
    named = {getattr(flags.values, name) for name in flags.given if name.endswith("name_or_path")}
    is_default = setup.model_args.model_name_or_path not in {None, *named}
    is_repeated = record.get("given_flags") is not None and record["method"] == setup.method.name
    if not (stored and is_default and is_repeated):
        return
    if not any(name.endswith("name_or_path") for name in flags.given ^ set(record["given_flags"])):
        setup.model_args.model_name_or_path = stored


def task_name(data: Data, data_args: SourceArguments) -> str | None:
    """Name the known task or Hub data set, if the data is one."""
    return data.task.name if data.task else data_args.dataset_name


def idle_flags(setup: Setup, trains_network: bool, trains_encoder: bool) -> dict[str, str]:
    """Map each flag of the engine that cannot act in this run to the reason.

    Args:
        setup: The run.
        trains_network: True if a Trainer will take steps.
        trains_encoder: True if those steps change a pretrained encoder.
    """
    name = setup.method.name
    idle: dict[str, str] = {}
    if not setup.method.has_encoder:
        idle["fold_case"] = f"{name} always reads in lower case"
    if not trains_network:
        return idle | dict.fromkeys(TRAINING_FLAGS, f"this {name} run trains no network by gradient descent")
    if not setup.training_args.use_peft:
        idle |= dict.fromkeys(LORA_FLAGS, "it needs --use_peft")
    if not trains_encoder:
        idle |= dict.fromkeys(ENCODER_TRAINING_FLAGS, f"{name} trains no pretrained encoder")
    return idle


def warn_of_idle_flags(flags: Flags, idle: Mapping[str, str]) -> None:
    """Warn of each given flag that is `idle`. It is not refused, so that one set of flags can serve several methods."""
    for name, reason in idle.items():
        if name in flags.given:
            logger.warning(f"--{name} has no effect: {reason}.")


@contextmanager
def claim_folder(setup: Setup) -> Iterator[Run]:
    """Claim the output folder, or refuse it if it holds another run. The same run is resumed, or found finished."""
    models = {flag: name for flag, name in vars(setup.model_args).items() if name and flag.endswith("name_or_path")}
    for name in models.values():
        verify_model(run_folder(name))
    if has_several_machines():
        weights = {flag: used_revision(name) or weights_checksum(run_folder(name)) for flag, name in models.items()}
        require_same({f"the weights of --{flag}": one for flag, one in weights.items()}, setup.training_args)
    parent = parent_run(models.get("model_name_or_path") or models.get("bi_model_name_or_path"))
    groups = (setup.model_args, *setup.other_args)
    data = setup.data.describe() | setup.other_data
    args, name, words = setup.training_args, setup.method.name, setup.method.keeps_words
    with open_run(args, groups, name, setup.task, data, parent, setup.data_check, keeps_words=words) as run:
        revisions = {flag.removesuffix("_name_or_path"): used_revision(name) for flag, name in models.items()}
        revisions["data"] = setup.data.revision
        run.record["revisions"] = {role: revision for role, revision in revisions.items() if revision}
        yield run


def remember_columns(model: PreTrainedModel, data: Data) -> None:
    """Note in a model's config which columns it reads, and which others its table had."""
    if "train" in data.splits or not getattr(model.config, "text_columns", None):
        model.config.text_columns = list(data.text_columns)
        model.config.unread_columns = list(data.unread_columns)
