"""Intermediate tasks: their flags, the data and training arguments of each stage, and how it went."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy.stats import entropy

from data_utils.arguments import DataArguments, SourceArguments, flag
from data_utils.loading import Data, load_data
from pairlab.errors import UsageError
from pairlab.runs.sub_runs import STAGES_FOLDER, sub_run_arguments
from pairlab.runs.summary import Results, results_tables
from pairlab.training.arguments import RunArguments

logger = logging.getLogger(__name__)

STAGE_EPOCHS = 3.0  # as in the paper; intermediate tasks are far larger than final ones
# By preset. On a hard task such as PAWS, roberta-large can collapse with the final task's rate and warm-up.
STAGE_SETTINGS = {"paper": {"learning_rate": 1e-5, "warmup_steps": 0.2}, "cpu": {}}
UNLEARNT_LOSS = 0.98  # of a constant answer's, around which the loss of a collapsed model varies
LENGTH_FLAGS = {"num_train_epochs", "max_steps"}


@dataclass(frozen=True)
class Stage:
    """One intermediate task: its place in the chain from 1, the flags that chose its data, and the data."""

    number: int
    data_args: DataArguments
    data: Data


def _for_stage(values: list[Any] | None, number: int) -> Any:
    """Pick a stage's value from a flag that has one for all stages, or one for each."""
    if not values:
        return None
    return values[(number - 1) % len(values)]


@dataclass
class ChainArguments:
    """The flags of intermediate tasks."""

    intermediate_tasks: list[str] | None = flag(None, "Tasks to train on first, in order.")
    intermediate_epochs: list[float] | None = flag(
        None, f"Their epochs: one number, or one for each. Default: --num_train_epochs if given, else {STAGE_EPOCHS:g}."
    )
    intermediate_max_train_samples: list[int] | None = flag(None, "Their sample sizes: one number, or one for each.")
    intermediate_dir: str | None = flag(None, "Their folder, which runs can share. Default: OUTPUT_DIR/stages.")

    def __post_init__(self) -> None:
        count = len(self.intermediate_tasks or ())
        for name in ("intermediate_epochs", "intermediate_max_train_samples"):
            values = getattr(self, name)
            if values and (not count or len(values) not in (1, count) or min(values) <= 0):
                raise UsageError(f"--{name} takes one positive number, or one for each of --intermediate_tasks.")


def load_stages(chain: ChainArguments, final: SourceArguments) -> list[Stage]:
    """Read the intermediate tasks. They share only the data folder and the sampling with the `final` one."""
    stages = []
    for number, task in enumerate(chain.intermediate_tasks or (), 1):
        data_args = DataArguments(
            task_name=task,
            data_dir=final.data_dir,
            max_train_samples=_for_stage(chain.intermediate_max_train_samples, number),
            max_eval_samples=final.max_eval_samples,
            split_seed=final.split_seed,
        )
        stages.append(Stage(number, data_args, load_data(data_args, texts=2, wanted=["train"], intermediate=True)))
    return stages


def stage_arguments(stage: Stage, chain: ChainArguments, final: RunArguments, preset: str) -> RunArguments:
    """Make a stage's arguments. It trains as the `final` task does, but on its own schedule and by its own metric."""
    folder = Path(chain.intermediate_dir or Path(str(final.output_dir)) / STAGES_FOLDER)
    args = sub_run_arguments(final, folder / f"{stage.number}-{str(stage.data_args.task_name).lower()}")
    args.metric_for_best_model = None
    args.greater_is_better = None
    args.target_precision = None
    given = set(final.given_flags or ())
    for name, value in STAGE_SETTINGS[preset].items():
        if name not in given:
            setattr(args, name, value)
    if chain.intermediate_epochs:
        args.num_train_epochs = _for_stage(chain.intermediate_epochs, stage.number)
        args.max_steps = -1
        args.given_flags = sorted(given | LENGTH_FLAGS)
    elif not given & LENGTH_FLAGS:
        args.num_train_epochs = STAGE_EPOCHS
    return args


def retry_arguments(first: RunArguments) -> RunArguments:
    """Make the arguments of a stage's second try, in a folder beside that of the `first`."""
    args = sub_run_arguments(first, Path(f"{first.output_dir}-retry"))
    args.learning_rate = first.learning_rate / 2
    return args


def report_stage(stage: Stage, results: Results) -> bool:
    """Log a finished stage's scores. Returns True if it has classes, and fitted them better than a constant answer."""
    if tables := results_tables(results):
        logger.info(tables)
    if stage.data.label_names is None:
        return False
    constant_loss = entropy(list(Counter(row["label"] for row in stage.data.splits["train"]).values()))
    if results["train_loss"] <= UNLEARNT_LOSS * constant_loss:
        return True
    logger.warning(
        f"The intermediate task {stage.data_args.task_name} was not learnt: its mean training loss is "
        f"{results['train_loss']:.3f}, and a constant answer has {constant_loss:.3f}. It may need more "
        "--intermediate_epochs, or a lower --learning_rate."
    )
    return False
