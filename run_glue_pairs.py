"""Train and evaluate a sentence-pair model: Sentence-CROBI, a cross-encoder or a bi-encoder.

examples:
  pairlab glue-pairs --preset cpu --train_file pairs.csv --test_file new.csv --output_dir out/pairs
  pairlab glue-pairs --task_name mrpc --intermediate_tasks mnli --fp16 --output_dir out/mrpc
"""

from collections.abc import Sequence
from typing import Any

from transformers import set_seed

from data_utils.arguments import DataArguments
from data_utils.collators import LabelCollator, SwappingCollator
from pairlab import cli
from pairlab.parsing import read_flags
from pairlab.runs.folder import Run
from pairlab.tasks.models import unsorted_pairs
from pairlab.tasks.pairs.arguments import PairModelArguments
from pairlab.tasks.pairs.chain import ChainArguments
from pairlab.tasks.pairs.methods import METHODS
from pairlab.tasks.pairs.setup import PairSetup, set_up
from pairlab.tasks.pairs.stages import train_stage
from pairlab.tasks.pairs.steps import build_model, save
from pairlab.tasks.reading import inspect_data
from pairlab.tasks.setup import claim_folder
from pairlab.training.arguments import RunArguments
from pairlab.training.distillation import DistillationArguments, TeacherCollator
from pairlab.training.heads import Targets
from pairlab.training.presets import PresetArguments
from pairlab.training.smart import SmartArguments
from pairlab.training.steps import checkpoint_to_resume, prepare_model
from pairlab.training.supervised import evaluate, validation_metrics, validation_rows
from pairlab.training.trainer import PairlabTrainer

FLAG_GROUPS = (
    PresetArguments,
    PairModelArguments,
    DataArguments,
    ChainArguments,
    SmartArguments,
    DistillationArguments,
    RunArguments,  # transformers' TrainingArguments, with a few flags more
)


def train_task(run: Run, setup: PairSetup) -> None:
    """Train on one task, evaluate, and save the model in the folder of `run`."""
    model_args, training_args, data = setup.model_args, setup.training_args, setup.data

    # The model: new, or a trained one whose output layer is fitted to these labels.
    set_seed(training_args.seed)
    targets = Targets.of_data(data)
    model, processor = build_model(setup, targets)

    # The collator tokenizes each batch. A symmetric task is learnt in both orders.
    rows: Sequence[Any] = setup.train_rows
    collator_class = SwappingCollator if model_args.symmetric else LabelCollator
    collator: Any = collator_class(processor, targets.encode)
    if setup.teacher:
        rows = setup.teacher.answered(targets)
        collator = TeacherCollator(collator, targets)

    trainer = PairlabTrainer(
        model=prepare_model(model, training_args),
        args=training_args,
        train_dataset=rows,
        eval_dataset=validation_rows(data.splits),
        data_collator=collator,
        processing_class=processor,
        compute_metrics=validation_metrics(targets),
        class_weights=targets.in_label_order(setup.class_weights),
        teacher_loss=setup.teacher.args.loss if setup.teacher else None,
        smart=setup.smart_args,
    )
    if rows:
        with unsorted_pairs(processor, model_args.symmetric):
            trainer.train(resume_from_checkpoint=checkpoint_to_resume(training_args))

    evaluation = evaluate(trainer, data.splits, targets)
    save(run, setup, trainer, evaluation, targets)


def main(argv: Sequence[str]) -> None:
    # Read the data, and fill in the defaults that depend on it, on the method and on the preset.
    setup = set_up(read_flags(FLAG_GROUPS, argv, __doc__, METHODS))
    inspect_data(setup)
    if setup.training_args.check_data:
        return

    with claim_folder(setup) as run:
        if not run.finished:
            # Each intermediate task is a run of its own, and the next task starts from its model.
            for stage in setup.stages:
                setup = train_stage(stage, run, setup, train_task)
            train_task(run, setup)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
