"""Train and evaluate a classifier of single texts: a pretrained encoder, CRNN, LFCN, or a model for few labels.

examples:
  pairlab classification --train_file reviews.csv --test_file new.csv --output_dir out/classifier
  pairlab classification --model fewshot --train_file few.csv --unlabelled_file all.csv --output_dir out/few
  pairlab classification --model crnn --train_file reviews.csv --output_dir out/crnn
"""

from collections.abc import Sequence

from transformers import set_seed

from data_utils.arguments import DataArguments
from data_utils.collators import AedaCollator, LabelCollator
from pairlab import cli
from pairlab.labelling import fewshot
from pairlab.parsing import read_flags
from pairlab.runs.folder import Run
from pairlab.tasks.classification.arguments import TextModelArguments
from pairlab.tasks.classification.control import set_up_control
from pairlab.tasks.classification.methods import METHODS
from pairlab.tasks.classification.setup import TextSetup, set_up
from pairlab.tasks.classification.steps import build_model, finish
from pairlab.tasks.reading import inspect_data
from pairlab.tasks.setup import claim_folder
from pairlab.tasks.supervised import save_checked_model
from pairlab.training.arguments import RunArguments
from pairlab.training.heads import Targets
from pairlab.training.presets import PresetArguments
from pairlab.training.steps import checkpoint_to_resume, prepare_model
from pairlab.training.supervised import evaluate, validation_metrics, validation_rows
from pairlab.training.trainer import PairlabTrainer

FLAG_GROUPS = (
    PresetArguments,
    TextModelArguments,
    DataArguments,
    RunArguments,  # transformers' TrainingArguments, with a few flags more
)


def fine_tune(run: Run, setup: TextSetup, has_control: bool = False) -> None:
    """Train, evaluate, and save the model in the folder of `run`."""
    model_args, training_args, data = setup.model_args, setup.training_args, setup.data

    # The model: new, or a trained one whose output layer is fitted to these labels.
    set_seed(training_args.seed)
    targets = Targets.of_data(data)
    model, processor = build_model(setup, targets)

    # The collator tokenizes each batch. AEDA first inserts punctuation.
    collator_class = AedaCollator if model_args.aeda else LabelCollator
    trainer = PairlabTrainer(
        model=prepare_model(model, training_args),
        args=training_args,
        train_dataset=setup.train_rows,
        eval_dataset=validation_rows(data.splits),
        data_collator=collator_class(processor, targets.encode),
        processing_class=processor,
        compute_metrics=validation_metrics(targets),
    )
    if setup.train_rows:
        trainer.train(resume_from_checkpoint=checkpoint_to_resume(training_args))

    evaluation = evaluate(trainer, data.splits, targets)
    save_checked_model(run, trainer, evaluation, data, targets)
    finish(run, setup, evaluation, targets, has_control)


def main(argv: Sequence[str]) -> None:
    # Read the data, and fill in the defaults that depend on it, on the method and on the preset.
    setup = set_up(read_flags(FLAG_GROUPS, argv, __doc__, METHODS))
    inspect_data(setup)
    if setup.training_args.check_data:
        return

    with claim_folder(setup) as run:
        if not run.finished and setup.method.frozen:  # a linear head on frozen encoders needs no Trainer
            fitted = fewshot.fit(setup)
            fewshot.save(run, fitted, fewshot.evaluate(fitted))
        elif not run.finished:
            # After pre-training, the control is the same fine-tuning of the original encoder, in a run of its own.
            control = set_up_control(setup)
            if control:
                with claim_folder(control) as control_run:
                    if not control_run.finished:
                        fine_tune(control_run, control)
            fine_tune(run, setup, has_control=control is not None)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
