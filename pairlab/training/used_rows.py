"""AdamW for word embeddings on a CPU, without the work and memory for words that training has not met.

Such a row has no gradient and no moments, so AdamW only decays it. Weights and checkpoints are those of stock AdamW.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from transformers import PreTrainedModel

MOMENTS = ("exp_avg", "exp_avg_sq")
VECTOR = 16  # floats. A narrower remainder is rounded differently, so results would depend on the order of rows.


class _Table:
    """The moments of the rows met so far, in the order of `rows`. Memory beyond them is never touched."""

    def __init__(self, weight: Tensor, state: dict[str, Tensor]) -> None:
        self.weight, self.steps = weight, state.get("step", torch.zeros(()))
        self.rows, self.slots = torch.zeros(0, dtype=torch.long), torch.full((len(weight),), -1)
        self.moments = [torch.empty_like(weight) for _ in MOMENTS]
        if state:
            self.meet(torch.stack([state[name].any(1) for name in MOMENTS]).any(0).nonzero()[:, 0])
            for name, moment in zip(MOMENTS, self.moments, strict=True):
                moment[: len(self.rows)] = state[name][self.rows]

    def meet(self, rows: Tensor) -> None:
        known, self.rows = len(self.rows), torch.cat([self.rows, rows[self.slots[rows] < 0]])
        self.slots[self.rows[known:]] = torch.arange(known, len(self.rows))
        for moment in self.moments:
            moment[known : len(self.rows)] = 0

    def step(self, gradient: Tensor, group: dict[str, Any]) -> None:
        gradient = gradient.coalesce()
        self.meet(rows := gradient.indices()[0])
        if group["weight_decay"]:
            self.weight.mul_(1 - group["lr"] * group["weight_decay"])
        values = self.weight.index_select(0, self.rows)
        gradients = torch.zeros_like(values).index_copy_(0, self.slots[rows], gradient.values())
        first, second = ([moment[: len(values)]] for moment in self.moments)
        settings = {name: group[name] for name in ("lr", "eps", "fused", "amsgrad", "maximize")}
        settings |= {"beta1": group["betas"][0], "beta2": group["betas"][1], "weight_decay": 0.0}
        adamw([values], [gradients], first, second, [], [self.steps], **settings)
        self.weight.index_copy_(0, self.rows, values)

    def state(self) -> dict[str, Tensor]:
        whole = (torch.zeros_like(one).index_copy_(0, self.rows, one[: len(self.rows)]) for one in self.moments)
        return {"step": self.steps, **dict(zip(MOMENTS, whole, strict=True))}


def word_tables(model: nn.Module, optimizer: Any) -> list[nn.Embedding]:
    """Those that `UsedRows` can take from this optimizer."""
    if type(optimizer) is not torch.optim.AdamW or any(group["amsgrad"] for group in optimizer.param_groups):
        return []
    trained = {weight for group in optimizer.param_groups for weight in group["params"]}
    encoders = (getattr(one, "embeddings", None) for one in model.modules() if isinstance(one, PreTrainedModel))
    tables = dict.fromkeys(getattr(one, "word_embeddings", None) for one in encoders)
    return [
        one
        for one in tables
        if type(one) is nn.Embedding
        and one.weight in trained
        and (one.weight.device.type, one.weight.dtype, one.embedding_dim % VECTOR) == ("cpu", torch.float32, 0)
    ]


class UsedRows:
    """Takes over `tables` from an AdamW. While they are `sparse`, clip gradients with `clip`."""

    def __init__(self, optimizer: torch.optim.Optimizer, tables: list[nn.Embedding]) -> None:
        self.optimizer, self.embeddings = optimizer, tables
        self._take_state(optimizer)
        optimizer.register_step_pre_hook(self._step)
        optimizer.register_state_dict_post_hook(self._give_state)
        optimizer.register_load_state_dict_post_hook(self._take_state)

    def sparse(self, wanted: bool) -> None:
        for table in self.embeddings:
            table.sparse = wanted

    def clip(self, largest_norm: float) -> Tensor:
        """As `clip_grad_norm_`, which takes no sparse gradients."""
        for weight in self.tables:
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.coalesce()
        gradients = [weight.grad for weight in self._weights() if weight.grad is not None]
        values = [one.values() if one.is_sparse else one for one in gradients]
        norm = nn.utils.get_total_norm(values)
        if not (factor := largest_norm / (norm + 1e-6)) >= 1:
            torch._foreach_mul_(values, factor)
        return norm

    def _weights(self) -> list[Tensor]:
        return [weight for group in self.optimizer.param_groups for weight in group["params"]]

    @torch.no_grad()
    def _step(self, *_: Any) -> None:
        for group in self.optimizer.param_groups:
            for weight in group["params"]:
                if weight not in self.tables or weight.grad is None:
                    continue
                if weight.grad.is_sparse:
                    self.tables[weight].step(weight.grad, group)
                    weight.grad = None  # so that the optimizer passes over it
                else:  # a decoder shares the table, and uses every row
                    self.optimizer.state[weight] = self.tables.pop(weight).state()

    def _give_state(self, _: Any, saved: dict[str, Any]) -> None:
        for place, weight in enumerate(self._weights()):
            if weight in self.tables and self.tables[weight].steps:
                saved["state"][place] = self.tables[weight].state()

    def _take_state(self, optimizer: torch.optim.Optimizer) -> None:
        weights = (table.weight for table in self.embeddings)
        self.tables = {weight: _Table(weight, optimizer.state.pop(weight, {})) for weight in weights}
