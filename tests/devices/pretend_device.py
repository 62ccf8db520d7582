"""A pretend CUDA or MPS device. It shows where tensors are, and nothing of kernels, precision or speed.

Everything is computed on the CPU. A storage that was sent to the device is tagged, and its tensors report the device.
What a real device would refuse is listed in `violations`.
"""

import contextlib
import traceback
from unittest import mock

import torch
from accelerate import Accelerator
from huggingface_hub import constants
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from transformers import PreTrainedModel, TrainingArguments

from tests.helpers import ROOT

MISSING_ON_MPS = ("pdist", "linalg_eigh")
# These take tensors from both sides on a real device too. A packed sequence keeps its batch sizes on the CPU.
PACKED = ("_pack_padded_sequence", "_pad_packed_sequence")
ACROSS_DEVICES = ("copy_", "lstm", "view_as", "expand_as", "_has_compatible_shallow_copy_type", *PACKED)


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


def _is_tagged(tensor):
    return not tensor.is_sparse and getattr(tensor.untyped_storage(), "on_pretend_device", False)


def _tag(tensor):
    tensor.untyped_storage().on_pretend_device = True


class PretendDevice(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind, 0)
        self.violations = set()
        self.layers_run = 0  # linear layers that ran on the device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu"):
            return self._move(name, *args, **kwargs)
        if name in ("__set__", "device", "_parse_to", "untyped_storage", "backward"):
            return function(*args, **kwargs)

        inputs = _tensors(args, kwargs)
        on_device = any(map(_is_tagged, inputs))
        if on_device:
            self._check_call(name, args, inputs)
        if kwargs.get("device") is not None:
            on_device = torch.device(kwargs["device"]).type == self.device.type
            if on_device:
                kwargs = kwargs | {"device": "cpu"}
        result = function(*args, **kwargs)
        if on_device and name not in ("copy_", "view_as", "expand_as"):
            outputs = _tensors(result)
            for output in outputs[:1] if name in PACKED else outputs:
                self._place(output)
        return result

    def _attribute(self, getter, tensor):
        value = getter(tensor)
        name = getattr(getter.__self__, "__name__", "")
        if name == "device" and _is_tagged(tensor):
            return self.device
        if name == "grad" and value is not None and _is_tagged(tensor):  # autograd makes it out of this mode's sight
            _tag(value)
        return value

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        if name == "cpu":
            device, dtype = torch.device("cpu"), None
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        if device is not None and device.type == "meta":
            return tensor.to(device, dtype)
        if args and isinstance(args[0], torch.Tensor):
            on_device = _is_tagged(args[0])
        else:
            on_device = _is_tagged(tensor) if device is None else device.type == self.device.type
        moved = tensor.to(dtype or tensor.dtype, copy=copy or on_device != _is_tagged(tensor))
        if on_device:
            self._place(moved)
        return moved

    def _place(self, tensor):
        _tag(tensor)
        if self.device.type == "mps" and tensor.dtype == torch.float64:
            self._record("float64")

    def _check_call(self, name, args, inputs):
        self.layers_run += name == "linear"
        if name in ("numpy", "__array__"):
            self._record("NumPy reads the device")
        if self.device.type == "mps" and name in MISSING_ON_MPS:
            self._record(f"no {name}")
        if name in ("__getitem__", "__setitem__") and _is_tagged(args[0]):
            # Indices may be on the CPU, and a slice may be filled from there.
            inputs = _tensors(args[2:]) if _tensors(args[1]) else []
        if name not in ACROSS_DEVICES and any(tensor.dim() > 0 and not _is_tagged(tensor) for tensor in inputs):
            self._record(f"two devices in {name}")

    def _record(self, what):
        folders = tuple(str(ROOT / folder) for folder in ("modeling", "pairlab", "data_utils"))
        frames = [frame for frame in traceback.extract_stack() if frame.filename.startswith(folders)]
        self.violations.add(f"{what} at {frames[-1].filename}:{frames[-1].lineno}" if frames else what)


def _outside_the_mode(function):
    def call(*args, **kwargs):
        with torch._C.DisableTorchFunction():
            return function(*args, **kwargs)

    return call


@contextlib.contextmanager
def pretend_device(kind):
    """Make `kind` the device of every Trainer, with the Hub offline. Yields the `PretendDevice`."""
    pretend = PretendDevice(kind)
    real_device = TrainingArguments.device.fget

    def trainer_device(args):
        real_device(args)  # it also sets up the process state
        return pretend.device

    patches = [
        mock.patch.object(TrainingArguments, "device", property(trainer_device)),
        mock.patch.object(Accelerator, "device", pretend.device),
        mock.patch.object(PreTrainedModel, "save_pretrained", _outside_the_mode(PreTrainedModel.save_pretrained)),
        mock.patch.object(constants, "HF_HUB_OFFLINE", True),
        mock.patch.object(torch.cuda, "get_device_name", return_value="pretend"),
        mock.patch.object(torch.cuda, "get_device_capability", return_value=(9, 0)),
        mock.patch.object(torch.cuda, "max_memory_allocated", return_value=0),
    ]
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield stack.enter_context(pretend)
