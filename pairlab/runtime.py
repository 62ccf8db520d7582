"""The process: its hardware and peak memory, and the settings that make CPU work faster."""

import atexit
import ctypes
import gc
import math
import mmap
import os
import platform
import sys
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch
    from transformers import TrainingArguments

# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4
MOST_GROWTH = 600 * 10**6  # bytes
KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")  # oneDNN's own, and torch's in front of it
KEPT_KERNELS = 64  # enough for the layers of a step to share theirs; with none, training is slower
COLLECTIONS_PER_PASS = 500  # of the younger objects; Python's default is 10
LEAST_BF16_GAIN = 1.3  # in a matrix product, to make up for the conversions around it

_in_command = ContextVar("in_command", default=False)


def _processor_name() -> str:
    info = Path("/proc/cpuinfo")
    if info.exists():
        for line in info.read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def distributed_type(args: "TrainingArguments") -> str:
    """How the processes train together, by accelerate's name for it.

    accelerate's own state takes a launch with FSDP for one with DDP until the first Trainer is made.
    """
    if args.fsdp or os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true":
        return "FSDP"
    return args.distributed_state.distributed_type.value


def hardware(device: "torch.device") -> str:
    """Name the GPU, or the CPU and its number of threads."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        threads = torch.get_num_threads()
        return f"{_processor_name()}, {threads} thread{'' if threads == 1 else 's'}"
    return device.type


def peak_memory(device: "torch.device") -> float:
    """Return the most bytes that this process has held on `device`, or NaN where the system does not say."""
    import torch

    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return math.nan
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def has_amx() -> bool:
    """True on Linux with a processor that has AMX for bfloat16."""
    info = Path("/proc/cpuinfo")
    return info.exists() and "amx_bf16" in info.read_text()


@cache
def bf16_is_faster() -> bool:
    """Time a small matrix product on the CPU. With AMX bfloat16 is several times faster; without, often slower."""
    import torch

    def seconds(dtype: torch.dtype) -> float:
        matrix = torch.ones(384, 384, dtype=dtype)
        return min(timeit.repeat(lambda: torch.nn.functional.linear(matrix, matrix), number=1, repeat=5))

    return seconds(torch.float32) > LEAST_BF16_GAIN * seconds(torch.bfloat16)


def _glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    return ctypes.CDLL(None)


class HeapWatch:
    """Returns freed memory to the system once the process has grown by `MOST_GROWTH`. Call it between batches.

    A heap that `tune_process` never shrinks fills with holes, as batches of ever new sizes come and go.

    Args:
        share: The process may also grow by this share of its size.
    """

    def __init__(self, share: float = 0.0) -> None:
        self.share = share
        self.libc = _glibc()
        self.floor = self.resident()

    def resident(self) -> int:
        """Return the bytes that the process holds now, or 0 where the heap is not tuned."""
        status = Path("/proc/self/statm")
        if not self.libc or not status.exists():
            return 0
        return int(status.read_text().split()[1]) * mmap.PAGESIZE

    def __call__(self) -> bool:
        """Return the freed memory if the process has grown too much. True if it had."""
        if not self.libc or self.resident() <= self.floor + max(MOST_GROWTH, self.share * self.floor):
            return False
        self.libc.malloc_trim(0)
        self.floor = self.resident()
        return True


def tune_process() -> None:
    """Flush denormal numbers to zero, keep few kernels, and let the allocator keep freed memory.

    This lasts as long as the process. Call it before the first matrix product.
    """
    import torch

    torch.set_flush_denormal(True)
    keep_few_kernels()
    libc = _glibc()
    if libc:
        # By default each large tensor is mapped afresh, and all its pages fault again in every step.
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def keep_few_kernels() -> None:
    """Make oneDNN's caches small, unless the user has set their sizes. It reads them once, at its first use.

    oneDNN compiles a kernel for each shape of tensor. The fast path drops padding, so nearly every batch has new
    shapes. By default oneDNN keeps 1,024 kernels, which lie between the tensors and fragment the heap.
    """
    for name in KERNEL_CACHES:
        os.environ.setdefault(name, str(KEPT_KERNELS))


def collect_seldom() -> None:
    """Spare the garbage collector most passes over all objects, of which torch and transformers bring a million."""
    gc.freeze()  # what has been imported stays, also when the Trainer calls for a pass
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, COLLECTIONS_PER_PASS)
    atexit.register(gc.freeze)  # the last passes would free only what the system is about to


@contextmanager
def command_process() -> Iterator[None]:
    """Declare that, within the block, the process belongs to one of our commands."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def tune_command_process() -> None:
    """Tune the process if it is a command's. That of a Python caller is left alone."""
    if _in_command.get():
        tune_process()
