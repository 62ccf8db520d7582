"""Train and evaluate a classifier of single texts: a pretrained encoder, CRNN or LFCN."""

import logging
from collections.abc import Sequence
from typing import Any

from transformers import set_seed

from data_utils.arguments import DataArguments
from data_utils.checks import check_data, show_check
from data_utils.collators import AedaCollator, LabelCollator
from data_utils.corpus import main_language
from data_utils.loading import Data, load_data
from pairlab import cli
from pairlab.evaluation.baselines import fit_tfidf
from pairlab.training import steps, supervised
from pairlab.training.arguments import RunArguments
from pairlab.training.control import compare_with_control, plan_control
from pairlab.training.data_check import token_reader
from pairlab.training.heads import Targets
from pairlab.training.parsing import parse_arguments
from pairlab.training.run_folder import Run, open_run, parent_run
from pairlab.training.text_models import TEXT_LENGTH, TextModelArguments, build_text_model, class_weights, resolve_model
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger("pairlab")


def default_settings(given: Any) -> dict[str, Any]:
    """CRNN starts from random weights, and needs a far higher rate."""
    rate = 2e-3 if given.model == "crnn" else 3e-5
    return {"learning_rate": rate, "per_device_train_batch_size": 32, "num_train_epochs": 5.0}


def train_classifier(
    run: Run, model_args: TextModelArguments, data: Data, weights: dict[str, float] | None
) -> tuple[Targets, dict[str, Any]]:
    """Train if there are training rows, evaluate and save. Returns the results last."""
    args, train_rows = run.args, data.splits.get("train", [])
    set_seed(args.seed)
    targets = Targets.of(data.label_names, data.positive_label, train_rows)
    model, processor = build_text_model(model_args, targets, train_rows, weights)
    model, to_save = steps.prepare_model(model, args)
    trainer = PairlabTrainer(
        model=model,
        args=args,
        train_dataset=train_rows,
        eval_dataset=supervised.validation_rows(data.splits),
        data_collator=(AedaCollator if model_args.aeda else LabelCollator)(processor, targets.encode),
        processing_class=processor,
        compute_metrics=supervised.validation_metrics(targets),
        lengths=steps.token_counts(processor, train_rows),
    )
    results = steps.train(trainer) if train_rows else {}
    scores, _ = supervised.evaluate_and_save(run, trainer, to_save, data.splits, targets)
    return targets, results | scores


def main(argv: Sequence[str]) -> None:
    kinds = (TextModelArguments, DataArguments, RunArguments)
    model_args, data_args, args = parse_arguments(kinds, argv, __doc__, default_settings)

    data = load_data(data_args, texts=1, wanted=args.wanted_splits)
    train_rows = data.splits.get("train", [])
    weights = class_weights(model_args.class_weights, data.label_names, train_rows)
    supervised.choose_metric(args, data.label_names, default="macro_f1")
    supervised.check_target_precision(args, data.positive_label, data.splits)
    language = main_language(train_rows) if train_rows and not model_args.model_name_or_path else "other"
    model_args = resolve_model(model_args, language, train=bool(train_rows))
    check = check_data(data.splits, data.label_names, token_reader(model_args, TEXT_LENGTH, apart=True))
    show_check(check, alone=args.check_data)
    if args.check_data:
        return
    compared = bool(train_rows and data.label_names)
    control = plan_control(model_args, args) if compared else None

    method, task = str(model_args.model), data.task.name if data.task else data_args.dataset_name
    parent = parent_run(model_args.model_name_or_path)
    with open_run(args, (model_args, data_args), method, task, data.describe(), parent, check) as run:
        if not run.finished:
            if control:
                logger.info("First the control: the same fine-tuning without pre-training (--control false skips it).")
                control_model, control_args = control
                groups, control_parent = (control_model, data_args), parent_run(control_model.model_name_or_path)
                with open_run(control_args, groups, method, task, data.describe(), control_parent) as control_run:
                    if not control_run.finished:
                        control_run.finish(train_classifier(control_run, control_model, data, weights)[1])
            targets, results = train_classifier(run, model_args, data, weights)
            if compared and args.should_save:
                results |= supervised.baseline_scores("tfidf", data.splits, targets, fit_tfidf(train_rows, weights))
                results |= compare_with_control(run.folder) if control else {}
            run.finish(results)
            steps.publish(run)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
