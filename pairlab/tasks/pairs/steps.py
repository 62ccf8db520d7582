"""The steps of run_glue_pairs.py around its Trainer."""

import logging
from dataclasses import replace
from typing import Any

from transformers import PreTrainedModel

from data_utils.submissions import glue_submission
from modeling import load_checkpoint
from pairlab.runs.files import RESULTS_FILE, read_json
from pairlab.runs.folder import Run
from pairlab.runs.identity import parent_run
from pairlab.runs.machines import on_this_machine
from pairlab.tasks.methods import ModelAndProcessor, trained_method
from pairlab.tasks.models import record_max_length, sort_pairs
from pairlab.tasks.pairs.chain import Stage, report_stage, stage_arguments
from pairlab.tasks.pairs.methods import CROSS, METHODS
from pairlab.tasks.pairs.setup import PairSetup
from pairlab.tasks.pairs.symmetry import is_symmetric
from pairlab.tasks.setup import task_name
from pairlab.tasks.supervised import choose_metric, save_checked_model
from pairlab.training.heads import Targets, allow_for_missing_bias, fit_head, has_classes
from pairlab.training.probing import Probe, refit_output_layer
from pairlab.training.supervised import Evaluation
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger(__name__)


def set_up_stage(final: PairSetup, stage: Stage) -> PairSetup:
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


def continue_from(stage: Stage, stage_run: Run, run: Run, setup: PairSetup) -> PairSetup:
    """Note a finished intermediate task in `run`, and return the setup that starts from its model."""
    if run.args.should_save:
        report_stage(stage, read_json(stage_run.folder / RESULTS_FILE))
    folder = str(on_this_machine(stage_run.folder, run.args, leave_out="checkpoint-*"))
    run.record["stages"].append(parent_run(folder))
    model_args = replace(setup.model_args, model_name_or_path=folder, bi_model_name_or_path=None)
    return replace(setup, model_args=model_args, reset_output=True)


def _stock_classifier(setup: PairSetup) -> PreTrainedModel | None:
    """Load the stock classifier that a new model's cross-encoder comes from, if it comes whole from one."""
    args = setup.model_args
    if trained_method(METHODS, args) is not CROSS or args.num_layers:
        return None
    return load_checkpoint(str(args.model_name_or_path), args.trust_remote_code)[0]


def build_model(setup: PairSetup, targets: Targets) -> ModelAndProcessor:
    """Build a new model on pretrained encoders, or fit a trained one of the same method to `targets`.

    The model may reorder the classes of `targets`, or change how its scores are scaled.
    """
    method, args = setup.method, setup.model_args
    restore = method.restore if trained_method(METHODS, args) is method else None
    if restore:
        model, processor = restore(method, args)
    else:
        model, processor = method.build(method, args, targets.settings | args.head_settings)
    sort_pairs(processor, args.symmetric)
    allow_for_missing_bias(model, targets)

    probe = None
    if args.reuse_head and setup.train_rows:
        probe = Probe(setup.train_rows, targets, setup.class_weights, setup.training_args.device)
    if restore and probe and (setup.reset_output or not has_classes(model, targets)):
        model = refit_output_layer(model, processor, probe)
    elif restore:
        model = fit_head(model, targets, bool(setup.train_rows), setup.reset_output)
    elif probe and method.start_head:
        method.start_head(model, processor, _stock_classifier(setup), probe, args.head_dropout or 0.0)
    record_max_length(processor)
    return model, processor


def save(run: Run, setup: PairSetup, trainer: PairlabTrainer, evaluation: Evaluation, targets: Targets) -> None:
    """Write the model, the predictions and the results, and mark the run as finished."""
    save_checked_model(run, trainer, evaluation, setup.data, targets)
    submission = glue_submission(setup.data.task, evaluation.predictions.get("test", []))
    run.finish(evaluation.results, files=submission)
