"""`--reuse_head`: start a pair model's output layer from what its pretrained parts already say about a pair.

A small linear model, the probe, is fitted from a few signals to the labels of a sample of the training pairs. The
signals are the logits of a trained head, such as an NLI model's, and in CROBI also the bi-encoder's distance. The probe
is then written into the model's own layers, so the architecture stays as it is, and training starts from its answers.
"""

import logging
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from modeling.encoders import embed
from modeling.losses import supervised_loss
from pairlab.training.heads import Targets, output_layer, with_new_output_layer

logger = logging.getLogger(__name__)

PROBE_PAIRS, BATCH_SIZE = 384, 32
SIGNAL_DEVIATION = 0.5  # at the input of tanh, which is then still nearly linear


@dataclass
class Probe:
    """The training rows, and how they are learnt. `weights` are the class weights."""

    rows: Sequence[Mapping[str, Any]]
    targets: Targets
    weights: Mapping[str, float] | None
    device: torch.device

    def __post_init__(self) -> None:
        sample = random.Random(0).sample(self.rows, min(PROBE_PAIRS, len(self.rows)))
        self.rows = sorted(sample, key=lambda row: sum(map(len, row["texts"])))  # so that batches need little padding

    @torch.no_grad()
    def collect(self, model: PreTrainedModel, processor: Any, compute: Callable[[Any], Tensor]) -> Tensor:
        """Call `compute` on each batch of the sample, without dropout, and join its results on the CPU."""
        model.to(self.device).eval()
        parts = []
        for start in range(0, len(self.rows), BATCH_SIZE):
            pairs = [row["texts"] for row in self.rows[start : start + BATCH_SIZE]]
            batch = processor(*zip(*pairs, strict=True)).to(self.device)
            parts.append(compute(batch).float().cpu())
        model.cpu()
        return torch.cat(parts)

    def logits(self, model: PreTrainedModel, processor: Any) -> Tensor:
        return self.collect(model, processor, lambda batch: model(**batch).logits)

    def fit(self, signals: Tensor) -> tuple[Tensor, Tensor]:
        """Fit a logistic regression, or for scores a ridge regression. Returns its weight and bias."""
        mean, deviation = signals.mean(0), signals.std(0).clamp(min=1e-4)
        standardised = (signals - mean) / deviation
        labels = torch.tensor([self.targets.encode(row["label"]) for row in self.rows])
        class_weights = self.targets.in_label_order(self.weights)
        outputs = len(self.targets.names or ["score"])
        weight = torch.zeros(outputs, signals.size(1), requires_grad=True)
        bias = torch.zeros(outputs, requires_grad=True)
        optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, line_search_fn="strong_wolfe")

        def penalised_loss() -> Tensor:
            optimizer.zero_grad()
            penalty = (weight.square().sum() + bias.square().sum()) / len(labels)
            loss = supervised_loss(standardised @ weight.T + bias, labels, class_weights) + penalty
            loss.backward()
            return loss

        optimizer.step(penalised_loss)
        unscaled = weight.detach() / deviation
        return unscaled, bias.detach() - unscaled @ mean


def _announce(classifier: PreTrainedModel) -> None:
    outputs = ", ".join(classifier.config.id2label.values())
    logger.info(f"Fitting the new output layer to the outputs of the trained head ({outputs}).")


def refit_output_layer(model: PreTrainedModel, processor: Any, probe: Probe) -> PreTrainedModel:
    """Give a trained model an output layer for new labels: its old one, followed by the probe on the old logits."""
    _announce(model)
    model.config.score_range = None
    weight, bias = probe.fit(probe.logits(model, processor))
    _, old = output_layer(model)
    model = with_new_output_layer(model, probe.targets)
    _, new = output_layer(model)
    with torch.no_grad():
        new.weight.copy_(weight @ old.weight)
        if new.bias is not None:
            new.bias.copy_(weight @ old.bias + bias)
    return model


def _linear_stand_in(states: Tensor, logits: Tensor, dropout: float) -> Tensor:
    """Find the weights, (logits, hidden), that best give `logits` from `states` under this much dropout."""
    noise = states.square().sum(0) * dropout / (1 - dropout)  # dropout acts as a ridge penalty of this size
    centred = states - states.mean(0)
    return torch.linalg.solve(centred.T @ centred + torch.diag(noise + 1e-6), centred.T @ logits).T


def start_crobi_head(
    model: Any, processor: Any, classifier: PreTrainedModel | None, probe: Probe, head_dropout: float = 0.0
) -> None:
    """Make the first hidden units of a new CROBI head carry the signals, and write the probe into the output layer.

    `classifier` is the stock model whose encoder is the cross-encoder. Heads differ between architectures, so its
    head is not copied: a linear map of the pair's vector stands in for it. The output layer then reads the signals
    only. Without a classifier, it keeps its random weights for the other units, since they are the only way by which
    the cross-encoder gets a gradient. With so few units at work, `head_dropout` would remove a whole signal.
    """

    def pair_vector_and_distance(batch: Any) -> Tensor:
        joint = model.pair_vectors(batch["input_ids"], batch["attention_mask"], batch.get("token_type_ids"))
        vectors = embed(model.bi_encoder, batch["bi_input_ids"], batch["bi_attention_mask"], model.config.pooling)
        u, v = vectors.unbind(1)
        return torch.cat([joint, (u - v).norm(dim=-1, keepdim=True)], 1)

    features = probe.collect(model, processor, pair_vector_and_distance)
    width = features.size(1) - 1
    units = torch.zeros(1, width + 1)
    units[0, -1] = 1.0  # the distance
    if classifier is not None:
        _announce(classifier)
        logits = probe.logits(classifier, processor.encode_first)
        stand_in = _linear_stand_in(features[:, :width], logits, model.config.feature_dropout)
        units = torch.block_diag(stand_in, torch.ones(1, 1))
    units *= SIGNAL_DEVIATION / (features @ units.T).std(0).clamp(min=1e-4)[:, None]
    offsets = -units @ features.mean(0)
    weight, bias = probe.fit(torch.tanh(features @ units.T + offsets))

    head, count = model.head, len(units)
    model.config.head_dropout = head.dropout.p = head_dropout
    with torch.no_grad():
        head.dense.weight[:count] = 0
        head.dense.weight[:count, :width] = units[:, :width]
        head.dense.weight[:count, -1] = units[:, -1]
        head.dense.bias[:count] = offsets
        if classifier is not None:
            head.out_proj.weight.zero_()
        head.out_proj.weight[:, :count] = weight
        head.out_proj.bias.copy_(bias)
