"""SMART (Jiang et al. 2020): a smoothness term against adversarial noise, and a Bregman proximal term."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.func import functional_call
from transformers import PreTrainedModel, TrainerCallback

from pairlab.training.arguments import RunArguments, flag, require_positive
from pairlab.training.errors import UsageError
from pairlab.training.steps import is_sharded
from pairlab.training.trainer import PairlabTrainer

AVERAGE_FILE = "smart_average.safetensors"
EARLY_SHARE, EARLY_MOMENTUM = 0.1, 0.99  # the average follows more closely in the first tenth of the steps


@dataclass
class SmartArguments:
    smart: bool = flag(False, "Add SMART's two regularisers to the loss. A step takes about three times as long.")
    smart_weight: float = flag(1.0, "The weight of the smoothness term; 0 leaves it out.")
    smart_noise: float = flag(1e-5, "The deviation of the noise that the ascent starts from.")
    smart_step_size: float = flag(1e-3, "The largest change that the ascent step makes to an embedding's entry.")
    smart_proximal_weight: float = flag(1.0, "The weight of the proximal term; 0 leaves it out.")
    smart_momentum: float = flag(0.999, "Of the moving average of the weights; at most 0.99 in the first tenth.")

    def __post_init__(self) -> None:
        require_positive(self, "smart_noise", "smart_step_size")
        if not (self.smart_weight >= 0 and self.smart_proximal_weight >= 0 and 0 <= self.smart_momentum < 1):
            raise UsageError("SMART's weights must be at least 0, and --smart_momentum from 0 to below 1.")
        changed = [name for name, field in self.__dataclass_fields__.items() if getattr(self, name) != field.default]
        if changed and not self.smart:
            raise UsageError(f"--{changed[0]} needs --smart.")

    def check(self, args: RunArguments) -> None:
        if self.smart and is_sharded(args):
            raise UsageError("--smart needs the weights whole. Use DDP in place of FSDP or DeepSpeed.")


def divergence(first: Tensor, second: Tensor) -> Tensor:
    """The symmetric KL divergence of two batches of logits, or the squared difference of scores; a mean over rows."""
    first, second = first.float(), second.float()
    if first.size(-1) == 1:
        return (first - second).square().mean()
    p, q = first.log_softmax(-1), second.log_softmax(-1)
    return ((p.exp() - q.exp()) * (p - q)).sum(-1).mean()


@contextmanager
def noisy_embeddings(model: nn.Module, noise: dict[nn.Module, Tensor], deviation: float = 0.0) -> Iterator[None]:
    """Add `noise` to the word embeddings of each stock encoder. Noise that is missing is drawn, and stored there."""

    def add(table: nn.Module, _: Any, vectors: Tensor) -> Tensor:
        if table not in noise:
            noise[table] = (deviation * torch.randn_like(vectors)).requires_grad_()
        return vectors + noise[table]

    models = [one for one in model.modules() if isinstance(one, PreTrainedModel)]
    encoders = [one for one in models if not any(child in models for child in one.children())]
    with ExitStack() as hooks:
        for table in dict.fromkeys(encoder.get_input_embeddings() for encoder in encoders):
            hooks.enter_context(table.register_forward_hook(add))
        yield


def adversarial_noise(
    model: nn.Module, inputs: Mapping[str, Tensor], logits: Tensor, deviation: float, step_size: float
) -> dict[nn.Module, Tensor]:
    """Random noise after one step up the divergence from `logits`, scaled by each sequence's largest gradient."""
    noise: dict[nn.Module, Tensor] = {}
    with noisy_embeddings(model, noise, deviation):
        moved = divergence(model(**inputs).logits, logits.detach())
    # The scale keeps fp16 gradients from vanishing; where they overflow instead, the noise stays random.
    gradients = torch.autograd.grad(moved * len(logits) * 128, list(noise.values()))
    steps = ((one / one.abs().amax((-2, -1), keepdim=True)).nan_to_num(0.0) for one in gradients)
    return {table: start.detach() + step_size * step for (table, start), step in zip(noise.items(), steps, strict=True)}


class MovingAverage(TrainerCallback):
    """Of the weights that are trained."""

    def __init__(self, model: nn.Module, momentum: float) -> None:
        self.live = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.weights = {name: weight.detach().clone() for name, weight in self.live.items()}
        self.momentum = momentum

    @torch.no_grad()
    def on_optimizer_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        early = state.global_step < EARLY_SHARE * state.max_steps
        momentum = min(self.momentum, EARLY_MOMENTUM) if early else self.momentum
        for name, average in self.weights.items():
            average.lerp_(self.live[name], 1 - momentum)

    @torch.no_grad()
    def logits(self, model: nn.Module, inputs: Mapping[str, Tensor]) -> Tensor:
        try:
            return functional_call(model.eval(), self.weights, kwargs=dict(inputs)).logits
        finally:
            model.train()


class SmartTrainer(PairlabTrainer):
    """The extra passes skip the DDP wrapper: their gradients join those of the plain pass in one backward pass."""

    def __init__(self, *, smart: SmartArguments, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.smart = smart
        self.average = MovingAverage(self.model, smart.smart_momentum) if smart.smart_proximal_weight else None
        if self.average:
            self.add_callback(self.average)

    def extra_losses(self, inputs: Mapping[str, Tensor], logits: Tensor) -> Sequence[Tensor]:
        smart, terms = self.smart, []
        inputs = {name: value for name, value in inputs.items() if name != "labels"}
        if self.average:
            terms.append(smart.smart_proximal_weight * divergence(logits, self.average.logits(self.model, inputs)))
        if smart.smart_weight:
            noise = adversarial_noise(self.model, inputs, logits, smart.smart_noise, smart.smart_step_size)
            with noisy_embeddings(self.model, noise):
                terms.append(smart.smart_weight * divergence(self.model(**inputs).logits, logits))
        return terms

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.average and self.args.should_save:
            save_file(self.average.weights, Path(output_dir, AVERAGE_FILE))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if self.average and checkpoint:
            self.average.weights = load_file(Path(checkpoint, AVERAGE_FILE), str(self.args.device))
