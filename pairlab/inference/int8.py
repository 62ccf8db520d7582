"""Run the linear layers of a Transformer in 8 bits, on an x86 CPU.

A few channels and tokens are thirty times larger than the rest, and would leave no bits for the others. So half of each
channel's excess moves into the weights, as in SmoothQuant (Xiao et al. 2023), and each token has a scale of its own.
No scale depends on the other rows of a batch. The last bits of a float sum do, and they can tip a rounding to 8 bits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

LARGEST_WEIGHT = 63  # 7 bits: without VNNI, a processor adds two products in 16 bits, which 8 would overflow

_switched_on = ContextVar("int8_switched_on", default=False)


def is_available() -> bool:
    """True if this processor and this build of torch have a fast 8-bit matrix product."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


@contextmanager
def switched_on() -> Iterator[None]:
    """Within this block, and in this thread, prepared layers run in 8 bits. Elsewhere they run as they were."""
    token = _switched_on.set(True)
    try:
        yield
    finally:
        _switched_on.reset(token)


def _at_least_median(peaks: Tensor) -> Tensor:
    """Raise the small peaks, which may be small only because few rows were seen."""
    return peaks.clamp(min=max(float(peaks.median()), 1e-6))


def _round_tokens(tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Write each token as its lowest value plus from 0 to 255 steps in each channel.

    Returns:
        The numbers of steps, (tokens, channels), and each token's step and lowest value, (tokens, 1).
    """
    # torch does this in one pass for tables of embeddings, and puts the bytes of the two floats after each row.
    packed = torch.ops.quantized.embedding_bag_byte_prepack(tokens)
    step, lowest = packed[:, -8:].clone(memory_format=torch.contiguous_format).view(torch.float32).split(1, dim=1)
    return packed[:, :-8].contiguous(), step, lowest


class Int8Product:
    """Replaces the `forward` of a linear layer whose input channels reach `input_peaks`."""

    def __init__(self, layer: nn.Linear, input_peaks: Tensor) -> None:
        self.layer = layer
        self.channel_scales = (_at_least_median(layer.weight.abs().amax(0)) / _at_least_median(input_peaks)).sqrt()
        weight = layer.weight / self.channel_scales
        self.weight_scales = weight.abs().amax(1).clamp(min=1e-12) / LARGEST_WEIGHT
        rounded = weight.div_(self.weight_scales[:, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)
        self.zero_points = torch.zeros(layer.out_features, dtype=torch.long)
        bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
        self.sums_and_bias = torch.stack([rounded.sum(1) * self.weight_scales, bias])

    def __call__(self, inputs: Tensor) -> Tensor:
        if not _switched_on.get():
            return type(self.layer).forward(self.layer, inputs)
        steps, step, lowest = _round_tokens(inputs.reshape(-1, inputs.size(-1)) * self.channel_scales)
        product = torch.ops.onednn.qlinear_pointwise(
            steps, 1.0, 0, self.packed, self.weight_scales, self.zero_points, None, 1.0, 0, torch.float, "none", [], ""
        )
        product.mul_(step).addmm_(torch.cat([lowest, torch.ones_like(lowest)], 1), self.sums_and_bias)
        return product.view(*inputs.shape[:-1], -1)


def stacked_linear_layers(model: nn.Module) -> set[nn.Linear]:
    """Find the linear layers in a model's lists of Transformer layers. Heads are small, and stay as they are."""
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    return {layer for stack in stacks for layer in stack.modules() if isinstance(layer, nn.Linear)}


def prepare(model: nn.Module, run_sample: Callable[[], object]) -> int:
    """Give each linear layer that `run_sample` uses an 8-bit form, and return their number."""
    peaks: dict[nn.Linear, Tensor] = {}

    def record_peaks(layer: nn.Linear, arguments: tuple[Tensor, ...]) -> None:
        batch_peaks = arguments[0].abs().reshape(-1, layer.in_features).amax(0)
        peaks[layer] = torch.maximum(batch_peaks, peaks.get(layer, batch_peaks))

    hooks = [layer.register_forward_pre_hook(record_peaks) for layer in stacked_linear_layers(model)]
    try:
        run_sample()
    finally:
        for hook in hooks:
            hook.remove()
    with torch.no_grad():
        for layer, input_peaks in peaks.items():
            layer.forward = Int8Product(layer, input_peaks)  # type: ignore[method-assign, assignment]
    return len(peaks)
