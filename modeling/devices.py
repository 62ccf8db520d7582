"""Running on the CPU what Apple's MPS lacks: float64, `pdist` and `eigh`. Other devices keep their tensors."""

from torch import Tensor


def off_mps(tensor: Tensor) -> Tensor:
    """Move a tensor to the CPU if it is on MPS."""
    if tensor.device.type == "mps":
        return tensor.cpu()
    return tensor


def to_float64(tensor: Tensor) -> Tensor:
    """Convert a tensor to float64, on the CPU if its device has no such type."""
    return off_mps(tensor).double()
