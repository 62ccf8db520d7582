"""Fitting the 42 features and their network."""

from typing import Any

import torch
from sklearn.covariance import ledoit_wolf
from torch import Tensor

from modeling.modeling_metric_mlp import POWERS
from pairlab.training import steps
from pairlab.training.errors import UsageError
from pairlab.training.heads import Targets, rescale_scores
from pairlab.training.relatedness.scoring import Fitted, Rows
from pairlab.training.supervised import spearman_by_language
from pairlab.training.trainer import PairlabTrainer


def shrunk_whitening(vectors: Tensor) -> Tensor:
    """W, with W W' the inverse of a Ledoit-Wolf covariance. Dimensions are scaled first, or one outlier would rule."""
    deviations = vectors.std(0).clamp(min=1e-30)
    values, axes = torch.linalg.eigh(torch.from_numpy(ledoit_wolf((vectors / deviations).numpy())[0]))
    return axes / values.clamp(min=1e-6).sqrt() / deviations[:, None]


def collate_features(batch: Rows) -> dict[str, Any]:
    return {
        "features": torch.stack([example["features"] for example in batch]),
        "labels": torch.tensor([example["label"] for example in batch]),
    }


def fit_metric_mlp(fitted: Fitted, train: Rows, validation: Rows) -> None:
    """The encoder runs once over the pairs. Covariances and scaling come from `train` alone."""
    if steps.is_sharded(fitted.args):
        raise UsageError("metric_mlp trains too few weights to shard. Use DDP in place of FSDP or DeepSpeed.")
    model, rows, targets = fitted.model, [*train, *validation], Targets.of(None, None, train)
    signals = fitted.collect(model.signals, rows)
    vectors = signals["vectors"][: len(train)].flatten(0, 1).double().cpu()
    model.whitening.copy_(torch.stack([shrunk_whitening(vectors.pow(power)) for power in POWERS]))
    features = model.features(**signals)
    model.feature_means.copy_(features[: len(train)].mean(0))
    model.feature_deviations.copy_(features[: len(train)].std(0).clamp(min=1e-30))
    inputs = model.standardised(features).cpu()
    examples = [{"features": one, "label": targets.encode(row["label"])} for one, row in zip(inputs, rows, strict=True)]

    trainer = PairlabTrainer(
        model=model.network,
        args=fitted.args,
        train_dataset=examples[: len(train)],
        eval_dataset=examples[len(train) :] or None,
        data_collator=collate_features,
        compute_metrics=spearman_by_language(validation),
    )
    fitted.results, fitted.log = steps.train(trainer), trainer.state.log_history
    rescale_scores(model, targets.deviation, targets.mean)
