"""What all training jobs share: checking the data, claiming the run folder, and making the Trainer."""

import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any, Self

from transformers import TrainerCallback

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.checks import check_data, show_check
from data_utils.formats.tables import Table
from data_utils.loading import Data
from data_utils.rows import Row
from modeling.hub import used_revision
from modeling.tokenization import set_case_folding, set_prompt
from pairlab.inference.stored_models import model_input
from pairlab.parsing import Flags
from pairlab.runs.checksums import verify_model
from pairlab.runs.files import run_folder
from pairlab.runs.folder import Run, open_run
from pairlab.runs.identity import older_behaviour, parent_run
from pairlab.tasks.methods import Method
from pairlab.training import steps, tokens
from pairlab.training.arguments import RunArguments, wanted_splits
from pairlab.training.trainer import PairlabTrainer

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


@dataclass(kw_only=True)
class Job(ABC):
    """One run's method, arguments and data, with the steps that turn them into a run folder.

        job = PairJob.load(flags)
        job.inspect_data()
        job.execute()

    Attributes:
        method: A row of the job's table.
        model_args: The model's flags, with its encoders filled in.
        args: The Trainer's arguments.
        data: The rows of each split.
        data_args: The flags that chose them.
        callbacks: Further callbacks, for every Trainer of the run and of its sub-runs.
        data_check: The findings of `inspect_data`.
    """

    method: Method
    model_args: Any
    args: RunArguments
    data: Data
    data_args: SourceArguments = field(default_factory=DataArguments)
    callbacks: Sequence[TrainerCallback] = ()
    data_check: dict[str, Any] | None = None

    @classmethod
    @abstractmethod
    def load(cls, flags: Flags) -> Self:
        """Read the data, resolve the method and its defaults, and check all that needs no model in memory."""

    @abstractmethod
    def complete(self, run: Run) -> None:
        """Train, evaluate and save into the unfinished `run`."""

    @property
    def train_rows(self) -> list[Row]:
        """The labelled training rows; empty if the job only evaluates."""
        return self.data.splits.get("train", [])

    @property
    def trains_network(self) -> bool:
        """True if the Trainer will take steps."""
        return bool(self.train_rows)

    @property
    def trains_encoder(self) -> bool:
        """True if those steps change a pretrained encoder."""
        return self.method.has_encoder

    @property
    def makes_new_model(self) -> bool:
        """False if a trained model is only run as it is."""
        return bool(self.train_rows)

    @property
    def is_published_task(self) -> bool:
        """True if the data is that of a paper's task, and not the user's own."""
        return self.data.task is not None and not self.data_args.train_file

    @property
    def is_dry_run(self) -> bool:
        """True if the flags ask only for what `inspect_data` shows."""
        return self.args.check_data

    def task_name(self) -> str | None:
        """Name the known task or Hub data set, if the data is one."""
        if self.data.task:
            return self.data.task.name
        return self.data_args.dataset_name

    def starting_model(self) -> str | None:
        """Name the encoder or the run that training starts from."""
        return self.model_args.model_name_or_path

    def flag_groups(self) -> tuple[Any, ...]:
        """List the dataclasses of flags that the run records, beside the Trainer's."""
        return self.model_args, self.data_args

    def describe_data(self) -> dict[str, Any]:
        """Give the size and fingerprint of all data that the run depends on."""
        return self.data.describe()

    def idle_flags(self) -> dict[str, str]:
        """Map each flag of the engine that cannot act in this run to the reason.

        These get a warning and are not refused, so that one set of flags can serve runs of several methods.
        """
        idle: dict[str, str] = {}
        if not self.method.has_encoder:
            idle["fold_case"] = f"{self.method.name} always reads in lower case"
        if not self.trains_network:
            reason = f"this {self.method.name} run trains no network by gradient descent"
            return idle | dict.fromkeys(TRAINING_FLAGS, reason)
        if not self.args.use_peft:
            idle |= dict.fromkeys(LORA_FLAGS, "it needs --use_peft")
        if not self.trains_encoder:
            idle |= dict.fromkeys(ENCODER_TRAINING_FLAGS, f"{self.method.name} trains no pretrained encoder")
        return idle

    def token_check(self, name: str, length: int, joins_pairs: bool = False) -> tokens.TokenCheck:
        """Make the token check for the encoder `name`, which reads `length` tokens unless the flags say otherwise."""
        flags = self.model_args
        check = tokens.TokenCheck.for_model(name, flags.max_seq_length, length, joins_pairs, flags.trust_remote_code)
        set_case_folding(check.tokenizer, flags.fold_case)
        set_prompt(check.tokenizer, flags.prompt)
        return check

    def token_checks(self) -> list[tokens.TokenCheck]:
        """Make a token check for each tokenizer that is worth one, the main one first."""
        if not self.method.max_length:
            return []
        return [self.token_check(self.model_args.model_name_or_path, self.method.max_length, self.method.joins_pairs)]

    @cached_property
    def readers(self) -> list[tokens.TokenCheck]:
        """The `token_checks`, made once, since a tokenizer can take seconds to load."""
        return self.token_checks()

    def inspect_data(self) -> None:
        """Check the data, show the findings, and warn of idle flags and of text that the model will not see."""
        given = self.args.given_flags or ()
        for name, reason in self.idle_flags().items():
            if name in given:
                logger.warning(f"--{name} has no effect: {reason}.")
        checks = self.readers
        splits = self.data.splits
        reports = [check_data(splits, self.data.label_names, check) for check in checks]
        self.data_check = copy.deepcopy(reports[0]) if reports else check_data(splits, self.data.label_names, None)
        for part, findings in self.data_check.items():
            if reports:
                findings["truncated"] = max((report[part]["truncated"] for report in reports), key=itemgetter("count"))
        show_check(self.data_check, alone=self.args.check_data)
        first_row = next(iter(splits.values()))[0]
        for check, report in zip(checks, reports, strict=True):
            wanted = getattr(self.model_args, check.flag)
            if check.flag in given and wanted > check.limit:
                logger.warning(
                    f"{check.name} takes at most {check.limit} tokens, so texts are cut there and not at {wanted}."
                )
            can_extend = "extend_vocabulary" in self.method.flags and check.name == self.model_args.model_name_or_path
            check.warn(report, first_row.get("language"), can_extend and self.trains_network)

    def remember_columns(self, model: Any) -> None:
        """Note in a model's config which columns it reads, and which others its table had."""
        if self.train_rows or not getattr(model.config, "text_columns", None):
            model.config.text_columns = list(self.data.text_columns)
            model.config.unread_columns = list(self.data.unread_columns)

    @contextmanager
    def open_run(self) -> Iterator[Run]:
        """Claim the output folder, or refuse it if it holds another run."""
        models = {flag: name for flag, name in vars(self.model_args).items() if name and flag.endswith("name_or_path")}
        for name in models.values():
            verify_model(run_folder(name))
        parent = parent_run(self.starting_model())
        groups, task, data = self.flag_groups(), self.task_name(), self.describe_data()
        name, words = self.method.name, self.method.keeps_words
        with open_run(self.args, groups, name, task, data, parent, self.data_check, keeps_words=words) as run:
            revisions = {flag.removesuffix("_name_or_path"): used_revision(name) for flag, name in models.items()}
            run.record["revisions"] = {role: revision for role, revision in revisions.items() if revision}
            yield run

    def execute(self) -> Run:
        """Claim the output folder, and complete the run unless it is finished already."""
        with self.open_run() as run:
            if not run.finished:
                self.complete(run)
        return run

    def run_trainer(
        self,
        model: Any,
        processor: Any,
        rows: Sequence[Any],
        trainer_class: Any = PairlabTrainer,
        callbacks: Sequence[TrainerCallback] = (),
        lengths: Sequence[int] | None = None,
        **options: Any,
    ) -> steps.Trained:
        """Train `model` on `rows`, if there are any. The other arguments go to the Trainer."""
        model, to_save = steps.prepare_model(model, self.args)
        trainer = trainer_class(
            model=model,
            args=self.args,
            train_dataset=rows,
            processing_class=processor,
            callbacks=[*callbacks, *self.callbacks],
            lengths=lengths or tokens.token_counts(processor, rows),
            **options,
        )
        results = steps.train(trainer) if rows else {}
        return steps.Trained(trainer, to_save, results)
