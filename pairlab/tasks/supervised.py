"""The steps that the tasks on pairs and on single texts share."""

from data_utils.loading import Data
from pairlab.runs.folder import Run
from pairlab.tasks.self_check import CHECKED_ROWS, check_saved_predictions
from pairlab.tasks.setup import remember_columns
from pairlab.training import supervised
from pairlab.training.arguments import RunArguments
from pairlab.training.heads import Targets
from pairlab.training.supervised import Evaluation
from pairlab.training.trainer import PairlabTrainer


def choose_metric(args: RunArguments, data: Data, default: str) -> None:
    """Set the metric that picks the best epoch, and check that the flags on validation can act."""
    supervised.choose_metric(args, data.label_names, default, data.tags)
    supervised.check_target_precision(args, data.positive_label, data.splits)


def save_checked_model(run: Run, trainer: PairlabTrainer, evaluation: Evaluation, data: Data, targets: Targets) -> None:
    """Write the model and the predictions, and check that the one, reloaded, gives the others."""
    records = next(iter(evaluation.predictions.values()), None)
    if records is None:
        records = supervised.predict_rows(trainer, data.splits["train"][:CHECKED_ROWS], targets)
    remember_columns(trainer.whole_model, data)
    supervised.save(run, trainer, evaluation, targets, data.splits)
    check_saved_predictions(run, records)
