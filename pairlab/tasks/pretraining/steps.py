"""The steps of run_contrastive_pretrain.py around its Trainer."""

from typing import Any

import numpy as np

from data_utils.augmentation import preview
from data_utils.pretraining import ContrastiveCollator, DenoisingCollator
from modeling.tokenization import set_case_folding
from pairlab.runs.folder import Run
from pairlab.tasks.methods import ModelAndProcessor
from pairlab.tasks.models import record_max_length
from pairlab.tasks.pretraining.methods import CONTRAST_FLAGS
from pairlab.tasks.pretraining.setup import PretrainingSetup
from pairlab.tasks.self_check import check_saved_encoder
from pairlab.training import steps
from pairlab.training.tokens import token_counts
from pairlab.training.trainer import PairlabTrainer


def _texts(setup: PretrainingSetup) -> list[str]:
    return [row["texts"][0] for row in setup.train_rows]


def preview_augmentation(setup: PretrainingSetup) -> str:
    """Show `--preview` examples of each rule, from the corpus."""
    args = setup.model_args
    return preview(_texts(setup), args.preview or 0, setup.training_args.seed, args.augmentation_language)


def build_model(setup: PretrainingSetup, threshold: float | None) -> ModelAndProcessor:
    """Build the objective's model. From the guide's cosine `threshold` on, a negative is masked."""
    method, args = setup.method, setup.model_args
    loss_flags = (*CONTRAST_FLAGS, "neighbour_weight")
    settings = {name: getattr(args, name) for name in loss_flags if getattr(args, name) is not None}
    if threshold is not None:
        settings["threshold"] = threshold
    model, processor = method.build(method, args, settings)
    # sentence-transformers has to read the encoder as we do, so only what the tokenizer does by itself is kept.
    set_case_folding(processor.tokenizer, False)
    record_max_length(processor)
    return model, processor


def make_collator(
    setup: PretrainingSetup, processor: Any, guide_vectors: np.ndarray | None
) -> ContrastiveCollator | DenoisingCollator:
    """Make the objective's collator. `guide_vectors` has the guide's vector for each row id."""
    args = setup.model_args
    if args.deletion_ratio is not None:
        return DenoisingCollator(processor, args.deletion_ratio)
    return ContrastiveCollator(
        processor,
        corpus=setup.train_rows,
        rules=args.rules,
        language=args.augmentation_language,
        hard_negatives=args.hard_negatives or 0,
        corpus_negatives=args.corpus_negatives or 0,
        guide=guide_vectors,
    )


def anchor_lengths(setup: PretrainingSetup, processor: Any) -> list[int]:
    """Count the tokens of each row's first text, to group batches by."""
    return token_counts(processor, [{"texts": (text,)} for text in _texts(setup)])


def evaluate(trainer: PairlabTrainer) -> dict[str, Any]:
    """Return the results: the loss, and the statistics of the embeddings that were logged."""
    results = steps.training_results(trainer)
    return results | steps.logged_statistics(trainer, results["kept_step"])


def save(run: Run, setup: PretrainingSetup, trainer: PairlabTrainer, results: dict[str, Any]) -> None:
    """Write the model, its stock encoder and the results, check them, and mark the run as finished."""
    model = steps.plain_model(trainer)
    steps.save_model(run, model, trainer.processing_class, trainer.state.log_history, with_encoder=True)
    check_saved_encoder(run, model, trainer.processing_class, _texts(setup))
    run.finish(results)
