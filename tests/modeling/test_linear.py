import copy
from unittest import mock

import pytest
import torch
from torch import nn

from modeling import linear

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")


def switched(layer):
    layer = copy.deepcopy(layer)
    with mock.patch.object(linear, "onednn_is_faster", lambda: True):
        linear.use_onednn_layers(layer)
    return layer


@pytest.mark.parametrize("shape", [(256,), (201,), (7, 149)])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("frozen", [True, False])
def test_onednn_gives_the_stock_outputs_and_gradients(shape, bias, frozen):
    torch.manual_seed(0)
    stock = nn.Linear(200, 300, bias=bias).requires_grad_(not frozen)
    inputs, pull = torch.randn(*shape, 200, requires_grad=True), torch.randn(*shape, 300)

    def outputs_and_gradients(layer):
        outputs = layer(inputs)
        trained = [weight for weight in layer.parameters() if weight.requires_grad]
        return outputs, torch.autograd.grad(outputs, [inputs, *trained], pull)

    with mock.patch.object(linear, "_product", wraps=linear._product) as product:
        ours = outputs_and_gradients(switched(stock))
    assert product.call_count == (2 if frozen else 3)
    torch.testing.assert_close(ours, outputs_and_gradients(stock), atol=1e-3, rtol=1e-4)


def test_mixed_precision_keeps_its_own_kernels():
    with torch.autocast("cpu", torch.bfloat16):
        assert switched(nn.Linear(200, 300))(torch.randn(256, 200)).dtype == torch.bfloat16


def test_an_exported_graph_has_plain_linear_layers():
    graph = str(torch.export.export(switched(nn.Linear(200, 300)), (torch.randn(256, 200),)).graph)
    assert "aten.linear" in graph and "mkldnn" not in graph
