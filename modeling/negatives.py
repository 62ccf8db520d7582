"""The negatives of a contrastive batch: gathering them, masking them, and making them from noise.

A batch holds several views of each text, in fixed slots: anchor, positive, hard negative, then corpus negatives.
Every view but the anchor is a candidate for every anchor.
"""

from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional as F

ANCHOR, POSITIVE, HARD_NEGATIVE = 0, 1, 2
HASH_BASE = 1_000_003


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, local: Tensor) -> Tensor:
        parts = [torch.empty_like(local) for _ in range(distributed.get_world_size())]
        distributed.all_gather(parts, local.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)  # the anchors of every process have pulled on these rows
        return total.chunk(distributed.get_world_size())[distributed.get_rank()]


def gather(local: Tensor, across_processes: bool) -> tuple[Tensor, int]:
    """Gather the rows of all processes, with gradients. Also returns the index at which `local` starts."""
    if not (across_processes and distributed.is_available() and distributed.is_initialized()):
        return local, 0
    return _Gather.apply(local), distributed.get_rank() * len(local)


def token_hashes(input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """Hash each right-padded text to 64 bits, alike in every process and batch: (..., length) -> (...)."""
    powers = torch.full_like(input_ids, HASH_BASE).cumprod(-1)  # which overflow, as a hash should
    return ((input_ids + 1) * attention_mask * powers).sum(-1)


def repeats(ids: Tensor, all_ids: Tensor) -> Tensor:
    """Mark each candidate that repeats the anchor or its positive: (anchors, rows, candidate slots)."""
    candidates = all_ids[None, :, POSITIVE:]
    same = (candidates == ids[:, ANCHOR, None, None]) | (candidates == ids[:, POSITIVE, None, None])
    same[:, :, 0] |= all_ids[None, :, ANCHOR] == ids[:, ANCHOR, None]  # another positive of the same anchor
    return same


def guide_cosines(guide: Tensor, all_guides: Tensor) -> Tensor:
    """Compute the guide's cosine of each anchor with each candidate: (anchors, rows, candidate slots)."""
    anchors = F.normalize(guide[:, ANCHOR].float(), dim=-1)
    candidates = F.normalize(all_guides[:, POSITIVE:].float(), dim=-1)
    return torch.einsum("ag,rsg->ars", anchors, candidates)


def without_hard_negatives(marked: Tensor) -> Tensor:
    """Unmark the hard negatives among (anchors, rows, candidate slots). The guide has only read their sources."""
    marked = marked.clone()
    marked[:, :, HARD_NEGATIVE - 1 : HARD_NEGATIVE] = False
    return marked


def false_negatives(guide: Tensor, all_guides: Tensor, threshold: float) -> Tensor:
    """Mark each candidate whose cosine under the guide reaches `threshold` (Eq. 3), except hard negatives."""
    return without_hard_negatives(guide_cosines(guide, all_guides) >= threshold)


def noise_negatives(anchors: Tensor, count: int, temperature: float, steps: int = 4, step_size: float = 1e-3) -> Tensor:
    """Draw Gaussian vectors, and move them by normalised gradient ascent towards where `anchors` crowd, as in DCLR."""
    noise = torch.randn(count, anchors.size(-1), device=anchors.device)
    with torch.enable_grad():
        for _ in range(steps):
            noise.requires_grad_()
            crowding = (anchors.detach() @ F.normalize(noise, dim=-1).T / temperature).logsumexp(-1).mean()
            (gradient,) = torch.autograd.grad(crowding, noise)
            noise = (noise + step_size * F.normalize(gradient, dim=-1)).detach()
    return F.normalize(noise, dim=-1)
