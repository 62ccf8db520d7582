"""Complete a run of each task, by the steps that its script takes. Tests hold the two to the same weights."""

from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedModel, TrainerCallback, set_seed

from data_utils.collators import AedaCollator, LabelCollator, SwappingCollator
from pairlab.labelling import fewshot
from pairlab.runs.folder import Run
from pairlab.tasks.classification import steps as classification
from pairlab.tasks.classification.control import set_up_control
from pairlab.tasks.classification.setup import TextSetup
from pairlab.tasks.models import unsorted_pairs
from pairlab.tasks.pairs import steps as pairs
from pairlab.tasks.pairs.setup import PairSetup
from pairlab.tasks.pairs.stages import train_stage
from pairlab.tasks.pretraining import steps as pretraining
from pairlab.tasks.pretraining.callbacks import WarnOfIdleContrast
from pairlab.tasks.pretraining.guide import load_guide
from pairlab.tasks.pretraining.setup import PretrainingSetup
from pairlab.tasks.relatedness import steps as relatedness
from pairlab.tasks.relatedness.records import ScorerSetup
from pairlab.tasks.relatedness.scoring import Scorer
from pairlab.tasks.setup import Setup, claim_folder
from pairlab.tasks.supervised import save_checked_model
from pairlab.training.distillation import TeacherCollator
from pairlab.training.heads import Targets
from pairlab.training.steps import checkpoint_to_resume, prepare_model
from pairlab.training.supervised import evaluate, spearman_by_language, validation_metrics, validation_rows
from pairlab.training.trainer import PairlabTrainer


def _train(
    setup: Setup, model: PreTrainedModel, processor: Any, callbacks: Sequence[TrainerCallback] = (), **options: Any
) -> PairlabTrainer:
    """Make a Trainer with the caller's callbacks, and train if there are rows. The `options` go to the Trainer."""
    args = setup.training_args
    trainer = PairlabTrainer(
        model=prepare_model(model, args),
        args=args,
        processing_class=processor,
        callbacks=[*callbacks, *setup.callbacks],
        **{"train_dataset": setup.train_rows, "eval_dataset": validation_rows(setup.data.splits), **options},
    )
    if setup.train_rows:
        trainer.train(resume_from_checkpoint=checkpoint_to_resume(args))
    return trainer


def _train_on_pairs(run: Run, setup: PairSetup) -> None:
    set_seed(setup.training_args.seed)
    targets = Targets.of_data(setup.data)
    model, processor = pairs.build_model(setup, targets)
    collator = (SwappingCollator if setup.model_args.symmetric else LabelCollator)(processor, targets.encode)
    options: dict[str, Any] = {
        "data_collator": collator,
        "compute_metrics": validation_metrics(targets),
        "class_weights": targets.in_label_order(setup.class_weights),
        "smart": setup.smart_args,
    }
    if setup.teacher:
        options["train_dataset"] = setup.teacher.answered(targets)
        options["data_collator"] = TeacherCollator(collator, targets)
        options["teacher_loss"] = setup.teacher.args.loss
    with unsorted_pairs(processor, setup.model_args.symmetric):
        trainer = _train(setup, model, processor, **options)
    pairs.save(run, setup, trainer, evaluate(trainer, setup.data.splits, targets), targets)


def complete_pairs(run: Run, setup: PairSetup) -> None:
    """Train on each intermediate task, and then on the final one."""
    for stage in setup.stages:
        setup = train_stage(stage, run, setup, _train_on_pairs)
    _train_on_pairs(run, setup)


def _fit_scorer(run: Run, setup: ScorerSetup) -> Scorer:
    set_seed(setup.training_args.seed)
    if not setup.tunes_encoder:
        return relatedness.fit_scorer(run, setup, tuned=None)
    targets = Targets.of_data(setup.data)
    model, processor = relatedness.build_model(setup, targets)
    collator = SwappingCollator(processor, targets.encode)
    metrics = spearman_by_language(setup.validation_rows)
    trainer = _train(setup, model, processor, data_collator=collator, compute_metrics=metrics)
    return relatedness.fit_scorer(run, setup, relatedness.tuned_scorer(setup, trainer, targets))


def complete_relatedness(run: Run, setup: ScorerSetup) -> None:
    """Cross-validate if asked, and then fit the scorer on all training pairs."""
    for fold in relatedness.set_up_folds(run, setup):
        with claim_folder(fold) as fold_run:
            if not fold_run.finished:
                relatedness.save_fold(fold_run, fold, _fit_scorer(fold_run, fold))
    scorer = _fit_scorer(run, setup)
    relatedness.save(run, setup, scorer, relatedness.evaluate(run, setup, scorer))


def complete_classification(run: Run, setup: TextSetup) -> None:
    """Fit the few-shot head, or else fine-tune the control, if there is one, and then the classifier."""
    if setup.method.frozen:
        fitted = fewshot.fit(setup)
        fewshot.save(run, fitted, fewshot.evaluate(fitted))
        return
    if control := set_up_control(setup):
        with claim_folder(control) as control_run:
            if not control_run.finished:
                complete_classification(control_run, control)
    set_seed(setup.training_args.seed)
    targets = Targets.of_data(setup.data)
    model, processor = classification.build_model(setup, targets)
    collator = (AedaCollator if setup.model_args.aeda else LabelCollator)(processor, targets.encode)
    trainer = _train(setup, model, processor, data_collator=collator, compute_metrics=validation_metrics(targets))
    evaluation = evaluate(trainer, setup.data.splits, targets)
    save_checked_model(run, trainer, evaluation, setup.data, targets)
    classification.finish(run, setup, evaluation, targets, has_control=control is not None)


def complete_pretraining(run: Run, setup: PretrainingSetup) -> None:
    """Embed the corpus with the guide, if the objective has one, and train."""
    guide_vectors, threshold = load_guide(setup.model_args, setup.data, setup.training_args)
    set_seed(setup.training_args.seed)
    model, processor = pretraining.build_model(setup, threshold)
    trainer = _train(
        setup,
        model,
        processor,
        callbacks=[WarnOfIdleContrast()],
        eval_dataset=setup.data.splits.get("validation"),
        data_collator=pretraining.make_collator(setup, processor, guide_vectors),
        lengths=pretraining.anchor_lengths(setup, processor),
    )
    pretraining.save(run, setup, trainer, pretraining.evaluate(trainer))
