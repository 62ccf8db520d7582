"""Fit the stack's label-free score: a mix of similarities, each standardised within its language.

Two measures of shared characters are the anchor, since they work in every language. Each other similarity counts as far
as it agrees with them there. So an encoder fades where it does not know the language, and word overlap where words have
many forms.
"""

import logging
from typing import Any

import torch
from torch import Tensor

from modeling.devices import to_float64
from modeling.modeling_stack import SECOND_ENCODER

logger = logging.getLogger(__name__)

ANCHORS = ("rare grams", "tfidf 2-4")  # each has weight 1
SUPPORTS = ("dice words", "whitened words", "match words", "whitened last", "match last")
SUPPORT_WEIGHT = 0.5
AGREEMENT_POWER = 4
OWN_COSINE = "plain last"  # what a sentence encoder was trained to give
FEWEST_PAIRS = 30  # of a language, to tell the mean and standard deviation of a feature


def _language_masks(language: Tensor, count: int) -> list[Tensor]:
    """Select the rows of each language, or all rows for a language that has too few."""
    masks = []
    for number in range(count):
        chosen = language == number
        if chosen.sum() < FEWEST_PAIRS:
            chosen = torch.ones_like(chosen)
        masks.append(chosen)
    return masks


def _fit_whitening(model: Any, signals: dict[str, Tensor], masks: list[Tensor]) -> None:
    vectors = signals["vectors"]
    model.similarities.centres.copy_(torch.stack([vectors[chosen].mean((0, 2)) for chosen in masks]))
    centred = vectors - model.similarities.centres[signals["language"]][:, :, None]
    centred = to_float64(centred.transpose(0, 1).flatten(1, 2))
    values, axes = torch.linalg.eigh(centred.mT @ centred / centred.size(1))
    # The fewer texts there are for each dimension, the less the small directions are blown up.
    floor = values.mean(-1, keepdim=True).clamp(min=1e-12) * (0.1 + centred.size(2) / centred.size(1))
    model.similarities.whitening.copy_((axes / (values + floor).sqrt()[:, None]).float())


def full_weights(model: Any, own_cosine_weight: float, second_weight: float) -> Tensor:
    """List the weight that each of the model's features has where it agrees fully with the anchor."""
    by_name = dict.fromkeys(ANCHORS, 1.0) | dict.fromkeys(SUPPORTS, SUPPORT_WEIGHT)
    by_name |= {OWN_COSINE: own_cosine_weight, SECOND_ENCODER: second_weight}
    return model.free_mixes.new_tensor([by_name.get(name, 0.0) for name in model.feature_names])


def _mix_of_few_pairs(model: Any, weights: Tensor) -> Tensor:
    """Mix the raw cosines alone: the other features have no scale that is known without a sample."""
    logger.warning(f"With fewer than {FEWEST_PAIRS} pairs, the label-free score is a plain mean of a few cosines.")
    cosines = (*ANCHORS, OWN_COSINE, SECOND_ENCODER)
    weights = weights * weights.new_tensor([name in cosines for name in model.feature_names])
    return weights / weights.sum()


def _mix_by_agreement(model: Any, standardised: Tensor, weights: Tensor) -> Tensor:
    """Weigh the features of one language by their correlation with the anchor. The weights sum to 1."""
    is_anchor = weights.new_tensor([name in ANCHORS for name in model.feature_names])
    anchor = standardised @ is_anchor
    agreement = torch.cat([anchor[None], standardised.T]).corrcoef()[0, 1:].nan_to_num(0.0).clamp(min=0)
    weights = weights * torch.maximum(is_anchor, agreement**AGREEMENT_POWER)
    return weights / weights.sum()


def fit_label_free(model: Any, signals: dict[str, Tensor], weights: Tensor) -> None:
    """Fit the whitening, and each language's feature means, standard deviations and mix, from `full_weights`."""
    masks = _language_masks(signals["language"], model.config.num_languages)
    _fit_whitening(model, signals, masks)
    if len(signals["language"]) < FEWEST_PAIRS:
        model.free_mixes[:] = _mix_of_few_pairs(model, weights)
        return
    features = model.features(signals)
    for language, chosen in enumerate(masks):
        own = features[chosen]
        means, deviations = own.mean(0), own.std(0).clamp(min=1e-3)
        model.feature_means[language] = means
        model.feature_deviations[language] = deviations
        model.free_mixes[language] = _mix_by_agreement(model, (own - means) / deviations, weights)


def equal_mix(model: Any, signals: dict[str, Tensor]) -> Tensor:
    """Score each pair by the plain mean of the features that the label-free score uses, for comparison."""
    used = (model.free_mixes > 0).any(0).float()
    return model.points(signals)[:, : len(used)] @ used / used.sum()
