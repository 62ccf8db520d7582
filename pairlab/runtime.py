"""Process-wide settings that make CPU work faster. Scripts apply them; importing pairlab does not."""

import ctypes
import platform

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def tune_process() -> None:
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh, and all its pages fault again in every step.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
