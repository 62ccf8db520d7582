import os
import platform
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from pairlab import parsing, runtime
from pairlab.training.arguments import RunArguments
from pairlab.training.callbacks import TrimHeap
from tests.helpers import python

HOLES = """import torch
from pairlab import runtime
runtime.tune_process()
runtime.MOST_GROWTH = 10**8
watch = runtime.HeapWatch()
start, blocks = watch.resident(), [torch.ones(5 * 10**6) for _ in range(20)]
del blocks[:-1]
before = watch.resident()
watch()
print(before - start, watch.resident() - start)"""

EACH_SHAPE_TWICE = """import sys, torch
from pairlab import runtime
if sys.argv[1] == "few":
    runtime.tune_process()
for rows in [*range(2, 102)] * 2:
    torch.ops.mkldnn._linear_pointwise(torch.ones(rows, 32), torch.ones(32, 32), None, "none", [], "")"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is tuned")
def test_freed_memory_is_kept_until_the_watch_gives_it_back():
    kept, left = map(int, python("-c", HOLES).stdout.split())
    assert kept > 3.5e8 and left < 1e8


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [((1.0, 1.4, 1.7, 1.1, 1.2, 1.6, 1.8), [1.7, 1.8]), ((10.0, 12.9, 13.1, 11.0, 14.2, 14.4), [13.1, 14.4])],
    ids=["a small model", "a large model"],
)
def test_training_counts_growth_from_the_step_after_each_trim(monkeypatch, sizes, expected):
    trimmed_at, now = [], {}

    def trim(_):
        trimmed_at.append(now["gigabytes"])
        now["gigabytes"] /= 2

    monkeypatch.setattr(runtime, "_glibc", lambda: SimpleNamespace(malloc_trim=trim))
    monkeypatch.setattr(runtime.HeapWatch, "resident", lambda _: now["gigabytes"] * 1e9)
    callback = TrimHeap()
    for now["gigabytes"] in sizes:
        callback.on_step_end()
    assert trimmed_at == expected


@pytest.mark.skipif(platform.machine() != "x86_64" or not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_onednn_reads_the_size_that_we_give_its_cache(monkeypatch):
    for name in runtime.KERNEL_CACHES:
        monkeypatch.delenv(name, raising=False)

    def compiled(kernels):
        return python("-c", EACH_SHAPE_TWICE, kernels, ONEDNN_VERBOSE="profile_create").stdout.count("cache_miss")

    assert compiled("few") >= compiled("stock") + 100


@pytest.mark.parametrize(
    ("process", "flags", "expected"),
    [
        (runtime.command_process, ["--bf16"], "64"),
        (runtime.command_process, [], "64"),
        (runtime.command_process, ["--fast_path", "false"], None),
        (nullcontext, ["--bf16"], None),
    ],
)
def test_only_a_command_keeps_few_kernels_and_a_user_s_size_stays(monkeypatch, process, flags, expected):
    monkeypatch.setattr(runtime, "_glibc", lambda: None)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda _: None)
    monkeypatch.setattr(os, "environ", {"LRU_CACHE_CAPACITY": "7"})
    with process():
        parsing.read_flags([RunArguments], ["--output_dir", "out", *flags])
    assert os.environ.get("ONEDNN_PRIMITIVE_CACHE_CAPACITY") == expected and os.environ["LRU_CACHE_CAPACITY"] == "7"
