"""Fit the 42 features of metric_mlp, and train their network."""

from collections.abc import Sequence
from typing import Any

import torch
from sklearn.covariance import ledoit_wolf
from torch import Tensor
from transformers import TrainerCallback

from modeling.modeling_metric_mlp import POWERS
from pairlab.errors import UsageError
from pairlab.tasks.relatedness.scoring import Rows, Scorer
from pairlab.training import steps
from pairlab.training.heads import Targets, rescale_scores, standardise_scores
from pairlab.training.supervised import spearman_by_language
from pairlab.training.trainer import PairlabTrainer


def shrunk_whitening(vectors: Tensor) -> Tensor:
    """Find W, such that W W' is the inverse of a Ledoit-Wolf covariance of `vectors`.

    Dimensions are scaled first, or one outlier would dominate.
    """
    deviations = vectors.std(0).clamp(min=1e-30)
    covariance, _ = ledoit_wolf((vectors / deviations).numpy())
    values, axes = torch.linalg.eigh(torch.from_numpy(covariance))
    return axes / values.clamp(min=1e-6).sqrt() / deviations[:, None]


def collate_features(batch: Rows) -> dict[str, Any]:
    """Stack the features and labels of some examples."""
    return {
        "features": torch.stack([example["features"] for example in batch]),
        "labels": torch.tensor([example["label"] for example in batch]),
    }


def _fit_features(model: Any, signals: dict[str, Tensor], train_size: int) -> Tensor:
    """Fit whitening and scaling on the first `train_size` rows of `signals`. Returns the features of all rows."""
    vectors = signals["vectors"][:train_size].flatten(0, 1).cpu().double()
    model.whitening.copy_(torch.stack([shrunk_whitening(vectors.pow(power)) for power in POWERS]).float())
    features = model.features(**signals)
    model.feature_means.copy_(features[:train_size].mean(0).float())
    model.feature_deviations.copy_(features[:train_size].std(0).clamp(min=1e-30).float())
    return features


def fit_metric_mlp(
    fitted: Scorer, train: Rows, validation: Rows, restored: bool = False, callbacks: Sequence[TrainerCallback] = ()
) -> None:
    """Run the frozen encoder once over the pairs, and train the network on their features.

    Args:
        fitted: The scorer to fit.
        train: The training rows, from which alone the features are fitted.
        validation: The rows to choose the best epoch on.
        restored: True if the network is trained already. It then keeps the features that it has learnt on.
        callbacks: For the Trainer.
    """
    if fitted.args.is_sharded:
        raise UsageError("metric_mlp trains too few weights to shard. Use DDP in place of FSDP or DeepSpeed.")
    model = fitted.model
    rows = [*train, *validation]
    targets = Targets.of(None, None, train)
    signals = fitted.collect(model.signals, rows)
    if restored:
        features = model.features(**signals)
        standardise_scores(model, targets)
    else:
        features = _fit_features(model, signals, len(train))
    examples = []
    for inputs, row in zip(model.standardised(features).cpu(), rows, strict=True):
        examples.append({"features": inputs, "label": targets.encode(row["label"])})

    trainer = PairlabTrainer(
        model=model.network,
        args=fitted.args,
        train_dataset=examples[: len(train)],
        eval_dataset=examples[len(train) :] or None,
        data_collator=collate_features,
        compute_metrics=spearman_by_language(validation),
        callbacks=list(callbacks),
    )
    trainer.train(resume_from_checkpoint=steps.checkpoint_to_resume(fitted.args))
    fitted.results = steps.training_results(trainer)
    fitted.log = trainer.state.log_history
    rescale_scores(model, targets.deviation, targets.mean)
