"""Linear layers for training in bfloat16 on Intel processors with AMX.

The gradient of a weight is a product whose left matrix is transposed, and oneDNN runs those at less than half its
usual speed. Transposing that matrix in memory first costs less than it saves.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return F.linear(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        rows, weight = ctx.saved_tensors
        for_rows, for_weight, for_bias = ctx.needs_input_grad
        return (
            gradient @ weight if for_rows else None,
            gradient.T.contiguous() @ rows if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class AmxLinear(nn.Linear):
    """Computes its own gradients while it trains in bfloat16 on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        in_bfloat16 = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
        if not (self.training and in_bfloat16):
            return F.linear(input, self.weight, self.bias)
        bias = None if self.bias is None else self.bias.bfloat16()
        product = _Linear.apply(input.reshape(-1, self.in_features).bfloat16(), self.weight.bfloat16(), bias)
        return product.view(*input.shape[:-1], self.out_features)


def use_amx_layers(model: nn.Module) -> None:
    """Switch the linear layers of `model`, in place."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = AmxLinear
