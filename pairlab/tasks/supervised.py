"""What the jobs on pairs and on single texts share: their targets, evaluation and saving."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from data_utils.submissions import glue_submission
from pairlab.runs.folder import Run
from pairlab.tasks.job import Job
from pairlab.tasks.self_check import CHECKED_ROWS, check_saved_predictions
from pairlab.training import supervised
from pairlab.training.heads import Targets
from pairlab.training.steps import Trained
from pairlab.training.supervised import Evaluation


@dataclass(kw_only=True)
class SupervisedJob(Job):
    """A job whose model gives classes or scores. `class_weights` has a weight for each class, by name."""

    class_weights: dict[str, float] | None = None

    @cached_property
    def targets(self) -> Targets:
        """How labels become numbers. Building the model may reorder its classes."""
        targets = Targets.of(self.data.label_names, self.data.positive_label, self.train_rows)
        targets.tags = self.data.tags
        return targets

    def choose_metric(self, default: str) -> None:
        """Set the metric that picks the best epoch, and check that the flags on validation can act."""
        supervised.choose_metric(self.args, self.data.label_names, default, self.data.tags)
        supervised.check_target_precision(self.args, self.data.positive_label, self.data.splits)

    def validation_options(self) -> dict[str, Any]:
        """Return the Trainer's keywords for validating after each epoch."""
        return {
            "eval_dataset": supervised.validation_rows(self.data.splits),
            "compute_metrics": supervised.validation_metrics(self.targets),
        }

    def evaluate(self, trained: Trained) -> Evaluation:
        """Predict and score the validation and test splits."""
        return supervised.evaluate(trained, self.data.splits, self.targets)

    def save_checked_model(self, run: Run, trained: Trained, evaluation: Evaluation) -> None:
        """Write the model and the predictions, and check that the one, reloaded, gives the others."""
        records = next(iter(evaluation.predictions.values()), None)
        if records is None:
            records = supervised.predict_rows(trained.trainer, self.train_rows[:CHECKED_ROWS], self.targets)
        self.remember_columns(trained.model)
        supervised.save(run, trained, evaluation, self.targets, self.data.splits)
        check_saved_predictions(run, records)

    def save(self, run: Run, trained: Trained, evaluation: Evaluation) -> None:
        """Write the model, the predictions and the results, and mark the run as finished."""
        self.save_checked_model(run, trained, evaluation)
        submission = glue_submission(self.data.task, evaluation.predictions.get("test", []))
        run.finish(evaluation.results, files=submission)
