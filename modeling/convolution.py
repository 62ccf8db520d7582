"""A convolution over tokens that padding cannot change."""

from torch import Tensor, nn
from torch.nn import functional as F


class TokenConvolution(nn.Conv1d):
    """A convolution and a ReLU: (batch, length, in) -> (batch, length, out). Padding is read as zeros."""

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:  # type: ignore[override]
        size = self.kernel_size[0]
        channels_first = states.masked_fill(~attention_mask[..., None].bool(), 0).transpose(1, 2)
        padded = F.pad(channels_first, ((size - 1) // 2, size // 2))
        return super().forward(padded).transpose(1, 2).relu()
