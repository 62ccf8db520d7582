"""The steps of run_glue_pairs.py around its Trainer."""

from transformers import PreTrainedModel

from data_utils.submissions import glue_submission
from modeling import load_checkpoint
from pairlab.runs.folder import Run
from pairlab.tasks.methods import ModelAndProcessor, trained_method
from pairlab.tasks.models import record_max_length, sort_pairs
from pairlab.tasks.pairs.methods import CROSS, METHODS
from pairlab.tasks.pairs.setup import PairSetup
from pairlab.tasks.supervised import save_checked_model
from pairlab.training.heads import Targets, allow_for_missing_bias, fit_head, has_classes
from pairlab.training.probing import Probe, refit_output_layer
from pairlab.training.supervised import Evaluation
from pairlab.training.trainer import PairlabTrainer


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
