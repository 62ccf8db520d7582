"""Dropout for CPUs, where drawing a mask takes longer than applying it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

MASK_PLACES = 2**22
_factors: dict[tuple[float, torch.dtype], Tensor] = {}


def _mask(like: Tensor, p: float) -> Tensor:
    """A window at a random place in one long, fixed sequence of dropout's factors."""
    key, needed = (p, like.dtype), like.numel() + MASK_PLACES
    if len(_factors.get(key, ())) < needed:  # a longer sequence begins as the shorter did, so resuming stays exact
        kept = np.random.default_rng(0).random(needed + needed // 4, np.float32) >= p
        _factors[key] = torch.from_numpy(kept / np.float32(1 - p or 1)).to(like.dtype)
    start = int(torch.randint(MASK_PLACES, ()))
    return _factors[key][start : start + like.numel()].view(like.shape)


def drop(states: Tensor, dropout: Any, residual: Tensor | None = None) -> Tensor:
    """Apply an `nn.Dropout`, and add `residual`."""
    if not dropout.training or dropout.p == 0:
        return states if residual is None else states + residual
    mask = _mask(states, dropout.p)
    return states * mask if residual is None else torch.addcmul(residual, states, mask)


class QuickDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self) if input.device.type == "cpu" else super().forward(input)
