"""Fit the stack: the label-free score from any text, the regressions on train, and the blend on held-out scores."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from modeling.modeling_stack import SECOND_ENCODER
from modeling.processing_terms import TermProcessor
from pairlab.tasks.relatedness import blending, label_free
from pairlab.tasks.relatedness.blending import Sample
from pairlab.tasks.relatedness.encoding import timing_encoders
from pairlab.tasks.relatedness.regressions import fit_regressions, set_layer
from pairlab.tasks.relatedness.scoring import CALIBRATION_ROWS, Rows, Scorer, at_most, batches, fit_calibration

Signals = dict[str, Tensor]

MOST_PAIRS = 30_000  # of each split, to fit on
LABEL_FREE, FEATURES, TERMS, CROSS_ENCODER, SECOND = range(5)  # the members' columns


def _sample(members: Tensor, language: Tensor, rows: Rows) -> Sample:
    """Gather scored rows. A pair's fold comes from its texts, so that its repeats, in either order, share it."""
    texts = ("\n".join(sorted(row["texts"])).encode(errors="replace") for row in rows)
    folds = np.array([zlib.crc32(pair) % blending.FOLDS for pair in texts], int)
    labels = np.array([row["label"] for row in rows], float)
    return Sample(members.cpu().double().numpy(), labels, language.cpu().numpy(), folds)


def _tuned_members(model: Any) -> list[int]:
    tuned = []
    if model.config.use_cross_encoder:
        tuned.append(CROSS_ENCODER)
    if model.config.second_is_tuned:
        tuned.append(SECOND)
    return tuned


@dataclass
class _Blend:
    """The two steps of blending, for all members or without some.

    Attributes:
        train: Out-of-fold scores of the training pairs.
        validation: Scores of the validation pairs.
        tuned: The members that have seen train.
        languages: The number of languages.
        dropped: The members to leave out.
    """

    train: Sample
    validation: Sample
    tuned: Sequence[int]
    languages: int
    dropped: Sequence[int] = ()

    def fit_untuned(self, train: Sample) -> np.ndarray:
        """Fit the languages' blends. They start from the mean of the label-free score and the two regressions."""
        prior = np.zeros(train.members.shape[1])
        slope, _ = fit_calibration(train.members[:, LABEL_FREE], [{"label": label} for label in train.labels])
        prior[[LABEL_FREE, FEATURES, TERMS]] = slope / 2, 0.5, 0.5
        unused = [CROSS_ENCODER, *self.tuned, *self.dropped]
        prior[unused] = 0
        blends = blending.fit_language_blends(blending.without(train, unused), prior, self.languages)
        blends[:, unused] = 0
        return blends

    def last_inputs(self) -> tuple[Sample, np.ndarray]:
        """Return the validation scores of the untuned blend and of each tuned member, and their first weights."""
        untuned = blending.apply_language_blends(self.fit_untuned(self.train), self.validation)
        tuned = [member for member in self.tuned if member not in self.dropped]
        inputs = self.validation.with_members(np.column_stack([untuned, self.validation.members[:, tuned]]))
        # A cross-encoder gives the data's scale, and so can start at half. A cosine has a scale of its own.
        cross_weight = 0.5 if CROSS_ENCODER in tuned else 0.0
        return inputs, np.array([1 - cross_weight, *(cross_weight * (member == CROSS_ENCODER) for member in tuned)])

    def validation_scores(self) -> np.ndarray:
        """Score each validation pair by weights that were fitted without it."""
        inputs, prior = self.last_inputs()
        if len(prior) == 1:
            return inputs.members[:, 0]

        def fit_and_score(known: Sample, new: Sample) -> np.ndarray:
            weights, offset = blending.fit_last_blend(known, prior)
            return new.members @ weights + offset

        return blending.held_out_scores(inputs, fit_and_score)

    def train_scores(self) -> np.ndarray:
        """Score each training pair by untuned members, and weights, that were fitted without it."""
        return blending.held_out_scores(
            self.train, lambda known, new: blending.apply_language_blends(self.fit_untuned(known), new)
        )

    def spearman(self) -> float:
        """Measure the blend on the validation pairs, or without any on train."""
        if len(self.validation):
            return self.validation.spearman(self.validation_scores())
        return self.train.spearman(self.train_scores())


def _store_blend(model: Any, blend: _Blend) -> None:
    blends = blend.fit_untuned(blend.train)
    blends[:, blend.tuned] = 1
    weights, offset = np.ones(len(model.member_names)), 0.0
    if blend.tuned:
        last, offset = blending.fit_last_blend(*blend.last_inputs())
        weights *= last[0]
        weights[blend.tuned] = last[1:]
    model.language_blends.copy_(torch.from_numpy(blends).float())
    set_layer(model.blend, weights, offset)


def _fit_with_labels(fitted: Scorer, signals: Signals, train: Rows, validation: Rows, others: Rows) -> None:
    """Fit the regressions and the blend. `signals` are those of `train`, and then of `others`, validation first."""
    model = fitted.model
    language = signals["language"]
    in_train, in_validation = slice(len(train)), slice(len(train), len(train) + len(validation))
    train_sample = _sample(model.members(signals)[in_train], language[in_train], train)
    points = model.points(signals)[in_train]
    train_sample.members[:, [FEATURES, TERMS]] = fit_regressions(model, points, train, train_sample.folds)
    term_scores = [model.term_score(**batch.to(model.device)) for batch in batches(TermProcessor(), others)]
    signals["terms"] = torch.cat([signals["terms"][in_train], *term_scores])
    validation_sample = _sample(model.members(signals)[in_validation], language[in_validation], validation)

    blend = _Blend(train_sample, validation_sample, _tuned_members(model), model.config.num_languages)
    _store_blend(model, blend)
    if blend.tuned and validation:
        fitted.held_out["validation"] = _by_id(validation, blend.validation_scores())
    if not blend.tuned and not validation:
        fitted.held_out["folds"] = _by_id(train, blend.train_scores())
    whole = blend.spearman()
    for member, name in enumerate(model.member_names):
        if member == CROSS_ENCODER and not model.config.use_cross_encoder:
            continue
        if validation or member not in blend.tuned:
            fitted.results[f"member_gain/{name}"] = whole - replace(blend, dropped=[member]).spearman()


def _by_id(rows: Rows, scores: np.ndarray) -> dict[str, float]:
    return {row["id"]: score for row, score in zip(rows, scores.tolist(), strict=True)}


def _fit_transfer(model: Any, signals: Signals, labelled: Rows) -> None:
    """Fit the blend for languages without labels. `labelled` are the first rows of `signals`, and set the scale.

    Feature weights from other languages do harm, so there are none. The trained encoder counts in a language
    as far as it agrees with the label-free score there, and at most as much as that score.
    """
    free, trained = model.members(signals)[:, [LABEL_FREE, CROSS_ENCODER]].unbind(1)
    for language in range(model.config.num_languages):
        chosen = signals["language"] == language
        free_scores, trained_scores = free[chosen], trained[chosen]
        if len(free_scores) > 2 and free_scores.std() * trained_scores.std() > 0:
            agreement = torch.stack([free_scores, trained_scores]).corrcoef()[0, 1].clamp(min=0)
            slope = agreement**label_free.AGREEMENT_POWER * free_scores.std() / trained_scores.std()
            model.trained_scales[language] = torch.stack([slope, -slope * trained_scores.mean()])
        else:
            model.trained_scales[language] = 0
    scores = model.members(signals)[: len(labelled), [LABEL_FREE, CROSS_ENCODER]].sum(1).cpu().double().numpy()
    slope, offset = fit_calibration(scores, labelled) if labelled else (1.0, 0.0)
    model.language_blends[:, [LABEL_FREE, CROSS_ENCODER]] = 1
    set_layer(model.blend, [slope] * len(model.member_names), offset)


def _scores_alone(model: Any, signals: Signals, members: Tensor) -> dict[str, Tensor]:
    """Collect the score of each member that can stand alone. The terms only correct the features."""
    alone = {"label_free": members[:, LABEL_FREE], "equal_weights": label_free.equal_mix(model, signals)}
    if model.config.language_weight:
        alone |= {"features": members[:, FEATURES], "terms": members[:, FEATURES] + members[:, TERMS]}
    if model.config.use_cross_encoder:
        alone["cross_encoder"] = signals["joint"]
    if model.config.second_pooling:
        alone[SECOND_ENCODER] = members[:, SECOND]
    return alone | {"frozen_encoder": model.features(signals)[:, model.feature_names.index(label_free.OWN_COSINE)]}


@torch.no_grad()
def fit_stack(
    fitted: Scorer, train: Rows, validation: Rows, unlabelled: Rows, cosine_weights: tuple[float, float] = (0.0, 0.0)
) -> None:
    """Fit the members of a stack from `build_stack`, and their blend.

    Args:
        fitted: The stack.
        train: The rows for the kernel, the term weights and the blend of the untuned members.
        validation: The rows for the weights of the tuned members.
        unlabelled: Further rows, for whitening and scaling only.
        cosine_weights: The weights of the two frozen encoders' own cosines in the label-free score.
    """
    model = fitted.model
    train = at_most(train, MOST_PAIRS)
    validation = at_most(validation, MOST_PAIRS)
    if not model.config.language_weight:  # some language has no labels
        validation = validation or at_most(train, CALIBRATION_ROWS)
        train = []
    others = [*validation, *at_most(unlabelled, MOST_PAIRS)]
    with timing_encoders(model) as seconds:
        # The tuned encoders have seen train, so their scores for it would be of no use.
        of_train = fitted.collect(lambda **batch: model.signals(**batch, cross=False), train)
        of_others = fitted.collect(model.signals, others)
    fitted.results |= {f"member_seconds/{name}": value for name, value in seconds.items()}
    signals = of_train or of_others
    if of_train and of_others:
        signals = {name: torch.cat([of_train[name], of_others[name]]) for name in of_train}

    label_free.fit_label_free(model, signals, label_free.full_weights(model, *cosine_weights))
    if train:
        _fit_with_labels(fitted, signals, train, validation, others)
    else:
        _fit_transfer(model, signals, validation)
    members = model.members(signals)
    scores = model.blended(members, signals["language"])[len(train) :, 0].tolist()
    fitted.known = {row["texts"]: score for row, score in zip(others, scores, strict=True)}
    for name, values in _scores_alone(model, signals, members).items():
        own = values[len(train) :].tolist()
        fitted.member_scores[name] = {row["texts"]: score for row, score in zip(others, own, strict=True)}
