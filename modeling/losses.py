"""Loss functions."""

import torch
from torch import Tensor
from torch.nn import functional as F


def supervised_loss(logits: Tensor, labels: Tensor, class_weights: list[float] | None = None) -> Tensor:
    """Mean squared error for one output, cross-entropy for more.

    Weighted terms are averaged over examples, not over weights, so that small batches add up to a large one.
    """
    logits = logits.float()
    if logits.size(-1) == 1:
        return F.mse_loss(logits.squeeze(-1), labels.float())
    weights = None if class_weights is None else logits.new_tensor(class_weights)
    return F.cross_entropy(logits, labels, weight=weights, reduction="none").mean()


def distillation_loss(logits: Tensor, teacher: Tensor, labels: Tensor, weight: float, temperature: float) -> Tensor:
    """Hinton et al. (2015): the divergence from the teacher's softened logits, or the squared error from its score.

    A row whose label is not NaN gives the share 1 - `weight` of its loss to that label.
    """
    logits, known = logits.float(), labels.nan_to_num(0)
    if logits.size(-1) == 1:
        taught, own = (logits - teacher).square().squeeze(-1), (logits.squeeze(-1) - known).square()
    else:
        student, target = ((one / temperature).log_softmax(-1) for one in (logits, teacher))
        taught = temperature**2 * F.kl_div(student, target, reduction="none", log_target=True).sum(-1)
        own = F.cross_entropy(logits, known.long(), reduction="none")
    return torch.where(labels.isnan(), taught, weight * taught + (1 - weight) * own).mean()


def contrastive_loss(similarities: Tensor, positives: Tensor, kept: Tensor, temperature: float) -> Tensor:
    """Eq. 4 of the weighted-contrast paper: cross-entropy over (anchors, candidates) cosines.

    `positives` gives each anchor's column. A candidate that is not `kept` leaves the sum; the positive never does.
    """
    kept = kept | F.one_hot(positives, similarities.size(1)).bool()
    return F.cross_entropy((similarities / temperature).masked_fill(~kept, -torch.inf), positives)
