"""Score how related two texts are, in any language: the stack, or a method of IITK at SemEval-2024.

examples:
  pairlab str --preset cpu --test_file unlabelled.csv --output_dir out/related
  pairlab str --preset cpu --train_file scored.csv --output_dir out/scorer
"""

from collections.abc import Sequence

from transformers import set_seed

from data_utils.arguments import DataArguments
from data_utils.collators import SwappingCollator
from pairlab import cli
from pairlab.parsing import read_flags
from pairlab.runs.folder import Run
from pairlab.tasks.reading import inspect_data
from pairlab.tasks.relatedness.arguments import ScorerArguments, TrackArguments
from pairlab.tasks.relatedness.methods import METHODS
from pairlab.tasks.relatedness.records import ScorerSetup
from pairlab.tasks.relatedness.scoring import Scorer
from pairlab.tasks.relatedness.setup import set_up
from pairlab.tasks.relatedness.steps import (
    build_model,
    evaluate,
    fit_scorer,
    save,
    save_fold,
    set_up_folds,
    tuned_scorer,
)
from pairlab.tasks.setup import claim_folder
from pairlab.training.arguments import RunArguments
from pairlab.training.heads import Targets
from pairlab.training.presets import PresetArguments
from pairlab.training.steps import checkpoint_to_resume, prepare_model
from pairlab.training.supervised import spearman_by_language
from pairlab.training.trainer import PairlabTrainer

FLAG_GROUPS = (
    PresetArguments,
    ScorerArguments,
    TrackArguments,
    DataArguments,
    RunArguments,  # transformers' TrainingArguments, with a few flags more
)


def fine_tune(setup: ScorerSetup) -> Scorer:
    """Train the regressor, the bi-encoder or the stack's cross-encoder on standardised scores."""
    training_args = setup.training_args
    targets = Targets.of_data(setup.data)
    model, processor = build_model(setup, targets)

    trainer = PairlabTrainer(
        model=prepare_model(model, training_args),
        args=training_args,
        train_dataset=setup.train_rows,
        eval_dataset=setup.validation_rows,
        data_collator=SwappingCollator(processor, targets.encode),  # tokenizes each pair, in either order
        processing_class=processor,
        compute_metrics=spearman_by_language(setup.validation_rows),
    )
    trainer.train(resume_from_checkpoint=checkpoint_to_resume(training_args))
    return tuned_scorer(setup, trainer, targets)


def fit(run: Run, setup: ScorerSetup) -> Scorer:
    """Fine-tune the method's encoder, if it has one to tune. The method then counts, calibrates or blends."""
    set_seed(setup.training_args.seed)
    tuned = fine_tune(setup) if setup.tunes_encoder else None
    return fit_scorer(run, setup, tuned)


def main(argv: Sequence[str]) -> None:
    # Read the data, and fill in the defaults that depend on it, on the method and on the preset.
    setup = set_up(read_flags(FLAG_GROUPS, argv, __doc__, METHODS))
    inspect_data(setup)
    if setup.training_args.check_data:
        return

    with claim_folder(setup) as run:
        if not run.finished:
            # With --folds, each fold is a run of its own, which predicts the pairs that it has not seen.
            for fold in set_up_folds(run, setup):
                with claim_folder(fold) as fold_run:
                    if not fold_run.finished:
                        save_fold(fold_run, fold, fit(fold_run, fold))
            scorer = fit(run, setup)
            evaluation = evaluate(run, setup, scorer)
            save(run, setup, scorer, evaluation)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
