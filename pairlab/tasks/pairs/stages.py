"""Train an intermediate task as a run of its own, and go on from its model unless that has collapsed."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pairlab.errors import TrainingError
from pairlab.runs.files import RESULTS_FILE, read_json
from pairlab.runs.folder import Run
from pairlab.runs.identity import parent_run
from pairlab.runs.machines import from_first, on_this_machine
from pairlab.tasks.pairs.chain import Stage, report_stage, retry_arguments, stage_arguments
from pairlab.tasks.pairs.collapse import has_collapsed
from pairlab.tasks.pairs.setup import PairSetup
from pairlab.tasks.pairs.symmetry import is_symmetric
from pairlab.tasks.setup import claim_folder, task_name
from pairlab.tasks.supervised import choose_metric

logger = logging.getLogger(__name__)

Train = Callable[[Run, PairSetup], None]


def _set_up_stage(final: PairSetup, stage: Stage) -> PairSetup:
    """Make the run of an intermediate task. It records nothing of the `final` task, so that runs can share it."""
    logger.info(f"Intermediate task: {stage.data_args.task_name}")
    changes: dict[str, Any] = {"class_weights": None}
    for name in ("max_seq_length", "bi_max_seq_length"):
        if name not in (final.training_args.given_flags or ()):  # it has followed the final task's data
            changes[name] = None
    if final.model_args.symmetric:
        changes["symmetric"] = is_symmetric(stage.data)
    training_args = stage_arguments(stage, final.chain_args, final.training_args, final.preset_args.preset)
    choose_metric(training_args, stage.data, default="accuracy")
    return replace(
        final,
        model_args=replace(final.model_args, **changes),
        data_args=stage.data_args,
        training_args=training_args,
        data=stage.data,
        task=task_name(stage.data, stage.data_args),
        other_args=(final.preset_args, stage.data_args, final.smart_args),
        other_data={},
        data_check=None,
        class_weights=None,
        teacher=None,
    )


def _try_stage(stage: Stage, setup: PairSetup, train: Train) -> bool:
    """Train a stage unless it is finished, and report it. Returns False if its encoder has collapsed."""
    with claim_folder(setup) as run:
        if not run.finished:
            train(run, setup)
    usable = True
    if run.args.should_save:
        usable = report_stage(stage, read_json(run.folder / RESULTS_FILE)) or not has_collapsed(setup)
    return from_first(usable, run.args)


def _stage_folder(stage: Stage, run: Run, final: PairSetup, train: Train) -> Path:
    """Train a stage, again if its encoder collapses, and return the folder of the model to go on from."""
    first = _set_up_stage(final, stage)
    first_folder = Path(str(first.training_args.output_dir))
    if _try_stage(stage, first, train):
        return first_folder
    args = retry_arguments(first.training_args)
    folder = Path(str(args.output_dir))
    if from_first(any(run.folder.glob("checkpoint-*")) and not folder.exists(), run.args):
        return first_folder  # the final task has begun from it, and resumes as it began
    collapsed = f"The encoder collapsed in the intermediate task {stage.data_args.task_name}"
    logger.warning(f"{collapsed}, so that is trained again at a learning rate of {args.learning_rate:g}, in {folder}.")
    if not _try_stage(stage, replace(first, training_args=args), train):
        raise TrainingError(
            f"{collapsed}, also at a learning rate of {args.learning_rate:g}: it gives all pairs nearly the same "
            "vector, so the next task could learn little. Give a lower --learning_rate or another --seed, with a new "
            f"{'--intermediate_dir' if final.chain_args.intermediate_dir else '--output_dir'}."
        )
    return folder


def train_stage(stage: Stage, run: Run, setup: PairSetup, train: Train) -> PairSetup:
    """Run an intermediate task by `train`, note it in `run`, and return the setup that starts from its model."""
    folder = str(on_this_machine(_stage_folder(stage, run, setup, train), run.args, leave_out="checkpoint-*"))
    run.record["stages"].append(parent_run(folder))
    model_args = replace(setup.model_args, model_name_or_path=folder, bi_model_name_or_path=None)
    return replace(setup, model_args=model_args, reset_output=True)
