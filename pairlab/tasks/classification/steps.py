"""The steps of run_classification.py around its Trainer."""

from pairlab.evaluation.baselines import fit_tfidf
from pairlab.runs.folder import Run
from pairlab.tasks.classification.control import compare_with_control
from pairlab.tasks.classification.methods import METHODS
from pairlab.tasks.classification.setup import TextSetup
from pairlab.tasks.methods import ModelAndProcessor, trained_method
from pairlab.tasks.models import record_max_length
from pairlab.training.heads import Targets, fit_head, start_from_tag_rates
from pairlab.training.supervised import Evaluation, baseline_scores


def build_model(setup: TextSetup, targets: Targets) -> ModelAndProcessor:
    """Build a new model, or fit a trained one of the same method to `targets`, whose classes it may reorder."""
    method, args = setup.method, setup.model_args
    if method.restore and trained_method(METHODS, args) is method:
        model, processor = method.restore(method, args)
        model = fit_head(model, targets, bool(setup.train_rows))
    else:
        model, processor = method.build(method, args, targets.settings | args.head_settings, setup.train_rows)
        if targets.tags:
            start_from_tag_rates(model, targets, setup.train_rows)
    record_max_length(processor)
    model.config.class_weights = targets.in_label_order(setup.class_weights)
    return model, processor


def finish(run: Run, setup: TextSetup, evaluation: Evaluation, targets: Targets, has_control: bool = False) -> None:
    """Add the TF-IDF baseline and the control to the results of a saved model, and mark the run as finished."""
    results = evaluation.results
    if setup.compares and setup.training_args.should_save:
        if setup.model_args.tfidf_baseline:
            baseline = fit_tfidf(setup.train_rows, setup.class_weights)
            results |= baseline_scores("tfidf", setup.data.splits, targets, baseline)
        if has_control:
            results |= compare_with_control(run.folder)
    run.finish(results)
