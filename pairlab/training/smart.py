"""SMART (Jiang et al. 2020): a smoothness term against adversarial noise, and a Bregman proximal term."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.func import functional_call
from transformers import PreTrainedModel, TrainerCallback

from data_utils.arguments import flag
from pairlab.errors import UsageError
from pairlab.training.arguments import require_positive, require_switch

AVERAGE_FILE = "smart_average.safetensors"
# The average follows the weights more closely in the first tenth of the steps.
EARLY_FRACTION = 0.1
EARLY_MOMENTUM = 0.99


@dataclass
class SmartArguments:
    """The flags of SMART."""

    smart: bool = flag(False, "Add SMART's two regularisers to the loss. A step takes about three times as long.")
    smart_weight: float = flag(1.0, "The weight of the smoothness term; 0 leaves it out.")
    smart_noise: float = flag(1e-5, "The standard deviation of the noise that the ascent starts from.")
    smart_step_size: float = flag(1e-3, "The largest change that the ascent step makes to an embedding's entry.")
    smart_proximal_weight: float = flag(1.0, "The weight of the proximal term; 0 leaves it out.")
    smart_momentum: float = flag(0.999, "The momentum of the averaged weights; at most 0.99 in the first tenth.")

    def __post_init__(self) -> None:
        require_positive(self, "smart_noise", "smart_step_size")
        if not (self.smart_weight >= 0 and self.smart_proximal_weight >= 0 and 0 <= self.smart_momentum < 1):
            raise UsageError("SMART's weights must be at least 0, and --smart_momentum from 0 to below 1.")
        require_switch(self, "smart")


def divergence(first: Tensor, second: Tensor) -> Tensor:
    """Compute the mean symmetric KL divergence of two batches of logits, or the mean squared difference of scores."""
    first, second = first.float(), second.float()
    if first.size(-1) == 1:
        return (first - second).square().mean()
    p, q = first.log_softmax(-1), second.log_softmax(-1)
    return ((p.exp() - q.exp()) * (p - q)).sum(-1).mean()


def _word_tables(model: nn.Module) -> list[nn.Module]:
    """List the word embeddings of the innermost pretrained models, each once."""
    models = [module for module in model.modules() if isinstance(module, PreTrainedModel)]
    tables = []
    for candidate in models:
        is_innermost = not any(child in models for child in candidate.children())
        if is_innermost and candidate.get_input_embeddings() not in tables:
            tables.append(candidate.get_input_embeddings())
    return tables


@contextmanager
def noisy_embeddings(model: nn.Module, noise: dict[nn.Module, Tensor], deviation: float = 0.0) -> Iterator[None]:
    """Add `noise` to the word embeddings of each stock encoder. Noise that is missing is drawn, and stored there."""

    def add(table: nn.Module, _: Any, vectors: Tensor) -> Tensor:
        if table not in noise:
            noise[table] = (deviation * torch.randn_like(vectors)).requires_grad_()
        return vectors + noise[table]

    with ExitStack() as hooks:
        for table in _word_tables(model):
            hooks.enter_context(table.register_forward_hook(add))
        yield


def adversarial_noise(
    model: nn.Module, inputs: Mapping[str, Tensor], logits: Tensor, deviation: float, step_size: float
) -> dict[nn.Module, Tensor]:
    """Draw noise, and move it one step up the divergence from `logits`, scaled by each sequence's largest gradient."""
    noise: dict[nn.Module, Tensor] = {}
    with noisy_embeddings(model, noise, deviation):
        moved = divergence(model(**inputs).logits, logits.detach())
    # The scale keeps fp16 gradients from vanishing; where they overflow instead, the noise stays random.
    gradients = torch.autograd.grad(moved * len(logits) * 128, list(noise.values()))
    adversarial = {}
    for table, gradient in zip(noise, gradients, strict=True):
        direction = (gradient / gradient.abs().amax((-2, -1), keepdim=True)).nan_to_num(0.0)
        adversarial[table] = noise[table].detach() + step_size * direction
    return adversarial


class MovingAverage(TrainerCallback):
    """Keeps an exponential moving average of the trainable weights."""

    def __init__(self, model: nn.Module, momentum: float) -> None:
        self.live = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.weights = {name: weight.detach().clone() for name, weight in self.live.items()}
        self.momentum = momentum

    @torch.no_grad()
    def on_optimizer_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        momentum = self.momentum
        if state.global_step < EARLY_FRACTION * state.max_steps:
            momentum = min(momentum, EARLY_MOMENTUM)
        for name, average in self.weights.items():
            average.lerp_(self.live[name], 1 - momentum)

    @torch.no_grad()
    def logits(self, model: nn.Module, inputs: Mapping[str, Tensor]) -> Tensor:
        """Run `model` with the averaged weights, and without dropout."""
        try:
            return functional_call(model.eval(), self.weights, kwargs=dict(inputs)).logits
        finally:
            model.train()

    def save(self, checkpoint: str) -> None:
        save_file(self.weights, Path(checkpoint, AVERAGE_FILE))

    def load(self, checkpoint: str, device: torch.device) -> None:
        self.weights = load_file(Path(checkpoint, AVERAGE_FILE), str(device))


def smart_losses(
    model: nn.Module, inputs: Mapping[str, Tensor], logits: Tensor, smart: SmartArguments, average: MovingAverage | None
) -> list[Tensor]:
    """Compute SMART's terms for a batch on which `model` has given `logits`.

    `model` must be without its DDP wrapper: the gradients of these passes join the plain one's in one backward pass.
    """
    terms = []
    inputs = {name: value for name, value in inputs.items() if name != "labels"}
    if average:
        terms.append(smart.smart_proximal_weight * divergence(logits, average.logits(model, inputs)))
    if smart.smart_weight:
        noise = adversarial_noise(model, inputs, logits, smart.smart_noise, smart.smart_step_size)
        with noisy_embeddings(model, noise):
            terms.append(smart.smart_weight * divergence(model(**inputs).logits, logits))
    return terms
