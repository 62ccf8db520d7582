import pytest
import torch

from modeling.dropout import drop


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = drop(torch.ones(1001, 333), torch.nn.Dropout(0.1))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean().item() == pytest.approx(1, abs=0.003)


def test_each_element_is_dropped_independently_from_step_to_step():
    torch.manual_seed(0)
    dropped = torch.stack([drop(torch.ones(50), torch.nn.Dropout(0.25)) == 0 for _ in range(4000)]).float()
    assert (dropped.mean(0) - 0.25).abs().max() < 0.03
    assert (dropped.T.corrcoef() - torch.eye(50)).abs().max() < 0.08
    assert (dropped[1:] * dropped[:-1]).mean().item() == pytest.approx(0.25**2, abs=0.005)


def test_a_mask_depends_on_the_seed_and_not_on_what_was_dropped_before(monkeypatch):
    monkeypatch.setattr("modeling.dropout._factors", {})
    masks, dropout = [], torch.nn.Dropout(0.5)
    for _ in range(2):
        torch.manual_seed(0)
        masks.append(drop(torch.ones(100), dropout))
        drop(torch.ones(3_000_000), dropout)
    assert torch.equal(*masks)
