"""Intermediate tasks: their flags, and the training arguments of each stage."""

import copy
from dataclasses import dataclass
from pathlib import Path

from pairlab.training.arguments import RunArguments, flag
from pairlab.training.errors import UsageError


@dataclass(frozen=True)
class Stage:
    task: str
    max_train_samples: int | None
    training: RunArguments


@dataclass
class ChainArguments:
    intermediate_tasks: list[str] | None = flag(None, "Tasks to train on first, in order.")
    intermediate_epochs: list[float] | None = flag(None, "Epochs: one number, or one per intermediate task.")
    intermediate_max_train_samples: list[int] | None = flag(None, "Sample sizes: one, or one per intermediate task.")
    intermediate_dir: str | None = flag(None, "Where the stages go (OUTPUT_DIR/stages). Runs can share this folder.")

    def __post_init__(self) -> None:
        count = len(self.intermediate_tasks or ())
        for name in ("intermediate_epochs", "intermediate_max_train_samples"):
            values = getattr(self, name)
            if values and (not count or len(values) not in (1, count) or min(values) <= 0):
                raise UsageError(f"--{name} takes one positive number, or one for each of --intermediate_tasks.")

    def stages(self, final: RunArguments) -> list[Stage]:
        """A stage trains as the final task does, but for its own epochs, and is never pushed to the Hub."""
        stages = []
        for index, task in enumerate(self.intermediate_tasks or ()):
            training = copy.copy(final)
            folder = Path(self.intermediate_dir or Path(final.output_dir) / "stages")
            training.output_dir = str(folder / f"{index + 1}-{task.lower()}")
            training.push_to_hub, training.resume_from_checkpoint = False, None
            training.metric_for_best_model = training.greater_is_better = training.target_precision = None
            if epochs := self.intermediate_epochs:
                training.num_train_epochs, training.max_steps = epochs[index % len(epochs)], -1
            sizes = self.intermediate_max_train_samples
            stages.append(Stage(task, sizes[index % len(sizes)] if sizes else None, training))
        return stages
