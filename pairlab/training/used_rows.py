"""AdamW for word embeddings on a CPU, without the work and memory for words that training has not used.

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
    """Holds the moments of the rows used so far, in the order of `rows`. Memory beyond them is never touched."""

    def __init__(self, weight: Tensor, state: dict[str, Tensor]) -> None:
        self.weight = weight
        self.steps = state.get("step", torch.zeros(()))
        self.rows = torch.zeros(0, dtype=torch.long)
        self.slots = torch.full((len(weight),), -1)  # each row's place in `rows`
        self.moments = {name: torch.empty_like(weight) for name in MOMENTS}
        if state:
            used = state["exp_avg"].any(1) | state["exp_avg_sq"].any(1)
            self.add_rows(used.nonzero()[:, 0])
            for name, moment in self.moments.items():
                moment[: len(self.rows)] = state[name][self.rows]

    def add_rows(self, rows: Tensor) -> None:
        """Give each of `rows` that is new a slot, with moments of zero."""
        known = len(self.rows)
        new = rows[self.slots[rows] < 0]
        self.rows = torch.cat([self.rows, new])
        self.slots[new] = torch.arange(known, len(self.rows))
        for moment in self.moments.values():
            moment[known : len(self.rows)] = 0

    def step(self, gradient: Tensor, group: dict[str, Any]) -> None:
        """Take one AdamW step for a sparse gradient, with the settings of a parameter group."""
        gradient = gradient.coalesce()
        rows = gradient.indices()[0]
        self.add_rows(rows)
        if group["weight_decay"]:
            self.weight.mul_(1 - group["lr"] * group["weight_decay"])
        values = self.weight.index_select(0, self.rows)
        gradients = torch.zeros_like(values).index_copy_(0, self.slots[rows], gradient.values())
        adamw(
            params=[values],
            grads=[gradients],
            exp_avgs=[self.moments["exp_avg"][: len(values)]],
            exp_avg_sqs=[self.moments["exp_avg_sq"][: len(values)]],
            max_exp_avg_sqs=[],
            state_steps=[self.steps],
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            eps=group["eps"],
            weight_decay=0.0,
            fused=group["fused"],
            amsgrad=group["amsgrad"],
            maximize=group["maximize"],
        )
        self.weight.index_copy_(0, self.rows, values)

    def state(self) -> dict[str, Tensor]:
        """Return the state as stock AdamW holds it."""
        state = {"step": self.steps}
        for name, moment in self.moments.items():
            state[name] = torch.zeros_like(moment).index_copy_(0, self.rows, moment[: len(self.rows)])
        return state


def _weights(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def word_tables(model: nn.Module, optimizer: Any) -> list[nn.Embedding]:
    """List the word embeddings of `model` that `UsedRows` can take over from this optimizer."""
    if type(optimizer) is not torch.optim.AdamW or any(group["amsgrad"] for group in optimizer.param_groups):
        return []
    trained = set(_weights(optimizer))
    tables = []
    for module in model.modules():
        if not isinstance(module, PreTrainedModel):
            continue
        table = getattr(getattr(module, "embeddings", None), "word_embeddings", None)
        if type(table) is not nn.Embedding or table.weight not in trained or table in tables:
            continue
        if table.weight.is_cpu and table.weight.dtype == torch.float32 and table.embedding_dim % VECTOR == 0:
            tables.append(table)
    return tables


class UsedRows:
    """Takes over the updates of `tables` from an AdamW. While they are `sparse`, clip gradients with `clip`."""

    def __init__(self, optimizer: torch.optim.Optimizer, tables: list[nn.Embedding]) -> None:
        self.optimizer = optimizer
        self.embeddings = tables
        self.tables: dict[Tensor, _Table] = {}
        self._take_state(optimizer)
        optimizer.register_step_pre_hook(self._step)
        optimizer.register_state_dict_post_hook(self._give_state)
        optimizer.register_load_state_dict_post_hook(self._take_state)

    def sparse(self, wanted: bool) -> None:
        """Turn the tables' sparse gradients on or off."""
        for table in self.embeddings:
            table.sparse = wanted

    def clip(self, largest_norm: float) -> Tensor:
        """Clip the gradients as `clip_grad_norm_` does, which takes no sparse ones. Returns their norm."""
        values = []
        for weight in _weights(self.optimizer):
            if weight.grad is None:
                continue
            if weight.grad.is_sparse:
                weight.grad = weight.grad.coalesce()
                values.append(weight.grad.values())
            else:
                values.append(weight.grad)
        norm = nn.utils.get_total_norm(values)
        factor = largest_norm / (norm + 1e-6)
        if not factor >= 1:  # also for NaN
            torch._foreach_mul_(values, factor)
        return norm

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
        for place, weight in enumerate(_weights(self.optimizer)):
            if weight in self.tables and self.tables[weight].steps:
                saved["state"][place] = self.tables[weight].state()

    def _take_state(self, optimizer: torch.optim.Optimizer) -> None:
        for table in self.embeddings:
            self.tables[table.weight] = _Table(table.weight, optimizer.state.pop(table.weight, {}))
