"""Intermediate tasks: their flags, and the training arguments of each stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_utils.arguments import flag
from pairlab.errors import UsageError
from pairlab.runs.sub_runs import STAGES_FOLDER, sub_run_arguments

if TYPE_CHECKING:
    from pairlab.training.arguments import RunArguments

STAGE_EPOCHS = 3.0  # as in the paper; intermediate tasks are far larger than final ones


@dataclass(frozen=True)
class Stage:
    """One intermediate task, with its sample size and training arguments."""

    task: str
    max_train_samples: int | None
    training: "RunArguments"


def _for_stage(values: list[Any] | None, index: int) -> Any:
    """Pick a stage's value from a flag that has one for all stages, or one for each."""
    if not values:
        return None
    return values[index % len(values)]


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

    def _set_length(self, training: "RunArguments", index: int) -> None:
        given = training.given_flags
        if self.intermediate_epochs:
            training.num_train_epochs = _for_stage(self.intermediate_epochs, index)
            training.max_steps = -1
            if given is not None:
                training.given_flags = sorted({*given, "num_train_epochs", "max_steps"})
        elif given is not None and "num_train_epochs" not in given and "max_steps" not in given:
            training.num_train_epochs = STAGE_EPOCHS

    def stages(self, final: "RunArguments") -> list[Stage]:
        """Plan the stages. Each trains as the `final` task does, but for its own epochs and by its own metric."""
        folder = Path(self.intermediate_dir or Path(str(final.output_dir)) / STAGES_FOLDER)
        stages = []
        for index, task in enumerate(self.intermediate_tasks or ()):
            training = sub_run_arguments(final, folder / f"{index + 1}-{task.lower()}")
            training.metric_for_best_model = None
            training.greater_is_better = None
            training.target_precision = None
            self._set_length(training, index)
            stages.append(Stage(task, _for_stage(self.intermediate_max_train_samples, index), training))
        return stages
