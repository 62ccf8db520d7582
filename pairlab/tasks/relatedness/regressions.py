"""Fit the stack's two regressions, on features and on terms, and score each training pair out of fold."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import coo_array, vstack
from sklearn.linear_model import Ridge, RidgeCV
from torch import Tensor

from modeling.processing_terms import TermProcessor
from pairlab.tasks.relatedness.scoring import Rows, batches

TERM_PENALTY = 15.0


def set_layer(layer: torch.nn.Linear, weights: Any, bias: float) -> None:
    layer.weight.copy_(torch.as_tensor(weights).float()[None])
    layer.bias.fill_(bias)


def _term_presence(model: Any, train: Rows) -> Any:
    """Make the sparse matrix of the `presence` of terms. Its columns are the places in `term_weights`."""
    parts = []
    for batch in batches(TermProcessor(), train):
        language = model.terms.language(**batch.to(model.device))
        presence = model.terms.presence(**batch, language=language)
        row, term, side = presence.nonzero().T
        column = (language[row] * model.config.buckets + model.terms.buckets(batch["term_ids"][row, term])) * 2 + side
        values = presence[row, term, side].cpu().double().numpy()
        places = (row.cpu().numpy(), column.cpu().numpy())
        parts.append(coo_array((values, places), (len(language), model.term_weights.numel())))
    return vstack(parts, "csr")


def _fit_both(inputs: np.ndarray, terms: Any, labels: np.ndarray, penalty: float) -> tuple[Ridge, np.ndarray]:
    """Fit the kernel regression, and the weights of the terms to what it leaves unexplained."""
    kernel = Ridge(penalty).fit(inputs, labels)
    if not terms.shape[1]:
        return kernel, np.zeros(0)
    ridge = Ridge(TERM_PENALTY, fit_intercept=False, solver="sparse_cg").fit(terms, labels - kernel.predict(inputs))
    return kernel, ridge.coef_


def fit_regressions(model: Any, points: Tensor, train: Rows, folds: np.ndarray) -> np.ndarray:
    """Fit the model's `kernel` and `term_weights`. Returns their out-of-fold scores: (pairs, 2)."""
    labels = np.array([row["label"] for row in train])
    model.landmarks.copy_(points[torch.randperm(len(points))[: model.config.num_landmarks]])
    inputs = model.kernel_inputs(points).cpu().double().numpy()
    terms = _term_presence(model, train)
    used = np.unique(terms.indices)
    terms = terms[:, used]
    penalty = RidgeCV(np.logspace(-2, 3, 11)).fit(inputs, labels).alpha_

    kernel, term_weights = _fit_both(inputs, terms, labels, penalty)
    set_layer(model.kernel, kernel.coef_, kernel.intercept_)
    model.term_weights.view(-1)[used] = model.term_weights.new_tensor(term_weights)

    scores = np.stack([kernel.predict(inputs), terms @ term_weights], 1)
    for fold in np.unique(folds):
        held_out = folds == fold
        if not held_out.all():
            kernel, term_weights = _fit_both(inputs[~held_out], terms[~held_out], labels[~held_out], penalty)
            scores[held_out] = np.stack([kernel.predict(inputs[held_out]), terms[held_out] @ term_weights], 1)
    return scores
