"""The process: its hardware and peak memory, and settings that make CPU work faster."""

import ctypes
import math
import mmap
import platform
import sys
from pathlib import Path

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
MOST_GROWTH = 600 * 10**6  # bytes


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    processor = names[0].partition(":")[2].strip() if names else platform.machine()
    return f"{processor}, {torch.get_num_threads()} threads" if device.type == "cpu" else device.type


def peak_memory(device: torch.device) -> float:
    """The most bytes that this process has held on `device`; NaN where the system does not say."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class HeapWatch:
    """A heap that `tune_process` never shrinks fills with holes, as batches of ever new sizes come and go.

    Call this between batches. Once the process has grown by `MOST_GROWTH`, it returns the holes to the system.
    """

    def __init__(self) -> None:
        self.libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self.floor = self.resident()

    def resident(self) -> int:
        status = Path("/proc/self/statm")
        return int(status.read_text().split()[1]) * mmap.PAGESIZE if self.libc and status.exists() else 0

    def __call__(self) -> None:
        if self.libc and self.resident() > self.floor + MOST_GROWTH:
            self.libc.malloc_trim(0)
            self.floor = self.resident()


def tune_process() -> None:
    """Scripts call this; importing pairlab does not."""
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh, and all its pages fault again in every step.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
