import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import nn

from pairlab.inference.quantization import quantize


class Uneven(nn.Module):
    """The channel, token or word that stands out is 100 times the rest. The layer runs twice, as in ALBERT."""

    def __init__(self, kind):
        super().__init__()
        self.words, self.layer = nn.Embedding(20, 32), nn.Linear(32, 16 if kind == "token" else 32, bias=False)
        self.kind, self.channels, self.tokens = kind, torch.ones(32), torch.ones(8, 1)
        {"channel": self.channels, "token": self.tokens, "word": self.words.weight.data}[kind][0] *= 100
        if kind == "channel":
            self.layer.weight.data[:, 0] /= 100

    def forward(self, ids):
        states = self.words(ids) * self.channels * self.tokens
        states = self.layer(states) + self.layer(states.flip(0))
        return states[:, 1:].double() @ torch.eye(states.size(-1), 8, dtype=torch.float64)  # as in the stack


@pytest.mark.parametrize("kind", ["channel", "token", "word"])
def test_what_stands_out_does_not_blur_the_rest(tmp_path, kind):
    torch.manual_seed(0)
    model, path = Uneven(kind).eval(), tmp_path / "model.onnx"
    seen, new = torch.randint(1, 20, (2, 4, 8))
    torch.onnx.export(model, (seen,), path, input_names=["ids"], verbose=False)

    def error(file):
        (found,) = onnxruntime.InferenceSession(file).run(None, {"ids": new.numpy()})
        return np.abs(found - model(new).detach().numpy()).mean()

    graph = onnx.load(path)
    quantize(path, [{"ids": seen}])
    assert list(tmp_path.iterdir()) == [path] and b"MatMulInteger" in path.read_bytes()
    quantize_dynamic(graph, tmp_path / "stock.onnx", ["MatMul", "Gather"], per_channel=True, reduce_range=True)
    assert error(path) < error(tmp_path / "stock.onnx") / 3
