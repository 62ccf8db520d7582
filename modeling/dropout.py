"""Dropout for CPUs, where drawing a mask takes longer than applying it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

MASK_PLACES = 2**22
_factors: dict[tuple[float, torch.dtype], Tensor] = {}


def _mask(like: Tensor, p: float) -> Tensor:
    """Cut a dropout mask from a random place in one long, fixed sequence of zeros and scaling factors."""
    key = (p, like.dtype)
    needed = like.numel() + MASK_PLACES
    if len(_factors.get(key, ())) < needed:  # a longer sequence begins as the shorter did, so resuming stays exact
        kept = np.random.default_rng(0).random(needed + needed // 4, np.float32) >= p
        _factors[key] = torch.from_numpy(kept / np.float32(1 - p or 1)).to(like.dtype)
    start = int(torch.randint(MASK_PLACES, ()))
    return _factors[key][start : start + like.numel()].view(like.shape)


def drop(states: Tensor, dropout: nn.Dropout, residual: Tensor | None = None) -> Tensor:
    """Apply an `nn.Dropout`, and add `residual`."""
    if states.device.type != "cpu":
        states = F.dropout(states, dropout.p, dropout.training)
    elif dropout.training and dropout.p > 0:
        mask = _mask(states, dropout.p)
        if residual is None:
            return states * mask
        return torch.addcmul(residual, states, mask)
    if residual is None:
        return states
    return states + residual


class QuickDropout(nn.Dropout):
    """Dropout that uses the ready masks on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self)
