"""Fit the stack: counts and whitening from any text, the kernel on train, the blend on held-out scores."""

import logging
from typing import Any

import numpy as np
import torch
from scipy.optimize import nnls
from scipy.sparse import coo_array, vstack
from sklearn.linear_model import Ridge, RidgeCV
from torch import Tensor

from modeling import StackConfig, StackModel, StackProcessor
from modeling.backbones import encoder_config, load_tokenizer
from modeling.devices import to_float64
from modeling.modeling_stack import MEMBERS
from modeling.processing_terms import TermProcessor
from modeling.sentence_encoder import load_sentence_encoder, stored_pooling
from modeling.tokenization import set_prompt
from pairlab.jobs.relatedness.arguments import METHODS, SENTENCE_LENGTH, ScorerArguments
from pairlab.jobs.relatedness.scoring import (
    CALIBRATION_ROWS,
    Rows,
    Scorer,
    at_most,
    batches,
    by_language,
    fit_calibration,
)
from pairlab.jobs.resolver import trained_method
from pairlab.training.arguments import RunArguments
from pairlab.training.tokens import input_length

logger = logging.getLogger(__name__)

FREE_WEIGHTS = {
    "rare grams": 0.55,
    "commonness": 0.06,
    "whitened words": 0.22,
    "whitened last": 0.15,
    "match last": 0.15,
}
FEWEST_PAIRS = 30  # of a language, to tell the mean and standard deviation of a feature
MOST_PAIRS = 30_000  # of each split, to fit on
LANDMARKS = 1024
TERM_PENALTY = 15.0
TRANSFER_WEIGHT = 0.3  # of the trained encoder beside the label-free score, where a language has no labels
PRIOR_PAIRS = 20  # the blend starts from equal weights, which count as so many pairs


def _frozen_layers(args: ScorerArguments) -> int | None:
    """Choose how many layers of the frozen encoder to use, or None for all."""
    name = str(args.bi_model_name_or_path)
    if args.bi_num_layers:
        return args.bi_num_layers
    if stored_pooling(name) or trained_method(METHODS, name, args.trust_remote_code):
        return None
    # In a masked language model, the early layers tell the most.
    return max(1, encoder_config(name, args.trust_remote_code).num_hidden_layers // 3)


def build_stack(args: ScorerArguments, training: RunArguments, cross: Scorer | None, train: Rows, rows: Rows) -> Scorer:
    """Build the stack, and count the terms of each language.

    Args:
        args: The scorer's flags.
        training: The run's arguments.
        cross: The tuned cross-encoder, if there is one.
        train: The labelled rows.
        rows: The rows of all splits, without labels.
    """
    name = str(args.bi_model_name_or_path)
    pooling = stored_pooling(name) or "mean"
    encoder = load_sentence_encoder(name, pooling, _frozen_layers(args), args.trust_remote_code)
    tokenizer = load_tokenizer(name, args.trust_remote_code)
    set_prompt(tokenizer, args.prompt)
    length = input_length(args.max_seq_length or SENTENCE_LENGTH, name, args.trust_remote_code)
    groups = by_language(rows)
    all_labelled = len(by_language(train)) == len(groups)
    settings = {
        "bi_encoder_config": encoder.config,
        "bi_pooling": pooling,
        "use_cross_encoder": cross is not None,
        "siamese": bool(args.siamese),
        "num_languages": len(groups),
        "free_weights": FREE_WEIGHTS,
        "num_landmarks": min(LANDMARKS, len(train)) if all_labelled else 1,
        "language_weight": 2.0 if all_labelled else 0.0,
    }
    if cross:
        config = StackConfig(
            cross_encoder_config=cross.model.encoder.config, pooling=cross.model.config.pooling, **settings
        )
        processor = StackProcessor(
            cross.processor.tokenizer, tokenizer, cross.processor.max_length, length, config.siamese
        )
        stack = Scorer(StackModel(config, encoder, cross.model), processor, training, cross.results, cross.log)
    else:
        config = StackConfig(cross_encoder_config=encoder.config, pooling="mean", **settings)
        processor = StackProcessor(tokenizer, tokenizer, length, length, config.siamese)
        stack = Scorer(StackModel(config, encoder, None), processor, training)
    for language, group in enumerate(groups):
        for batch in batches(processor, group):
            stack.model.terms.count(batch["term_ids"], batch["term_counts"], language)
            stack.model.similarities.count(batch["bi_input_ids"], batch["bi_attention_mask"], language)
    return stack


def _language_masks(language: Tensor, count: int) -> list[Tensor]:
    """Select the rows of each language, or all rows for a language that has too few."""
    masks = []
    for number in range(count):
        chosen = language == number
        if chosen.sum() < FEWEST_PAIRS:
            chosen = torch.ones_like(chosen)
        masks.append(chosen)
    return masks


def _fit_scaling(model: Any, signals: dict[str, Tensor]) -> None:
    """Fit the whitening, and each language's feature means, standard deviations and trust in the encoder."""
    vectors = signals["vectors"]
    language = signals["language"]
    masks = _language_masks(language, model.config.num_languages)
    model.similarities.centres.copy_(torch.stack([vectors[chosen].mean((0, 2)) for chosen in masks]))
    centred = vectors - model.similarities.centres[language][:, :, None]
    centred = to_float64(centred.transpose(0, 1).flatten(1, 2))
    values, axes = torch.linalg.eigh(centred.mT @ centred / centred.size(1))
    # The fewer texts there are for each dimension, the less the small directions are blown up.
    floor = values.mean(-1, keepdim=True).clamp(min=1e-12) * (0.1 + centred.size(2) / centred.size(1))
    model.similarities.whitening.copy_((axes / (values + floor).sqrt()[:, None]).float())
    if len(language) < FEWEST_PAIRS:
        logger.warning(f"With fewer than {FEWEST_PAIRS} pairs, the label-free score rests on character n-grams alone.")
        model.config.free_weights = {"rare grams": 1.0}
        return
    features = model.features(signals)
    model.feature_means.copy_(torch.stack([features[chosen].mean(0) for chosen in masks]))
    model.feature_deviations.copy_(torch.stack([features[chosen].std(0).clamp(min=1e-3) for chosen in masks]))
    # An encoder that does not know a language disagrees with the characters in it, and is trusted less there.
    parts = torch.stack(model.free_parts(model.points(signals)))
    agreement = torch.stack([parts[:, chosen].corrcoef()[0, 1] for chosen in masks])
    model.encoder_trust.copy_(agreement.nan_to_num(0.0).clamp(min=0) ** 3)


def _within_language(values: np.ndarray, rows: Rows) -> np.ndarray:
    """Subtract each language's mean from `values`: its scores are on a scale of their own."""
    names, languages = np.unique([row.get("language", "") for row in rows], return_inverse=True)
    means = np.stack([values[languages == number].mean(0) for number in range(len(names))])
    return values - means[languages]


def _set_layer(layer: torch.nn.Linear, weights: Any, bias: float) -> None:
    layer.weight.copy_(torch.as_tensor(weights).float()[None])
    layer.bias.fill_(bias)


def _fit_kernel(model: Any, points: Tensor, train: Rows) -> np.ndarray:
    """Fit the kernel ridge regression, and return its residuals."""
    labels = np.array([row["label"] for row in train])
    model.landmarks.copy_(points[torch.randperm(len(points))[: model.config.num_landmarks]])
    inputs = model.kernel_inputs(points).cpu().double().numpy()
    ridge = RidgeCV(np.logspace(-2, 3, 11)).fit(inputs, labels)
    _set_layer(model.kernel, ridge.coef_, ridge.intercept_)
    return labels - ridge.predict(inputs)


def _fit_term_weights(model: Any, train: Rows, residuals: np.ndarray) -> None:
    """Fit a ridge regression on the sparse `presence` of terms. Its columns are the places in `term_weights`."""
    weights = model.term_weights.view(-1)
    parts = []
    for batch in batches(TermProcessor(), train):
        language = model.terms.language(**batch.to(weights.device))
        presence = model.terms.presence(**batch, language=language)
        row, term, side = presence.nonzero().T
        column = (language[row] * model.config.buckets + model.terms.buckets(batch["term_ids"][row, term])) * 2 + side
        values = presence[row, term, side].cpu().double().numpy()
        places = (row.cpu().numpy(), column.cpu().numpy())
        parts.append(coo_array((values, places), (len(language), len(weights))))
    matrix = vstack(parts, "csr")
    used = np.unique(matrix.indices)
    if len(used):
        ridge = Ridge(TERM_PENALTY, fit_intercept=False, solver="sparse_cg").fit(matrix[:, used], residuals)
        weights[used] = weights.new_tensor(ridge.coef_)


def _fit_blend(model: Any, members: np.ndarray, validation: Rows) -> None:
    """Fit the blend by non-negative least squares, drawn towards the mean of the trained members."""
    prior = np.array([0, 0.5, 0.5, 0.5] if model.config.use_cross_encoder else [0, 1.0, 1.0, 0])
    if len(validation) < 2:
        _set_layer(model.blend, prior, 0.0)
        return
    labels = np.array([row["label"] for row in validation])
    # Without the floor, a member that hardly varies could be blown up until its rounding errors count.
    pull = np.diag(np.sqrt(PRIOR_PAIRS) * members.std(0).clip(min=0.05 * labels.std()))
    system = np.vstack([_within_language(members, validation), pull])
    weights, _ = nnls(system, np.concatenate([_within_language(labels, validation), pull @ prior]))
    if not weights.any():
        weights = prior
    logger.info("Blend: " + ", ".join(f"{name} {weight:.2f}" for name, weight in zip(MEMBERS, weights, strict=True)))
    _set_layer(model.blend, weights, labels.mean() - members.mean(0) @ weights)


def _fit_transfer(model: Any, signals: dict[str, Tensor], labelled: Rows) -> None:
    """Fit the blend for languages without labels. `labelled` are the first rows of `signals`, and set the scale.

    Feature weights from other languages do harm, so there are none. The trained encoder counts in a language
    as far as it agrees with the label-free score there.
    """
    free, _, _, trained = model.members(signals).unbind(1)
    for language in signals["language"].unique():
        chosen = signals["language"] == language
        free_scores, trained_scores = free[chosen], trained[chosen]
        if len(free_scores) > 2 and free_scores.std() * trained_scores.std() > 0:
            agreement = torch.stack([free_scores, trained_scores]).corrcoef()[0, 1].clamp(min=0)
            slope = TRANSFER_WEIGHT * agreement**3 * free_scores.std() / trained_scores.std()
            model.trained_scales[language] = torch.stack([slope, -slope * trained_scores.mean()])
        else:
            model.trained_scales[language] = 0
    scores = model.members(signals)[: len(labelled), [0, 3]].sum(1).cpu().double().numpy()
    slope, offset = fit_calibration(scores, labelled) if labelled else (1.0, 0.0)
    _set_layer(model.blend, [slope, 0, 0, slope], offset)


@torch.no_grad()
def fit_stack(fitted: Scorer, train: Rows, validation: Rows, unlabelled: Rows) -> None:
    """Fit the members of a stack from `build_stack`, and their blend.

    Args:
        fitted: The stack.
        train: The rows for the kernel and the term weights.
        validation: The rows for the blend.
        unlabelled: Further rows, for whitening and scaling only.
    """
    model = fitted.model
    train = at_most(train, MOST_PAIRS)
    validation = at_most(validation, MOST_PAIRS)
    if not model.config.language_weight:  # some language has no labels
        validation = validation or at_most(train, CALIBRATION_ROWS)
        train = []
    others = [*validation, *at_most(unlabelled, MOST_PAIRS)]
    of_train = fitted.collect(lambda **batch: model.signals(**batch, cross=False), train)
    of_others = fitted.collect(model.signals, others)
    signals = of_train or of_others
    if of_train and of_others:
        signals = {name: torch.cat([of_train[name], of_others[name]]) for name in of_train}

    _fit_scaling(model, signals)
    if train:
        residuals = _fit_kernel(model, model.points(signals)[: len(train)], train)
        _fit_term_weights(model, train, residuals)
        scores = [model.term_score(**batch.to(model.device)) for batch in batches(TermProcessor(), others)]
        signals["terms"] = torch.cat([signals["terms"][: len(train)], *scores])
        members = model.members(signals)[len(train) : len(train) + len(validation)]
        _fit_blend(model, members.cpu().double().numpy(), validation)
    else:
        _fit_transfer(model, signals, validation)
    scores = model.blend(model.members(signals)[len(train) :])[:, 0].tolist()
    fitted.known = {row["texts"]: score for row, score in zip(others, scores, strict=True)}
