"""Pre-train an encoder on unlabelled text: instance-weighted contrast, SimCSE or TSDAE.

examples:
  pairlab contrastive-pretrain --preset cpu --train_file reviews.txt --output_dir out/encoder
  pairlab contrastive-pretrain --objective simcse --task_name mnli --output_dir out/simcse
"""

from collections.abc import Sequence

from transformers import set_seed

from data_utils.arguments import SourceArguments
from pairlab import cli
from pairlab.parsing import read_flags
from pairlab.runs.folder import Run
from pairlab.tasks.pretraining.arguments import PretrainingArguments
from pairlab.tasks.pretraining.callbacks import WarnOfIdleContrast
from pairlab.tasks.pretraining.guide import load_guide
from pairlab.tasks.pretraining.methods import METHODS
from pairlab.tasks.pretraining.setup import PretrainingSetup, set_up
from pairlab.tasks.pretraining.steps import (
    anchor_lengths,
    build_model,
    evaluate,
    make_collator,
    preview_augmentation,
    save,
)
from pairlab.tasks.reading import inspect_data
from pairlab.tasks.setup import claim_folder
from pairlab.training.arguments import RunArguments
from pairlab.training.presets import PresetArguments
from pairlab.training.steps import checkpoint_to_resume, prepare_model
from pairlab.training.trainer import PairlabTrainer

FLAG_GROUPS = (
    PresetArguments,
    PretrainingArguments,
    SourceArguments,
    RunArguments,  # transformers' TrainingArguments, with a few flags more
)


def pretrain(run: Run, setup: PretrainingSetup) -> None:
    """Train on the corpus, and save the model and its stock encoder in the folder of `run`."""
    model_args, training_args, data = setup.model_args, setup.training_args, setup.data

    # The frozen guide, if the objective has one, embeds the corpus once.
    guide_vectors, threshold = load_guide(model_args, data, training_args)

    # The model computes the objective's loss in its forward pass.
    set_seed(training_args.seed)
    model, processor = build_model(setup, threshold)

    # The collator makes each text's positive and negatives, or for TSDAE its damaged copy.
    collator = make_collator(setup, processor, guide_vectors)

    trainer = PairlabTrainer(
        model=prepare_model(model, training_args),
        args=training_args,
        train_dataset=setup.train_rows,
        eval_dataset=data.splits.get("validation"),
        data_collator=collator,
        processing_class=processor,
        callbacks=[WarnOfIdleContrast()],
        lengths=anchor_lengths(setup, processor),
    )
    trainer.train(resume_from_checkpoint=checkpoint_to_resume(training_args))

    results = evaluate(trainer)
    save(run, setup, trainer, results)


def main(argv: Sequence[str]) -> None:
    # Read the corpus, and fill in the defaults that depend on it, on the objective and on the preset.
    setup = set_up(read_flags(FLAG_GROUPS, argv, __doc__, METHODS))
    if setup.model_args.preview is not None:
        print(preview_augmentation(setup))
        return
    inspect_data(setup)
    if setup.training_args.check_data:
        return

    with claim_folder(setup) as run:
        if not run.finished:
            pretrain(run, setup)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
