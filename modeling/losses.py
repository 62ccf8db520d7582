"""Loss functions."""

import torch
from torch import Tensor
from torch.nn import functional as F


def supervised_loss(logits: Tensor, labels: Tensor, class_weights: list[float] | None = None) -> Tensor:
    """Compute the mean squared error for one output, the cross-entropy for more, or the binary one for tags.

    Weighted terms are averaged over examples, not over weights, so that small batches add up to a large one.
    """
    logits = logits.float()
    if logits.size(-1) == 1:
        return F.mse_loss(logits.squeeze(-1), labels.float())
    if labels.dim() == 2:
        return F.binary_cross_entropy_with_logits(logits, labels.float())
    weights = None
    if class_weights is not None:
        weights = logits.new_tensor(class_weights)
    return F.cross_entropy(logits, labels, weight=weights, reduction="none").mean()


def distillation_loss(logits: Tensor, teacher: Tensor, labels: Tensor, weight: float, temperature: float) -> Tensor:
    """Compute the divergence from the teacher's softened logits (Hinton et al., 2015), or the error from its score.

    In a row whose label is not NaN, the teacher counts `weight` and the label 1 - `weight`.
    """
    logits = logits.float()
    known_labels = labels.nan_to_num(0)
    if logits.size(-1) == 1:
        teacher_loss = (logits - teacher).square().squeeze(-1)
        label_loss = (logits.squeeze(-1) - known_labels).square()
    else:
        student = (logits / temperature).log_softmax(-1)
        target = (teacher / temperature).log_softmax(-1)
        teacher_loss = temperature**2 * F.kl_div(student, target, reduction="none", log_target=True).sum(-1)
        label_loss = F.cross_entropy(logits, known_labels.long(), reduction="none")
    mixed = weight * teacher_loss + (1 - weight) * label_loss
    return torch.where(labels.isnan(), teacher_loss, mixed).mean()


def contrastive_loss(similarities: Tensor, positives: Tensor, kept: Tensor, temperature: float) -> Tensor:
    """Compute the cross-entropy over (anchors, candidates) cosines: Eq. 4 of the weighted-contrast paper.

    `positives` gives each anchor's column. A candidate that is not `kept` leaves the sum; the positive never does.
    """
    kept = kept | F.one_hot(positives, similarities.size(1)).bool()
    return F.cross_entropy((similarities / temperature).masked_fill(~kept, -torch.inf), positives)


def neighbour_loss(similarities: Tensor, guide_similarities: Tensor, compared: Tensor, temperature: float) -> Tensor:
    """Compute how far the encoder is from choosing each anchor's neighbours as the guide does.

    Both sets of (anchors, candidates) cosines become a softmax over the `compared` candidates, and the loss is the
    Kullback-Leibler divergence from the guide's. An anchor with fewer than two such candidates adds 0.
    """

    def log_probabilities(cosines: Tensor) -> Tensor:
        # With -inf in place of the lowest number, the divergence would be NaN.
        return (cosines / temperature).masked_fill(~compared, torch.finfo(cosines.dtype).min).log_softmax(-1)

    own, guides = log_probabilities(similarities), log_probabilities(guide_similarities)
    return F.kl_div(own, guides, reduction="batchmean", log_target=True)
