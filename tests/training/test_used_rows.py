import copy

import pytest
import torch
from transformers import AutoModel

from pairlab.training import trainer
from pairlab.training.used_rows import UsedRows, word_tables
from tests.helpers import largest_difference


class Learner:
    def __init__(self, model, fast, fused):
        self.model = copy.deepcopy(model)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-3, eps=1e-5, weight_decay=0.5, fused=fused)
        self.rows = UsedRows(self.optimizer, word_tables(self.model, self.optimizer)) if fast else None
        self.model.get_input_embeddings().sparse = fast

    def step(self, seed, largest_norm=1.0, shared=False):
        """Two batches, each with repeated words and padding."""
        for ids in torch.randint(10 + 10 * seed, (2, 3, 7), generator=torch.Generator().manual_seed(seed)):
            states = self.model(ids).last_hidden_state
            (states @ self.model.get_input_embeddings().weight.T if shared else states).sin().sum().backward()
        if self.rows:
            norm = self.rows.clip(largest_norm)
        else:
            norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), largest_norm)
        self.optimizer.step()
        self.model.zero_grad()
        return norm

    def everything(self):
        return self.model.state_dict(), self.optimizer.state_dict()["state"]


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("largest_norm", "shared"), [(1.0, False), (1e6, False), (1.0, True)])
def test_weights_and_moments_are_those_of_stock_adamw(tiny, fused, largest_norm, shared):
    model = AutoModel.from_pretrained(tiny.steady)
    stock, fast = Learner(model, False, fused), Learner(model, True, fused)
    for seed in range(5):
        torch.testing.assert_close(fast.step(seed, largest_norm, shared), stock.step(seed, largest_norm, shared))
    words = [one.model.get_input_embeddings().weight for one in (stock, fast)]
    torch.testing.assert_close(*words, atol=1e-6, rtol=0)
    torch.testing.assert_close(fast.everything(), stock.everything(), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(fast.everything()[1][0], stock.everything()[1][0], atol=1e-7, rtol=1e-2)
    assert [len(table.rows) < 50 for table in fast.rows.tables.values()] == ([] if shared else [True])


@pytest.mark.parametrize(("before", "after"), [(True, True), (True, False), (False, True)])
def test_either_optimizer_goes_on_from_the_other(tiny, before, after):
    first = Learner(AutoModel.from_pretrained(tiny.steady), before, True)
    for seed in range(3):
        first.step(seed)
    second = Learner(first.model, after, True)
    second.optimizer.load_state_dict(copy.deepcopy(first.optimizer.state_dict()))
    for learner in (first, second):
        learner.step(3)
    torch.testing.assert_close(second.everything(), first.everything(), atol=0 if before == after else 1e-5, rtol=0)


@pytest.mark.parametrize(
    ("flags", "tables"),
    [({}, 2), ({"freeze_embeddings": True}, 0), ({"optim": "adafactor"}, 0), ({"max_grad_norm": 0}, 0)],
)
def test_a_run_has_the_weights_of_the_stock_path(train, tiny, tmp_path, monkeypatch, flags, tables):
    taken = []
    monkeypatch.setattr(trainer, "UsedRows", lambda *args: taken.extend(args[1]) or UsedRows(*args))
    flags = flags | {"model_name_or_path": tiny.bert, "weight_decay": 0.1, "adam_epsilon": 1e-5}
    fast = train("crobi", tmp_path / "fast", **flags)
    assert [table.sparse for table in taken] == [False] * tables
    monkeypatch.setattr(trainer, "word_tables", lambda *_: [])
    assert largest_difference(fast, train("crobi", tmp_path / "stock", **flags)) < 1e-5
