"""Linear layers for AMD processors with AVX-512.

torch leaves float32 matrix products to Intel's MKL, which does not use AVX-512 on them. oneDNN, which is also part of
torch, does, and is up to twice as fast. The choice follows the processor and not a timing, so that runs repeat exactly.
"""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEAST_MULTIPLICATIONS = 10**7  # a smaller product does not repay oneDNN's set-up


@cache
def onednn_is_faster() -> bool:
    """True on Linux with an AMD processor that has AVX-512."""
    info = Path("/proc/cpuinfo")
    has_avx512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and info.exists() and "AuthenticAMD" in info.read_text()


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias`."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def _padded(rows: Tensor) -> Tensor:
    """Add a few rows of zeros. oneDNN compiles and keeps a kernel for each shape, so shapes should recur."""
    step = max(16, 2 ** len(rows).bit_length() // 32)
    missing = -len(rows) % step
    return torch.cat([rows, rows.new_zeros(missing, rows.size(1))]) if missing else rows


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        rows, weight = ctx.saved_tensors
        for_rows, for_weight, for_bias = ctx.needs_input_grad
        return (
            _product(gradient, weight.T) if for_rows else None,
            _product(gradient.T, rows.T) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class OneDnnLinear(nn.Linear):
    """Gives large float32 products on a CPU to oneDNN."""

    def forward(self, input: Tensor) -> Tensor:
        plain = input.device.type == "cpu" and input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not plain or torch.compiler.is_compiling() or input.numel() * self.out_features < LEAST_MULTIPLICATIONS:
            return F.linear(input, self.weight, self.bias)
        rows = input.reshape(-1, self.in_features)
        product = _Linear.apply(_padded(rows), self.weight, self.bias)
        return product[: len(rows)].view(*input.shape[:-1], self.out_features)


def use_onednn_layers(model: nn.Module) -> None:
    """Switch the linear layers of `model`, in place, if this processor gains by it."""
    if onednn_is_faster():
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = OneDnnLinear
