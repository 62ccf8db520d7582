import copy
from unittest import mock

import pytest
import torch
from torch import nn

from modeling import linear
from pairlab.training import amx, steps


@pytest.mark.parametrize("shape", [(1,), (33,), (7, 19)])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("half", [True, False])
def test_the_layer_gives_the_stock_outputs_and_gradients(shape, bias, frozen, half):
    torch.manual_seed(0)
    stock = nn.Linear(20, 30, bias=bias).requires_grad_(not frozen)
    switched = copy.deepcopy(stock)
    amx.use_amx_layers(switched)
    inputs, pull = torch.randn(*shape, 20, requires_grad=True), torch.randn(*shape, 30)

    def outputs_and_gradients(layer):
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            outputs = layer(inputs)
        trained = [weight for weight in layer.parameters() if weight.requires_grad]
        return outputs, torch.autograd.grad(outputs, [inputs, *trained], pull)

    with mock.patch.object(amx._Linear, "apply", wraps=amx._Linear.apply) as own_product:
        ours = outputs_and_gradients(switched)
    assert own_product.called == half
    torch.testing.assert_close(ours, outputs_and_gradients(stock), atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize(("flags", "used"), [({}, True), ({"use_peft": True}, True), ({"fast_path": False}, False)])
def test_a_run_in_bfloat16_takes_the_layers_on_the_fast_path(train, tmp_path, monkeypatch, flags, used):
    monkeypatch.setattr(steps, "has_amx", lambda: True)
    monkeypatch.setattr(linear, "onednn_is_faster", lambda: False)  # an AMD processor would get its own layers first
    with mock.patch.object(amx._Linear, "apply", wraps=amx._Linear.apply) as own_product:
        train("crobi", tmp_path, bf16=True, max_steps=2, **flags)
    assert own_product.called == used
