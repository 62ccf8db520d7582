"""Train and evaluate a sentence-pair model: Sentence-CROBI, a cross-encoder or a bi-encoder."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from transformers import set_seed

from data_utils.arguments import DataArguments
from data_utils.checks import check_data, show_check
from data_utils.collators import LabelCollator
from data_utils.corpus import main_language
from data_utils.loading import Data, load_data
from data_utils.submissions import glue_submission
from data_utils.unlabelled import with_unlabelled
from pairlab import cli
from pairlab.inference.predictor import Predictor
from pairlab.training import presets, steps, supervised
from pairlab.training.arguments import RunArguments
from pairlab.training.chain import ChainArguments, Stage
from pairlab.training.data_check import token_reader
from pairlab.training.distillation import DistillationArguments, Lessons, TeacherCollator
from pairlab.training.errors import UsageError
from pairlab.training.heads import Targets
from pairlab.training.pair_models import (
    BI_ENCODER,
    CROSS_ENCODER,
    PAIR_LENGTH,
    SENTENCE_LENGTH,
    PairModelArguments,
    build_pair_model,
    resolve_models,
)
from pairlab.training.parsing import parse_arguments
from pairlab.training.probing import Probe
from pairlab.training.run_folder import Run, open_run, parent_run
from pairlab.training.smart import SmartArguments, SmartTrainer
from pairlab.training.text_models import class_weights
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger("pairlab")

PAPER_SETTINGS = {"learning_rate": 2e-5, "per_device_train_batch_size": 16, "num_train_epochs": 10.0}
KINDS = (
    presets.PresetArguments,
    PairModelArguments,
    DataArguments,
    ChainArguments,
    SmartArguments,
    DistillationArguments,
    RunArguments,
)


def train_task(
    run: Run,
    model_args: PairModelArguments,
    smart: SmartArguments,
    data: Data,
    reset_output: bool,
    lessons: Lessons | None = None,
    weights: dict[str, float] | None = None,
) -> None:
    """Train on one task if it has training rows, evaluate, and finish its run folder."""
    args, train_rows = run.args, data.splits.get("train", [])
    set_seed(args.seed)
    targets = Targets.of(data.label_names, data.positive_label, train_rows)
    probe = Probe(train_rows, targets, weights, args.device) if model_args.reuse_head and train_rows else None
    model, processor = build_pair_model(model_args, targets, bool(train_rows), reset_output, probe)
    collator = LabelCollator(processor, targets.encode)
    rows = lessons.answered(targets) if lessons else train_rows
    model, to_save = steps.prepare_model(model, args)
    trainer = (partial(SmartTrainer, smart=smart) if smart.smart and train_rows else PairlabTrainer)(
        model=model,
        args=args,
        train_dataset=rows,
        eval_dataset=supervised.validation_rows(data.splits),
        data_collator=TeacherCollator(collator, targets) if lessons else collator,
        processing_class=processor,
        compute_metrics=supervised.validation_metrics(targets),
        lengths=steps.token_counts(processor, rows),
        teacher_loss=lessons and lessons.args.loss,
        class_weights=targets.in_label_order(weights),
    )
    results = steps.train(trainer) if train_rows else {}
    scores, test_predictions = supervised.evaluate_and_save(run, trainer, to_save, data.splits, targets)
    run.finish(results | scores, files=glue_submission(data.task, test_predictions))
    steps.publish(run)


def load_stage(stage: Stage, data_args: DataArguments) -> tuple[DataArguments, Data]:
    """An intermediate task shares only the data folder and the sampling with the final one."""
    stage_args = DataArguments(
        task_name=stage.task,
        data_dir=data_args.data_dir,
        max_train_samples=stage.max_train_samples,
        max_eval_samples=data_args.max_eval_samples,
        split_seed=data_args.split_seed,
    )
    return stage_args, load_data(stage_args, texts=2, wanted=["train"], intermediate=True)


def load_lessons(
    distillation: DistillationArguments, data_args: DataArguments, data: Data, args: RunArguments, trust: bool
) -> Lessons:
    if "train" not in data.splits:
        raise UsageError("--teacher needs training data. Give --train_file or --task_name.")
    rows = with_unlabelled(data, data_args, distillation.unlabelled_file, distillation.altered_copies)
    teacher = Predictor(distillation.teacher, str(args.device), trust)
    return Lessons(distillation, teacher, rows, Targets(data.label_names, data.positive_label), trust)


def main(argv: Sequence[str]) -> None:
    parsed = parse_arguments(KINDS, argv, __doc__, lambda _: PAPER_SETTINGS)
    preset, model_args, data_args, chain_args, smart, distillation, args = parsed
    smart.check(args)

    # Read all data and find all models first, so that a mistake shows at once and not after the first stage.
    data = load_data(data_args, texts=2, wanted=args.wanted_splits)
    train_rows = data.splits.get("train", [])
    if chain_args.intermediate_tasks and not train_rows:
        raise UsageError("--intermediate_tasks needs training data for the final task too. Give --train_file.")
    stage_inputs = [load_stage(stage, data_args) for stage in chain_args.stages(args)]
    encoders = (CROSS_ENCODER, BI_ENCODER)
    if preset.preset == "cpu" and train_rows:  # its settings depend on the data, and the flags override them
        encoders = presets.PAIR_ENCODERS[main_language(train_rows)]
        settings = presets.pair_settings(len(train_rows), chained=bool(stage_inputs))
        _, model_args, _, chain_args, _, _, args = parse_arguments(KINDS, argv, __doc__, lambda _: settings)
    elif train_rows and not model_args.model_name_or_path:
        presets.point_to_cpu_preset(args)
    stages = chain_args.stages(args)
    for stage, (_, stage_data) in zip(stages, stage_inputs, strict=True):
        supervised.choose_metric(stage.training, stage_data.label_names, default="accuracy")
    weights = class_weights(model_args.class_weights, data.label_names, train_rows)
    if weights and distillation.teacher:
        raise UsageError("A student follows its teacher's answers. Give --class_weights to the teacher's run instead.")
    supervised.choose_metric(args, data.label_names, default="accuracy")
    supervised.check_target_precision(args, data.positive_label, data.splits)
    model_args = resolve_models(model_args, bool(train_rows), encoders)
    method, parent = str(model_args.model), parent_run(model_args.model_name_or_path)
    length = (model_args.bi_max_seq_length or SENTENCE_LENGTH) if method == "bi" else PAIR_LENGTH
    check = check_data(data.splits, data.label_names, token_reader(model_args, length, apart=method == "bi"))
    show_check(check, alone=args.check_data)
    if args.check_data:
        return

    described, lessons = data.describe(), None
    if distillation.teacher:
        lessons = load_lessons(distillation, data_args, data, args, model_args.trust_remote_code)
        described["distillation"] = lessons.describe()
    for number, (stage, (_, stage_data)) in enumerate(zip(stages, stage_inputs, strict=True), 1):
        described[f"stage {number} ({stage.task}) train"] = stage_data.describe()["train"]
    task = data.task.name if data.task else data_args.dataset_name
    flags = (preset, model_args, data_args, chain_args, smart, distillation)
    with open_run(args, flags, method, task, described, parent, check) as run:
        if not run.finished:
            for stage, (stage_args, stage_data) in zip(stages, stage_inputs, strict=True):
                logger.info(f"Intermediate task: {stage.task}")
                groups = (replace(model_args, class_weights=None), stage_args, smart)
                with open_run(stage.training, groups, method, stage.task, stage_data.describe(), parent) as stage_run:
                    if not stage_run.finished:
                        train_task(stage_run, model_args, smart, stage_data, reset_output=stage is not stages[0])
                model_args = replace(model_args, model_name_or_path=str(stage_run.folder), bi_model_name_or_path=None)
                parent = parent_run(model_args.model_name_or_path)
                run.record["stages"].append(parent)
            train_task(run, model_args, smart, data, reset_output=bool(stages), lessons=lessons, weights=weights)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
