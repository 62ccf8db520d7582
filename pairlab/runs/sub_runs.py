"""Runs inside a run: intermediate tasks, cross-validation folds and the control."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from transformers import TrainingArguments

STAGES_FOLDER = "stages"
FOLDS_FOLDER = "folds"
CONTROL_FOLDER = "control"

Arguments = TypeVar("Arguments", bound="TrainingArguments")


def sub_run_arguments(args: Arguments, folder: Path) -> Arguments:
    """Copy a run's arguments for a sub-run in `folder`.

    A sub-run is never published. It resumes from its own checkpoints, never from one that was named for its parent.
    """
    own = copy.copy(args)
    own.output_dir = str(folder)
    own.push_to_hub = False
    own.resume_from_checkpoint = None
    return own
