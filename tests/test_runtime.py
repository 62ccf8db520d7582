import platform
from types import SimpleNamespace

import pytest

from pairlab import runtime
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


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is tuned")
def test_freed_memory_is_kept_until_the_watch_gives_it_back():
    kept, left = map(int, python("-c", HOLES).stdout.split())
    assert kept > 3.5e8 and left < 1e8


def test_training_counts_growth_from_the_step_after_each_trim(monkeypatch):
    trimmed_at, now = [], {}

    def trim(_):
        trimmed_at.append(now["gigabytes"])
        now["gigabytes"] = 7.0

    monkeypatch.setattr(runtime, "_glibc", lambda: SimpleNamespace(malloc_trim=trim))
    monkeypatch.setattr(runtime.HeapWatch, "resident", lambda _: now["gigabytes"] * 1e9)
    callback = TrimHeap()
    for now["gigabytes"] in (10.0, 10.4, 10.7, 10.1, 10.2, 10.6, 10.8):
        callback.on_step_end()
    assert trimmed_at == [10.7, 10.8]
