"""Fitting the stack: counts and whitening from any text, the kernel on train, the blend on held-out scores."""

import logging
from typing import Any

import numpy as np
import torch
from scipy.optimize import nnls
from scipy.sparse import coo_array, vstack
from sklearn.linear_model import Ridge, RidgeCV
from torch import Tensor

from modeling import StackConfig, StackModel, StackProcessor
from modeling.backbones import encoder_config, load_encoder, load_tokenizer
from modeling.modeling_stack import MEMBERS
from modeling.processing_terms import TermProcessor
from modeling.sentence_encoder import stored_pooling
from pairlab.training.arguments import RunArguments
from pairlab.training.relatedness.arguments import SENTENCE_LENGTH, ScorerArguments, trained_method
from pairlab.training.relatedness.encoders import warn_of_unspelled
from pairlab.training.relatedness.scoring import (
    CALIBRATION_ROWS,
    Fitted,
    Rows,
    at_most,
    batches,
    by_language,
    rising_line,
)
from pairlab.training.steps import input_length

logger = logging.getLogger(__name__)

FREE_WEIGHTS = {
    "rare grams": 0.55,
    "commonness": 0.06,
    "whitened words": 0.22,
    "whitened last": 0.15,
    "match last": 0.15,
}
FEWEST_PAIRS = 30  # of a language, to tell the mean and deviation of a feature
MOST_PAIRS = 30_000  # of each split, to fit on
LANDMARKS = 1024
TERM_PENALTY = 15.0
TRANSFER_WEIGHT = 0.3  # of the trained encoder beside the label-free score, where a language has no labels
PRIOR_PAIRS = 20  # the blend starts from equal weights, which count as so many pairs


def build_stack(args: ScorerArguments, training: RunArguments, cross: Fitted | None, train: Rows, rows: Rows) -> Fitted:
    name, trust = str(args.bi_model_name_or_path), args.trust_remote_code
    whole = stored_pooling(name) or trained_method(name, trust)  # else its early layers tell the most
    layers = args.bi_num_layers or (None if whole else max(1, encoder_config(name, trust).num_hidden_layers // 3))
    encoder, tokenizer = load_encoder(name, layers, trust), load_tokenizer(name, trust)
    warn_of_unspelled(tokenizer, rows, name)
    groups = by_language(rows)
    all_labelled = len(by_language(train)) == len(groups)
    config = StackConfig(
        bi_encoder_config=encoder.config,
        cross_encoder_config=(cross.model.encoder if cross else encoder).config,
        use_cross_encoder=cross is not None,
        siamese=bool(args.siamese),
        pooling=cross.model.config.pooling if cross else "mean",
        num_languages=len(groups),
        free_weights=FREE_WEIGHTS,
        num_landmarks=min(LANDMARKS, len(train)) if all_labelled else 1,
        language_weight=2.0 if all_labelled else 0.0,
    )
    length = input_length(args.max_seq_length or SENTENCE_LENGTH, name, trust)
    joined = (cross.processor.tokenizer, cross.processor.max_length) if cross else (tokenizer, length)
    model, processor = (
        StackModel(config, encoder, cross and cross.model),
        StackProcessor(joined[0], tokenizer, joined[1], length, config.siamese),
    )
    for language, group in enumerate(groups):
        for batch in batches(processor, group):
            model.terms.count(batch["term_ids"], batch["term_counts"], language)
            model.similarities.count(batch["bi_input_ids"], batch["bi_attention_mask"], language)
    return Fitted(model, processor, training, cross.results if cross else {}, cross.log if cross else [])


def _fit_scaling(model: Any, signals: dict[str, Tensor]) -> None:
    vectors, language = signals["vectors"], signals["language"]
    members = [language == number for number in range(model.config.num_languages)]
    members = [chosen if chosen.sum() >= FEWEST_PAIRS else torch.ones_like(chosen) for chosen in members]
    model.similarities.centres.copy_(torch.stack([vectors[chosen].mean((0, 2)) for chosen in members]))
    centred = (vectors - model.similarities.centres[language][:, :, None]).transpose(0, 1).flatten(1, 2).double()
    values, axes = torch.linalg.eigh(centred.mT @ centred / centred.size(1))
    # The fewer texts there are for each dimension, the less the small directions are blown up.
    floor = values.mean(-1, keepdim=True).clamp(min=1e-12) * (0.1 + centred.size(2) / centred.size(1))
    model.similarities.whitening.copy_(axes / (values + floor).sqrt()[:, None])
    if len(language) < FEWEST_PAIRS:
        logger.warning(f"With fewer than {FEWEST_PAIRS} pairs, the label-free score rests on character n-grams alone.")
        model.config.free_weights = {"rare grams": 1.0}
        return
    features = model.features(signals)
    model.feature_means.copy_(torch.stack([features[chosen].mean(0) for chosen in members]))
    model.feature_deviations.copy_(torch.stack([features[chosen].std(0).clamp(min=1e-3) for chosen in members]))
    # An encoder that does not know a language disagrees with the characters in it, and is trusted less there.
    parts = torch.stack(model.free_parts(model.points(signals)))
    agreement = torch.stack([parts[:, chosen].corrcoef()[0, 1] for chosen in members])
    model.encoder_trust.copy_(agreement.nan_to_num(0.0).clamp(min=0) ** 3)


def _within_language(values: np.ndarray, rows: Rows) -> np.ndarray:
    """`values` less the mean of their language: each language's scores are on a scale of their own."""
    languages = np.unique([row.get("language", "") for row in rows], return_inverse=True)[1]
    return values - np.stack([values[languages == one].mean(0) for one in range(languages.max() + 1)])[languages]


def _set_layer(layer: torch.nn.Linear, weights: Any, bias: float) -> None:
    layer.weight.copy_(torch.as_tensor(weights)[None])
    layer.bias.fill_(bias)


def _fit_kernel(model: Any, points: Tensor, train: Rows) -> np.ndarray:
    """Returns what the kernel leaves unexplained of each score."""
    labels = np.array([row["label"] for row in train])
    model.landmarks.copy_(points[torch.randperm(len(points))[: model.config.num_landmarks]])
    inputs = model.kernel_inputs(points).double().cpu().numpy()
    ridge = RidgeCV(np.logspace(-2, 3, 11)).fit(inputs, labels)
    _set_layer(model.kernel, ridge.coef_, ridge.intercept_)
    return labels - ridge.predict(inputs)


def _fit_term_weights(model: Any, train: Rows, residuals: np.ndarray) -> None:
    """Ridge regression on the sparse `presence` of terms. Its columns are the places in `term_weights`."""
    weights, parts = model.term_weights.view(-1), []
    for batch in batches(TermProcessor(), train):
        language = model.terms.language(**batch.to(weights.device))
        presence = model.terms.presence(**batch, language=language)
        row, term, side = presence.nonzero().T
        column = (language[row] * model.config.buckets + model.terms.buckets(batch["term_ids"][row, term])) * 2 + side
        values, *places = (part.cpu().numpy() for part in (presence[row, term, side].double(), row, column))
        parts.append(coo_array((values, places), (len(language), len(weights))))
    matrix = vstack(parts, "csr")
    if len(used := np.unique(matrix.indices)):
        ridge = Ridge(TERM_PENALTY, fit_intercept=False, solver="sparse_cg").fit(matrix[:, used], residuals)
        weights[used] = weights.new_tensor(ridge.coef_)


def _fit_blend(model: Any, members: np.ndarray, validation: Rows) -> None:
    """Least squares with no negative weight, drawn towards the mean of the trained members."""
    prior = np.array([0, 0.5, 0.5, 0.5] if model.config.use_cross_encoder else [0, 1.0, 1.0, 0])
    if len(validation) < 2:
        return _set_layer(model.blend, prior, 0.0)
    labels = np.array([row["label"] for row in validation])
    # Without the floor, a member that hardly varies could be blown up until its rounding errors count.
    pull = np.diag(np.sqrt(PRIOR_PAIRS) * members.std(0).clip(min=0.05 * labels.std()))
    system = np.vstack([_within_language(members, validation), pull])
    weights, _ = nnls(system, np.concatenate([_within_language(labels, validation), pull @ prior]))
    weights = weights if weights.any() else prior
    logger.info("Blend: " + ", ".join(f"{name} {weight:.2f}" for name, weight in zip(MEMBERS, weights, strict=True)))
    return _set_layer(model.blend, weights, labels.mean() - members.mean(0) @ weights)


def _fit_transfer(model: Any, signals: dict[str, Tensor], labelled: Rows) -> None:
    """For languages without labels. `labelled` are the first rows of `signals`, and put the scores on their scale.

    Feature weights from other languages do harm, so there are none. The trained encoder counts in a language
    as far as it agrees with the label-free score there.
    """
    free, _, _, trained = model.members(signals).unbind(1)
    for language in signals["language"].unique():
        ours, theirs = (scores[signals["language"] == language] for scores in (free, trained))
        if len(ours) > 2 and ours.std() * theirs.std() > 0:
            agreement = torch.stack([ours, theirs]).corrcoef()[0, 1].clamp(min=0)
            slope = TRANSFER_WEIGHT * agreement**3 * ours.std() / theirs.std()
            model.trained_scales[language] = torch.stack([slope, -slope * theirs.mean()])
        else:
            model.trained_scales[language] = 0
    scores = model.members(signals)[: len(labelled), [0, 3]].sum(1).double().cpu().numpy()
    slope, offset = rising_line(scores, labelled) if labelled else (1.0, 0.0)
    _set_layer(model.blend, [slope, 0, 0, slope], offset)


@torch.no_grad()
def fit_stack(fitted: Fitted, train: Rows, validation: Rows, unlabelled: Rows) -> None:
    model = fitted.model
    train, validation, unlabelled = (at_most(rows, MOST_PAIRS) for rows in (train, validation, unlabelled))
    if not model.config.language_weight:
        train, validation = [], validation or at_most(train, CALIBRATION_ROWS)
    others = [*validation, *unlabelled]
    parts = [
        fitted.collect(lambda **batch: model.signals(**batch, cross=False), train),
        fitted.collect(model.signals, others),
    ]
    signals = {name: torch.cat([part[name] for part in parts if part]) for name in parts[0] or parts[1]}
    _fit_scaling(model, signals)
    if train:
        _fit_term_weights(model, train, _fit_kernel(model, model.points(signals)[: len(train)], train))
        scores = [model.term_score(**batch.to(model.device)) for batch in batches(TermProcessor(), others)]
        signals["terms"] = torch.cat([signals["terms"][: len(train)], *scores])
        _fit_blend(model, model.members(signals)[len(train) :][: len(validation)].double().cpu().numpy(), validation)
    else:
        _fit_transfer(model, signals, validation)
    scores = model.blend(model.members(signals)[len(train) :])[:, 0].tolist()
    fitted.known = dict(zip((row["texts"] for row in others), scores, strict=True))
