"""Fit a model's output layer to the labels of the data."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from data_utils.loading import Data
from data_utils.tags import MULTI_LABEL
from pairlab.errors import UsageError
from pairlab.evaluation.records import label_names

logger = logging.getLogger(__name__)


@dataclass
class Targets:
    """Turns labels into numbers. Scores are standardised while training, so their scale does not matter.

    Attributes:
        names: The classes in the order of the model's outputs, or None for scores.
        positive: Of two classes, the one whose F1 is reported.
        mean: The mean of the training scores.
        deviation: Their standard deviation.
        tags: True if a row has any number of the classes.
        score_range: The lowest and the highest training score, to which predictions are clipped.
    """

    names: list[str] | None
    positive: str | None = None
    mean: float = 0.0
    deviation: float = 1.0
    tags: bool = False
    score_range: tuple[float, float] | None = None

    @classmethod
    def of(cls, names: list[str] | None, positive: str | None, train: Sequence[Mapping[str, Any]]) -> "Targets":
        """Make the targets for some training rows."""
        if names is not None or not train:
            return cls(names, positive)
        scores = [row["label"] for row in train]
        return cls(None, None, float(np.mean(scores)), float(np.std(scores)), score_range=(min(scores), max(scores)))

    @classmethod
    def of_data(cls, data: Data) -> "Targets":
        """Make the targets for a run's data."""
        targets = cls.of(data.label_names, data.positive_label, data.splits.get("train", []))
        targets.tags = data.tags
        return targets

    def encode(self, label: Any) -> Any:
        """Return a class's index, a standardised score, or 1 and 0 for each tag."""
        if self.names is None:
            return (label - self.mean) / self.deviation
        if self.tags:
            return [float(name in label) for name in self.names]
        return self.names.index(label)

    def in_label_order(self, weights: Mapping[str, float] | None) -> list[float] | None:
        """Order class weights as the model's outputs are."""
        if not weights:
            return None
        return [weights[name] for name in self.names or ()]

    @property
    def settings(self) -> dict[str, Any]:
        """The entries of a config that describe these outputs."""
        names = self.names or ["score"]
        problem_type = "single_label_classification" if self.names else "regression"
        if self.tags:
            problem_type = MULTI_LABEL
        return {
            "id2label": dict(enumerate(names)),
            "label2id": {name: index for index, name in enumerate(names)},
            "problem_type": problem_type,
            "positive_label": self.positive,
        }


@torch.no_grad()
def start_from_tag_rates(model: nn.Module, targets: Targets, train: Sequence[Mapping[str, Any]]) -> None:
    """Let a new output layer give each tag its rate in `train`, which training would be slow to learn."""
    counts = torch.tensor([targets.encode(row["label"]) for row in train]).sum(0)
    output_layer(model)[1].bias.copy_(((counts + 1) / (len(train) + 2)).logit())


def describe_outputs(names: Sequence[str] | None) -> str:
    """Name the classes, or else "a score", for a message."""
    return ", ".join(names or ["a score"])


def output_layer(model: nn.Module) -> tuple[str, nn.Linear]:
    """Return the last linear layer of the model's head, with its name."""
    backbone = getattr(model, "base_model", model)  # some stock classifiers, as XLM-R's, register it after the head
    in_backbone = set() if backbone is model else set(backbone.modules())
    layers = []
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear) and module not in in_backbone:
            layers.append((name, module))
    return layers[-1]


def allow_for_missing_bias(model: nn.Module, targets: Targets) -> None:
    """Scale scores without centring them if the output layer, as GPT-2's, has no bias that could hold their mean."""
    _, layer = output_layer(model)
    if targets.names is None and layer.bias is None:
        targets.deviation = math.hypot(targets.mean, targets.deviation)
        targets.mean = 0.0


@torch.no_grad()
def rescale_scores(model: nn.Module, factor: float, offset: float) -> None:
    """Change the output layer so that it gives `factor` x its present output + `offset`."""
    _, layer = output_layer(model)
    layer.weight.mul_(factor)
    if layer.bias is not None:
        layer.bias.mul_(factor).add_(offset)
    elif offset:
        raise ValueError("An output layer without a bias cannot be shifted. Call allow_for_missing_bias first.")


def standardise_scores(model: nn.Module, targets: Targets) -> None:
    """Make a model that gives scores on the data's scale give standardised ones, as training needs."""
    rescale_scores(model, 1 / targets.deviation, -targets.mean / targets.deviation)


def _as_in_data(known: list[str], given: list[str]) -> list[str]:
    """Write each of a model's `known` classes as the data writes it, if it is among the `given` ones."""
    data_names = {name.casefold(): name for name in given}
    matched = []
    for name in known:
        key = name.casefold()
        matched.append(data_names.get(key.removeprefix("label_")) or data_names.get(key) or name)
    return matched


def _matched_names(config: Any, targets: Targets, train: bool) -> list[str] | None:
    """Return the model's classes in its own order, as the data writes them; None if the data has other classes."""
    known = label_names(config)
    given = targets.names
    if known is None or given is None:
        return None
    matched = _as_in_data(known, given)
    if set(given) == set(matched) or (not train and set(given) <= set(matched)):
        return matched
    positive = getattr(config, "positive_label", None)
    if not train and positive and targets.positive:
        negative = next(name for name in given if name != targets.positive)
        logger.warning(f"Taking the data's {targets.positive!r} to be the model's {positive!r}.")
        return [targets.positive if name == positive else negative for name in known]
    return None


def has_classes(model: PreTrainedModel, targets: Targets) -> bool:
    """True if the model gives exactly the classes of `targets`, by name."""
    return _matched_names(model.config, targets, train=True) is not None


def with_new_output_layer(model: PreTrainedModel, targets: Targets) -> PreTrainedModel:
    """Copy the model, with a random output layer for `targets`."""
    model.config.update(targets.settings | {"score_range": None})
    name, _ = output_layer(model)
    fresh = type(model)(model.config)
    kept = {key: value for key, value in model.state_dict().items() if not key.startswith(f"{name}.")}
    fresh.load_state_dict(kept, strict=False)
    return fresh


@torch.no_grad()
def _keep_known_classes(old: nn.Linear, new: nn.Linear, known: list[str], given: list[str]) -> list[str]:
    """Copy the weights of each class that both output layers have, and list those classes."""
    kept = []
    for row, name in enumerate(_as_in_data(known, given)):
        if name in given:
            new.weight[given.index(name)] = old.weight[row]
            if new.bias is not None:
                new.bias[given.index(name)] = old.bias[row]
            kept.append(name)
    return kept


def fit_head(model: PreTrainedModel, targets: Targets, train: bool, reset: bool = False) -> PreTrainedModel:
    """Make a trained model give `targets`, matching classes by name. May reorder `targets.names`.

    Only the output layer is ever rebuilt: when the labels differ, or with `reset`. Without `reset`, the classes that
    the model had already keep their weights.
    """
    known = label_names(model.config)
    if not train and targets.names == []:  # data without labels
        targets.names = known
        targets.tags = model.config.problem_type == MULTI_LABEL
    if not train and targets.tags != (model.config.problem_type == MULTI_LABEL):
        raise UsageError(f"Pass --problem_type {MULTI_LABEL} if the model gives tags, and only then.")
    matched = _matched_names(model.config, targets, train)
    both_are_scores = known is None and targets.names is None
    if reset or not (matched or both_are_scores):
        have = describe_outputs(known)
        want = describe_outputs(targets.names)
        if not train:
            raise UsageError(
                f"The model gives {have}, and the data has {want}. Rename the data's labels, set --positive_label "
                "or --problem_type, or train on this data."
            )
        logger.warning(f"New output layer for {want} (the model gave {have}); all other weights are kept.")
        _, old = output_layer(model)
        model = with_new_output_layer(model, targets)
        if not reset and (kept := _keep_known_classes(old, output_layer(model)[1], known or [], targets.names or [])):
            logger.info(f"The output layer keeps its weights for {describe_outputs(kept)}.")
        return model
    targets.names = matched
    if targets.positive is None and getattr(model.config, "positive_label", None) in (matched or ()):
        targets.positive = model.config.positive_label
    model.config.update(targets.settings)
    if train:
        model.config.score_range = None
    else:
        targets.score_range = getattr(model.config, "score_range", None)
    standardise_scores(model, targets)
    return model
